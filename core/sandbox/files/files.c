/* Reading, writing, making, moving and removing files. */
#include "sandbox/files/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "archive/archive.h"
#include "io/task.h"
#include "sandbox/files/script.h"

enum { READ_FILE_MAX = 256 << 20 };

/* PATH FIRST_BYTE COUNT. `head` would hide a failure of `tail`, so the file is tried first. */
static const char read_file_script[] = MR_FILE_SCRIPT
    "need_file \"$1\"; head -c 1 \"$1\" >/dev/null || exit\n"
    "tail -c \"+$2\" \"$1\" 2>/dev/null | head -c \"$3\"";

/*
 * PATH ID SIZE MODE SECONDS. It prints the name of the draft, and a NUL. The size shows whether the
 * host died while it was sending the content. Permissions count as they would for the shell, so a
 * file in a folder that may not be written to is written in place.
 */
static const char draft_script[] = MR_FILE_SCRIPT
    "file=$1 mode=$4 in_place=\n"
    "if [ -L \"$file\" ]; then file=$(readlink -f \"$file\" && echo .) && file=${file%??} ||\n"
    "  fail 'No such file or directory'; fi\n"
    "case $file in */) fail 'Is a directory' ;; esac\n"
    "if [ -e \"$file\" ]; then need_file \"$file\"; mode=${mode:-$(stat -c %a \"$file\")}; fi\n"
    "[ ! -e \"$file\" ] || [ -w \"$file\" ] || (: >>\"$file\") || exit\n"
    "folder=${file%/*}/; make_folder \"$folder\"\n"
    "[ ! -e \"$file\" ] || [ -w \"$folder\" ] || folder=${TMPDIR:-/tmp}/ in_place=yes\n"
    "draft=$folder.moorage-$2\n"
    "trap 'rm -f \"$draft\"' EXIT\n"
    "(umask 077; exec touch \"$draft\") && printf '%s\\000' \"$draft\" && cat >>\"$draft\" || "
    "exit\n"
    "[ $(wc -c <\"$draft\") -eq \"$3\" ] || fail 'its content was cut short'\n"
    "[ -z \"$in_place\" ] || { cat \"$draft\" >\"$file\" && { [ -z \"$4\" ] || chmod \"$4\" "
    "\"$file\"; }; exit; }\n"
    "[ -z \"$5\" ] || touch -d \"@$5\" \"$draft\"\n"
    "chmod \"${mode:-644}\" \"$draft\" && mv -f \"$draft\" \"$file\" && trap - EXIT";

static const char mkdir_script[] = MR_FILE_SCRIPT
    "[ -d \"$1\" ] || [ ! -e \"$1\" ] || fail 'File exists'\n"
    "make_folder \"$1\"; [ \"$2\" = 0 ] || chmod \"$2\" \"$1\"";

static const char move_script[] = MR_FILE_SCRIPT
    "ls -d \"$1\" >/dev/null || exit; [ \"$1\" != \"$2\" ] || exit 0\n"
    "[ -L \"$2\" ] || [ ! -d \"$2\" ] || fail 'File exists'\n"
    "make_folder \"${2%/*}/\"; exec mv -fT \"$1\" \"$2\"";

static const char remove_script[] = MR_FILE_SCRIPT
    "ls -d \"$1\" >/dev/null || exit\n"
    "if [ -L \"$1\" ] || [ ! -d \"$1\" ]; then exec rm -f \"$1\"; fi\n"
    "[ -n \"$2\" ] || exec rmdir \"$1\"\n"
    "remove_tree \"$1\"";

/* Absolute, and without a final slash, through which a link would be followed. */
static const char *entry_path(const mr_sandbox *sandbox, const char *path)
{
    const char *whole = mr_sandbox_path(sandbox, path);
    size_t size = strlen(whole);
    while (size > 1 && whole[size - 1] == '/')
        size--;
    return mr_memdup(whole, size);
}

static int too_large_to_read(const char *path)
{
    return mr_fail(MOOR_LIMIT, "%s is larger than %d MiB: read a part, or download it", path,
                   READ_FILE_MAX >> 20);
}

