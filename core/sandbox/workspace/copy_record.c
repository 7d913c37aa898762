/* Telling git, in the workspace and in the baseline, what a copy has, so that it need not read it.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "io/fd.h"
#include "io/pool.h"
#include "sandbox/changes/baseline.h"
#include "sandbox/workspace/copy.h"

enum { IGNORE_FILE_MAX = 1 << 20 };

int mr_copy_find_verbatim(const mr_folder_copy *copy)
{
    for (size_t i = 0; i < copy->histories->count; i++) {
        const mr_git_history *history = copy->histories->items[i];
        mr_list *vouched = mr_list_new();
        MR_EACH (const mr_index_entry, entry, mr_items(history->index.entries)) {
            const char *prefix = history->checkout->prefix;
            const char *path = *prefix ? mr_format("%s%s", prefix, entry->path) : entry->path;
            const mr_copied *copied = mr_table_get(copy->by_path, path);
            if (!copied || !mr_index_vouches(&history->index, entry, &copied->entry.status))
                continue;
            mr_index_file *file = MR_NEW(mr_index_file);
            *file = (mr_index_file){path, entry, &copied->entry.status};
            mr_list_add(vouched, file);
        }
        copy->verbatim[i] = mr_list_new();
        MR_TRY(mr_git_history_verbatim(history, copy->folder, vouched, copy->verbatim[i]));
    }
    return 0;
}

typedef struct {
    const mr_folder_copy *copy;
    uid_t owner; /* as the sandbox sees them */
    gid_t group;
    mr_list *stamped; /* of mr_index_file */
} index_stamping;

