/* The output of a durable process, exactly as it was written: without the exit record. */
#ifndef MR_PROCESS_READER_H
#define MR_PROCESS_READER_H

#include "process/process.h"

typedef struct mr_reader mr_reader;

/* In place of an offset: leave that stream out. */
enum { MR_UNREAD = -1 };

/*
 * In the current scope, from these offsets in stdout and stderr. Unless it follows, it ends with
 * what `probe` saw.
 */
int mr_reader_open(mr_durable *process, const mr_probe *probe, const int64_t offsets[2],
                   bool follow, mr_reader **out);

/* Waits for bytes, valid until the next call. `out->stream` is 0 at the end, or at the time
 * `until`. */
int mr_reader_next(mr_reader *reader, int64_t until, moor_output_chunk *out);

bool mr_reader_ended(const mr_reader *reader);

/* Gives `each` all that such a reader reads. */
int mr_durable_read(mr_durable *process, const int64_t offsets[2], bool follow,
                    moor_output_chunk_callback each, void *payload);

#endif
