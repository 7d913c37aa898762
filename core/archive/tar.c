/*
 * libarchive calls back for its bytes, and the task waits inside those calls. Each is protected,
 * since running out of memory must not jump across the library.
 */
#include "archive/tar.h"

#include <archive.h>
#include <archive_entry.h>

#include "io/task.h"

enum { TAR_PIECE_SIZE = 256 << 10, TAR_NAME_MAX = 16 << 10, TAR_FOLDERS_MAX = 128 << 20 };

struct mr_tar_reader {
    struct archive *archive;
    mr_source source;
    mr_bytes piece;
    int code; /* of the source's failure */
    bool allows_absolute;
    char content[TAR_PIECE_SIZE];
};

struct mr_tar_writer {
    struct archive *archive;
    struct archive_entry *entry;
    mr_sink sink;
    mr_bytes piece;
    int code; /* of the sink's failure */
    bool is_abandoned;
};

int mr_tar_folders_add(mr_tar_folders *folders, const mr_tar_entry *entry)
{
    folders->size += sizeof *entry + strlen(entry->name);
    if (folders->size > TAR_FOLDERS_MAX)
        return mr_fail(MOOR_LIMIT, "there are too many folders: their names take over %d MiB",
                       TAR_FOLDERS_MAX >> 20);
    MR_WITHIN(folders->arena);
    mr_tar_entry *kept = MR_NEW(mr_tar_entry);
    *kept = *entry;
    kept->name = mr_strdup(entry->name);
    mr_list_add(folders->entries, kept);
    return 0;
}

static int pull_tar_piece(void *arg)
{
    mr_tar_reader *reader = arg;
    MR_TRY(mr_task_check());
    return reader->source.read(reader->source.self, &reader->piece);
}

static la_ssize_t give_tar_piece(struct archive *archive, void *arg, const void **data)
{
    (void)archive;
    mr_tar_reader *reader = arg;
    if (reader->code || (reader->code = mr_scoped(pull_tar_piece, reader)))
        return -1;
    *data = reader->piece.data;
    return (la_ssize_t)reader->piece.size;
}

/* A warning is about a name that the locale cannot show, whose bytes are still there. */
static int check_tar_reader(const mr_tar_reader *reader, la_ssize_t status)
{
    if (reader->code || status >= ARCHIVE_WARN)
        return reader->code;
    const char *why = archive_error_string(reader->archive);
    return mr_fail(MOOR_IO, "the archive is damaged: %s", why ? why : "it cannot be read");
}

static void free_tar_reader(void *reader)
{
    archive_read_free(((mr_tar_reader *)reader)->archive);
}

static int open_tar_reader(mr_source source, bool is_series, mr_tar_reader **out)
{
    mr_tar_reader *reader = *out = MR_NEW(mr_tar_reader);
    mr_defer(free_tar_reader, reader);
    reader->source = source;
    reader->archive = archive_read_new();
    if (!reader->archive)
        mr_out_of_memory();
    archive_read_support_format_tar(reader->archive);
    archive_read_support_filter_gzip(reader->archive);
    archive_read_support_filter_zstd(reader->archive);
    if (is_series)
        archive_read_set_format_option(reader->archive, "tar", "read_concatenated_archives", "1");
    return check_tar_reader(reader,
                            archive_read_open(reader->archive, reader, NULL, give_tar_piece, NULL));
}

int mr_tar_reader_new(mr_source source, mr_tar_reader **out)
{
    return open_tar_reader(source, false, out);
}

int mr_tar_series_reader_new(mr_source source, mr_tar_reader **out)
{
    return open_tar_reader(source, true, out);
}

int mr_tar_confine_name(const char **name)
{
    if (!*name || strlen(*name) > TAR_NAME_MAX)
        return mr_fail(MOOR_IO, "the archive has a name that is missing or too long");
    mr_list *parts = mr_list_new();
    MR_EACH (const char, part, mr_items(mr_split(mr_text(*name), '/'))) {
        if (**name == '/' || mr_equal(part, ".."))
            return mr_fail(MOOR_IO, "the archive's entry %.200s leads outside it", *name);
        if (*part && !mr_equal(part, "."))
            mr_list_add(parts, part);
    }
    *name = mr_join(mr_items(parts), "/");
    return 0;
}

void mr_tar_allow_absolute(mr_tar_reader *reader)
{
    reader->allows_absolute = true;
}

static int confine_entry_name(const mr_tar_reader *reader, const char **name)
{
    if (*name && reader->allows_absolute)
        *name += strspn(*name, "/");
    return mr_tar_confine_name(name);
}

static int drain_tar_source(mr_tar_reader *reader)
{
    while (reader->piece.size)
        MR_TRY(mr_scoped(pull_tar_piece, reader));
    return 0;
}

