#include "archive/bzip2.h"

#include <archive.h>

#include "io/pool.h"

typedef struct {
    struct archive *archive;
    int fd;
    bool is_open;
    ssize_t size;
    char piece[64 << 10];
} bzip2_file;

static void free_bzip2_file(void *archive)
{
    archive_read_free(archive);
}

static bool open_bzip2_file(bzip2_file *file)
{
    struct archive_entry *entry;
    archive_read_support_filter_bzip2(file->archive);
    archive_read_support_format_raw(file->archive);
    return archive_read_open_fd(file->archive, file->fd, sizeof file->piece) == ARCHIVE_OK &&
           archive_read_next_header(file->archive, &entry) == ARCHIVE_OK;
}

static int expand_bzip2_piece(void *self)
{
    bzip2_file *file = self;
    file->is_open = file->is_open || open_bzip2_file(file);
    file->size =
        file->is_open ? archive_read_data(file->archive, file->piece, sizeof file->piece) : -1;
    return 0;
}

static int read_bzip2_file(void *self, mr_bytes *piece)
{
    bzip2_file *file = self;
    MR_TRY(mr_offload(expand_bzip2_piece, file));
    if (file->size < 0)
        return mr_fail(MOOR_IO, "cannot expand bzip2: %s", archive_error_string(file->archive));
    *piece = (mr_bytes){file->piece, (size_t)file->size};
    return 0;
}

mr_source mr_bzip2_source(int fd)
{
    bzip2_file *file = MR_NEW(bzip2_file);
    file->fd = fd;
    file->archive = archive_read_new();
    if (!file->archive)
        mr_out_of_memory();
    mr_defer(free_bzip2_file, file->archive);
    return (mr_source){read_bzip2_file, file};
}
