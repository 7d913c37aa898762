/* The built-in stores: a SQLite database, in a file or in memory. */
#ifndef MR_STORE_SQLITE_SQLITE_H
#define MR_STORE_SQLITE_SQLITE_H

#include "base/types_gen.h"

/*
 * A driver for the file at `path`, or for memory if that is NULL. It belongs to the current scope,
 * and serves one call at a time. MOOR_UNAVAILABLE from any of its calls means that another host
 * holds the database: nothing was changed, and the call may be made again.
 */
const moor_store_driver *mr_sqlite_driver(const char *path);

/* Takes the driver's `self`, and comes before its methods. */
int mr_sqlite_open(void *self);

#endif
