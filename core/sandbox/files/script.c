#include "sandbox/files/script.h"

#include <sys/stat.h>

#include "base/errno_names.h"
#include "io/task.h"

struct mr_file_job {
    mr_process *process;
    const char *what;
    mr_buf *complaints; /* the start of its stderr */
    mr_task *listener;
    mr_arena **arena;
    bool ended;
};

/* U+EF80 to U+EFFF. */
static bool is_byte_escape(const unsigned char *at)
{
    return at[0] == 0xEE && (at[1] & 0xFE) == 0xBE && (at[2] & 0xC0) == 0x80;
}

const char *mr_name_escape(const char *name)
{
    mr_buf *text = mr_buf_new();
    for (const unsigned char *at = (const unsigned char *)name; *at;) {
        size_t size = *at < 0x80 ? 1 : *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : 4;
        mr_bytes character = {(const char *)at, strnlen((const char *)at, size)};
        if (mr_utf8_valid(character) && !is_byte_escape(at)) {
            mr_buf_add(text, at, size);
            at += size;
        } else {
            mr_buf_printf(text, "\xEE%c%c", 0xBC | *at >> 6, 0x80 | (*at & 0x3F));
            at++;
        }
    }
    return text->data;
}

const char *mr_name_unescape(const char *text)
{
    char *name = mr_strdup(text), *end = name;
    for (const unsigned char *at = (const unsigned char *)text; *at; end++) {
        bool escaped = is_byte_escape(at);
        *end = (char)(escaped ? (at[1] & 3) << 6 | (at[2] & 0x3F) : *at);
        at += escaped ? 3 : 1;
    }
    *end = '\0';
    return name;
}

const char *mr_name_some(const mr_list *names, size_t most)
{
    enum { ROOM = 400, LONGEST = 200 };
    mr_buf *text = mr_buf_new();
    size_t i = 0;
    for (; i < names->count && i < most && text->size < ROOM; i++) {
        mr_bytes name = mr_utf8_prefix(mr_text(mr_name_escape(names->items[i])), LONGEST);
        mr_buf_puts(text, !i ? "" : i + 1 == names->count ? " and " : ", ");
        mr_buf_add(text, name.data, name.size);
    }
    if (i < names->count)
        mr_buf_printf(text, " and %zu more", names->count - i);
    return text->data;
}

int mr_files_begin(mr_client *client, const moor_sandbox *self, const char **path, mr_sandbox **out)
{
    MR_TRY(mr_sandbox_load(client, self->id, out));
    if (*path && !**path)
        return mr_fail(MOOR_INVALID, "path: is empty; the workspace is \".\"");
    *path = *path ? mr_name_unescape(*path) : NULL;
    return 0;
}

