#include "io/stream.h"

#include <sys/sendfile.h>
#include <unistd.h>

#include "io/fd.h"
#include "io/pool.h"

enum { FILE_PIECE_SIZE = 1 << 20 };

int mr_pour(mr_source source, mr_sink sink)
{
    for (;;) {
        MR_SCOPE;
        mr_bytes piece = {0};
        MR_TRY(mr_task_check());
        MR_TRY(source.read(source.self, &piece));
        if (!piece.size)
            return 0;
        MR_TRY(sink.write(sink.self, piece));
    }
}

static int read_bytes_once(void *self, mr_bytes *piece)
{
    mr_bytes *rest = self;
    *piece = *rest;
    rest->size = 0;
    return 0;
}

mr_source mr_bytes_source(mr_bytes bytes)
{
    return (mr_source){read_bytes_once, mr_memdup(&bytes, sizeof bytes)};
}

static int add_to_buffer(void *buffer, mr_bytes piece)
{
    mr_buf_add(buffer, piece.data, piece.size);
    return 0;
}

mr_sink mr_buf_sink(mr_buf *buffer)
{
    return (mr_sink){add_to_buffer, buffer};
}

typedef struct {
    int fd;
    int64_t left;
    char *buffer;
    mr_bytes piece;
} file_stream;

static int read_file_piece(void *self)
{
    file_stream *file = self;
    ssize_t size = read(file->fd, file->buffer, (size_t)MR_MIN(file->left, FILE_PIECE_SIZE));
    if (size < 0)
        return mr_fail_errno("cannot read");
    file->left -= size;
    file->piece = (mr_bytes){file->buffer, (size_t)size};
    return 0;
}

static int read_from_file(void *self, mr_bytes *piece)
{
    MR_TRY(mr_offload(read_file_piece, self));
    *piece = ((file_stream *)self)->piece;
    return 0;
}

mr_source mr_file_source(int fd, int64_t limit)
{
    file_stream *file = MR_NEW(file_stream);
    *file = (file_stream){fd, limit, mr_alloc_raw(FILE_PIECE_SIZE)};
    return (mr_source){read_from_file, file};
}

static int write_file_piece(void *self)
{
    const file_stream *file = self;
    return mr_write(file->fd, file->piece);
}

static int write_to_file(void *self, mr_bytes piece)
{
    ((file_stream *)self)->piece = piece;
    return mr_offload(write_file_piece, self);
}

mr_sink mr_file_sink(int fd)
{
    file_stream *file = MR_NEW(file_stream);
    file->fd = fd;
    return (mr_sink){write_to_file, file};
}

typedef struct {
    int from, to;
    size_t size;
} file_copying;

ssize_t mr_copy_bytes(int from, int to, size_t limit)
{
    /* The first shares blocks where the file system can, but does not cross to another. */
    ssize_t size = copy_file_range(from, NULL, to, NULL, limit, 0);
    return size > 0 ? size : sendfile(to, from, NULL, limit);
}

static int copy_file_piece(void *arg)
{
    file_copying *copying = arg;
    ssize_t size = mr_copy_bytes(copying->from, copying->to, copying->size);
    copying->size = size < 0 ? 0 : (size_t)size;
    return size < 0 ? mr_fail_errno("cannot copy") : 0;
}

int mr_file_copy(int from, int to, size_t limit, size_t *copied)
{
    file_copying copying = {from, to, limit};
    MR_TRY(mr_task_check());
    MR_TRY(mr_offload(copy_file_piece, &copying));
    *copied = copying.size;
    return 0;
}
