/* The PostgreSQL store. Its driver's methods are for tasks, and several may call them at once. */
#ifndef MR_STORE_POSTGRES_POSTGRES_H
#define MR_STORE_POSTGRES_POSTGRES_H

#include "base/types_gen.h"

/* `url` starts with postgresql:// or postgres://. The driver belongs to the current scope. */
int mr_postgres_open(const char *url, const moor_store_driver **driver);

/* What tells its tables from any copy of them. Takes the driver's `self`. */
int mr_postgres_place(void *self, const char **place);

/* Takes news, which may be empty, and returns whether more is wanted. */
typedef bool (*mr_postgres_hearer)(const moor_changes *changes, void *arg);

/*
 * Reports other hosts' commits as they happen, on a connection of its own. Whenever some may have
 * been missed, it reports that anything may have changed. Takes the driver's `self`.
 */
int mr_postgres_listen(void *self, mr_postgres_hearer hear, void *arg);

#endif