static void stamp_copied(const index_stamping *stamping, mr_tree_cursor *cursor,
                         mr_index_file *file)
{
    mr_copied *copied = mr_table_get(stamping->copy->by_path, file->path);
    struct stat *status = MR_NEW(struct stat);
    if (copied->entry.is_unsure || fstatat(mr_tree_parent(cursor, file->path), basename(file->path),
                                           status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    status->st_uid = stamping->owner;
    status->st_gid = stamping->group;
    file->status = status;
    mr_index_restamp((mr_index_entry *)file->like, status);
    if (stamping->copy->cached || copied->is_in_history)
        return;
    copied->is_in_history = true;
    mr_list_add(stamping->stamped, file);
}

static int stamp_indexes(void *arg)
{
    const index_stamping *stamping = arg;
    const mr_folder_copy *copy = stamping->copy;
    mr_tree_cursor cursor = mr_tree_cursor_new(*copy->workspace);
    for (size_t i = 0; i < copy->histories->count; i++)
        MR_EACH (mr_index_file, file, mr_items(copy->verbatim[i]))
            stamp_copied(stamping, &cursor, file);
    mr_close(cursor.parent);
    return 0;
}

static int ask_for_owner(index_stamping *stamping)
{
    const mr_box *box = &stamping->copy->sandbox->box;
    mr_script script = {"looking at the workspace", mr_sh_workspace_owner,
                        MOOR_LIST(box->layout->workspace)};
    mr_bytes ids;
    char *group;
    MR_TRY(mr_script_run(box, &script, &ids));
    stamping->owner = (uid_t)strtoul(ids.data, &group, 10);
    stamping->group = (gid_t)strtoul(group, NULL, 10);
    return 0;
}

int mr_copy_add_indexes(const mr_folder_copy *copy, mr_archive *archive, mr_bytes *baseline_index)
{
    index_stamping stamping = {copy, .stamped = mr_list_new()};
    if (copy->workspace && copy->histories->count) {
        MR_TRY(ask_for_owner(&stamping));
        MR_TRY(mr_offload(stamp_indexes, &stamping));
    }
    MR_EACH (const mr_git_history, history, mr_items(copy->histories))
        if (history->index.bytes->size)
            mr_archive_add(archive, &(mr_archive_item){mr_git_history_path(history, "index"),
                                                       .content = mr_index_bytes(&history->index)});
    if (stamping.stamped->count)
        *baseline_index = mr_index_of(stamping.stamped);
    return 0;
}

/*
 * Restates for the copy the rules of a .gitignore that is `way` ("src/lib/") above it. A rule that
 * has a wildcard on the way down is dropped.
 */
static void inherit_rules(mr_buf *inherited, mr_bytes rules, const char *way)
{
    MR_EACH (const char, line, mr_items(mr_split(mr_without_bom(rules), '\n'))) {
        const char *rule = line + (*line == '!'), *slash = strchr(rule, '/');
        const char *rest = mr_after(rule + (*rule == '/'), way);
        if (!slash || !slash[1 + strspn(slash + 1, " \r")] || mr_after(rule, "**/"))
            mr_buf_printf(inherited, "%s\n", line);
        else if (rest)
            mr_buf_printf(inherited, "%s/%s\n", *line == '!' ? "!" : "", rest);
    }
}

static mr_bytes inherited_rules(const mr_folder *folder)
{
    mr_buf *inherited = mr_buf_new();
    const char *prefix = folder->rules == folder->repository ? folder->prefix : "";
    for (const char *way = prefix; *way; way = strchr(way, '/') + 1) {
        const char *path =
            mr_format("%s/%.*s.gitignore", folder->repository->top, (int)(way - prefix), prefix);
        mr_bytes rules;
        if (mr_read_file(path, IGNORE_FILE_MAX, &rules) == 0)
            inherit_rules(inherited, rules, way);
    }
    return mr_buf_bytes(inherited);
}

/*
 * The baseline needs the blobs of the files that it will not read. It copies the history's packs,
 * unless those are larger than the files.
 */
static int add_borrowed(mr_parcel *parcel, const char *folder, const mr_git_history *history,
                        const mr_list *verbatim)
{
    MR_SCOPE;
    mr_buf *list = mr_buf_new();
    int64_t size = 0;
    MR_EACH (const mr_index_file, file, mr_items(verbatim))
        size += file->status->st_size;
    if (size < history->packed_size) {
        MR_EACH (const mr_index_file, file, mr_items(verbatim))
            mr_buf_printf(list, "%s\n", mr_index_id(file->like));
        return mr_parcel_add(parcel, mr_format("%sids", folder), mr_buf_bytes(list));
    }
    MR_EACH (const char, name, mr_items(history->packs))
        mr_buf_printf(list, "%s\n", name);
    return mr_parcel_add(parcel, mr_format("%spacks", folder), mr_buf_bytes(list));
}

static int add_history_facts(const mr_folder_copy *copy, mr_parcel *parcel, size_t number)
{
    const mr_git_history *history = copy->histories->items[number];
    const mr_checkout *checkout = history->checkout;
    const char *folder = "", *head;
    if (*checkout->prefix) {
        folder = mr_format("nested/%s/", mr_nested_name(checkout));
        MR_TRY(mr_repository_resolve(checkout->repository, "HEAD", &head));
        MR_TRY(mr_parcel_add_nested(parcel, checkout, head));
    }
    if (!copy->cached)
        MR_TRY(add_borrowed(parcel, folder, history, copy->verbatim[number]));
    return mr_parcel_add(parcel, mr_format("%sfiltered", folder), history->filtered);
}

static int add_changed_paths(const mr_folder_copy *copy, mr_parcel *parcel)
{
    MR_SCOPE;
    mr_buf *files = mr_buf_new(), *gone = mr_buf_new();
    MR_EACH (const mr_copied, copied, mr_items(copy->entries))
        if (copied->is_sent && !copied->is_in_history && !mr_copied_is_folder(copied))
            mr_buf_add(files, copied->entry.path, strlen(copied->entry.path) + 1);
    MR_EACH (const char, path, mr_items(copy->gone))
        mr_buf_add(gone, path, strlen(path) + 1);
    MR_TRY(mr_parcel_add(parcel, "files", mr_buf_bytes(files)));
    return mr_parcel_add(parcel, "gone", mr_buf_bytes(gone));
}

/* See record.sh. */
static const char *recording_mode(const mr_folder_copy *copy)
{
    if (!copy->cached)
        return copy->workspace ? "alone" : "among";
    return copy->drops_own_bytes || mr_copy_is_worth_keeping(copy) ? "thorough" : "light";
}

int mr_copy_record(const mr_folder_copy *copy, mr_bytes baseline_index)
{
    MR_SCOPE;
    mr_baseline baseline = mr_baseline_of(copy->sandbox);
    mr_parcel *parcel;
    MR_TRY(mr_parcel_new(&baseline, &parcel));
    MR_TRY(add_changed_paths(copy, parcel));
    MR_TRY(mr_parcel_add(parcel, "rules", inherited_rules(copy->folder)));
    if (baseline_index.size)
        MR_TRY(mr_parcel_add(parcel, "index", baseline_index));
    if (copy->sends_histories)
        MR_TRY(mr_parcel_add(parcel, "histories", mr_text("")));
    for (size_t i = 0; copy->sends_histories && i < copy->histories->count; i++)
        MR_TRY(add_history_facts(copy, parcel, i));
    mr_script script = {"recording the copy", mr_sh_changes_record,
                        MOOR_LIST(copy->folder->prefix, copy->branch, copy->head,
                                  copy->listing.stamp, recording_mode(copy))};
    return mr_parcel_send(parcel, &script, NULL);
}
