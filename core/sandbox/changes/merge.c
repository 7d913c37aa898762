/*
 * The three-way merge. A change is first restated against the target's base, which leaves out what
 * set-up made, and then merged with what the target has done since.
 */
#include <sys/mman.h>

#include "io/child.h"
#include "sandbox/changes/comparison.h"
#include "sandbox/files/paths.h"
#include "sandbox/origin.h"

/* Larger files are merged only whole. Git too looks this far for a NUL, to tell binary from text.
 */
enum { TEXT_MAX = 64 << 20, TEXT_SAMPLE = 8000, MOST_CONFLICTS = 127, MOST_NAMED_CONFLICTS = 8 };

enum { MARKER_SEARCH_MAX = 1 << 20 };

static const char *const side_names[] = {[MR_FOLDER] = "folder", [MR_WORKSPACE] = "sandbox"};

static bool is_trivial(const mr_three_versions *versions)
{
    return mr_same(versions->ours, versions->theirs) || mr_same(versions->base, versions->ours) ||
           mr_same(versions->base, versions->theirs);
}

static void want_versions(mr_list *wanted, mr_three_versions *versions)
{
    mr_list_extend(wanted, (void *[]){&versions->base, &versions->ours, &versions->theirs, NULL});
}

static bool is_text(const mr_blob *blob)
{
    MR_SCOPE;
    mr_bytes start;
    return !blob || (blob->size <= TEXT_MAX && mr_blob_read(blob, TEXT_SAMPLE, &start) == 0 &&
                     !memchr(start.data, '\0', start.size));
}

static int run_merge_file(const mr_comparison *comparison, const mr_blob *const blobs[3],
                          moor_exec_result *result)
{
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    int fds[3];
    for (int i = 0; i < 3; i++) {
        if ((fds[i] = *mr_own_fd(memfd_create("merge", MFD_CLOEXEC))) < 0)
            return mr_fail_errno("cannot merge");
        MR_TRY(blobs[i] ? mr_blob_write(blobs[i], fds[i]) : 0);
    }
    mr_command command = {MOOR_LIST("git", "merge-file", "-p", "-L", side_names[comparison->target],
                                    "-L", "base", "-L", side_names[comparison->source],
                                    "/proc/self/fd/3", "/proc/self/fd/4", "/proc/self/fd/5"),
                          "/"};
    mr_process *git = NULL;
    MR_TRY(mr_child_start(&(mr_child){command, true, .fds = fds, .fd_count = 3}, &git));
    MR_WITHIN(result_scope);
    MR_TRY(mr_process_finish(git, &(moor_exec_options){0}, result));
    return result->exit_code > MOST_CONFLICTS ? mr_expect_success(result, "git merge-file") : 0;
}

/* `*id` stays NULL unless all three are text. */
static int merge_text(mr_comparison *comparison, mr_three_versions *versions, const char **id,
                      bool *is_clean)
{
    mr_list *wanted = mr_list_new();
    want_versions(wanted, versions);
    MR_TRY(mr_comparison_fetch(comparison, wanted));
    const mr_blob *const blobs[3] = {mr_comparison_blob(comparison, versions->ours),
                                     mr_comparison_blob(comparison, versions->base),
                                     mr_comparison_blob(comparison, versions->theirs)};
    if (!is_text(blobs[0]) || !is_text(blobs[1]) || !is_text(blobs[2]))
        return 0;
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    moor_exec_result result = {0};
    MR_TRY(run_merge_file(comparison, blobs, &result));
    *is_clean = result.exit_code == 0;
    MR_WITHIN(result_scope);
    return mr_comparison_keep(comparison, (mr_bytes){result.out, result.out_size}, id);
}

int mr_merge_versions(mr_comparison *comparison, mr_three_versions *versions, mr_version *merged,
                      bool *is_clean)
{
    mr_version base = versions->base, ours = versions->ours, theirs = versions->theirs;
    *is_clean = is_trivial(versions);
    *merged = !*is_clean ? (mr_version){0} : mr_same(base, ours) ? theirs : ours;
    if (*is_clean || !S_ISREG(ours.mode) || !S_ISREG(theirs.mode) || S_ISLNK(base.mode))
        return 0;

    const char *id = NULL, *base_id = base.mode ? base.id : NULL;
    if (mr_equal(ours.id, theirs.id) || mr_equal(base_id, theirs.id))
        id = ours.id;
    else if (mr_equal(base_id, ours.id))
        id = theirs.id;
    *is_clean = id;
    if (!id)
        MR_TRY(merge_text(comparison, versions, &id, is_clean));
    mode_t mode = !base.mode               ? ours.mode | theirs.mode
                  : base.mode == ours.mode ? theirs.mode
                                           : ours.mode;
    *merged = (mr_version){id ? mode : 0, id};
    return 0;
}

