/*
 * A snapshot's archive starts with its *index*, moorage-snapshot.json, which names every piece that
 * it needs. It is still a gzipped tar so that a host of version 1 can read that it is too new.
 */
#ifndef MR_SANDBOX_SNAPSHOT_ARCHIVE_H
#define MR_SANDBOX_SNAPSHOT_ARCHIVE_H

#include "sandbox/snapshot/pieces.h"

enum { MR_SNAPSHOT_WHOLE = 1, MR_SNAPSHOT_IN_PIECES };

typedef struct {
    int64_t version;
    const char *first;  /* the snapshot that it descends from, which has no parent */
    int64_t generation; /* how many parents away that is */
    const char *key;    /* for stamps.h, and the salt of `secrets`. No sandbox sees it. */
    const mr_piece *const *pieces; /* by number */
    int64_t last_number;           /* that it or a parent gave to a piece */
    int64_t table,
        changes;         /* the numbers of the pieces that contents.h reads; the second may be 0 */
    const char *secrets; /* as from mr_cuts_describe(), or NULL if none was cut out */
} mr_snapshot_index;

/* NULL if it has none of that number. */
const mr_piece *mr_index_piece(const mr_snapshot_index *index, int64_t number);

int mr_snapshot_write_archive(const mr_storage *storage, const char *id,
                              const mr_snapshot_index *index, mr_gauge *written);

/* In the current scope. Unless `expected` is NULL, it first checks the archive against that. */
int mr_snapshot_open_archive(const mr_storage *storage, const char *id, const mr_gauge *expected,
                             mr_snapshot_index *index, mr_tar_reader **rest);

#endif
