#include "sandbox/changes/withheld.h"

#include "io/draft.h"
#include "io/fd.h"
#include "sandbox/changes/comparison.h"
#include "sandbox/files/script.h"
#include "sandbox/origin.h"

enum { MOST_NAMED_WITHHELD = 5 };

int mr_withheld_save(const mr_sandbox *sandbox, mr_bytes paths)
{
    MR_SCOPE;
    mr_draft *draft;
    MR_TRY(mr_make_folders(mr_disk_cache(sandbox, "")));
    MR_TRY(mr_draft_new(mr_disk_cache(sandbox, "withheld"), &draft));
    MR_TRY(mr_write(*draft->fd, paths));
    return mr_draft_keep(draft, false);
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
            MR_TRY(
                mr_disk_read_cache(&(mr_sandbox){sandbox->host, .box.id = basename(origin.source)},
                                   "withheld", &saved));
    }
    mr_list_extend(paths, mr_items(mr_split(saved, '\0')));
    return 0;
}

int mr_withheld_update(const mr_sandbox *sandbox, const mr_listing *listing, mr_table **out)
{
    mr_list *paths = mr_list_new();
    mr_buf *all = mr_buf_new();
    size_t saved_size;
    MR_TRY(load_withheld(sandbox, paths, &saved_size));
    /* No rule names a folder that is followed by its files. */
    for (const char *const *path = mr_items(listing->ignored); *path; path++)
        if (*basename(*path) || !path[1] || !mr_after(path[1], *path))
            mr_list_add(paths, *path);
    *out = mr_table_new();
    MR_EACH (char, path, mr_items(paths)) {
        if (!mr_table_get(*out, path))
            mr_buf_add(all, path, strlen(path) + 1);
        mr_table_set(*out, path, path);
    }
    return all->size == saved_size ? 0 : mr_withheld_save(sandbox, mr_buf_bytes(all));
}

static bool is_withheld(const mr_table *withheld, const char *path)
{
    MR_SCOPE;
    MR_EACH (const char, folder, mr_folders_above(path))
        if (mr_table_get(withheld, mr_format("%s/", folder)))
            return true;
    return mr_table_get(withheld, path);
}

int mr_withhold(const mr_sandbox *sandbox, mr_listing *listing, mr_list *notes)
{
    mr_table *withheld;
    mr_list *files = mr_list_new(), *left_out = mr_list_new();
    MR_TRY(mr_withheld_update(sandbox, listing, &withheld));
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
                         mr_name_some(left_out, MOST_NAMED_WITHHELD)));
    return 0;
}