static mr_three_versions *to_carry(const mr_comparison *comparison, const mr_file *file)
{
    mr_three_versions *versions = MR_NEW(mr_three_versions);
    *versions = (mr_three_versions){file->base[comparison->source], file->base[comparison->target],
                                    file->now[comparison->source]};
    return versions;
}

static mr_three_versions *to_merge(const mr_comparison *comparison, const mr_file *file)
{
    mr_three_versions *versions = MR_NEW(mr_three_versions);
    *versions = (mr_three_versions){file->base[comparison->target], file->now[comparison->target],
                                    file->carried};
    return versions;
}

/* All in one call to the sandbox, which has every version but the folder's present one. */
static int fetch_for_merges(mr_comparison *comparison,
                            mr_three_versions *(*choose)(const mr_comparison *, const mr_file *))
{
    mr_list *wanted = mr_list_new();
    MR_EACH (const mr_file, file, mr_items(comparison->changed)) {
        mr_three_versions *versions = choose(comparison, file);
        if (is_trivial(versions) || !S_ISREG(versions->ours.mode) ||
            !S_ISREG(versions->theirs.mode))
            continue;
        if (file->stamp)
            MR_TRY(mr_disk_fetch(comparison, file));
        want_versions(wanted, versions);
    }
    return mr_comparison_fetch(comparison, wanted);
}

/* Where a change clashes with what set-up did, the source's whole file is what crosses. */
int mr_merge_bases(mr_comparison *comparison)
{
    MR_TRY(fetch_for_merges(comparison, to_carry));
    MR_EACH (mr_file, file, mr_items(comparison->changed)) {
        bool is_clean;
        MR_TRY(
            mr_merge_versions(comparison, to_carry(comparison, file), &file->carried, &is_clean));
        if (!is_clean)
            file->carried = file->now[comparison->source];
    }
    return 0;
}

int mr_merge_files(mr_comparison *comparison)
{
    MR_TRY(fetch_for_merges(comparison, to_merge));
    MR_EACH (mr_file, file, mr_items(comparison->changed)) {
        bool is_clean;
        MR_TRY(mr_merge_versions(comparison, to_merge(comparison, file), &file->merged, &is_clean));
        file->conflict = !is_clean;
        if (file->conflict) {
            file->marked = file->merged;
            file->merged = file->now[comparison->target];
        }
    }
    return 0;
}

/* It has its content's id, so it replaces nothing else. */
const char *mr_merge_twin_path(const mr_comparison *comparison, const char *path,
                               mr_version version)
{
    return mr_format("%s~%s-%.8s", path, side_names[comparison->source], version.id);
}

static void keep_beside(mr_comparison *comparison, const mr_file *file)
{
    mr_file *twin =
        mr_comparison_file(comparison, mr_merge_twin_path(comparison, file->path, file->carried));
    if (twin->now[comparison->source].mode || twin->now[comparison->target].mode)
        return;
    twin->merged = file->carried;
    twin->conflict = true;
    twin->stands_for = file;
    mr_list_add(comparison->changed, twin);
}

/* Of a change and a deletion, the change is kept. */
void mr_merge_force(mr_comparison *comparison)
{
    for (size_t i = 0, count = comparison->changed->count; i < count; i++) {
        mr_file *file = comparison->changed->items[i];
        if (!file->conflict)
            continue;
        if (file->marked.mode)
            file->merged = file->marked;
        else if (!file->merged.mode)
            file->merged = file->carried;
        else if (file->carried.mode)
            keep_beside(comparison, file);
    }
}

