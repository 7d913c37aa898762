/* Content on its way between a folder and a sandbox, in a file that has no name. */
#ifndef MR_SANDBOX_CHANGES_SPOOL_H
#define MR_SANDBOX_CHANGES_SPOOL_H

#include "io/stream.h"

typedef struct {
    int fd;
    int64_t size;
} mr_spool;

/* Some of its bytes. */
typedef struct {
    const mr_spool *spool;
    int64_t offset, size;
} mr_blob;

/* In the current scope, on the disk of the folder `home`. */
int mr_spool_new(const char *home, mr_spool **out);

/* Appends, up to a limit, since a sandbox could send for ever. */
int mr_spool_write(mr_spool *spool, mr_bytes data);
mr_sink mr_spool_sink(mr_spool *spool);

/* What has been written from `offset` on. */
mr_blob *mr_spool_since(const mr_spool *spool, int64_t offset);

/* Makes its descriptor ready to be read from the start. */
int mr_spool_rewind(const mr_spool *spool);

/* In the current scope, followed by a NUL: up to `limit` bytes from its start. */
int mr_blob_read(const mr_blob *blob, size_t limit, mr_bytes *out);

/* In the current scope. */
mr_source mr_blob_source(const mr_blob *blob);

/* It blocks. Writes it all to a regular file. */
int mr_blob_write(const mr_blob *blob, int fd);

#endif
