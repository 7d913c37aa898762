/* As in git's own merges, an edit follows a file that the other side has moved. */
#include <fcntl.h>

#include "io/fd.h"
#include "io/pool.h"
#include "sandbox/changes/comparison.h"

/* What one side has deleted and added, as two folders for git to compare. */
typedef struct {
    const mr_comparison *comparison;
    mr_side side;
    mr_list *deleted, *added;
    const char *top;
} move_search;

static int lay_out_file(const move_search *search, const char *folder, const char *name,
                        mr_version version)
{
    MR_SCOPE;
    const mr_blob *blob = mr_comparison_blob(search->comparison, version);
    if (!blob->size) /* all empty files are alike */
        return 0;
    const char *path = mr_format("%s/%s/%s", search->top, folder, name);
    MR_TRY(mr_make_folders(mr_memdup(path, (size_t)(strrchr(path, '/') - path))));
    int fd = *mr_own_fd(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    return fd < 0 ? mr_fail_errno("cannot write %s", path) : mr_blob_write(blob, fd);
}

static int lay_out_candidates(void *arg)
{
    const move_search *search = arg;
    MR_SCOPE;
    MR_TRY(mr_remove_tree(search->top));
    MR_TRY(mr_make_folders(mr_format("%s/old", search->top)));
    MR_TRY(mr_make_folders(mr_format("%s/new", search->top)));
    MR_EACH (const mr_file, file, mr_items(search->deleted))
        MR_TRY(lay_out_file(search, "old", file->path, file->base[search->side]));
    MR_EACH (const mr_file, file, mr_items(search->added))
        MR_TRY(lay_out_file(search, "new", file->path, file->now[search->side]));
    return 0;
}

static int fetch_candidates(mr_comparison *comparison, const move_search *search)
{
    mr_list *versions = mr_list_new();
    MR_EACH (mr_file, file, mr_items(search->deleted))
        mr_list_add(versions, &file->base[search->side]);
    MR_EACH (mr_file, file, mr_items(search->added)) {
        if (search->side == MR_FOLDER)
            MR_TRY(mr_disk_fetch(comparison, file));
        mr_list_add(versions, &file->now[search->side]);
    }
    return mr_comparison_fetch(comparison, versions);
}

/* Gives the new path for each old one. The comparison must know all of that side's changes. */
static int find_moves(mr_comparison *comparison, mr_side side, mr_table **moves)
{
    move_search search = {comparison, side, mr_list_new(), mr_list_new(),
                          mr_disk_cache(comparison->baseline.sandbox, "moves")};
    MR_EACH (const mr_file, file, mr_items(comparison->files)) {
        if (S_ISREG(file->base[side].mode) && !file->now[side].mode)
            mr_list_add(search.deleted, file);
        else if (!file->base[side].mode && S_ISREG(file->now[side].mode))
            mr_list_add(search.added, file);
    }
    *moves = mr_table_new();
    if (!search.deleted->count || !search.added->count)
        return 0;
    MR_TRY(fetch_candidates(comparison, &search));
    MR_TRY(mr_offload(lay_out_candidates, &search));
    mr_repository *blank;
    mr_bytes pairs;
    MR_TRY(mr_repository_blank(comparison->baseline.sandbox->client->home, search.top, &blank));
    MR_TRY(mr_repository_ask(blank,
                             MOOR_LIST("diff", "--no-index", "-z", "--name-status", "-M",
                                       "--diff-filter=R", "old", "new"),
                             &pairs, &(bool){0}));
    while (*mr_next_field(&pairs)) {
        const char *old = mr_after(mr_next_field(&pairs), "old/");
        const char *new = mr_after(mr_next_field(&pairs), "new/");
        if (old && new)
            mr_table_set(*moves, old, mr_comparison_file(comparison, new));
    }
    return mr_disk_remove_cache(comparison->baseline.sandbox, "moves");
}

/* A merge into the folder has looked only at the paths that the workspace has changed. */
static int find_folders_moves(mr_comparison *comparison, mr_table **moves)
{
    mr_comparison *whole = comparison;
    if (comparison->source != MR_FOLDER) {
        mr_listing listing;
        MR_TRY(mr_folder_list(comparison->folder, &listing));
        MR_TRY(mr_disk_compare(&comparison->baseline, comparison->folder, &listing, &whole));
    }
    return find_moves(whole, MR_FOLDER, moves);
}

/* The target's copy goes last, so nothing may need its place. */
static bool is_in_anothers_way(const mr_comparison *comparison, const mr_file *old)
{
    MR_EACH (const mr_file, file, mr_items(comparison->changed))
        if (file != old && file->carried.mode && mr_paths_overlap(file->path, old->path))
            return true;
    return false;
}

/* Either side has moved `old` to `new`, or both have. If the edits clash, the conflict stays. */
static int follow_move(mr_comparison *comparison, mr_file *old, mr_file *new, const bool moved[2])
{
    mr_side source = comparison->source, target = comparison->target;
    if (!(old->conflict || new->conflict) || new->is_changed != moved[source] ||
        (!moved[target] && is_in_anothers_way(comparison, old)))
        return 0;
    const mr_file *ours = moved[target] ? new : old, *theirs = moved[source] ? new : old;
    mr_three_versions versions = {old->base[target], ours->now[target], theirs->carried};
    mr_version merged;
    bool is_clean;
    if (!S_ISREG(versions.ours.mode) || !S_ISREG(versions.theirs.mode))
        return 0;
    if (target == MR_FOLDER)
        MR_TRY(mr_disk_fetch(comparison, ours));
    MR_TRY(mr_merge_versions(comparison, &versions, &merged, &is_clean));
    /* A merge that was cut short may have written the new file, and not removed the old. */
    if (!is_clean || (ours == old && new->now[target].mode && !mr_same(new->now[target], merged)))
        return 0;
    if (!new->is_changed)
        mr_list_add(comparison->changed, new);
    new->merged = merged;
    new->stands_for = old;
    old->merged = (mr_version){0};
    old->has_moved = true;
    old->conflict = new->conflict = false;
    return 0;
}

static bool may_have_moved(const mr_comparison *comparison)
{
    mr_side target = comparison->target;
    bool both_deleted = false, any_added = false;
    MR_EACH (const mr_file, file, mr_items(comparison->changed)) {
        if (file->conflict &&
            !(file->base[target].mode && file->now[target].mode && file->carried.mode))
            return true;
        both_deleted |= file->base[target].mode && !file->now[target].mode && !file->carried.mode;
        any_added |= !file->base[target].mode && !file->now[target].mode && file->carried.mode;
    }
    return both_deleted && any_added;
}

int mr_merge_follow_moves(mr_comparison *comparison)
{
    if (!may_have_moved(comparison))
        return 0;
    mr_table *moves[2];
    MR_TRY(find_moves(comparison, MR_WORKSPACE, &moves[MR_WORKSPACE]));
    MR_TRY(find_folders_moves(comparison, &moves[MR_FOLDER]));
    for (size_t i = 0, count = comparison->changed->count; i < count; i++) {
        mr_file *old = comparison->changed->items[i];
        const mr_file *in_folder = mr_table_get(moves[MR_FOLDER], old->path);
        const mr_file *in_workspace = mr_table_get(moves[MR_WORKSPACE], old->path);
        const mr_file *found = in_folder ? in_folder : in_workspace;
        if (!found)
            continue;
        if (in_workspace && !mr_equal(in_workspace->path, found->path)) {
            old->conflict = true; /* or the file would silently be there twice */
            continue;
        }
        mr_file *new = mr_comparison_file(comparison, found->path);
        if (new->stands_for)
            continue;
        if (in_folder) {
            new->now[MR_FOLDER] = in_folder->now[MR_FOLDER];
            new->stamp = in_folder->stamp;
        }
        MR_TRY(follow_move(comparison, old, new, (bool[2]){in_folder, in_workspace}));
    }
    return 0;
}
