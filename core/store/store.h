/*
 * A store, as the rest of the core uses it: a moor_store_driver, built in or the host's, with
 * waiting, retries and news of changes added. Results are in the current scope.
 */
#ifndef MR_STORE_STORE_H
#define MR_STORE_STORE_H

#include <stdatomic.h>

#include "base/types_gen.h"
#include "io/task.h"

typedef struct mr_store mr_store;

/*
 * Opens `url` (NULL for SQLite in the folder `home`), or wraps `driver` if there is one. The store
 * belongs to the current scope, which may end on any thread once every task has.
 */
int mr_store_open(const char *url, const char *home, const moor_store_driver *driver,
                  mr_store **out);

/* Once `*flag` is set, it waits only briefly for a locked file. */
void mr_store_hurry_on(mr_store *store, const atomic_bool *flag);

/* For how many milliseconds it has kept commits or reads waiting, or failed them; or 0. */
int64_t mr_store_waited(const mr_store *store);

/* MOOR_CONFLICT if a write's expectation fails. After any other failure it may have been applied.
 */
int mr_store_commit(mr_store *store, const moor_commit *commit);

/* Up to `limit` entries after `after`, and at least one if there is one. Never NULL. */
int mr_store_read(mr_store *store, const char *log, int64_t after, int64_t limit,
                  const moor_log_entry *const **entries);

/* A record that does not exist has version 0. */
int mr_store_get(mr_store *store, const char *kind, const char *id, moor_record *record);

/* Visits, in order and a page at a time, the records whose id starts with `prefix` (or NULL). */
typedef struct {
    const char *kind;
    const char *prefix;
    const char *after;
    int (*visit)(const moor_record *record, void *arg); /* in a scope of its own */
    void *arg;
} mr_store_scan;

/* What a visitor returns to end a scan early, without failing it. */
enum { MR_SCAN_STOP = -1 };

int mr_store_each(mr_store *store, const mr_store_scan *scan);

/* The time that all of the store's hosts share, in milliseconds since 1970. */
int mr_store_now(mr_store *store, int64_t *now);

/*
 * Until the current scope ends, sets `*stale` and raises `signal` when another host may have made a
 * commit that named `log`. No commit is missed that is made after this returns, and false alarms
 * are allowed. The client's own commits need not be reported.
 */
void mr_store_watch(mr_store *store, const char *log, bool *stale, mr_signal *signal);

#endif
