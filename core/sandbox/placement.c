#include "sandbox/placement.h"

#include "io/fd.h"

int mr_place_check(const char *field, const char *path, const char **out)
{
    mr_list *names = mr_split(mr_text(*path == '/' ? path + 1 : ""), '/');
    const char *const *all = mr_items(names);
    if (!names->count || mr_contains(all, "") || mr_contains(all, ".") || mr_contains(all, ".."))
        return mr_fail(MOOR_INVALID, "%s: \"%s\" must be an absolute path below /, without . or ..",
                       field, path);
    *out = mr_format("/%s", mr_join(all, "/"));
    return 0;
}

int mr_mounts_resolve(const moor_mount *const *mounts, const moor_mount *const **out)
{
    mr_list *resolved = mr_list_new();
    MR_EACH (const moor_mount, given, mounts) {
        moor_mount *mount = mr_copy(&mr_mount_type, given);
        MR_TRY(mr_place_check("mounts", given->path, &mount->path));
        mount->host = mr_real_path(given->host);
        if (!mount->host)
            return mr_fail_errno("mounts: %s", given->host);
        mr_list_add(resolved, mount);
    }
    *out = mr_items(resolved);
    return 0;
}

bool mr_is_mounted(const moor_mount *const *mounts, const char *path)
{
    MR_EACH (const moor_mount, mount, mounts)
        if (path && mr_path_within(path, mount->path))
            return true;
    return false;
}

bool mr_has_mount_at_workspace(const mr_sandbox *sandbox)
{
    MR_EACH (const moor_mount, mount, sandbox->record.mounts)
        if (mr_paths_overlap(mount->path, sandbox->box.layout->workspace))
            return true;
    return false;
}

/* A revert empties the workspace, which must not take the home or Moorage's own files with it. */
static int check_overlap(const char *workspace, const char *home, const char *state)
{
    if (mr_paths_overlap(workspace, state))
        return mr_fail(MOOR_INVALID, "workspace: %s overlaps %s, where Moorage keeps its own files",
                       workspace, state);
    if (mr_equal(workspace, home))
        return mr_fail(MOOR_INVALID, "workspace: %s is the sandbox's home; name a folder in it",
                       workspace);
    return 0;
}

/* Sandboxes that share a machine's files are kept apart only by a folder named after each. */
bool mr_sandbox_shares_files(const mr_sandbox *sandbox)
{
    return strstr(sandbox->box.layout->state, sandbox->box.id);
}

int mr_workspace_place(mr_sandbox *sandbox, const char *path, bool will_fill)
{
    moor_sandbox_layout *layout = mr_copy(&mr_sandbox_layout_type, sandbox->box.layout);
    MR_TRY(check_overlap(path, layout->home, layout->state));
    if (mr_equal(layout->workspace, path))
        return 0;

    const char *must_be_empty = will_fill && mr_sandbox_shares_files(sandbox) ? "yes" : "";
    mr_script script = {mr_format("make the workspace %s", path), mr_sh_workspace_place,
                        MOOR_LIST(path, must_be_empty, layout->home, layout->state),
                        .on_files = true};
    mr_bytes output;
    MR_TRY(mr_sandbox_script(sandbox, &script, &output));
    const mr_list *real = mr_split(output, '\0');
    if (real->count != 3)
        return mr_fail(MOOR_CONFLICT,
                       "workspace: %s already has files, which are not this sandbox's to replace, "
                       "since %s sandboxes share their machine's; name a new or empty folder",
                       path, sandbox->box.provider->name);
    MR_TRY(check_overlap(real->items[0], real->items[1], real->items[2]));
    layout->workspace = path;
    sandbox->box.layout = sandbox->record.layout = layout;
    return 0;
}
