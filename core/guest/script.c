#include "guest/script.h"

#include "base/errno_names.h"
#include "io/task.h"

/* A sandbox that has been tampered with must not hold up its host for ever, nor flood it. */
enum { SCRIPT_MS = 120000, SCRIPT_REPLY_MIB = 32, LONGEST_SCRIPT_MESSAGE = 1000 };

/* A sandbox can say anything, so it cannot make a call pass for cancelled, or the store for lost.
 */
static const struct {
    const char *name;
    int code;
} script_codes[] = {
    {"invalid", MOOR_INVALID},
    {"not_found", MOOR_NOT_FOUND},
    {"conflict", MOOR_CONFLICT},
    {"limit", MOOR_LIMIT},
    {"unsupported", MOOR_UNSUPPORTED},
    {"unavailable", MOOR_UNAVAILABLE},
    {"io", MOOR_IO},
    {"agent", MOOR_AGENT},
};

const char *const *mr_script_argv(const mr_script *script)
{
    mr_list *argv = mr_list_new();
    mr_list_extend(argv, script->runner);
    mr_list_extend(argv, MOOR_LIST("sh", "-c", script->text, script->name ? script->name : "sh"));
    mr_list_extend(argv, script->args);
    return mr_items(argv);
}

static mr_command script_command(const mr_script *script, bool has_input)
{
    return (mr_command){.argv = mr_script_argv(script), .cwd = "/", .has_input = has_input};
}

int mr_script_start(const mr_box *box, const mr_script *script, bool has_input, mr_process **out)
{
    mr_command command = script_command(script, has_input);
    return box->provider->spawn(box, &command, out);
}

static int run_to_end(const mr_box *box, const mr_script *script, moor_exec_result *result)
{
    mr_command command = script_command(script, script->input.size > 0);
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    if (!script->is_long)
        mr_deadline(mr_now() + SCRIPT_MS);
    mr_process *process = NULL;
    if (script->is_long || !box->provider->run)
        MR_TRY(box->provider->spawn(box, &command, &process));

    MR_WITHIN(result_scope);
    if (!process)
        return box->provider->run(box, &command, script->input, result);
    moor_exec_options options = {.input = script->input.data, .input_size = script->input.size};
    return mr_process_finish(process, &options, result);
}

static int run_as_builtin(const mr_box *box, const mr_script *script, moor_exec_result *result)
{
    mr_list *argv = mr_list_new();
    mr_list_add(argv, script->builtin);
    mr_list_extend(argv, script->args);
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    mr_deadline(mr_now() + SCRIPT_MS);
    MR_WITHIN(result_scope);
    return box->provider->run_builtin(box, mr_items(argv), script->input, result);
}

static int script_outcome(const mr_script *script, const moor_exec_result *result)
{
    if (!script->on_files || result->exit_code == 0)
        return mr_script_outcome(script->what, result);
    mr_bytes said = {result->err, result->err_size};
    const mr_cause *cause = mr_cause_in(mr_memdup(said.data, said.size));
    const char *words = cause ? cause->words : said.size ? mr_trim(said) : "the command was ended";
    const char *own = mr_after(words, "moorage: io: ");
    mr_fail(cause ? cause->code : MOOR_IO, "cannot %s: %s", script->what, own ? own : words);
    mr_with_cause(cause);
    return mr_with_stderr(said.data, said.size);
}

int mr_script_run(const mr_box *box, const mr_script *script, mr_bytes *output)
{
    if (box->is_offline)
        return mr_fail(MOOR_NOT_FOUND, "sandbox %s/%s has ended", box->provider->name, box->id);
    moor_exec_result result = {0};
    bool is_builtin = script->builtin && !script->runner && box->provider->run_builtin;
    int code = is_builtin ? run_as_builtin(box, script, &result) : MOOR_UNSUPPORTED;
    if (code == MOOR_UNSUPPORTED)
        code = run_to_end(box, script, &result);
    if (code == MOOR_DEADLINE && !mr_task_check())
        return mr_fail(MOOR_UNAVAILABLE, "%s took more than %d s", script->what, SCRIPT_MS / 1000);
    if (code == MOOR_LIMIT && script->is_long)
        return mr_explain("cannot %s", script->what);
    if (!script->is_long && result.out_size > (size_t)SCRIPT_REPLY_MIB << 20)
        return mr_fail(MOOR_LIMIT, "%s gave more than %d MiB", script->what, SCRIPT_REPLY_MIB);
    if (output)
        *output = (mr_bytes){result.out, result.out_size};
    return code ? code : script_outcome(script, &result);
}

