/*
 * A snapshot's table of contents has every path, and for a regular file the piece that holds it.
 * It is itself stored in pieces: a whole table, which later snapshots share, and the changes to
 * that. Each is the one file `contents`, of records that are three texts with a NUL after each:
 *
 *   MODE MTIME SIZE PIECE PLACE HASH NAME; a link's target; the cuts, as in cuts.h
 *
 * Among the changes, "-NUMBER" with a NUL drops that record of the whole table, counting from 1.
 */
#ifndef MR_SANDBOX_SNAPSHOT_CONTENTS_H
#define MR_SANDBOX_SNAPSHOT_CONTENTS_H

#include "sandbox/snapshot/snapshot.h"

enum { MR_HASH_BYTES = 16, MR_CONTENTS_MAX = 1 << 30 };

typedef struct {
    mr_tar_entry entry;                /* its name, and a hard link's target, start with a part's */
    const char *cut_name, *cut_target; /* the same two, as they are stored */
    const char *cuts;
    int64_t piece, place; /* the piece's number, or 0; how many files come before it there */
    const char *hash;     /* of its content or target, in hexadecimal; "-" if it has neither */
    int64_t row;          /* its number in the whole table, or 0 */
    bool is_stale;        /* for a restore: the sandbox does not have it so */
} mr_saved_file;

static inline bool mr_is_hard_link(const mr_tar_entry *entry)
{
    return S_ISREG(entry->mode) && entry->target;
}

/* By its owner. */
static inline bool mr_is_unreadable(mode_t mode)
{
    return !(mode & S_IRUSR) || (S_ISDIR(mode) && !(mode & S_IXUSR));
}

typedef struct {
    mr_list *files;     /* of mr_saved_file */
    int64_t table_rows; /* how many records the whole table has */
    mr_list *secrets;   /* as from mr_cuts_find_secrets() */
} mr_contents;

/* In the current scope, with the sandbox's secrets put back in the names. */
int mr_contents_read(const mr_sandbox *sandbox, const mr_snapshot *snapshot,
                     mr_piece_copies *copies, mr_contents *out);

/* Sets the index's `changes`, or if they would be too many its `table`. */
int mr_contents_write(const mr_contents *contents, mr_piece_writer *writer,
                      mr_snapshot_index *index);

#endif
