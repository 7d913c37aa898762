#include "sandbox/snapshot/pieces.h"

#include <inttypes.h>
#include <unistd.h>
#include <zlib.h>

#include "archive/zstd.h"
#include "base/table.h"
#include "io/fd.h"
#include "io/pool.h"

enum {
    FULL_PIECE = 4 << 20,
    LARGEST_FRAME = 8 << 20, /* no more of a piece is held in memory */
    STORED_AT_ONCE = 3,
    TAR_HEADER_SIZE = 512,
};

struct mr_piece_draft {
    mr_piece_writer *writer;
    mr_piece piece;
    mr_arena *arena; /* which has the rest */
    mr_atomic_file *file;
    mr_buf *plain;
    mr_tar_writer *tar;
    mr_task *storing;
};

struct mr_piece_writer {
    const mr_storage *storage;
    const char *id;
    int64_t last_number;
    mr_arena **arena;
    mr_list *ended; /* of drafts */
    size_t stored;  /* how many of those */
};

struct mr_piece_copies {
    const mr_storage *storage;
    const char *id;
    mr_arena **arena;
    mr_atomic_file *file;
    mr_table *offsets; /* by name */
};

static int gauge_bytes(void *self, mr_bytes bytes)
{
    mr_gauge *gauge = self;
    gauge->size += (int64_t)bytes.size;
    gauge->checksum =
        (int64_t)crc32_z((uLong)gauge->checksum, (const Bytef *)bytes.data, bytes.size);
    return gauge->next.write ? gauge->next.write(gauge->next.self, bytes) : 0;
}

mr_sink mr_gauge_sink(mr_gauge *gauge)
{
    return (mr_sink){gauge_bytes, gauge};
}

mr_piece_writer *mr_piece_writer_new(const mr_storage *storage, const char *id, int64_t last_number)
{
    mr_piece_writer *writer = MR_NEW(mr_piece_writer);
    *writer = (mr_piece_writer){storage, id, last_number, mr_scope_here(), mr_list_new()};
    return writer;
}

static int write_frame(void *arg)
{
    MR_SCOPE;
    mr_piece_draft *draft = arg;
    mr_gauge gauge = {draft->piece.size, draft->piece.checksum};
    mr_bytes frame;
    MR_TRY(mr_zstd_compress(mr_buf_bytes(draft->plain), &frame));
    mr_buf_resize(draft->plain, 0);
    gauge_bytes(&gauge, frame);
    draft->piece.size = gauge.size;
    draft->piece.checksum = gauge.checksum;
    return mr_write(*draft->file->fd, frame);
}

static int take_plain_bytes(void *self, mr_bytes bytes)
{
    mr_piece_draft *draft = self;
    if (draft->plain->size + bytes.size > LARGEST_FRAME)
        MR_TRY(mr_offload(write_frame, draft));
    mr_buf_add(draft->plain, bytes.data, bytes.size);
    return 0;
}

static void free_piece_draft(void *resource)
{
    mr_piece_draft *draft = resource;
    mr_arena *arena = draft->arena;
    draft->arena = NULL;
    mr_arena_free(arena);
}

void mr_piece_discard(mr_piece_draft *draft)
{
    free_piece_draft(draft);
}

int mr_piece_begin(mr_piece_writer *writer, mr_piece_draft **out)
{
    MR_WITHIN(writer->arena);
    mr_piece_draft *draft = *out = MR_NEW(mr_piece_draft);
    int64_t number = ++writer->last_number;
    *draft =
        (mr_piece_draft){writer, {mr_format("%s-%" PRId64 ".tar.zst", writer->id, number), number}};
    mr_defer(free_piece_draft, draft);
    MR_WITHIN(&draft->arena);
    draft->plain = mr_buf_new();
    MR_TRY(mr_storage_new_file(writer->storage, mr_format(MR_PIECES_FOLDER "%s", draft->piece.name),
                               &draft->file));
    return mr_tar_writer_new((mr_sink){take_plain_bytes, draft}, false, &draft->tar);
}

