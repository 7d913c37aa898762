#include "sandbox/snapshot/archive.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/type.h"

#define INDEX_NAME "moorage-snapshot.json"

enum { LARGEST_INDEX = 64 << 20 };

static const mr_field piece_fields[] = {
    MR_FIELD(mr_piece, name, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_piece, number, MR_INT, 0, NULL),
    MR_FIELD(mr_piece, size, MR_INT, 0, NULL),
    MR_FIELD(mr_piece, checksum, MR_INT, 0, NULL),
    MR_FIELD(mr_piece, files, MR_INT, 0, NULL),
    MR_FIELD(mr_piece, bytes, MR_INT, 0, NULL),
    {0},
};
static const mr_type piece_type = MR_RECORD_TYPE(mr_piece, piece_fields);

static const mr_field index_fields[] = {
    MR_FIELD(mr_snapshot_index, version, MR_INT, 0, NULL),
    MR_FIELD(mr_snapshot_index, first, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_snapshot_index, generation, MR_INT, 0, NULL),
    MR_FIELD(mr_snapshot_index, key, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_snapshot_index, pieces, MR_STRUCT, MR_LIST, &piece_type),
    MR_FIELD(mr_snapshot_index, last_number, MR_INT, 0, NULL),
    MR_FIELD(mr_snapshot_index, table, MR_INT, 0, NULL),
    MR_FIELD(mr_snapshot_index, changes, MR_INT, 0, NULL),
    MR_FIELD(mr_snapshot_index, secrets, MR_JSON, MR_OPTIONAL, NULL),
    {0},
};
static const mr_type index_type = MR_RECORD_TYPE(mr_snapshot_index, index_fields);

const mr_piece *mr_index_piece(const mr_snapshot_index *index, int64_t number)
{
    MR_EACH (const mr_piece, piece, index->pieces)
        if (piece->number == number)
            return piece;
    return NULL;
}

int mr_snapshot_write_archive(const mr_storage *storage, const char *id,
                              const mr_snapshot_index *index, mr_gauge *written)
{
    MR_SCOPE;
    mr_bytes text = mr_text(mr_encode_text(&index_type, index));
    mr_tar_entry entry = {INDEX_NAME, NULL, S_IFREG | 0644, (int64_t)text.size,
                          mr_wall_time() / 1000};
    mr_buf *archive = mr_buf_new();
    mr_tar_writer *tar;
    *written = (mr_gauge){.next = mr_buf_sink(archive)};
    MR_TRY(mr_tar_writer_new(mr_gauge_sink(written), true, &tar));
    MR_TRY(mr_tar_add(tar, &entry, mr_bytes_source(text)));
    MR_TRY(mr_tar_end(tar));
    return mr_storage_write(storage, mr_format("%s.tar.gz", id), mr_buf_bytes(archive));
}

static int damaged_archive(const char *id)
{
    return mr_fail(MOOR_STORE, "the archive of snapshot %s is damaged", id);
}

static int read_snapshot_index(mr_tar_reader *archive, const char *id, mr_snapshot_index *index)
{
    mr_tar_entry entry;
    mr_buf *text = mr_buf_new();
    const mr_json *json = NULL;
    MR_TRY(mr_tar_next(archive, &entry));
    if (mr_equal(entry.name, INDEX_NAME) && entry.size <= LARGEST_INDEX)
        MR_TRY(mr_pour(mr_tar_content(archive), mr_buf_sink(text)));
    mr_json_parse(mr_buf_bytes(text), &json);
    *index = (mr_snapshot_index){mr_json_int(mr_json_get(json, "version"))};
    if (index->version == MR_SNAPSHOT_WHOLE)
        return 0;
    if (index->version != MR_SNAPSHOT_IN_PIECES)
        return mr_fail(MOOR_UNSUPPORTED, "snapshot %s is in a newer form; upgrade Moorage", id);
    if (mr_decode_known(&index_type, json, index))
        return damaged_archive(id);
    MR_EACH (const mr_piece, piece, index->pieces)
        if (strchr(piece->name, '/') || piece->number < 1 || piece->number > index->last_number)
            return damaged_archive(id);
    return 0;
}

int mr_snapshot_open_archive(const mr_storage *storage, const char *id, const mr_gauge *expected,
                             mr_snapshot_index *index, mr_tar_reader **rest)
{
    int fd;
    MR_TRY(mr_storage_get(storage, mr_format("%s.tar.gz", id), &fd));
    if (expected) {
        mr_gauge gauge = {0};
        MR_TRY(mr_pour(mr_file_source(fd, INT64_MAX), mr_gauge_sink(&gauge)));
        if (gauge.size != expected->size || gauge.checksum != expected->checksum)
            return damaged_archive(id);
        lseek(fd, 0, SEEK_SET);
    }
    MR_TRY(mr_tar_reader_new(mr_file_source(fd, INT64_MAX), rest));
    return read_snapshot_index(*rest, id, index);
}