int mr_tar_next(mr_tar_reader *reader, mr_tar_entry *entry)
{
    struct archive_entry *header = NULL;
    *entry = (mr_tar_entry){0};
    while (!S_ISREG(entry->mode) && !S_ISDIR(entry->mode) && !S_ISLNK(entry->mode)) {
        int status = archive_read_next_header(reader->archive, &header);
        MR_TRY(check_tar_reader(reader, status));
        if (status == ARCHIVE_EOF)
            return drain_tar_source(reader); /* whose end says whether all was well */
        entry->mode = archive_entry_hardlink(header) ? S_IFREG : archive_entry_filetype(header);
    }
    entry->mode |= archive_entry_perm(header) & (ACCESSPERMS | S_ISVTX);
    entry->modified = archive_entry_mtime(header);
    entry->name = archive_entry_pathname(header);
    entry->target = archive_entry_hardlink(header);
    if (entry->target)
        MR_TRY(confine_entry_name(reader, &entry->target));
    else if (S_ISLNK(entry->mode))
        entry->target = mr_format("%s", archive_entry_symlink(header) ?: "");
    else if (S_ISREG(entry->mode))
        entry->size = archive_entry_size(header);
    return confine_entry_name(reader, &entry->name);
}

static int read_tar_content(void *self, mr_bytes *piece)
{
    mr_tar_reader *reader = self;
    la_ssize_t size = archive_read_data(reader->archive, reader->content, TAR_PIECE_SIZE);
    MR_TRY(check_tar_reader(reader, size < 0 ? ARCHIVE_FATAL : ARCHIVE_OK));
    *piece = (mr_bytes){reader->content, (size_t)size};
    return 0;
}

mr_source mr_tar_content(mr_tar_reader *reader)
{
    return (mr_source){read_tar_content, reader};
}

static int push_tar_piece(void *arg)
{
    mr_tar_writer *writer = arg;
    return writer->sink.write(writer->sink.self, writer->piece);
}

/*
 * After a failure it takes everything, or libarchive would not release all of its memory. Once that
 * is under way it takes nothing, or an unfinished file would be padded to the size that it claimed.
 */
static la_ssize_t take_tar_piece(struct archive *archive, void *arg, const void *data, size_t size)
{
    (void)archive;
    mr_tar_writer *writer = arg;
    if (writer->is_abandoned)
        return -1;
    writer->piece = (mr_bytes){data, size};
    if (!writer->code)
        writer->code = mr_scoped(push_tar_piece, writer);
    return (la_ssize_t)size;
}

static int check_tar_writer(const mr_tar_writer *writer, la_ssize_t status)
{
    if (writer->code || status >= ARCHIVE_OK)
        return writer->code;
    return mr_fail(MOOR_IO, "cannot write the archive: %s", archive_error_string(writer->archive));
}

static void free_tar_writer(void *resource)
{
    mr_tar_writer *writer = resource;
    writer->is_abandoned = true;
    archive_write_free(writer->archive);
    archive_entry_free(writer->entry);
}

int mr_tar_writer_new(mr_sink sink, bool gzip, mr_tar_writer **out)
{
    mr_tar_writer *writer = *out = MR_NEW(mr_tar_writer);
    mr_defer(free_tar_writer, writer);
    *writer = (mr_tar_writer){.sink = sink};

    writer->entry = archive_entry_new();
    struct archive *archive = writer->archive = archive_write_new();
    if (!archive || !writer->entry)
        mr_out_of_memory();
    /* The pax format would convert names by the host's locale; GNU's keeps their bytes. */
    MR_TRY(check_tar_writer(writer, archive_write_set_format_gnutar(archive)));
    if (gzip) {
        MR_TRY(check_tar_writer(writer, archive_write_add_filter_gzip(archive)));
        archive_write_set_filter_option(archive, "gzip", "compression-level", "1");
    }
    archive_write_set_bytes_per_block(archive, TAR_PIECE_SIZE);
    archive_write_set_bytes_in_last_block(archive, 1);
    return check_tar_writer(writer,
                            archive_write_open(archive, writer, NULL, take_tar_piece, NULL));
}

int mr_tar_begin(mr_tar_writer *writer, const mr_tar_entry *entry)
{
    struct archive_entry *header = archive_entry_clear(writer->entry);
    archive_entry_copy_pathname(header, *entry->name ? entry->name : ".");
    if (S_ISLNK(entry->mode))
        archive_entry_copy_symlink(header, entry->target);
    else if (entry->target)
        archive_entry_copy_hardlink(header, entry->target);
    archive_entry_set_mode(header, entry->mode);
    archive_entry_set_uid(header, entry->owner);
    archive_entry_set_gid(header, entry->group);
    archive_entry_set_mtime(header, entry->modified, 0);
    archive_entry_set_size(header, entry->size);
    return check_tar_writer(writer, archive_write_header(writer->archive, header));
}

int mr_tar_write(mr_tar_writer *writer, mr_bytes piece)
{
    return check_tar_writer(writer, archive_write_data(writer->archive, piece.data, piece.size));
}

static int put_tar_content(void *writer, mr_bytes piece)
{
    MR_TRY(mr_tar_write(writer, piece));
    return piece.size == TAR_PIECE_SIZE ? mr_yield() : 0;
}

int mr_tar_add(mr_tar_writer *writer, const mr_tar_entry *entry, mr_source content)
{
    MR_TRY(mr_tar_begin(writer, entry));
    return entry->size ? mr_pour(content, (mr_sink){put_tar_content, writer}) : 0;
}

int mr_tar_end(mr_tar_writer *writer)
{
    return check_tar_writer(writer, archive_write_close(writer->archive));
}