const char *mr_path_below(const char *folder, const char *name)
{
    if (!folder || mr_equal(folder, "."))
        return name;
    return mr_format("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
}

int mr_check_mode(int64_t mode)
{
    if (mode < 0 || mode > ACCESSPERMS)
        return mr_fail(MOOR_INVALID, "mode: must be from 0 to 0o777 (is it written in octal?)");
    return 0;
}

static int file_job_failure(const mr_file_job *job)
{
    const mr_buf *said = job->complaints;
    const mr_cause *cause = mr_cause_in(said->data);
    if (cause)
        mr_fail(cause->code, "cannot %s: %s", job->what, cause->words);
    else
        mr_fail(MOOR_IO, "cannot %s: %s", job->what,
                said->size ? mr_trim(mr_buf_bytes(said)) : "the command was ended");
    mr_with_cause(cause);
    return mr_with_stderr(said->data, said->size);
}

int mr_file_job_start(const mr_sandbox *sandbox, const mr_script *script, bool has_input,
                      mr_file_job **out)
{
    mr_file_job *job = *out = MR_NEW(mr_file_job);
    *job = (mr_file_job){.what = script->what, .complaints = mr_buf_new()};
    MR_TRY(mr_sandbox_start_script(sandbox, script, has_input, &job->process));
    job->arena = mr_scope_here();
    return 0;
}

static int read_file_job(void *self, mr_bytes *piece)
{
    mr_file_job *job = self;
    *piece = (mr_bytes){"", 0};
    while (!job->ended && !piece->size) {
        MR_SCOPE;
        moor_output output = {0};
        MR_TRY(job->process->read(job->process, &output));
        job->ended = !output.stream;
        if (output.stream == MOOR_STREAM_STDOUT)
            *piece = (mr_bytes){output.data, output.data_size};
        else if (output.stream && job->complaints->size < MR_STDERR_MAX)
            mr_buf_add(job->complaints, output.data, output.data_size);
    }
    return job->ended && job->process->exit_code ? file_job_failure(job) : 0;
}

mr_source mr_file_job_output(mr_file_job *job)
{
    return (mr_source){read_file_job, job};
}

static int ignore_piece(void *self, mr_bytes piece)
{
    (void)self, (void)piece;
    return 0;
}

static int hear_file_job_out(void *job)
{
    return mr_pour(mr_file_job_output(job), (mr_sink){ignore_piece, NULL});
}

/* A script whose complaints nobody read would stop reading. One that has gone says why. */
static int write_file_job(void *self, mr_bytes piece)
{
    mr_file_job *job = self;
    if (!job->listener) {
        MR_WITHIN(job->arena);
        job->listener = mr_task_fork(hear_file_job_out, job);
    }
    int code = job->process->write(job->process, piece);
    return code == MOOR_CLOSED ? mr_file_job_finish(job) : code;
}

mr_sink mr_file_job_input(mr_file_job *job)
{
    return (mr_sink){write_file_job, job};
}

int mr_file_job_finish(mr_file_job *job)
{
    int code = job->ended ? 0 : job->process->end_input(job->process);
    if (code && code != MOOR_CLOSED)
        return code;
    return job->listener ? mr_task_join(job->listener) : hear_file_job_out(job);
}

int mr_file_script(const mr_sandbox *sandbox, const mr_script *script, mr_bytes *output)
{
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    mr_file_job *job;
    MR_TRY(mr_file_job_start(sandbox, script, script->input.size > 0, &job));
    MR_WITHIN(result_scope);
    moor_exec_options options = {.input = script->input.data, .input_size = script->input.size};
    moor_exec_result result;
    int code = mr_process_finish(job->process, &options, &result);
    if (code == MOOR_LIMIT)
        return mr_fail(code, "cannot %s: the answer is larger than 256 MiB", script->what);
    MR_TRY(code);
    mr_buf_add(job->complaints, result.err, result.err_size);
    if (output)
        *output = (mr_bytes){result.out, result.out_size};
    return result.exit_code ? file_job_failure(job) : 0;
}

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

int mr_files_pack(const mr_sandbox *sandbox, const char *folder, const char *const *args,
                  bool unlock, mr_tar_reader **out)
{
    mr_list *all = mr_list_new();
    mr_list_add(all, mr_sandbox_path(sandbox, folder));
    mr_list_add(all,
                unlock ? mr_sandbox_state(sandbox, mr_format("unlocked-%s", mr_random_id())) : "");
    mr_list_extend(all, args);
    mr_script script = {mr_format("read %s", folder), mr_sh_files_pack, mr_items(all)};
    mr_file_job *job;
    MR_TRY(mr_file_job_start(sandbox, &script, false, &job));
    return mr_tar_reader_new(mr_file_job_output(job), out);
}

int mr_files_unpack(const mr_sandbox *sandbox, const char *folder, const char *what, mr_source tar)
{
    MR_SCOPE;
    mr_script script = {what, mr_sh_files_unpack, MOOR_LIST(mr_sandbox_path(sandbox, folder))};
    mr_file_job *job;
    MR_TRY(mr_file_job_start(sandbox, &script, true, &job));
    MR_TRY(mr_pour(tar, mr_file_job_input(job)));
    return mr_file_job_finish(job);
}