int mr_script_failure(mr_bytes err)
{
    for (size_t i = 0; i < MR_COUNT(script_codes) && err.size; i++) {
        const char *mark = mr_format("\nmoorage: %s: ", script_codes[i].name);
        const char *said = memmem(err.data, err.size, mark, strlen(mark));
        if (!said)
            continue;
        said += strlen(mark);
        mr_bytes rest = {said, err.size - (size_t)(said - err.data)};
        return mr_fail(script_codes[i].code, "%s",
                       mr_trim(mr_utf8_prefix(rest, LONGEST_SCRIPT_MESSAGE)));
    }
    return 0;
}

int mr_script_outcome(const char *what, const moor_exec_result *result)
{
    if (!result->exit_code || !mr_script_failure((mr_bytes){result->err, result->err_size}))
        return mr_expect_success(result, what);
    mr_explain("%s", what);
    return mr_with_cause(mr_cause_in(mr_failed()->message));
}

struct mr_script_stream {
    mr_script script;
    mr_process *process;
    mr_buf *errors; /* the start of its stderr */
    mr_arena **arena;
    mr_task *listener, *feeder;
    bool ended;
};

mr_script_stream *mr_script_stream_new(const mr_script *script, mr_process *process)
{
    mr_script_stream *stream = MR_NEW(mr_script_stream);
    *stream = (mr_script_stream){*script, process, mr_buf_new(), mr_scope_here()};
    return stream;
}

static int read_script_output(void *self, mr_bytes *piece)
{
    mr_script_stream *stream = self;
    *piece = (mr_bytes){"", 0};
    while (!stream->ended && !piece->size) {
        MR_SCOPE;
        moor_output output = {0};
        MR_TRY(stream->process->read(stream->process, &output));
        stream->ended = !output.stream;
        if (output.stream == MOOR_STREAM_STDOUT)
            *piece = (mr_bytes){output.data, output.data_size};
        else if (output.stream && stream->errors->size < MR_STDERR_MAX)
            mr_buf_add(stream->errors, output.data, output.data_size);
    }
    if (stream->ended && stream->feeder && !stream->process->exit_code)
        MR_TRY(mr_task_join(stream->feeder));
    moor_exec_result result = {.exit_code = stream->process->exit_code,
                               .err = stream->errors->data,
                               .err_size = stream->errors->size};
    return stream->ended ? script_outcome(&stream->script, &result) : 0;
}

mr_source mr_script_output(mr_script_stream *stream)
{
    return (mr_source){read_script_output, stream};
}

static int ignore_piece(void *self, mr_bytes piece)
{
    (void)self, (void)piece;
    return 0;
}

static int await_script_end(void *stream)
{
    return mr_pour(mr_script_output(stream), (mr_sink){ignore_piece, NULL});
}

/* A script whose stderr nobody read would stop reading. One that has gone says why. */
static int write_script_input(void *self, mr_bytes piece)
{
    mr_script_stream *stream = self;
    if (!stream->listener) {
        MR_WITHIN(stream->arena);
        stream->listener = mr_task_fork(await_script_end, stream);
    }
    int code = stream->process->write(stream->process, piece);
    return code == MOOR_CLOSED ? mr_script_finish(stream) : code;
}

mr_sink mr_script_input(mr_script_stream *stream)
{
    return (mr_sink){write_script_input, stream};
}

/* One that cannot be fed is ended, or its reader would wait for ever. */
static int feed_script(void *self)
{
    const mr_script_stream *stream = self;
    mr_process *process = stream->process;
    int code = process->write(process, stream->script.input);
    code = code ? code : process->end_input(process);
    if (!code || code == MOOR_CLOSED)
        return 0;
    mr_failure failure = *mr_failed();
    process->kill(process);
    return mr_fail_as(&failure);
}

void mr_script_feed(mr_script_stream *stream, mr_bytes input)
{
    MR_WITHIN(stream->arena);
    stream->script.input = input;
    stream->feeder = mr_task_fork(feed_script, stream);
}

int mr_script_finish(mr_script_stream *stream)
{
    int code = stream->ended ? 0 : stream->process->end_input(stream->process);
    if (code && code != MOOR_CLOSED)
        return code;
    return stream->listener ? mr_task_join(stream->listener) : await_script_end(stream);
}
