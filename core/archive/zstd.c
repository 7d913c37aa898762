#include "archive/zstd.h"

#include <archive.h>
#include <archive_entry.h>

typedef struct {
    struct archive *archive;
    struct archive_entry *entry;
} zstd_frame;

static void free_zstd_frame(void *resource)
{
    zstd_frame *frame = resource;
    archive_write_free(frame->archive);
    archive_entry_free(frame->entry);
}

int mr_zstd_compress(mr_bytes plain, mr_bytes *out)
{
    size_t room = plain.size + plain.size / 128 + 1024; /* for data that does not shrink */
    char *packed = mr_alloc_raw(room);
    *out = (mr_bytes){packed};
    MR_SCOPE;
    zstd_frame *frame = MR_NEW(zstd_frame);
    mr_defer(free_zstd_frame, frame);
    struct archive *archive = frame->archive = archive_write_new();
    frame->entry = archive_entry_new();
    if (!archive || !frame->entry)
        mr_out_of_memory();
    archive_entry_set_filetype(frame->entry, AE_IFREG);
    if (archive_write_add_filter_zstd(archive) != ARCHIVE_OK)
        return mr_fail(MOOR_UNSUPPORTED, "this machine's libarchive was built without zstd");
    if (archive_write_set_format_raw(archive) || archive_write_set_bytes_per_block(archive, 0) ||
        archive_write_open_memory(archive, packed, room, &out->size) ||
        archive_write_header(archive, frame->entry) ||
        archive_write_data(archive, plain.data, plain.size) < 0 || archive_write_close(archive))
        return mr_fail(MOOR_IO, "cannot compress: %s", archive_error_string(archive));
    return 0;
}