int mr_files_read(const mr_sandbox *sandbox, const char *path, int64_t offset, int64_t limit,
                  mr_bytes *out)
{
    if (offset < 0 || offset == INT64_MAX || limit < 0)
        return mr_fail(MOOR_INVALID, "%s: is out of range", limit < 0 ? "limit" : "offset");
    limit = limit && limit <= READ_FILE_MAX ? limit : READ_FILE_MAX + 1;
    mr_buf *content = mr_buf_new();
    MR_SCOPE;
    const char *whole = mr_sandbox_path(sandbox, path);
    int fd = mr_file_open_directly(sandbox, whole, O_RDONLY);
    mr_source source;
    if (fd >= 0) {
        if (MR_MIN(lseek(fd, 0, SEEK_END) - offset, limit) > READ_FILE_MAX)
            return too_large_to_read(path);
        source = mr_file_source(fd, lseek(fd, offset, SEEK_SET) < 0 ? 0 : limit);
    } else {
        mr_script script = {
            mr_format("read %s", path), read_file_script,
            MOOR_LIST(whole, mr_format("%" PRId64, offset + 1), mr_format("%" PRId64, limit))};
        mr_file_job *job;
        MR_TRY(mr_file_job_start(sandbox, &script, false, &job));
        source = mr_file_job_output(job);
    }
    for (mr_bytes piece = {"", 1}; piece.size && content->size <= READ_FILE_MAX;) {
        MR_TRY(mr_task_check());
        MR_TRY(source.read(source.self, &piece));
        mr_buf_add(content, piece.data, piece.size);
    }
    *out = mr_buf_bytes(content);
    return content->size > READ_FILE_MAX ? too_large_to_read(path) : 0;
}

static int remove_draft(void *arg)
{
    const mr_file_draft *draft = arg;
    mr_script script = {"removing a draft", "rm -f -- \"$1\"", MOOR_LIST(draft->temporary)};
    return mr_sandbox_script(draft->sandbox, &script, NULL);
}

static void abandon_draft(void *draft)
{
    if (((mr_file_draft *)draft)->temporary)
        mr_clean_up(remove_draft, draft);
}

int mr_file_draft_begin(const mr_sandbox *sandbox, const char *path, const moor_file_info *info,
                        mr_file_draft **out)
{
    mr_script script = {
        mr_format("write %s", path), draft_script,
        MOOR_LIST(mr_sandbox_path(sandbox, path), mr_random_id(), mr_format("%" PRId64, info->size),
                  info->mode ? mr_format("%o", (unsigned)info->mode) : "",
                  info->modified ? mr_format("%" PRId64, info->modified / 1000) : "")};
    mr_buf *name = mr_buf_new();
    mr_file_draft *draft = *out = MR_NEW(mr_file_draft);
    draft->sandbox = sandbox;
    mr_defer(abandon_draft, draft);
    MR_TRY(mr_file_job_start(sandbox, &script, true, &draft->job));
    mr_source output = mr_file_job_output(draft->job);
    while (strlen(name->data) == name->size) {
        mr_bytes piece;
        MR_TRY(output.read(output.self, &piece));
        if (!piece.size || name->size > PATH_MAX)
            return mr_fail(MOOR_IO, "cannot write %s: the sandbox made no draft", path);
        mr_buf_add(name, piece.data, piece.size);
    }
    draft->temporary = name->data;
    return 0;
}

int mr_file_draft_finish(mr_file_draft *draft)
{
    MR_TRY(mr_file_job_finish(draft->job));
    draft->temporary = NULL;
    return 0;
}

int mr_files_write(const mr_sandbox *sandbox, const char *path, mr_bytes data, int64_t mode)
{
    MR_TRY(mr_check_mode(mode));
    MR_SCOPE;
    mr_file_draft *draft;
    moor_file_info info = {.size = (int64_t)data.size, .mode = mode};
    MR_TRY(mr_file_draft_begin(sandbox, path, &info, &draft));
    MR_TRY(mr_pour(mr_bytes_source(data), mr_file_job_input(draft->job)));
    return mr_file_draft_finish(draft);
}

