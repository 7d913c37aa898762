/* Taking a snapshot: choosing its parent, and writing its files in the order that collect.h needs.
 */
#include "io/task.h"
#include "sandbox/files/paths.h"
#include "sandbox/snapshot/by_provider.h"
#include "sandbox/snapshot/collect.h"
#include "sandbox/snapshot/save_files.h"

enum {
    MAX_MASKED_NAMES = 100,
    MOST_GENERATIONS = 250, /* which bounds an index's small pieces, and what a deletion reads */
};

typedef struct {
    const mr_storage *storage;
    const mr_sandbox *sandbox;
    moor_snapshot_info *info;
    bool is_native, may_inherit;
    bool has_lost_parent;

    mr_part parts[MR_PART_COUNT];
    mr_mask *mask;
    mr_stamps stamps;
    mr_snapshot *parent; /* or NULL */
    mr_contents inherited;
    mr_snapshot_index index;
} snapshot_taking;

/* Unchanged files are not read, so the parent must have been searched for the very same secrets. */
static bool may_be_parent(const snapshot_taking *taking, const mr_snapshot *snapshot)
{
    const mr_snapshot_index *index = &snapshot->index;
    if (index->generation >= MOST_GENERATIONS || !mr_snapshot_family(snapshot->info.id))
        return false;
    if (!taking->mask->secrets->count)
        return !index->secrets;
    return mr_stamps_have(&taking->stamps,
                          mr_stamp_of_search(&taking->stamps, index->first, taking->mask));
}

static int inherit_contents(snapshot_taking *taking, mr_snapshot *parent)
{
    mr_piece_copies *copies;
    mr_contents contents;
    MR_TRY(mr_piece_copies_new(taking->sandbox->client, taking->storage, parent->info.id, &copies));
    MR_TRY(mr_contents_read(taking->sandbox, parent, copies, &contents));
    taking->inherited = contents;
    taking->parent = parent;
    taking->index = parent->index;
    taking->index.generation++;
    return 0;
}

/* The latest that can be read. Even one that is no parent gives its key, so stamps stay good. */
static int choose_parent(void *arg)
{
    snapshot_taking *taking = arg;
    const mr_sandbox *sandbox = taking->sandbox;
    MR_EACH (const char, id, taking->stamps.snapshots) {
        mr_snapshot *snapshot;
        if (mr_snapshot_fetch(sandbox->client, id, NULL, &snapshot) || !snapshot->index.key ||
            !mr_equal(snapshot->info.tenant, sandbox->record.tenant))
            continue;
        taking->index.key = snapshot->index.key;
        mr_stamps_set_key(&taking->stamps, snapshot->index.key);
        if (taking->may_inherit && may_be_parent(taking, snapshot))
            inherit_contents(taking, snapshot);
        break;
    }
    return mr_task_check();
}

/* The remover knows a secret by the mask's own mr_secret. */
static mr_list *inherited_secrets(const snapshot_taking *taking)
{
    mr_list *used = mr_list_new();
    MR_EACH (const mr_secret, secret, mr_items(taking->inherited.secrets)) {
        const mr_secret *own =
            secret->value.size ? mr_table_get(taking->mask->known, secret->value.data) : NULL;
        mr_list_add(used, own ? own : secret);
    }
    return used;
}

static int check_chosen_exist(const mr_part *parts, const mr_survey *survey)
{
    for (const mr_part *part = parts; part < parts + MR_PART_BASELINE; part++)
        MR_EACH (const char, path, mr_items(part->chosen)) {
            const char *name = *path ? mr_format("%s/%s", part->name, path) : part->name;
            if (!mr_part_spares(part, path) && !mr_table_get(survey->by_name, name))
                return mr_fail(MOOR_NOT_FOUND, "cannot read %s/%.300s: No such file or directory",
                               part->folder, mr_name_escape(path));
        }
    return 0;
}

static void describe_cuts(snapshot_taking *taking, const mr_list *files, const mr_list *used)
{
    mr_list *masked = mr_list_new();
    bool *is_needed = mr_alloc(used->count + 1);
    MR_EACH (const mr_saved_file, file, mr_items(files)) {
        mr_cuts_mark_needed(file->cuts, is_needed, used->count);
        if (*file->cuts && masked->count < MAX_MASKED_NAMES)
            mr_list_add(masked, mr_name_escape(file->cut_name));
    }
    taking->info->masked = mr_items(masked);
    taking->index.secrets =
        masked->count ? mr_cuts_describe(used, is_needed, taking->index.key) : NULL;
}