int mr_piece_add(mr_piece_draft *draft, const mr_tar_entry *entry, mr_source content)
{
    draft->piece.files++;
    draft->piece.bytes += entry->size;
    return mr_tar_add(draft->tar, entry, content);
}

const mr_piece *mr_piece_of(const mr_piece_draft *draft)
{
    return &draft->piece;
}

bool mr_piece_is_full(const mr_piece_draft *draft)
{
    return draft->piece.bytes + draft->piece.files * TAR_HEADER_SIZE >= FULL_PIECE;
}

static int store_piece(void *arg)
{
    mr_piece_draft *draft = arg;
    MR_TRY(mr_offload(write_frame, draft));
    return mr_storage_keep(draft->writer->storage, draft->file);
}

static int await_pieces(mr_piece_writer *writer, size_t most_left)
{
    for (; writer->ended->count - writer->stored > most_left; writer->stored++) {
        mr_piece_draft *draft = writer->ended->items[writer->stored];
        MR_TRY(mr_task_join(draft->storing));
        free_piece_draft(draft);
    }
    return 0;
}

int mr_piece_end(mr_piece_draft *draft)
{
    MR_TRY(mr_tar_end(draft->tar));
    MR_TRY(await_pieces(draft->writer, STORED_AT_ONCE - 1));
    mr_list_add(draft->writer->ended, draft);
    MR_WITHIN(&draft->arena);
    draft->storing = mr_task_fork(store_piece, draft);
    return mr_yield();
}

int mr_piece_writer_end(mr_piece_writer *writer, mr_list *pieces)
{
    MR_TRY(await_pieces(writer, 0));
    MR_EACH (const mr_piece_draft, draft, mr_items(writer->ended))
        mr_list_add(pieces, &draft->piece);
    return 0;
}

/* The copies are in the home, since the storage may be one that this host can only read. */
int mr_piece_copies_new(const mr_client *client, const mr_storage *storage, const char *id,
                        mr_piece_copies **out)
{
    mr_piece_copies *copies = *out = MR_NEW(mr_piece_copies);
    *copies = (mr_piece_copies){storage, id, mr_scope_here(), .offsets = mr_table_new()};
    return mr_atomic_file_new(mr_format("%s/%s", client->home, id), &copies->file);
}

int mr_piece_fetch(mr_piece_copies *copies, const mr_piece *piece)
{
    if (!piece)
        return mr_fail(MOOR_STORE, "snapshot %s is damaged: its index lacks a piece", copies->id);
    if (mr_table_get(copies->offsets, piece->name))
        return 0;
    MR_SCOPE;
    const char *name = mr_format(MR_PIECES_FOLDER "%s", piece->name);
    off_t offset = lseek(*copies->file->fd, 0, SEEK_END);
    mr_gauge gauge = {.next = mr_file_sink(*copies->file->fd)};
    int code = mr_storage_pour(copies->storage, name, mr_gauge_sink(&gauge));
    if (code == MOOR_NOT_FOUND)
        return mr_explain("snapshot %s is damaged, or has just been deleted", copies->id);
    MR_TRY(code);
    if (gauge.size != piece->size || gauge.checksum != piece->checksum)
        return mr_fail(MOOR_STORE, "snapshot %s is damaged: %s has changed", copies->id, name);
    MR_WITHIN(copies->arena);
    mr_table_set(copies->offsets, piece->name, mr_memdup(&offset, sizeof offset));
    return 0;
}

int mr_piece_open(mr_piece_copies *copies, const mr_piece *piece, mr_tar_reader **out)
{
    MR_TRY(mr_piece_fetch(copies, piece));
    lseek(*copies->file->fd, *(off_t *)mr_table_get(copies->offsets, piece->name), SEEK_SET);
    return mr_tar_reader_new(mr_file_source(*copies->file->fd, piece->size), out);
}
