/* The inside of a store, for this folder alone. */
#ifndef MR_STORE_DRIVER_H
#define MR_STORE_DRIVER_H

#include "store/store.h"

typedef enum {
    MR_STORE_FILE,     /* it blocks, and other hosts share it */
    MR_STORE_MEMORY,   /* it is this client's alone */
    MR_STORE_POSTGRES, /* its driver waits as a task does */
    MR_STORE_PLUGIN,   /* the host wrote it */
} mr_store_sort;

/* The calls of one sort, for mr_store_waited(). */
typedef struct {
    int open;
    int64_t since;       /* none has been answered since then */
    int64_t retry_until; /* one found it unavailable, and may be repeated by then */
} mr_store_calls;

struct mr_store {
    const moor_store_driver *driver;
    mr_store_sort sort;
    mr_mutex mutex;                     /* around the calls on a file */
    int64_t locked_since, locked_until; /* when the file was lately found locked, without a break */
    const atomic_bool *is_hurried;      /* or NULL */
    mr_store_calls commits, reads;      /* a locked store still answers reads */
    mr_chain watches;
    bool polling;
};

/* For a driver: fails with MOOR_CONFLICT, for a write that found another version. */
int mr_store_refuse(const moor_record_write *write);

/* For a driver that has `changes`. */
int mr_store_changes(mr_store *store, moor_changes *changes);

#endif
