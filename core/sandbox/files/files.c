/* Reading, writing, making, moving and removing files. */
#include "sandbox/files/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "archive/pack.h"
#include "io/task.h"

enum { READ_FILE_MAX = 256 << 20 };

int mr_file_open_directly(const mr_sandbox *sandbox, const char *path, int flags)
{
    const mr_box *box = &sandbox->box;
    int *fd = NULL;
    struct stat status;
    if (sandbox->as_user || !box->provider->open || box->provider->open(box, path, flags, &fd) ||
        *fd < 0)
        return -1;
    /* The files of /proc say that they are empty, and would answer for the host's process. */
    bool plain = fstat(*fd, &status) == 0 && S_ISREG(status.st_mode) && (status.st_size || flags);
    return plain ? *fd : -1;
}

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

static mr_script read_script(const mr_sandbox *sandbox, const char *path, int64_t offset,
                             int64_t limit)
{
    mr_list *args = mr_list_new();
    mr_list_extend(args,
                   MOOR_LIST(mr_sandbox_path(sandbox, path), "-c",
                             mr_format("%" PRId64, offset + 1), mr_format("%" PRId64, limit)));
    return (mr_script){mr_format("read %s", path), mr_sh_files_read, mr_items(args),
                       .on_files = true};
}

static int read_to_end(mr_source source, const char *path, mr_buf *content)
{
    for (mr_bytes piece = {"", 1}; piece.size;) {
        MR_TRY(mr_task_check());
        MR_TRY(source.read(source.self, &piece));
        mr_buf_add(content, piece.data, piece.size);
        if (content->size > READ_FILE_MAX)
            return too_large_to_read(path);
    }
    return 0;
}

/* A file that proves large is read again from the start, since it may have been replaced. */
static int read_by_script(const mr_sandbox *sandbox, const char *path, int64_t offset,
                          int64_t limit, mr_buf *content)
{
    mr_script brief = read_script(sandbox, path, offset, MR_MIN(limit, MR_SMALL_FILE_MAX + 1));
    mr_bytes start;
    MR_TRY(mr_sandbox_script(sandbox, &brief, &start));
    if (start.size <= MR_SMALL_FILE_MAX)
        return read_to_end(mr_bytes_source(start), path, content);
    mr_script_stream *stream;
    MR_TRY(mr_sandbox_stream(sandbox, read_script(sandbox, path, offset, limit), false, &stream));
    return read_to_end(mr_script_output(stream), path, content);
}

static int read_directly(int fd, const char *path, int64_t offset, int64_t limit, mr_buf *content)
{
    if (MR_MIN(lseek(fd, 0, SEEK_END) - offset, limit) > READ_FILE_MAX)
        return too_large_to_read(path);
    return read_to_end(mr_file_source(fd, lseek(fd, offset, SEEK_SET) < 0 ? 0 : limit), path,
                       content);
}

int mr_sandbox_read_file(const mr_sandbox *sandbox, const char *path,
                         const moor_read_file_options *options, moor_file_content *out)
{
    MR_TRY(mr_files_begin(&sandbox, options->user, &path));
    int64_t offset = options->offset, limit = options->limit;
    if (offset < 0 || offset == INT64_MAX || limit < 0)
        return mr_fail(MOOR_INVALID, "%s: is out of range", limit < 0 ? "limit" : "offset");
    limit = limit && limit <= READ_FILE_MAX ? limit : READ_FILE_MAX + 1;
    mr_buf *content = mr_buf_new();
    MR_SCOPE;
    int fd = mr_file_open_directly(sandbox, mr_sandbox_path(sandbox, path), O_RDONLY);
    MR_TRY(fd >= 0 ? read_directly(fd, path, offset, limit, content)
                   : read_by_script(sandbox, path, offset, limit, content));
    *out = (moor_file_content){.data = content->data, .data_size = content->size};
    return 0;
}

static mr_script write_script(const mr_sandbox *sandbox, const char *path,
                              const moor_file_info *info)
{
    mr_list *args = mr_list_new();
    mr_list_extend(args,
                   MOOR_LIST(mr_sandbox_path(sandbox, path), mr_random_id(),
                             mr_format("%" PRId64, info->size),
                             info->mode ? mr_format("%o", (unsigned)info->mode) : "",
                             info->modified ? mr_format("%" PRId64, info->modified / 1000) : ""));
    return (mr_script){mr_format("write %s", path), mr_sh_files_write, mr_items(args),
                       .on_files = true, .builtin = "write"};
}

static int remove_temporary(void *arg)
{
    const mr_file_writer *writer = arg;
    mr_script script = {"removing a temporary file", "rm -f -- \"$1\"",
                        MOOR_LIST(writer->temporary)};
    return mr_sandbox_script(writer->sandbox, &script, NULL);
}

static void abandon_write(void *writer)
{
    if (((mr_file_writer *)writer)->temporary)
        mr_clean_up(remove_temporary, writer);
}

static mr_file_writer *new_file_writer(const mr_sandbox *sandbox)
{
    mr_file_writer *writer = MR_NEW(mr_file_writer);
    writer->sandbox = sandbox;
    mr_defer(abandon_write, writer);
    return writer;
}

