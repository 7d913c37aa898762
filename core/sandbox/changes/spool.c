#include "sandbox/changes/spool.h"

#include <sys/sendfile.h>
#include <unistd.h>

#include "io/atomic_file.h"
#include "io/fd.h"

enum { SPOOL_MAX_GIB = 16, BLOB_PIECE_SIZE = 256 << 10 };

int mr_spool_new(const char *home, mr_spool **out)
{
    mr_atomic_file *file;
    MR_TRY(mr_make_folders(home));
    MR_TRY(mr_atomic_file_new(mr_format("%s/spool", home), &file));
    *out = MR_NEW(mr_spool);
    (*out)->fd = *file->fd;
    return 0;
}

int mr_spool_write(mr_spool *spool, mr_bytes data)
{
    spool->size += (int64_t)data.size;
    if (spool->size > (int64_t)SPOOL_MAX_GIB << 30)
        return mr_fail(MOOR_LIMIT, "the changed files take more than %d GiB", SPOOL_MAX_GIB);
    return mr_write(spool->fd, data) ? mr_explain("Moorage's home") : 0;
}

static int write_to_spool(void *spool, mr_bytes piece)
{
    return mr_spool_write(spool, piece);
}

mr_sink mr_spool_sink(mr_spool *spool)
{
    return (mr_sink){write_to_spool, spool};
}

mr_blob *mr_spool_since(const mr_spool *spool, int64_t offset)
{
    mr_blob *blob = MR_NEW(mr_blob);
    *blob = (mr_blob){spool, offset, spool->size - offset};
    return blob;
}

int mr_spool_rewind(const mr_spool *spool)
{
    lseek(spool->fd, 0, SEEK_SET);
    return spool->fd;
}

static int read_blob_start(const mr_blob *blob, char *buffer, size_t size)
{
    if (pread(blob->spool->fd, buffer, size, blob->offset) != (ssize_t)size)
        return mr_fail_errno("cannot read a file in Moorage's home");
    return 0;
}

int mr_blob_read(const mr_blob *blob, size_t limit, mr_bytes *out)
{
    size_t size = MR_MIN((size_t)blob->size, limit);
    char *data = mr_alloc_raw(size + 1);
    data[size] = '\0';
    *out = (mr_bytes){data, size};
    return read_blob_start(blob, data, size);
}

typedef struct {
    mr_blob rest;
    char *buffer;
} blob_stream;

static int read_blob_piece(void *self, mr_bytes *piece)
{
    blob_stream *stream = self;
    *piece = (mr_bytes){stream->buffer, (size_t)MR_MIN(stream->rest.size, BLOB_PIECE_SIZE)};
    MR_TRY(read_blob_start(&stream->rest, stream->buffer, piece->size));
    stream->rest.offset += (int64_t)piece->size;
    stream->rest.size -= (int64_t)piece->size;
    return 0;
}

mr_source mr_blob_source(const mr_blob *blob)
{
    blob_stream *stream = MR_NEW(blob_stream);
    *stream = (blob_stream){*blob, mr_alloc_raw((size_t)MR_MIN(blob->size, BLOB_PIECE_SIZE) + 1)};
    return (mr_source){read_blob_piece, stream};
}

int mr_blob_write(const mr_blob *blob, int fd)
{
    for (off_t at = blob->offset, end = at + blob->size; at < end;)
        if (sendfile(fd, blob->spool->fd, &at, (size_t)(end - at)) <= 0)
            return mr_fail_errno("cannot write");
    return 0;
}
