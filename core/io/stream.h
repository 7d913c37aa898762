/* Bytes that come or go a piece at a time. Both ends are for a task, and may wait. */
#ifndef MR_IO_STREAM_H
#define MR_IO_STREAM_H

#include <sys/types.h>

#include "base/buffer.h"
#include "base/text.h"

typedef struct {
    int (*read)(void *self, mr_bytes *piece); /* valid until the next read; empty at the end */
    void *self;
} mr_source;

typedef struct {
    int (*write)(void *self, mr_bytes piece);
    void *self;
} mr_sink;

/* Until the source ends. */
int mr_pour(mr_source source, mr_sink sink);

/* Each belongs to the current scope. A file is a regular one, and is used from where it stands. */
mr_source mr_bytes_source(mr_bytes bytes);
mr_source mr_file_source(int fd, int64_t limit);
mr_sink mr_file_sink(int fd);
mr_sink mr_buf_sink(mr_buf *buffer);

/* It blocks. As write(), from one regular file to another, sharing blocks if it can. */
ssize_t mr_copy_bytes(int from, int to, size_t limit);

/* Copies up to `limit` bytes from one regular file to another. `*copied` is 0 at the end. */
int mr_file_copy(int from, int to, size_t limit, size_t *copied);

#endif
