/* Where a path leads once its links are followed, and whether that is allowed. */
#include <limits.h>

#include "sandbox/files/files.h"

static void add_unescaped(mr_list *args, const mr_sandbox *sandbox, const char *const *folders)
{
    MR_EACH (const char, folder, folders)
        mr_list_add(args, mr_sandbox_path(sandbox, mr_name_unescape(folder)));
}

int mr_sandbox_resolve_path(const mr_sandbox *sandbox, const char *path,
                            const moor_resolve_path_options *options, moor_resolved_path *out)
{
    const char *given = path;
    MR_TRY(mr_files_begin(&sandbox, NULL, &path));
    if (strlen(path) >= PATH_MAX)
        return mr_fail(MOOR_LIMIT, "path: is longer than %d bytes", PATH_MAX - 1);
    mr_list *folders = mr_list_new(), *args = mr_list_new();
    add_unescaped(folders, sandbox, options->writable);
    if (!folders->count && !mr_length(options->read_only))
        mr_list_add(folders, mr_sandbox_path(sandbox, NULL));
    size_t writable = folders->count;
    add_unescaped(folders, sandbox, options->read_only);

    const char *start = writable ? folders->items[0] : mr_sandbox_path(sandbox, NULL);
    mr_list_add(args, options->keep_link ? "y" : "");
    mr_list_add(args, *path == '/' ? path : mr_path_below(start, path));
    mr_list_extend(args, mr_items(folders));
    mr_script script = {mr_format("find %s", path), mr_sh_files_resolve, mr_items(args),
                        .on_files = true};
    mr_bytes output = {0};
    MR_TRY(mr_sandbox_script(sandbox, &script, &output));
    mr_list *found = mr_split(output, '\0');
    if (found->count != folders->count + 1)
        return mr_fail(MOOR_IO, "cannot find %s: the sandbox's answer is damaged", given);

    const char *whole = found->items[0], *innermost = NULL;
    bool read_only = false;
    for (size_t i = 0; i < folders->count; i++) {
        const char *folder = found->items[i + 1];
        if (mr_path_within(whole, folder) && (!innermost || mr_path_within(folder, innermost))) {
            innermost = folder;
            read_only = i >= writable;
        }
    }
    if (!innermost)
        return mr_fail(MOOR_DENIED, "%s leads outside %s", given, mr_join(mr_items(folders), ", "));
    if (read_only && options->write)
        return mr_fail(MOOR_DENIED, "%s is in %s, which is read-only", given, innermost);
    out->path = mr_name_escape(whole);
    return 0;
}
