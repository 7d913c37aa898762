#include "sandbox/snapshot/put_back.h"

#include <stdlib.h>

#include "io/pool.h"
#include "io/task.h"
#include "sandbox/snapshot/cuts.h"

/* Fewer files than this are sooner read by the next snapshot than stamped by another survey. */
enum { FEW_FILES = 64, FEW_BYTES = 4 << 20 };

typedef struct {
    const mr_put_back *work;
    mr_part_writer *parts[MR_PART_COUNT];
} tree_writer;

static int read_table_of_contents(void *arg)
{
    mr_put_back *work = arg;
    const mr_snapshot *snapshot = work->snapshot;
    const mr_sandbox *sandbox = work->parts->sandbox;
    MR_TRY(
        mr_piece_copies_new(sandbox->client, &snapshot->storage, snapshot->info.id, &work->copies));
    return mr_contents_read(sandbox, snapshot, work->copies, &work->contents);
}

/* The table is read while the sandbox lists its files, unless a secret may prove to be missing. */
int mr_put_back_open(mr_put_back *work)
{
    const mr_snapshot *snapshot = work->snapshot;
    if (snapshot->index.secrets)
        MR_TRY(read_table_of_contents(work));
    else
        work->reading = mr_task_fork_keeping(read_table_of_contents, work);
    MR_TRY(mr_stamps_load(work->parts->sandbox, snapshot->info.paths, &work->stamps));
    mr_stamps_set_key(&work->stamps, snapshot->index.key);
    return 0;
}

/* On an overlay, a new link to a file parts it from its old ones, so all are made again. */
static void compare_hard_links(const mr_put_back *work)
{
    const mr_table *found = work->survey.by_name;
    for (int round = 0; round < 2; round++)
        MR_EACH (mr_saved_file, saved, mr_items(work->contents.files)) {
            if (!mr_is_hard_link(&saved->entry))
                continue;
            const mr_found_file *link = mr_table_get(found, saved->entry.name);
            mr_found_file *first = mr_table_get(found, saved->entry.target);
            saved->is_stale |= !link || !first || !first->hash || link->inode != first->inode ||
                               link->changed != first->changed;
            if (saved->is_stale && first && first->saved) {
                first->saved->is_stale = true;
                first->hash = NULL;
            }
        }
}

/* A folder's time changes with its entries. */
static void disturb_parent(const mr_survey *survey, const char *name)
{
    mr_found_file *parent = mr_survey_parent(survey, name);
    if (parent)
        parent->is_disturbed = true;
}

static void find_removals(const mr_put_back *work)
{
    const mr_survey *survey = &work->survey;
    MR_EACH (const mr_saved_file, saved, mr_items(work->contents.files)) {
        mr_found_file *file =
            saved->is_stale ? mr_table_get(survey->by_name, saved->entry.name) : NULL;
        if (file)
            file->is_removed = !file->saved || !S_ISDIR(file->mode);
        if (saved->is_stale && (!file || file->is_removed))
            disturb_parent(survey, saved->entry.name);
    }
    MR_EACH (mr_found_file, file, mr_items(survey->files))
        if (!file->saved && *file->below &&
            !(work->adds_to_home && file->part == &work->parts[MR_PART_HOME])) {
            file->is_removed = true;
            disturb_parent(survey, file->name);
        }
}

static bool must_be_opened(const mr_found_file *file)
{
    return S_ISDIR(file->mode) && (file->mode & S_IRWXU) != S_IRWXU &&
           (file->is_disturbed || file->is_removed || !(file->mode & S_IXUSR));
}

static int compare_trees(void *arg)
{
    const mr_put_back *work = arg;
    mr_survey_match(&work->survey, &work->contents);
    MR_EACH (mr_found_file, file, mr_items(work->survey.files)) {
        mr_saved_file *saved = file->saved;
        if (!saved || mr_is_hard_link(&saved->entry))
            continue;
        if (S_ISDIR(file->mode))
            saved->is_stale =
                file->mode != saved->entry.mode || file->modified != saved->entry.modified;
        else if (mr_stamps_vouch(&work->stamps, file))
            file->hash = saved->hash;
        else
            saved->is_stale = true;
    }
    compare_hard_links(work);
    find_removals(work);
    MR_EACH (const mr_found_file, file, mr_items(work->survey.files))
        if (file->saved && S_ISDIR(file->mode))
            file->saved->is_stale |= file->is_disturbed || must_be_opened(file);
    return 0;
}

/* Folders come first and by name, then files as the pieces have them, and links last. */
static int compare_saved(const void *first, const void *second)
{
    const mr_saved_file *a = *(void *const *)first, *b = *(void *const *)second;
    if (S_ISDIR(a->entry.mode) != S_ISDIR(b->entry.mode))
        return S_ISDIR(a->entry.mode) ? -1 : 1;
    if (a->piece != b->piece)
        return !b->piece || (a->piece && a->piece < b->piece) ? -1 : 1;
    if (a->place != b->place)
        return a->place < b->place ? -1 : 1;
    return strcmp(a->entry.name, b->entry.name);
}

