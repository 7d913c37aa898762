/*
 * Which store this is. Its identity marks the sandboxes that are made for it. A copy of a store has
 * the original's identity and records, but does not own its sandboxes. So a store also notes its
 * place, which is its file or its tables, and a copy finds itself in another. One that was moved or
 * restored cannot be told from a copy.
 */
#ifndef MR_STORE_IDENTITY_H
#define MR_STORE_IDENTITY_H

#include "store/store.h"

/* A random id, made by the first host that asks. */
int mr_store_identity(mr_store *store, const char **id);

/*
 * Notes the place if it is new. `file` is a SQLite store's, or NULL. `*copied` is when the store
 * was first seen here, as mr_wall_time(), or 0 if it is not known ever to have been elsewhere.
 */
int mr_store_check_place(mr_store *store, const char *file, int64_t *copied);

#endif
