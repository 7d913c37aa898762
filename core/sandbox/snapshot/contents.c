#include "sandbox/snapshot/contents.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "io/pool.h"
#include "sandbox/snapshot/cuts.h"

/* Every snapshot repeats the changes since the whole table, at some 30 bytes for each. */
enum { MOST_CHANGES = 1500 };

typedef struct {
    const char *id;
    mr_buf *text;
    bool is_whole;
    mr_contents *contents;
} contents_reading;

/* NULL at the end, and for what is cut short. */
static char *next_contents_text(char **at, const char *end)
{
    char *text = *at, *nul = memchr(text, '\0', (size_t)(end - text));
    *at = nul ? nul + 1 : text;
    return nul ? text : NULL;
}

static bool parse_saved_file(char *head, const char *target, const char *cuts, mr_saved_file *file)
{
    mr_tar_entry *entry = &file->entry;
    entry->mode = (mode_t)strtol(head, &head, 8);
    entry->modified = strtoll(head, &head, 10);
    entry->size = strtoll(head, &head, 10);
    file->piece = strtoll(head, &head, 10);
    file->place = strtoll(head, &head, 10);
    char *space = *head ? strchr(head + 1, ' ') : NULL;
    if (!space || !target || !cuts)
        return false;
    *space = '\0';
    file->hash = head + 1;
    file->cuts = cuts;
    entry->name = file->cut_name = space + 1;
    entry->target = file->cut_target = *target ? target : NULL;
    return true;
}

static int parse_contents(void *arg)
{
    const contents_reading *reading = arg;
    mr_contents *contents = reading->contents;
    char *at = reading->text->data, *end = at + reading->text->size;
    for (char *head; (head = next_contents_text(&at, end));) {
        int64_t dropped = *head == '-' ? strtoll(head + 1, NULL, 10) : 0;
        if (dropped > 0 && dropped <= contents->table_rows) {
            contents->files->items[dropped - 1] = NULL;
            continue;
        }
        const char *target = next_contents_text(&at, end), *cuts = next_contents_text(&at, end);
        mr_saved_file *file = MR_NEW(mr_saved_file);
        if (!parse_saved_file(head, target, cuts, file))
            return mr_fail(MOOR_STORE, "the contents of snapshot %s are damaged", reading->id);
        file->row = reading->is_whole ? ++contents->table_rows : 0;
        mr_list_add(contents->files, file);
    }
    return 0;
}

static int read_contents_text(mr_piece_copies *copies, const mr_piece *piece, mr_buf *text)
{
    MR_SCOPE;
    mr_tar_reader *reader;
    mr_tar_entry entry;
    MR_TRY(mr_piece_open(copies, piece, &reader));
    MR_TRY(mr_tar_next(reader, &entry));
    if (!entry.name || entry.size > MR_CONTENTS_MAX)
        return mr_fail(MOOR_STORE, "%s is damaged", piece->name);
    mr_buf_reserve(text, (size_t)entry.size);
    return mr_pour(mr_tar_content(reader), mr_buf_sink(text));
}

static int read_contents_piece(const mr_snapshot *snapshot, mr_piece_copies *copies, int64_t number,
                               mr_contents *contents)
{
    contents_reading reading = {snapshot->info.id, mr_buf_new(), number == snapshot->index.table,
                                contents};
    MR_TRY(read_contents_text(copies, mr_index_piece(&snapshot->index, number), reading.text));
    return mr_offload(parse_contents, &reading);
}

int mr_contents_read(const mr_sandbox *sandbox, const mr_snapshot *snapshot,
                     mr_piece_copies *copies, mr_contents *out)
{
    const mr_snapshot_index *index = &snapshot->index;
    *out = (mr_contents){mr_list_new()};
    MR_TRY(mr_cuts_find_secrets(sandbox, snapshot->info.id, index->secrets, index->key,
                                &out->secrets));
    MR_TRY(read_contents_piece(snapshot, copies, index->table, out));
    if (index->changes)
        MR_TRY(read_contents_piece(snapshot, copies, index->changes, out));
    const mr_list *rows = out->files;
    out->files = mr_list_new();
    for (size_t i = 0; i < rows->count; i++) {
        mr_saved_file *file = rows->items[i];
        if (!file)
            continue;
        MR_TRY(mr_restore_secrets(out->secrets, file->cuts, &file->entry, NULL));
        mr_list_add(out->files, file);
    }
    return 0;
}

static void add_saved_file(mr_buf *text, const mr_saved_file *file)
{
    const mr_tar_entry *entry = &file->entry;
    mr_buf_printf(text, "%o %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %s %s%c%s%c%s%c",
                  (unsigned)entry->mode, entry->modified, entry->size, file->piece, file->place,
                  file->hash, file->cut_name, 0, file->cut_target ? file->cut_target : "", 0,
                  file->cuts, 0);
}

typedef struct {
    const mr_contents *contents;
    mr_buf *text;
    bool is_whole;
} contents_writing;

static int format_contents(void *arg)
{
    contents_writing *writing = arg;
    const mr_contents *contents = writing->contents;
    bool *is_kept = mr_alloc((size_t)contents->table_rows + 1);
    int64_t changes = contents->table_rows;
    MR_EACH (const mr_saved_file, file, mr_items(contents->files)) {
        is_kept[file->row] = true;
        changes += file->row ? -1 : 1;
    }
    writing->is_whole = changes > MOST_CHANGES || changes >= contents->table_rows;
    for (int64_t row = 1; row <= contents->table_rows && !writing->is_whole; row++)
        if (!is_kept[row])
            mr_buf_printf(writing->text, "-%" PRId64 "%c", row, 0);
    MR_EACH (const mr_saved_file, file, mr_items(contents->files))
        if (writing->is_whole || !file->row)
            add_saved_file(writing->text, file);
    if (writing->text->size > MR_CONTENTS_MAX)
        return mr_fail(MOOR_LIMIT, "there are too many files: their list takes over 1 GiB");
    return 0;
}

int mr_contents_write(const mr_contents *contents, mr_piece_writer *writer,
                      mr_snapshot_index *index)
{
    MR_SCOPE;
    contents_writing writing = {contents, mr_buf_new()};
    MR_TRY(mr_offload(format_contents, &writing));
    index->changes = 0;
    if (!writing.is_whole && !writing.text->size)
        return 0;
    mr_piece_draft *draft;
    mr_tar_entry entry = {"contents", NULL, S_IFREG | 0644, (int64_t)writing.text->size,
                          mr_wall_time() / 1000};
    MR_TRY(mr_piece_begin(writer, &draft));
    MR_TRY(mr_piece_add(draft, &entry, mr_bytes_source(mr_buf_bytes(writing.text))));
    *(writing.is_whole ? &index->table : &index->changes) = mr_piece_of(draft)->number;
    return mr_piece_end(draft);
}
