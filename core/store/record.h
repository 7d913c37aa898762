/* Records whose data is a described struct, as JSON. */
#ifndef MR_STORE_RECORD_H
#define MR_STORE_RECORD_H

#include "store/store.h"

typedef struct {
    const char *name;
    const mr_type *type;
} mr_record_kind;

/* Fills in a zeroed struct. `*version` is 0, and the struct untouched, if there is no record. */
int mr_record_load(mr_store *store, const mr_record_kind *kind, const char *id, void *value,
                   int64_t *version);

/* MOOR_STORE if the data is damaged, or holds anything that writing it back would lose. */
int mr_record_decode(const mr_record_kind *kind, const moor_record *record, void *value);

/* For a listing: it passes over what a newer release has added. */
int mr_record_peek(const mr_record_kind *kind, const moor_record *record, void *value);

/* A write that replaces version `expected` by `value`, or deletes it if that is NULL. */
moor_record_write *mr_record_write(const mr_record_kind *kind, const char *id, int64_t expected,
                                   const void *value);

/* Commits one such write, and moves `*version` on. */
int mr_record_save(mr_store *store, const mr_record_kind *kind, const char *id, const void *value,
                   int64_t *version);

#endif