/* The writer dies with its host, and a detached command does not. */
static int tidy_after_writer(const mr_file_writer *writer)
{
    static const char ten_minutes_of_looks[] = "310";
    MR_SCOPE;
    const mr_sandbox *sandbox = writer->sandbox;
    mr_script script = {.text = mr_sh_files_tidy_draft,
                        MOOR_LIST(writer->temporary, ten_minutes_of_looks),
                        .runner = sandbox->as_user};
    mr_command tidy = {mr_script_argv(&script), "/", .detach = true};
    mr_process *process;
    sandbox->box.provider->spawn(&sandbox->box, mr_sandbox_command(sandbox, &tidy), &process);
    return mr_task_check(); /* the write itself can do without it */
}

int mr_file_writer_begin(const mr_sandbox *sandbox, const char *path, const moor_file_info *info,
                         mr_file_writer **out)
{
    mr_buf *name = mr_buf_new();
    mr_file_writer *writer = *out = new_file_writer(sandbox);
    MR_TRY(mr_sandbox_stream(sandbox, write_script(sandbox, path, info), true, &writer->stream));
    mr_source output = mr_script_output(writer->stream);
    while (strlen(name->data) == name->size) {
        mr_bytes piece;
        MR_TRY(output.read(output.self, &piece));
        if (!piece.size || name->size > PATH_MAX)
            return mr_fail(MOOR_IO, "cannot write %s: the sandbox made no temporary file", path);
        mr_buf_add(name, piece.data, piece.size);
    }
    writer->temporary = name->data;
    return tidy_after_writer(writer);
}

int mr_file_writer_finish(mr_file_writer *writer)
{
    MR_TRY(mr_script_finish(writer->stream));
    writer->temporary = NULL;
    return 0;
}

/* A script that is killed cannot remove its temporary file, which is usually beside the path. */
int mr_file_write_small(const mr_sandbox *sandbox, const char *path, const moor_file_info *info,
                        mr_bytes data)
{
    mr_script script = write_script(sandbox, path, info);
    const char *whole = script.args[0], *id = script.args[1];
    const char *temporary =
        mr_format("%.*s/.moorage-%s", (int)(strrchr(whole, '/') - whole), whole, id);
    mr_file_writer *writer = new_file_writer(sandbox);
    script.input = data;
    int code = mr_sandbox_script(sandbox, &script, NULL);
    writer->temporary = code == MOOR_CANCELLED || code == MOOR_DEADLINE ? temporary : NULL;
    return code;
}

int mr_files_write(const mr_sandbox *sandbox, const char *path, mr_bytes data, int64_t mode)
{
    MR_TRY(mr_check_mode(mode));
    MR_SCOPE;
    moor_file_info info = {.size = (int64_t)data.size, .mode = mode};
    if (data.size <= MR_SMALL_FILE_MAX)
        return mr_file_write_small(sandbox, path, &info, data);
    mr_file_writer *writer;
    MR_TRY(mr_file_writer_begin(sandbox, path, &info, &writer));
    MR_TRY(mr_pour(mr_bytes_source(data), mr_script_input(writer->stream)));
    return mr_file_writer_finish(writer);
}

int mr_sandbox_write_files(const mr_sandbox *sandbox, const moor_new_file *const *files)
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
    mr_script script = {mr_format("make the folder %s", path), mr_sh_files_mkdir,
                        MOOR_LIST(entry_path(sandbox, path), mr_format("%o", (unsigned)mode)),
                        .on_files = true, .builtin = "mkdir"};
    return mr_sandbox_script(sandbox, &script, NULL);
}

int mr_sandbox_write_file(const mr_sandbox *sandbox, const char *path, const char *data,
                          size_t data_size, const moor_write_file_options *options)
{
    MR_TRY(mr_files_begin(&sandbox, options->user, &path));
    return mr_files_write(sandbox, path, (mr_bytes){data, data_size}, options->mode);
}

int mr_sandbox_mkdir(const mr_sandbox *sandbox, const char *path, const moor_mkdir_options *options)
{
    MR_TRY(mr_files_begin(&sandbox, options->user, &path));
    return mr_files_mkdir(sandbox, path, options->mode);
}

int mr_sandbox_move(const mr_sandbox *sandbox, const char *path, const char *destination)
{
    MR_TRY(mr_files_begin(&sandbox, NULL, &path));
    destination = mr_name_unescape(destination);
    mr_script script = {mr_format("move %s to %s", path, destination), mr_sh_files_move,
                        MOOR_LIST(entry_path(sandbox, path), entry_path(sandbox, destination)),
                        .on_files = true, .builtin = "move"};
    return mr_sandbox_script(sandbox, &script, NULL);
}

int mr_sandbox_remove_file(const mr_sandbox *sandbox, const char *path,
                           const moor_remove_file_options *options)
{
    MR_TRY(mr_files_begin(&sandbox, options->user, &path));
    const char *whole = entry_path(sandbox, path);
    if (mr_contains(MOOR_LIST("", ".", ".."), strrchr(whole, '/') + 1))
        return mr_fail(MOOR_INVALID, "cannot remove %s: name it by its own name", path);
    mr_script script = {mr_format("remove %s", path),
                        mr_sh_files_remove,
                        MOOR_LIST(whole, options->recursive ? "y" : ""),
                        .on_files = true,
                        .is_long = options->recursive,
                        .builtin = "remove"};
    return mr_sandbox_script(sandbox, &script, NULL);
}