static const mr_saved_file *const *stale_files(const mr_put_back *work)
{
    mr_list *stale = mr_list_new();
    MR_EACH (const mr_saved_file, saved, mr_items(work->contents.files))
        if (saved->is_stale)
            mr_list_add(stale, saved);
    qsort(mr_items(stale), stale->count, sizeof(void *), compare_saved);
    return mr_items(stale);
}

int mr_put_back_plan(mr_put_back *work)
{
    MR_TRY(mr_survey_parts(work->parts, false, &work->survey));
    if (work->reading)
        MR_TRY(mr_task_join(work->reading));
    MR_TRY(mr_offload(compare_trees, work));
    MR_SCOPE;
    int64_t last = 0;
    MR_EACH (const mr_saved_file, saved, stale_files(work)) {
        if (saved->piece && saved->piece != last)
            MR_TRY(
                mr_piece_fetch(work->copies, mr_index_piece(&work->snapshot->index, saved->piece)));
        last = saved->piece;
    }
    return 0;
}

static int act_on_paths(const mr_part *part, const char *action, const mr_buf *paths)
{
    mr_script script = {mr_format("clear %s", part->folder),
                        mr_sh_snapshot_remove,
                        MOOR_LIST(part->folder, action),
                        mr_buf_bytes(paths),
                        .on_files = true,
                        .is_long = true};
    return paths->size ? mr_sandbox_script(part->sandbox, &script, NULL) : 0;
}

static bool leads_to_spared(const mr_found_file *file)
{
    MR_EACH (const char, spared, S_ISDIR(file->mode) ? mr_items(file->part->spared) : NULL)
        if (mr_path_within(spared, file->below))
            return true;
    return false;
}

static int clear_the_way(const mr_survey *survey, const mr_part *part)
{
    MR_SCOPE;
    mr_buf *shut = mr_buf_new(), *removed = mr_buf_new();
    mr_list *partly = mr_list_new();
    MR_EACH (const mr_found_file, file, mr_items(survey->files)) {
        if (file->part != part)
            continue;
        if (must_be_opened(file))
            mr_buf_printf(shut, "./%s%c", file->below, 0);
        const mr_found_file *parent =
            file->is_removed ? mr_survey_parent(survey, file->name) : NULL;
        if (!file->is_removed || (parent && parent->is_removed))
            continue;
        if (leads_to_spared(file))
            mr_list_add(partly, file->below);
        else
            mr_buf_printf(removed, "./%s%c", file->below, 0);
    }
    MR_TRY(act_on_paths(part, "open", shut));
    MR_EACH (const char, path, mr_items(partly))
        MR_TRY(mr_part_clear_path(part, path));
    return act_on_paths(part, "remove", removed);
}

static tree_writer new_tree_writer(const mr_put_back *work)
{
    tree_writer writer = {work};
    for (int i = 0; i < MR_PART_COUNT; i++)
        writer.parts[i] = mr_part_writer_new(&work->parts[i]);
    return writer;
}

/* Takes the part's name off the entry's. NULL if it belongs in none. */
static mr_part_writer *writer_for(const tree_writer *writer, mr_tar_entry *entry)
{
    const mr_part *parts = writer->work->parts, *part = mr_parts_locate(parts, &entry->name);
    if (!part || (mr_is_hard_link(entry) && mr_parts_locate(parts, &entry->target) != part))
        return NULL;
    return writer->parts[part - parts];
}

static int write_to_tree(const tree_writer *writer, mr_tar_entry entry, mr_source content)
{
    MR_SCOPE;
    mr_part_writer *part = writer_for(writer, &entry);
    return part ? mr_part_write(part, &entry, content) : 0;
}

static int end_tree_writer(const tree_writer *writer)
{
    for (int i = 0; i < MR_PART_COUNT; i++)
        MR_TRY(mr_part_writer_end(writer->parts[i]));
    return 0;
}

/* Writes those of `*files` that come next in one piece, and goes past them. */
static int write_from_piece(const tree_writer *writer, const mr_saved_file *const **files)
{
    MR_SCOPE;
    const mr_put_back *work = writer->work;
    int64_t number = (**files)->piece;
    mr_tar_reader *reader;
    MR_TRY(mr_piece_open(work->copies, mr_index_piece(&work->snapshot->index, number), &reader));
    for (int64_t place = 0; **files && (**files)->piece == number; place++) {
        MR_SCOPE;
        const mr_saved_file *saved = **files;
        mr_tar_entry entry;
        if (place && saved->place < place) /* another path had the same content */
            return 0;
        MR_TRY(mr_tar_next(reader, &entry));
        if (!entry.name || (place == saved->place && entry.size != saved->entry.size))
            return mr_fail(MOOR_STORE, "snapshot %s is damaged", work->snapshot->info.id);
        if (place != saved->place)
            continue;
        mr_source content = mr_tar_content(reader);
        entry = saved->entry;
        MR_TRY(mr_restore_secrets(work->contents.secrets, saved->cuts, &entry, &content));
        MR_TRY(write_to_tree(writer, entry, content));
        ++*files;
    }
    return 0;
}