int mr_files_write_many(const mr_sandbox *sandbox, const moor_new_file *const *files)
{
    MR_SCOPE;
    mr_archive *archive;
    MR_TRY(mr_archive_new(&archive));
    MR_EACH (const moor_new_file, file, files) {
        const char *whole = mr_sandbox_path(sandbox, mr_name_unescape(file->path));
        const char *leaf = strrchr(whole, '/') + 1;
        if (mr_contains(MOOR_LIST("", ".", ".."), leaf) || strstr(whole, "/../"))
            return mr_fail(MOOR_INVALID, "files: \"%s\" must name a file, without ..", file->path);
        if (mr_check_mode(file->mode))
            return mr_explain("files: %s", file->path);
        mr_archive_add(archive, &(mr_archive_item){.name = whole + strspn(whole, "/"),
                                                   .content = {file->data, file->data_size},
                                                   .mode = (int)file->mode});
    }
    if (!mr_length(files))
        return 0;
    return mr_files_unpack(sandbox, "/", "write the files", mr_archive_source(archive));
}

int mr_files_mkdir(const mr_sandbox *sandbox, const char *path, int64_t mode)
{
    MR_TRY(mr_check_mode(mode));
    mr_script script = {mr_format("make the folder %s", path), mkdir_script,
                        MOOR_LIST(entry_path(sandbox, path), mr_format("%o", (unsigned)mode))};
    return mr_file_script(sandbox, &script, NULL);
}

int mr_sandbox_read_file(mr_client *client, const moor_sandbox *self, const char *path,
                         const moor_read_file_options *options, moor_file_content *out)
{
    mr_sandbox *sandbox;
    MR_TRY(mr_files_begin(client, self, &path, &sandbox));
    MR_TRY(mr_scripts_as(sandbox, options->user));
    mr_bytes content = {0};
    MR_TRY(mr_files_read(sandbox, path, options->offset, options->limit, &content));
    *out = (moor_file_content){.data = content.data, .data_size = content.size};
    return 0;
}

int mr_sandbox_write_file(mr_client *client, const moor_sandbox *self, const char *path,
                          const char *data, size_t data_size,
                          const moor_write_file_options *options)
{
    mr_sandbox *sandbox;
    MR_TRY(mr_files_begin(client, self, &path, &sandbox));
    MR_TRY(mr_scripts_as(sandbox, options->user));
    return mr_files_write(sandbox, path, (mr_bytes){data, data_size}, options->mode);
}

int mr_sandbox_write_files(mr_client *client, const moor_sandbox *self,
                           const moor_new_file *const *files)
{
    mr_sandbox *sandbox;
    MR_TRY(mr_sandbox_load(client, self->id, &sandbox));
    return mr_files_write_many(sandbox, files);
}

int mr_sandbox_mkdir(mr_client *client, const moor_sandbox *self, const char *path,
                     const moor_mkdir_options *options)
{
    mr_sandbox *sandbox;
    MR_TRY(mr_files_begin(client, self, &path, &sandbox));
    MR_TRY(mr_scripts_as(sandbox, options->user));
    return mr_files_mkdir(sandbox, path, options->mode);
}

int mr_sandbox_move(mr_client *client, const moor_sandbox *self, const char *path,
                    const char *destination)
{
    mr_sandbox *sandbox;
    MR_TRY(mr_files_begin(client, self, &path, &sandbox));
    destination = mr_name_unescape(destination);
    mr_script script = {mr_format("move %s to %s", path, destination), move_script,
                        MOOR_LIST(entry_path(sandbox, path), entry_path(sandbox, destination))};
    return mr_file_script(sandbox, &script, NULL);
}

int mr_sandbox_remove_file(mr_client *client, const moor_sandbox *self, const char *path,
                           const moor_remove_file_options *options)
{
    mr_sandbox *sandbox;
    MR_TRY(mr_files_begin(client, self, &path, &sandbox));
    MR_TRY(mr_scripts_as(sandbox, options->user));
    const char *whole = entry_path(sandbox, path);
    if (mr_contains(MOOR_LIST("", ".", ".."), strrchr(whole, '/') + 1))
        return mr_fail(MOOR_INVALID, "cannot remove %s: name it by its own name", path);
    mr_script script = {mr_format("remove %s", path), remove_script,
                        MOOR_LIST(whole, options->recursive ? "y" : "")};
    return mr_file_script(sandbox, &script, NULL);
}