static int claim_pieces(snapshot_taking *taking, const mr_list *files, mr_piece_writer *writer)
{
    mr_snapshot_index *index = &taking->index;
    mr_list *pieces = mr_list_new();
    bool *is_used = mr_alloc((size_t)index->last_number + 1);
    MR_EACH (const mr_saved_file, file, mr_items(files))
        if (file->piece <= index->last_number)
            is_used[file->piece] = true;
    MR_EACH (const mr_piece, piece, index->pieces)
        if (is_used[piece->number] || piece->number == index->table)
            mr_list_add(pieces, piece);
    MR_TRY(mr_piece_writer_end(writer, pieces));
    MR_EACH (const mr_piece, piece, mr_items(pieces)) {
        taking->info->size += piece->size;
        taking->info->added += mr_after(piece->name, taking->info->id) ? piece->size : 0;
        index->last_number = MR_MAX(index->last_number, piece->number);
    }
    index->pieces = mr_items(pieces);
    return 0;
}

static int write_pieces(snapshot_taking *taking, const mr_survey *survey)
{
    mr_saving saving = {
        taking->parts,
        *survey,
        taking->parent ? &taking->parent->index : NULL,
        &taking->inherited,
        &taking->stamps,
        {taking->mask, inherited_secrets(taking), mr_buf_new()},
        mr_piece_writer_new(taking->storage, taking->info->id, taking->index.last_number)};
    MR_TRY(mr_save_files(&saving));
    mr_contents contents = {mr_list_new(), taking->inherited.table_rows};
    MR_EACH (const mr_found_file, file, mr_items(survey->files))
        if (file->saved)
            mr_list_add(contents.files, file->saved);
    describe_cuts(taking, contents.files, saving.remover.used);
    MR_TRY(mr_contents_write(&contents, saving.writer, &taking->index));
    return claim_pieces(taking, contents.files, saving.writer);
}

/* The pieces are looked for too, or one that the storage had lost would spoil every heir. */
static int check_parent(snapshot_taking *taking)
{
    MR_SCOPE;
    const char *id = taking->parent->info.id;
    bool is_there;
    mr_list *names = mr_list_new();
    mr_table *stored = mr_table_new();
    MR_TRY(mr_storage_has(taking->storage, mr_format("%s.tar.gz", id), &is_there));
    MR_TRY(mr_storage_list(taking->storage,
                           mr_format(MR_PIECES_FOLDER "%s", mr_snapshot_family(id)), names));
    MR_EACH (char, name, mr_items(names))
        mr_table_set(stored, name, name);
    MR_EACH (const mr_piece, piece, taking->index.pieces)
        is_there &= mr_table_get(stored, piece->name) != NULL;
    taking->has_lost_parent = !is_there;
    return is_there ? 0 : mr_fail(MOOR_CONFLICT, "snapshot %s was deleted meanwhile", id);
}

static int publish_snapshot(snapshot_taking *taking)
{
    moor_snapshot_info *info = taking->info;
    mr_gauge archive;
    bool is_marked;
    MR_TRY(mr_snapshot_write_archive(taking->storage, info->id, &taking->index, &archive));
    info->size += archive.size;
    info->added += archive.size;
    info->checksum = archive.checksum;
    if (taking->parent)
        MR_TRY(check_parent(taking));
    MR_TRY(mr_snapshot_describe(taking->storage, info, archive.size));
    MR_TRY(mr_storage_has(taking->storage, mr_snapshot_marker(info->id), &is_marked));
    if (!is_marked)
        return mr_fail(MOOR_CONFLICT,
                       "another host took the snapshot for abandoned, and deleted it");
    return mr_storage_delete(taking->storage, mr_snapshot_marker(info->id));
}

