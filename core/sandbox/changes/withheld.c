#include "sandbox/changes/withheld.h"

#include "io/atomic_file.h"
#include "io/fd.h"
#include "io/pool.h"
#include "sandbox/changes/comparison.h"
#include "sandbox/files/paths.h"
#include "sandbox/origin.h"

int mr_withheld_save(const mr_sandbox *sandbox, mr_bytes paths)
{
    MR_SCOPE;
    mr_atomic_file *file;
    MR_TRY(mr_make_folders(mr_disk_cache(sandbox, "")));
    MR_TRY(mr_atomic_file_new(mr_disk_cache(sandbox, "withheld"), &file));
    MR_TRY(mr_write(*file->fd, paths));
    return mr_atomic_file_commit(file, false);
}

/* A fork starts with its source's list. */
static int load_withheld(const mr_sandbox *sandbox, mr_list *paths, size_t *own_size)
{
    mr_origin origin;
    mr_bytes saved;
    MR_TRY(mr_disk_read_cache(sandbox, "withheld", &saved));
    *own_size = saved.size;
    if (!saved.size) {
        MR_TRY(mr_origin_load(sandbox, &origin));
        if (origin.source)
            MR_TRY(mr_disk_read_cache(
                &(mr_sandbox){sandbox->client, .box.id = basename(origin.source)}, "withheld",
                &saved));
    }
    mr_list_extend(paths, mr_items(mr_split(saved, '\0')));
    return 0;
}

typedef struct {
    const mr_folder *folder;
    const mr_listing *listing;
    mr_table *known;
    mr_buf *all;
} withheld_list;

static void add_withheld(const withheld_list *list, const char *entry)
{
    if (!entry || mr_table_get(list->known, entry))
        return;
    mr_table_set(list->known, entry, list->known);
    mr_buf_add(list->all, entry, strlen(entry) + 1);
}

/* What stays the same when a folder above it is moved, or NULL. No path starts with a slash. */
static const char *identity_of(mr_folder_walk *walk, const char *path)
{
    struct stat status;
    const char *bare = mr_memdup(path, strlen(path) - !*basename(path));
    return mr_folder_walk_stat(walk, bare, &status)
               ? mr_format("/%ju %s", (uintmax_t)status.st_ino, basename(bare))
               : NULL;
}

static void add_if_moved(const withheld_list *list, mr_folder_walk *walk, const char *path)
{
    const char *identity = identity_of(walk, path);
    if (identity && mr_table_get(list->known, identity))
        add_withheld(list, path);
}

static int add_ignored_and_moved(void *arg)
{
    const withheld_list *list = arg;
    mr_folder_walk *walk = mr_folder_walk_new(list->folder);
    for (const char *const *path = mr_items(list->listing->ignored); *path; path++) {
        /* No rule names a folder that is followed by its files. */
        if (!*basename(*path) && path[1] && mr_after(path[1], *path))
            continue;
        add_withheld(list, *path);
        add_withheld(list, identity_of(walk, *path));
    }
    MR_EACH (const char, path, mr_items(list->listing->files)) {
        if (!mr_table_get(list->listing->untracked, path))
            continue;
        MR_EACH (const char, above, mr_folders_above(path))
            add_if_moved(list, walk, mr_format("%s/", above));
        add_if_moved(list, walk, path);
    }
    return 0;
}

int mr_withheld_update(const mr_sandbox *sandbox, const mr_folder *folder,
                       const mr_listing *listing, mr_table **out)
{
    mr_list *saved = mr_list_new();
    withheld_list list = {folder, listing, *out = mr_table_new(), mr_buf_new()};
    size_t saved_size;
    MR_TRY(load_withheld(sandbox, saved, &saved_size));
    MR_EACH (const char, entry, mr_items(saved))
        add_withheld(&list, entry);
    if (list.all->size || listing->ignored->count)
        MR_TRY(mr_offload(add_ignored_and_moved, &list));
    return list.all->size == saved_size ? 0 : mr_withheld_save(sandbox, mr_buf_bytes(list.all));
}

static bool is_withheld(const mr_table *withheld, const char *path)
{
    MR_SCOPE;
    MR_EACH (const char, folder, mr_folders_above(path))
        if (mr_table_get(withheld, mr_format("%s/", folder)))
            return true;
    return mr_table_get(withheld, path);
}

int mr_withhold(const mr_sandbox *sandbox, const mr_folder *folder, mr_listing *listing,
                mr_list *notes)
{
    mr_table *withheld;
    mr_list *files = mr_list_new(), *left_out = mr_list_new();
    MR_TRY(mr_withheld_update(sandbox, folder, listing, &withheld));
    MR_EACH (const char, path, mr_items(listing->files)) {
        bool stays = mr_table_get(listing->untracked, path) && is_withheld(withheld, path);
        mr_list_add(stays ? left_out : files, path);
    }
    listing->files = files;
    if (!left_out->count)
        return 0;
    /* Adding one to git changes no file, but must not pass for no change. */
    listing->stamp =
        mr_sha256(mr_text(mr_format("%s %s", listing->stamp, mr_join(mr_items(left_out), "//"))));
    mr_list_add(
        notes, mr_format("Left out, since git used to ignore them: %s. To bring one, `git add` it.",
                         mr_name_some(left_out, MR_MOST_NAMED)));
    return 0;
}