static int finish_folder(const tree_writer *writer, const mr_saved_file *saved)
{
    const mr_found_file *found = mr_table_get(writer->work->survey.by_name, saved->entry.name);
    mr_tar_entry entry = saved->entry;
    mr_part_writer *part = writer_for(writer, &entry);
    if (part && found && found->saved && found->mode != entry.mode)
        MR_TRY(mr_part_change_mode(part, &entry));
    return write_to_tree(writer, saved->entry, (mr_source){0});
}

/* A folder is written before what it holds, and again afterwards to give it back its time. */
static int write_stale_files(const mr_put_back *work, const mr_saved_file *const *stale)
{
    MR_SCOPE;
    tree_writer writer = new_tree_writer(work);
    for (const mr_saved_file *const *next = stale; *next;) {
        mr_tar_entry entry = (*next)->entry;
        entry.mode |= S_ISDIR(entry.mode) ? S_IRWXU : 0;
        if ((*next)->piece) {
            MR_TRY(write_from_piece(&writer, &next));
            continue;
        }
        MR_TRY(write_to_tree(&writer, entry, mr_bytes_source(mr_text(""))));
        next++;
    }
    for (; *stale && S_ISDIR((*stale)->entry.mode); stale++)
        MR_TRY(finish_folder(&writer, *stale));
    return end_tree_writer(&writer);
}

static bool are_few(const mr_saved_file *const *stale)
{
    int64_t files = 0, bytes = 0;
    MR_EACH (const mr_saved_file, saved, stale) {
        files += !S_ISDIR(saved->entry.mode);
        bytes += saved->entry.size;
    }
    return files < FEW_FILES && bytes < FEW_BYTES;
}

/* One with cuts may have been left with its `*`, so it is not vouched for. */
static int vouch_for_written(void *arg)
{
    const mr_put_back *work = arg;
    MR_EACH (const mr_saved_file, saved, mr_items(work->contents.files)) {
        const mr_tar_entry *entry = &saved->entry;
        mr_found_file *file = mr_table_get(work->survey.by_name, entry->name);
        if (!file || S_ISDIR(entry->mode) || mr_is_hard_link(entry))
            continue;
        file->saved = (mr_saved_file *)saved;
        bool is_as_written =
            saved->is_stale && !*saved->cuts && file->mode == entry->mode &&
            (entry->target || (file->size == entry->size && file->modified == entry->modified));
        if (is_as_written || mr_stamps_vouch(&work->stamps, file))
            file->hash = saved->hash;
    }
    return 0;
}

static int make_new_stamps(mr_put_back *work, mr_bytes *out)
{
    const mr_snapshot *snapshot = work->snapshot;
    MR_TRY(mr_survey_parts(work->parts, true, &work->survey));
    MR_TRY(mr_offload(vouch_for_written, work));
    mr_mask *mask = mr_mask_new(NULL);
    if (work->stamps.count)
        MR_TRY(mr_mask_load(mask, work->parts->sandbox));
    uint64_t search = mr_stamp_of_search(&work->stamps, snapshot->index.first, mask);
    return mr_stamps_make(&work->stamps, snapshot->info.id, &work->survey,
                          mr_stamps_have(&work->stamps, search) ? search : 0, out);
}

int mr_put_back_run(mr_put_back *work, mr_bytes *stamps)
{
    const mr_saved_file *const *stale = stale_files(work);
    for (int i = 0; i < MR_PART_COUNT; i++)
        MR_TRY(clear_the_way(&work->survey, &work->parts[i]));
    MR_TRY(write_stale_files(work, stale));
    if (work->snapshot->info.native)
        return 0;
    if (!are_few(stale))
        return make_new_stamps(work, stamps) ? mr_task_check() : 0;
    *stamps = mr_stamps_keep(&work->stamps, work->snapshot->info.id);
    return 0;
}

int mr_put_back_whole(const mr_put_back *work)
{
    MR_SCOPE;
    mr_tar_reader *archive = work->snapshot->archive;
    tree_writer writer = new_tree_writer(work);
    for (;;) {
        MR_SCOPE;
        mr_tar_entry entry;
        MR_TRY(mr_tar_next(archive, &entry));
        if (!entry.name)
            return end_tree_writer(&writer);
        MR_TRY(write_to_tree(&writer, entry, mr_tar_content(archive)));
    }
}
