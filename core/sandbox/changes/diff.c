/* What `apply` would bring, and whether that has ever come out. */
#include <stdlib.h>

#include "sandbox/changes/changes.h"
#include "sandbox/changes/outward.h"
#include "sandbox/files/paths.h"
#include "sandbox/origin.h"
#include "sandbox/placement.h"

int mr_outward_compare(const mr_baseline *baseline, const mr_folder *folder, mr_comparison **out)
{
    MR_TRY(mr_comparison_new(baseline, folder, MR_WORKSPACE, out));
    MR_TRY(mr_comparison_look(*out, NULL));
    mr_comparison_find_changes(*out);
    return mr_merge_bases(*out);
}

/* Each is "ADDED<tab>DELETED<tab>PATH", with a dash for the counts of a binary file. */
static mr_list *take_counts(const mr_comparison *comparison, mr_bytes *output)
{
    mr_list *files = mr_list_new();
    for (const char *line; *(line = mr_next_field(output));) {
        const char *second = strchr(line, '\t'), *path = second ? strchr(second + 1, '\t') : NULL;
        const mr_file *file = path ? mr_table_get(comparison->by_path, path + 1) : NULL;
        if (!file)
            continue;
        const moor_merged_file *merged =
            mr_merged_file(file->path, file->base[MR_FOLDER].mode, file->carried.mode);
        moor_file_change *change = MR_NEW(moor_file_change);
        change->path = merged->path;
        change->kind = merged->kind;
        change->added_lines = strtoll(line, NULL, 10);
        change->deleted_lines = strtoll(second + 1, NULL, 10);
        change->binary = *line == '-';
        mr_list_add(files, change);
    }
    return files;
}

int mr_outward_patch(const mr_comparison *comparison, bool with_patch, moor_diff *out)
{
    mr_bytes output = {"", 0};
    mr_script script = {"making the patch", mr_sh_changes_patch,
                        MOOR_LIST(comparison->trees[MR_FOLDER], with_patch ? "patch" : NULL)};
    if (comparison->changed->count) {
        mr_parcel *parcel;
        MR_TRY(mr_comparison_pack(comparison, &parcel));
        MR_TRY(mr_parcel_send(parcel, &script, &output));
    }
    out->files = mr_items(take_counts(comparison, &output));
    out->patch = output.data;
    out->patch_size = output.size;
    return 0;
}

/* `*is_taken` says whether the workspace has gone out as it stands, as on a branch. */
static int find_commits(const mr_comparison *comparison, bool *is_taken, const char **advice)
{
    mr_bytes output = {0};
    mr_script script = {"looking for commits", mr_sh_changes_untaken,
                        MOOR_LIST(comparison->tree_now)};
    MR_TRY(mr_baseline_run(&comparison->baseline, &script, &output));
    *is_taken = *mr_next_field(&output);
    mr_list *branches = mr_list_new();
    mr_list *work_trees = mr_list_new();
    for (const char *name; *(name = mr_next_field(&output));)
        mr_list_add(*name == '/' ? work_trees : branches, name);
    *advice = NULL;
    if (work_trees->count)
        *advice = mr_format(
            "work in the agent's other work tree, %s, has never come out. Have it "
            "commit that, and take it with `moorage apply --branch`",
            mr_name_some(work_trees, MR_MOST_NAMED));
    else if (mr_contains(mr_items(branches), "stash"))
        *advice = mr_format(
            "work in the agent's stash has never come out. Put it back in the workspace with "
            "`moorage exec %s -- git stash pop`",
            comparison->baseline.sandbox->id);
    else if (branches->count)
        *advice = mr_format(
            "the agent's commits on %s have never come out. Take a branch with `moorage apply "
            "--branch` and its name",
            mr_name_some(branches, MR_MOST_NAMED));
    return 0;
}

int mr_outward_note_commits(const mr_comparison *comparison, const char *const **notes)
{
    const char *advice;
    mr_list *list = mr_list_new();
    MR_TRY(find_commits(comparison, &(bool){0}, &advice));
    if (advice)
        mr_list_add(list, mr_format("No file has changed, but %s.", advice));
    *notes = mr_items(list);
    return 0;
}

int mr_changes_diff(const mr_sandbox *sandbox, bool with_patch, moor_diff *out)
{
    mr_baseline baseline = mr_baseline_of(sandbox);
    mr_comparison *comparison;
    mr_origin origin;
    MR_TRY(mr_origin_load(sandbox, &origin));
    MR_TRY(mr_outward_compare(&baseline, NULL, &comparison));
    MR_TRY(mr_outward_patch(comparison, with_patch, out));
    if (!comparison->changed->count)
        return mr_outward_note_commits(comparison, &out->notes);
    mr_mask *mask = mr_mask_new(NULL);
    MR_TRY(mr_outward_note_secrets(comparison, mask, &out->notes));
    MR_EACH (moor_file_change, file, out->files)
        file->path = mr_outward_shown_path(mask, file->path);
    return origin.folder && out->patch_size ? mr_disk_note_unsure(sandbox) : 0;
}

static int check_empty(const mr_sandbox *sandbox)
{
    mr_script script = {"listing the workspace", "ls -A \"$1\" | head -n 1",
                        MOOR_LIST(mr_sandbox_path(sandbox, NULL))};
    mr_bytes first;
    MR_TRY(mr_sandbox_script(sandbox, &script, &first));
    if (!first.size)
        return 0;
    return mr_fail(MOOR_CONFLICT,
                   "%s has no git, so nothing can tell whether its work has come out. Copy out "
                   "what you need, then use --force",
                   sandbox->id);
}

/* The folder may have had them by way of a patch. */
static int find_untaken_files(const mr_sandbox *sandbox, mr_comparison *comparison, mr_list *paths)
{
    mr_origin origin;
    mr_folder *folder = NULL;
    MR_TRY(mr_origin_load(sandbox, &origin));
    bool is_here = origin.folder && mr_folder_open(sandbox->client, origin.folder, &folder) == 0;
    if (is_here) {
        comparison->folder = folder;
        MR_TRY(mr_baseline_lock(sandbox));
        MR_TRY(mr_disk_look(comparison, comparison->changed));
        MR_TRY(mr_merge_files(comparison));
    }
    MR_EACH (const mr_file, file, mr_items(comparison->changed))
        if (is_here ? file->conflict || mr_is_written(comparison, file)
                    : !mr_same(file->base[MR_FOLDER], file->carried))
            mr_list_add(paths, file->path);
    return 0;
}

int mr_changes_check_taken(const mr_sandbox *sandbox)
{
    if (mr_is_mounted(sandbox->record.mounts, mr_sandbox_path(sandbox, NULL)))
        return 0; /* its files are the host's own */
    MR_SCOPE;
    mr_baseline baseline = mr_baseline_of(sandbox);
    mr_comparison *comparison;
    int code = mr_outward_compare(&baseline, NULL, &comparison);
    if (code)
        return code == MOOR_UNSUPPORTED ? check_empty(sandbox) : code;

    bool is_taken;
    const char *advice;
    mr_list *paths = mr_list_new();
    MR_TRY(find_commits(comparison, &is_taken, &advice));
    if (!is_taken && comparison->changed->count)
        MR_TRY(find_untaken_files(sandbox, comparison, paths));
    if (paths->count)
        return mr_fail(MOOR_CONFLICT,
                       "the changes to %s have never come out. Take them with `moorage apply`, or "
                       "drop them with --force",
                       mr_name_some(paths, MR_MOST_NAMED));
    return advice ? mr_fail(MOOR_CONFLICT, "%s, or drop it with --force", advice) : 0;
}
