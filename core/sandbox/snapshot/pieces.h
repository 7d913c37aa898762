/*
 * A *piece* is a tar of regular files, compressed by zstd: either a few megabytes of small ones, or
 * one that is large. So putting one file back reads little else.
 */
#ifndef MR_SANDBOX_SNAPSHOT_PIECES_H
#define MR_SANDBOX_SNAPSHOT_PIECES_H

#include "archive/tar.h"
#include "sandbox/snapshot/storage.h"

#define MR_PIECES_FOLDER "pieces/"

enum { MR_LARGE_FILE = 1 << 20 }; /* from this size on, a file has a piece of its own */

typedef struct {
    const char *name; /* in that folder; it starts with the id of the snapshot that wrote it */
    int64_t number;
    int64_t size, checksum; /* its CRC-32 */
    int64_t files, bytes;   /* how many it holds, and their size */
} mr_piece;

/* Measures bytes on their way to `next`, if there is one. */
typedef struct {
    int64_t size, checksum;
    mr_sink next;
} mr_gauge;

mr_sink mr_gauge_sink(mr_gauge *gauge);

/* Makes the pieces of one snapshot. It belongs to the current scope. */
typedef struct mr_piece_writer mr_piece_writer;
mr_piece_writer *mr_piece_writer_new(const mr_storage *storage, const char *id,
                                     int64_t last_number);

/* One that is being written. */
typedef struct mr_piece_draft mr_piece_draft;
int mr_piece_begin(mr_piece_writer *writer, mr_piece_draft **out);
int mr_piece_add(mr_piece_draft *draft, const mr_tar_entry *entry, mr_source content);
const mr_piece *mr_piece_of(const mr_piece_draft *draft);
bool mr_piece_is_full(const mr_piece_draft *draft);
void mr_piece_discard(mr_piece_draft *draft);

/* It is compressed and stored in the background. */
int mr_piece_end(mr_piece_draft *draft);

/* Waits until all that were ended are stored, and adds them to the list. */
int mr_piece_writer_end(mr_piece_writer *writer, mr_list *pieces);

/* Copies of pieces that are known to be whole, in a file that goes with the current scope. */
typedef struct mr_piece_copies mr_piece_copies;
int mr_piece_copies_new(const mr_client *client, const mr_storage *storage, const char *id,
                        mr_piece_copies **out);

/* Copies and checks it, unless that has been done. NULL counts as one that is damaged. */
int mr_piece_fetch(mr_piece_copies *copies, const mr_piece *piece);

/* For the current scope. One may be open at a time, and none be fetched meanwhile. */
int mr_piece_open(mr_piece_copies *copies, const mr_piece *piece, mr_tar_reader **out);

#endif
