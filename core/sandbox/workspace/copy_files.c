/* A copy's files and folders, and writing them straight into a workspace on this machine. */
#include <fcntl.h>

#include "io/fd.h"
#include "io/pool.h"
#include "sandbox/workspace/copy.h"

static void add_copied(const mr_folder_copy *copy, const mr_tree_entry *entry, const char *stamp)
{
    mr_copied *copied = MR_NEW(mr_copied);
    struct stat *status = &copied->entry.status;
    *copied = (mr_copied){*entry, stamp};
    /* As through tar, each name gets a file of its own, and every folder can be written to. */
    status->st_nlink = 1;
    status->st_mode |= S_ISDIR(status->st_mode) ? S_IRWXU : 0;
    mr_list_add(copy->entries, copied);
    mr_table_set(copy->by_path, entry->path, copied);
}

static void add_copied_folder(const mr_folder_copy *copy, mr_folder_walk *walk, const char *path)
{
    mr_tree_entry entry = {path};
    if (!mr_table_get(copy->by_path, path) && mr_folder_walk_stat(walk, path, &entry.status) &&
        S_ISDIR(entry.status.st_mode))
        add_copied(copy, &entry, mr_file_stamp(&entry.status));
}

/* Adds what may be a folder in the one at `path`. False if that cannot be read. */
static bool find_subfolders(const mr_folder *folder, const char *path, mr_list *found)
{
    mr_arena **results = mr_scope_here();
    MR_SCOPE;
    const char *leaf = ".";
    int parent = *path ? mr_open_parent(folder->fd, path, &leaf) : folder->fd;
    DIR *names = parent < 0 ? NULL : mr_open_folder(parent, leaf);
    MR_WITHIN(results);
    for (const struct dirent *entry; names && (entry = readdir(names));)
        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
            !mr_contains(MOOR_LIST(".", "..", ".git"), entry->d_name))
            mr_list_add(found, mr_format("%s%s%s", path, *path ? "/" : "", entry->d_name));
    return names;
}

/* Git lists only files, which would lose empty folders. It too passes over one that is locked. */
static void add_copied_folders(const mr_folder_copy *copy, mr_folder_walk *walk)
{
    mr_table *ignored = mr_table_new();
    mr_list *found = mr_list_new();
    MR_EACH (char, path, mr_items(copy->listing.ignored))
        mr_table_set(ignored, mr_memdup(path, strlen(path) - !*basename(path)), path);
    find_subfolders(copy->folder, "", found);
    for (size_t i = 0; i < found->count; i++) {
        const char *path = found->items[i];
        if (!mr_table_get(ignored, path) && !mr_folder_is_home(copy->folder, path) &&
            find_subfolders(copy->folder, path, found))
            add_copied_folder(copy, walk, path);
    }
}

static bool are_neighbours(const char *a, const char *b)
{
    size_t size = (size_t)(basename(a) - a);
    return size == (size_t)(basename(b) - b) && memcmp(a, b, size) == 0;
}

static int add_copied_entries(void *arg)
{
    mr_folder_copy *copy = arg;
    mr_folder_walk *walk = mr_folder_walk_new(copy->folder);
    const char *previous = "";
    copy->entries = mr_list_new();
    copy->by_path = mr_table_new();
    add_copied_folders(copy, walk);
    MR_EACH (const mr_listed, file, mr_items(copy->listing.statuses)) {
        const char *path = file->entry.path;
        MR_EACH (const char, above, are_neighbours(path, previous) ? NULL : mr_folders_above(path))
            add_copied_folder(copy, walk, above);
        if (!mr_table_get(copy->by_path, path))
            add_copied(copy, &file->entry, file->stamp);
        previous = path;
    }
    return 0;
}

int mr_copy_find_entries(mr_folder_copy *copy)
{
    return mr_offload(add_copied_entries, copy);
}

int mr_copy_open_workspace(mr_folder_copy *copy)
{
    const mr_box *box = &copy->sandbox->box;
    int *fd;
    MR_TRY(box->provider->open(box, box->layout->workspace, O_RDONLY | O_DIRECTORY, &fd));
    if (*fd < 0)
        return mr_fail(MOOR_NOT_FOUND, "the sandbox has no folder %s", box->layout->workspace);
    copy->workspace = copy->cached || mr_is_empty_folder(*fd) ? fd : NULL;
    if (!copy->workspace)
        mr_close(fd);
    return 0;
}

static int remove_copied(mr_tree_cursor *cursor, const char *path)
{
    int parent = mr_tree_parent(cursor, path);
    if (parent >= 0 && mr_remove_tree(mr_format("/proc/self/fd/%d/%s", parent, basename(path))))
        return mr_explain("%s, from an earlier copy", path);
    return 0;
}

/* Its objects stay, since it still has them all. */
static int clear_git_folder(mr_tree_cursor *cursor, const mr_git_history *history)
{
    MR_SCOPE;
    const char *path = mr_git_history_path(history, "");
    DIR *names = mr_open_folder(mr_tree_parent(cursor, path), ".");
    if (!names)
        return mr_fail_errno("cannot read the copy's %s", path);
    for (const char *name; (name = mr_next_name(names));)
        if (!mr_equal(name, "objects"))
            MR_TRY(remove_copied(cursor, mr_git_history_path(history, name)));
    return 0;
}

static int remove_stale(void *arg)
{
    const mr_folder_copy *copy = arg;
    MR_SCOPE;
    mr_tree_cursor cursor = mr_tree_cursor_new(*copy->workspace);
    MR_EACH (const char, path, mr_items(copy->stale))
        MR_TRY(remove_copied(&cursor, path));
    MR_EACH (const mr_git_history, history,
             copy->sends_histories ? mr_items(copy->histories) : NULL)
        MR_TRY(clear_git_folder(&cursor, history));
    return 0;
}

int mr_copy_remove_stale(const mr_folder_copy *copy)
{
    return copy->cached ? mr_offload(remove_stale, (void *)copy) : 0;
}

int mr_copy_write_files(const mr_folder_copy *copy)
{
    MR_SCOPE;
    mr_list *entries = mr_list_new();
    MR_EACH (mr_copied, copied, mr_items(copy->entries))
        if (copied->is_sent)
            mr_list_add(entries, &copied->entry);
    mr_tree *folder = mr_tree_at(copy->folder->fd, copy->folder->path);
    folder->is_live = true;
    return mr_tree_copy(folder, entries,
                        mr_tree_at(*copy->workspace, copy->sandbox->box.layout->workspace));
}