bool mr_merge_find_blocked(mr_comparison *comparison)
{
    MR_SCOPE;
    mr_table *present = mr_table_new(), *folders = mr_table_new();
    MR_EACH (mr_file, file, mr_items(comparison->files))
        if (file->now[comparison->target].mode)
            mr_table_set(present, file->path, file);
    MR_EACH (mr_file, file, mr_items(comparison->changed))
        if (!file->held)
            mr_table_set(present, file->path, file->merged.mode ? file : NULL);
    MR_EACH (mr_file, file, mr_items(comparison->files)) {
        MR_SCOPE;
        if (mr_table_get(present, file->path))
            MR_EACH (const char, folder, mr_folders_above(file->path))
                mr_table_set(folders, folder, file);
    }

    bool any = false;
    MR_EACH (mr_file, file, mr_items(comparison->changed)) {
        if (!mr_is_written(comparison, file) || !file->merged.mode)
            continue;
        MR_SCOPE;
        file->blocked = mr_table_get(folders, file->path);
        MR_EACH (const char, folder, mr_folders_above(file->path))
            file->blocked |= mr_table_get(present, folder) != NULL;
        any |= file->blocked;
    }
    return any;
}

void mr_merge_objections(mr_comparison *comparison, bool force, mr_list *reasons)
{
    mr_list *conflicts = mr_list_new(), *removed = mr_list_new(), *blocked = mr_list_new();
    mr_merge_find_blocked(comparison);
    MR_EACH (const mr_file, file, mr_items(comparison->changed)) {
        if (file->blocked)
            mr_list_add(blocked, file->path);
        else if (file->conflict && !force)
            mr_list_add(file->carried.mode && file->merged.mode ? conflicts : removed, file->path);
    }
    if (conflicts->count)
        mr_list_add(reasons, mr_format("The folder and the sandbox have conflicting changes to %s.",
                                       mr_name_some(conflicts, MOST_NAMED_CONFLICTS)));
    if (removed->count)
        mr_list_add(reasons, mr_format("There is a conflict over %s, which one side changed and "
                                       "the other deleted or renamed.",
                                       mr_name_some(removed, MOST_NAMED_CONFLICTS)));
    if (blocked->count)
        mr_list_add(reasons,
                    mr_format("One side has a file where the other has a folder, which even force "
                              "cannot merge. Move aside what is in the way of %s.",
                              mr_name_some(blocked, MOST_NAMED_CONFLICTS)));
}

static const char *describe_branch(const char *name)
{
    return mr_equal(name, "HEAD") ? "no branch, as during a rebase"
                                  : mr_format("the branch %.100s", mr_name_escape(name));
}

/* A new name for the same commit is no switch, nor is a branch that came out of this sandbox. */
void mr_merge_check_branch(const mr_baseline_facts *known, const char *branch, const char *head,
                           mr_list *reasons)
{
    MR_EACH (const char, made, mr_items(known->branches))
        if (mr_after(made, mr_format("%s ", branch)))
            return;
    if (*known->branch && *branch && !mr_equal(known->branch, branch) &&
        !mr_equal(known->head, head))
        mr_list_add(reasons, mr_format("The folder was on %s, and is now on %s.",
                                       describe_branch(known->branch), describe_branch(branch)));
}

int mr_merge_check_repository(const mr_sandbox *sandbox, const mr_folder *folder, mr_list *reasons)
{
    mr_origin origin;
    bool is_other;
    MR_TRY(mr_origin_load(sandbox, &origin));
    MR_TRY(mr_folder_lacks(folder, origin.commit, &is_other));
    if (is_other)
        mr_list_add(reasons, mr_format("%s is not the repository that was copied.",
                                       mr_name_escape(folder->path)));
    return 0;
}

static bool has_markers(const mr_comparison *comparison, const mr_file *file)
{
    MR_SCOPE;
    const mr_blob *blob = mr_comparison_blob(comparison, file->merged);
    const char *marker = mr_format(">>>>>>> %s", side_names[comparison->target]);
    mr_bytes text;
    return blob && mr_blob_read(blob, MARKER_SEARCH_MAX, &text) == 0 &&
           (mr_after(text.data, marker) || strstr(text.data, mr_format("\n%s", marker)));
}

/* An earlier merge the other way may have left markers that nobody resolved. */
void mr_merge_note_unresolved(const mr_comparison *comparison, mr_list *notes)
{
    mr_list *paths = mr_list_new();
    MR_EACH (const mr_file, file, mr_items(comparison->changed))
        if (file->conflict || (mr_is_written(comparison, file) && has_markers(comparison, file)))
            mr_list_add(paths, file->path);
    if (paths->count)
        mr_list_add(notes, mr_format("There are conflicts to resolve in %s.",
                                     mr_name_some(paths, MOST_NAMED_CONFLICTS)));
}
