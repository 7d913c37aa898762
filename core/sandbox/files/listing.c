/*
 * Describing and listing files. A name may hold any byte but NUL, so a record ends with two
 * slashes, which no path here has. After a link's record come its target and a NUL.
 */
#include <stdlib.h>
#include <sys/stat.h>

#include "sandbox/files/files.h"

#define RECORD_END "//\n"

static moor_file_kind kind_of_mode(unsigned long mode)
{
    if (S_ISREG(mode))
        return MOOR_FILE_KIND_FILE;
    if (S_ISDIR(mode))
        return MOOR_FILE_KIND_FOLDER;
    return S_ISLNK(mode) ? MOOR_FILE_KIND_LINK : MOOR_FILE_KIND_OTHER;
}

/* Takes a record from the start of `rest`, which is followed by a NUL. */
static int parse_file_record(mr_bytes *rest, moor_file_info *info)
{
    char *at;
    unsigned long mode = strtoul(rest->data, &at, 16);
    *info = (moor_file_info){.kind = kind_of_mode(mode), .mode = (int64_t)(mode & ALLPERMS)};
    info->size = strtoll(at, &at, 10);
    int64_t seconds = strtoll(at, &at, 10);
    info->modified = seconds > 0 && seconds < INT64_MAX / 1000 ? seconds * 1000 : 0;
    const char *limit = rest->data + rest->size;
    bool is_whole;
    const char *end =
        at + mr_before_mark((mr_bytes){at, (size_t)(limit - at)}, RECORD_END, &is_whole);
    if (*at++ != ' ' || !is_whole)
        return mr_fail(MOOR_IO, "the sandbox's `stat` printed something unexpected");
    info->path = mr_memdup(at, (size_t)(end - at));
    end += strlen(RECORD_END);
    if (S_ISLNK(mode)) {
        size_t size = strlen(end);
        info->target = mr_name_escape(mr_memdup(end, size ? size - 1 : 0));
        end = MR_MIN(end + size + 1, limit);
    }
    *rest = (mr_bytes){end, (size_t)(limit - end)};
    return 0;
}

static void name_file(moor_file_info *info, const char *path)
{
    info->path = mr_name_escape(path);
    mr_list *parts = mr_split(mr_text(info->path), '/');
    info->name = parts->items[parts->count - 1];
}

int mr_files_stat(const mr_sandbox *sandbox, const char *path, bool follow, moor_file_info *out)
{
    mr_script script = {mr_format("find %s", path), mr_sh_files_stat,
                        MOOR_LIST(mr_sandbox_path(sandbox, path), follow ? "y" : ""),
                        .on_files = true, .builtin = "stat"};
    mr_bytes output = {0};
    MR_TRY(mr_sandbox_script(sandbox, &script, &output));
    MR_TRY(parse_file_record(&output, out));
    name_file(out, *path ? path : ".");
    return 0;
}

int mr_sandbox_stat(const mr_sandbox *sandbox, const char *path, const moor_stat_options *options,
                    moor_file_info *out)
{
    MR_TRY(mr_files_begin(&sandbox, options->user, &path));
    return mr_files_stat(sandbox, path, options->follow, out);
}

int mr_sandbox_exists(const mr_sandbox *sandbox, const char *path, moor_presence *out)
{
    MR_TRY(mr_files_begin(&sandbox, NULL, &path));
    mr_script script = {mr_format("find %s", path),
                        "if [ -e \"$1\" ] || [ -L \"$1\" ]; then echo y; fi",
                        MOOR_LIST(mr_sandbox_path(sandbox, path)), .builtin = "exists"};
    mr_bytes output;
    MR_TRY(mr_sandbox_script(sandbox, &script, &output));
    out->exists = output.size > 0;
    return 0;
}

static int compare_file_paths(const void *a, const void *b)
{
    return strcmp((*(moor_file_info *const *)a)->path, (*(moor_file_info *const *)b)->path);
}

/* Even one folder may hold more than a brief script can print. */
static int run_listing(const mr_sandbox *sandbox, mr_script script, mr_bytes *output)
{
    int code = mr_sandbox_script(sandbox, &script, output);
    if (code != MOOR_LIMIT || script.is_long)
        return code;
    script.is_long = true;
    return mr_sandbox_script(sandbox, &script, output);
}

int mr_sandbox_list_files(const mr_sandbox *sandbox, const moor_list_files_options *options,
                          moor_file_info_callback each, void *payload)
{
    const char *folder = options->path;
    MR_TRY(mr_files_begin(&sandbox, options->user, &folder));
    mr_script script = {mr_format("list %s", folder ? folder : "the workspace"),
                        mr_sh_files_list,
                        MOOR_LIST(mr_sandbox_path(sandbox, folder), options->recursive ? "y" : ""),
                        .on_files = true,
                        .is_long = options->recursive,
                        .builtin = "list"};
    mr_bytes output = {0};
    MR_TRY(run_listing(sandbox, script, &output));

    mr_list *found = mr_list_new();
    while (output.size) {
        moor_file_info *info = MR_NEW(moor_file_info);
        MR_TRY(parse_file_record(&output, info));
        if (mr_after(info->path, "./") && info->path[2])
            mr_list_add(found, info);
    }
    qsort(mr_items(found), found->count, sizeof(void *), compare_file_paths);
    MR_EACH (moor_file_info, info, mr_items(found)) {
        MR_SCOPE;
        name_file(info, mr_path_below(folder, info->path + 2));
        MR_TRY(each(info, payload));
    }
    return 0;
}