/* A native snapshot has only the baseline. The baseline's index is a cache of this sandbox's. */
static int find_parts_to_save(snapshot_taking *taking)
{
    mr_part *parts = taking->parts;
    MR_TRY(mr_parts_find(taking->sandbox, taking->info->paths, true, parts));
    mr_list_add(parts[MR_PART_BASELINE].spared, "index");
    if (taking->is_native)
        parts[MR_PART_WORKSPACE].chosen = parts[MR_PART_HOME].chosen = mr_list_new();
    return mr_parts_check_own(parts);
}

static int save_stamps(const snapshot_taking *taking, const mr_survey *survey)
{
    mr_bytes stamps;
    uint64_t search = mr_stamp_of_search(&taking->stamps, taking->index.first, taking->mask);
    MR_TRY(mr_stamps_make(&taking->stamps, taking->info->id, survey, search, &stamps));
    return mr_stamps_save(taking->sandbox, taking->info->paths, stamps);
}

/* The parent is read while the sandbox lists its files. */
static int prepare_snapshot(snapshot_taking *taking, mr_survey *survey)
{
    taking->mask = mr_mask_new(NULL);
    taking->inherited = (mr_contents){mr_list_new(), 0, mr_list_new()};
    taking->index = (mr_snapshot_index){MR_SNAPSHOT_IN_PIECES,
                                        .key = mr_format("%s%s", mr_random_id(), mr_random_id())};
    MR_TRY(mr_mask_load_all(taking->mask, taking->sandbox));
    if (!taking->is_native)
        MR_TRY(mr_stamps_load(taking->sandbox, taking->info->paths, &taking->stamps));
    mr_task *choosing = mr_task_fork_keeping(choose_parent, taking);
    MR_TRY(mr_survey_parts(taking->parts, false, survey));
    MR_TRY(mr_task_join(choosing));
    mr_stamps_set_key(&taking->stamps, taking->index.key);
    taking->info->id = mr_snapshot_new_id(taking->parent ? taking->parent->info.id : NULL);
    taking->index.first = taking->parent ? taking->index.first : taking->info->id;
    return 0;
}

/* The stamps come first, so that nothing is left to fail once the snapshot exists. */
static int write_snapshot(snapshot_taking *taking, const mr_survey *survey)
{
    MR_TRY(mr_storage_hold(taking->storage, mr_snapshot_marker(taking->info->id)));
    MR_TRY(write_pieces(taking, survey));
    if (!taking->is_native)
        MR_TRY(save_stamps(taking, survey));
    return publish_snapshot(taking);
}

static int delete_unfinished_snapshot(void *arg)
{
    const snapshot_taking *taking = arg;
    const moor_snapshot_info *info = taking->info;
    return mr_snapshot_delete(taking->sandbox->client, taking->storage, info->id, info->native);
}

/* What a failure leaves is deleted once the pieces under way have stopped. */
static int write_or_delete(snapshot_taking *taking, const mr_survey *survey)
{
    mr_arena **result_scope = mr_scope_here();
    int code;
    {
        MR_SCOPE;
        code = write_snapshot(taking, survey);
        MR_WITHIN(result_scope);
        if (!code)
            *taking->info = *(moor_snapshot_info *)mr_copy(&mr_snapshot_info_type, taking->info);
    }
    if (code)
        mr_clean_up(delete_unfinished_snapshot, taking);
    return code;
}

static int try_to_take(snapshot_taking *taking)
{
    mr_survey survey;
    MR_TRY(find_parts_to_save(taking));
    MR_TRY(prepare_snapshot(taking, &survey));
    MR_TRY(check_chosen_exist(taking->parts, &survey));
    if (taking->is_native)
        MR_TRY(mr_native_take(taking->sandbox, taking->info));
    return write_or_delete(taking, &survey);
}

int mr_snapshot_take(const mr_storage *storage, const mr_sandbox *sandbox, bool is_native,
                     moor_snapshot_info *info)
{
    mr_arena **result_scope = mr_scope_here();
    for (bool may_inherit = true;; may_inherit = false) {
        MR_SCOPE;
        moor_snapshot_info taken = *info;
        snapshot_taking *taking = MR_NEW(snapshot_taking);
        *taking = (snapshot_taking){storage, sandbox, &taken, is_native, may_inherit};
        int code = try_to_take(taking);
        MR_WITHIN(result_scope);
        if (!code)
            mr_copy_into(&mr_snapshot_info_type, info, &taken);
        if (!taking->has_lost_parent)
            return code;
    }
}
