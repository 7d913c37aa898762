/* guest/sh/remote/streamed.sh is the sandbox's half, and describes the frames and the marks. */
#include "provider/remote/streamed.h"

#include <signal.h>
#include <stdlib.h>

#include "io/retry.h"
#include "provider/remote/round_trip.h"

enum { LARGEST_FRAME = 1 << 20, LONGEST_GREETING = 16 << 20, EXIT_CODE_SIZE = 3 };

/* Each kind of connection ends itself after about this much silence, and one look follows that. */
enum { SILENT_CONNECTION_MS = 40000, LAST_LOOK_MS = 10000 };

typedef struct {
    mr_buf *received;
    size_t given; /* how much of that the last read returned */
    bool started, ended;
} streamed_output;

typedef struct {
    mr_process process;
    mr_box box;
    mr_process *connection;
    const char *tree, *start_mark, *end_mark;
    streamed_output outputs[2];
    int64_t last_heard;
    bool input_ended, killed, finishes;
} streamed_process;

static streamed_process *streamed_of(mr_process *process)
{
    return MR_OWNER(process, streamed_process, process);
}

static bool streamed_has_ended(const streamed_process *self)
{
    return self->outputs[0].ended && self->outputs[1].ended;
}

/* If this meets silence too, then silence ended the connection, and that time has been spent. */
static int look_at_sandbox(const streamed_process *self, mr_box_state *state)
{
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    int64_t silent_since = MR_MAX(self->last_heard, mr_now() - SILENT_CONNECTION_MS);
    mr_deadline(mr_now() + mr_outage_patience(0, LAST_LOOK_MS));
    MR_WITHIN(result_scope);
    int code = self->box.provider->status(&self->box, state);
    if (code == MOOR_DEADLINE)
        mr_outage_note(silent_since);
    return code;
}

/*
 * The provider may know why, unless the call was to its site and to no sandbox. Until the command
 * starts, stderr is the connection's own.
 */
static int explain_lost_connection(const streamed_process *self)
{
    const mr_box *box = &self->box;
    mr_box_state state = {0};
    if (box->id && box->provider->status && !look_at_sandbox(self, &state) &&
        state.status == MOOR_SANDBOX_STATUS_GONE)
        return mr_fail(MOOR_NOT_FOUND, "%s",
                       state.why_gone ? state.why_gone : "the sandbox is gone");
    if (self->outputs[0].started)
        return mr_fail(MOOR_UNAVAILABLE, "the connection to the sandbox ended before its command");
    const mr_buf *said = self->outputs[self->outputs[1].received->size > 0].received;
    return mr_fail(MOOR_UNAVAILABLE, "cannot start a shell in the sandbox: %.500s",
                   said->size ? mr_trim(mr_buf_bytes(said)) : "the connection ended");
}

static int receive_more(streamed_process *self)
{
    MR_SCOPE;
    moor_output piece = {0};
    int code = self->connection->read(self->connection, &piece);
    if (code == MOOR_UNAVAILABLE)
        mr_outage_note(MR_MAX(self->last_heard, mr_now() - SILENT_CONNECTION_MS));
    MR_TRY(code);
    if (!piece.stream)
        return explain_lost_connection(self);
    self->last_heard = mr_now();
    streamed_output *output = &self->outputs[piece.stream == MOOR_STREAM_STDERR];
    if (!output->ended)
        mr_buf_add(output->received, piece.data, piece.data_size);
    return 0;
}

static int look_for_start(const streamed_process *self, streamed_output *output)
{
    mr_buf *received = output->received;
    if (received->size > LONGEST_GREETING)
        return mr_fail(MOOR_LIMIT, "the sandbox printed over 16 MiB before its command started");
    if (output->started)
        return 0;
    size_t mark_size = strlen(self->start_mark);
    char *mark = memmem(received->data, received->size, self->start_mark, mark_size);
    char *end = mark ? memchr(mark, '\3', received->size - (size_t)(mark - received->data)) : NULL;
    if (!end)
        return 0;
    *end = '\0';
    const char *verdict = mark + mark_size;
    if (!mr_equal(verdict, "started")) {
        MR_TRY(mr_script_failure(mr_text(verdict)));
        return mr_fail(MOOR_UNAVAILABLE, "%s", verdict);
    }
    mr_buf_drop(received, (size_t)(end + 1 - received->data));
    output->started = true;
    return 0;
}

/* Gives how much of what was received is surely the command's. */
static size_t look_for_exit(streamed_process *self, streamed_output *output)
{
    mr_buf *received = output->received;
    bool found;
    size_t before = mr_before_mark(mr_buf_bytes(received), self->end_mark, &found);
    size_t code_at = before + strlen(self->end_mark);
    if (found && received->size >= code_at + EXIT_CODE_SIZE) {
        mr_buf_resize(received, code_at + EXIT_CODE_SIZE);
        self->process.exit_code = (int)(strtoul(received->data + code_at, NULL, 10) & 0xff);
        mr_buf_resize(received, before);
        output->ended = true;
    }
    return output->ended ? received->size : before;
}

static int streamed_read(mr_process *process, moor_output *out)
{
    streamed_process *self = streamed_of(process);
    for (;;) {
        for (int i = 0; i < 2; i++) {
            streamed_output *output = &self->outputs[i];
            mr_buf_drop(output->received, output->given);
            output->given = look_for_exit(self, output);
            if (output->given) {
                out->stream = i ? MOOR_STREAM_STDERR : MOOR_STREAM_STDOUT;
                out->data = output->received->data;
                out->data_size = output->given;
                return 0;
            }
        }
        if (streamed_has_ended(self))
            break;
        MR_TRY(receive_more(self));
    }
    if (self->killed && process->exit_code == 128 + SIGKILL)
        process->signal = SIGKILL;
    out->stream = 0;
    return 0;
}

/* A connection that takes no more has ended, and the reader will say how. */
static int send_frame(streamed_process *self, mr_bytes data)
{
    MR_SCOPE;
    mr_buf *frame = mr_buf_new();
    mr_buf_puts(frame, !data.size && self->finishes ? "last\n" : mr_format("%zu\n", data.size));
    mr_buf_add(frame, data.data, data.size);
    int code = self->connection->write(self->connection, mr_buf_bytes(frame));
    self->input_ended = code || !data.size || streamed_has_ended(self);
    return code == MOOR_CLOSED ? mr_task_check() : code;
}

static int streamed_write(mr_process *process, mr_bytes data)
{
    streamed_process *self = streamed_of(process);
    for (size_t sent = 0; sent < data.size && !self->input_ended; sent += LARGEST_FRAME) {
        mr_bytes piece = {data.data + sent, MR_MIN(data.size - sent, (size_t)LARGEST_FRAME)};
        MR_TRY(send_frame(self, piece));
    }
    return self->input_ended ? mr_fail(MOOR_CLOSED, "the command reads no more input") : 0;
}

static int streamed_end_input(mr_process *process)
{
    streamed_process *self = streamed_of(process);
    return self->input_ended ? 0 : send_frame(self, (mr_bytes){0});
}

/* On a connection of its own, since this one may be stuck behind input that nobody reads. */
static int streamed_kill(mr_process *process)
{
    streamed_process *self = streamed_of(process);
    if (streamed_has_ended(self))
        return 0;
    self->killed = true;
    return mr_remote_kill(&self->box, self->tree);
}

static int kill_abandoned(void *process)
{
    return streamed_kill(process);
}

static void release_streamed(void *self)
{
    if (!streamed_has_ended(self))
        mr_clean_up(kill_abandoned, self);
}

mr_process *mr_streamed_new(const mr_box *box, mr_process *connection, const char *token)
{
    streamed_process *self = MR_NEW(streamed_process);
    *self = (streamed_process){
        .process = {streamed_read, streamed_write, streamed_end_input, streamed_kill},
        .box = *box,
        .connection = connection,
        .tree = mr_random_id(),
        .start_mark = mr_format("\2%s", token),
        .end_mark = mr_format("\1%s", token),
        .outputs = {{mr_buf_new()}, {mr_buf_new()}},
        .last_heard = mr_now(),
    };
    return &self->process;
}

static int await_start(streamed_process *self, const char *request)
{
    MR_SCOPE;
    mr_deadline(mr_now() + mr_outage_patience(0, SILENT_CONNECTION_MS));
    int code = self->connection->write(self->connection, mr_text(request));
    if (code && code != MOOR_CLOSED)
        return code;
    while (!self->outputs[0].started || !self->outputs[1].started) {
        MR_TRY(receive_more(self));
        MR_TRY(look_for_start(self, &self->outputs[0]));
        MR_TRY(look_for_start(self, &self->outputs[1]));
    }
    mr_outage_end();
    return 0;
}

int mr_streamed_begin(mr_process *process, const char *request)
{
    mr_retry start = mr_retry_begin();
    int code = await_start(streamed_of(process), request);
    if (code == MOOR_DEADLINE || code == MOOR_UNAVAILABLE)
        mr_outage_note(start.since);
    if (code == MOOR_DEADLINE && !mr_task_check())
        return mr_fail(MOOR_UNAVAILABLE, "cannot start a shell in the sandbox: no answer came");
    return code;
}

static int open_streams(const mr_box *box, const char *state, const mr_command *command,
                        const char *line, mr_process **out)
{
    const char *token = mr_random_id();
    *out = mr_streamed_new(box, NULL, token);
    streamed_process *self = streamed_of(*out);
    MR_TRY(mr_remote_of(box)->connect(&self->box, MOOR_LIST("sh", "-c", mr_sh_remote_streamed),
                                      &self->connection));

    MR_SCOPE;
    self->input_ended = !command->has_input;
    const char *arguments =
        mr_remote_arguments(MOOR_LIST(state, command->cwd, token, self->tree, line));
    return mr_streamed_begin(*out, mr_format("%s\n%s", arguments, self->input_ended ? "0\n" : ""));
}

int mr_streamed_start(const mr_box *box, const mr_command *command, mr_process **out)
{
    const char *line;
    MR_TRY(mr_remote_command(box, command, &line));
    MR_TRY(open_streams(box, box->layout->state, command, line, out));
    /* The end of the connection kills it too, but the caller should find it dead at once. */
    if (!box->passive)
        mr_defer(release_streamed, *out);
    return 0;
}

int mr_streamed_run(const mr_box *box, const char *const *argv, mr_bytes input,
                    moor_exec_result *result)
{
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    mr_process *process;
    mr_command command = {.cwd = "/", .has_input = true};
    MR_TRY(open_streams(box, "/", &command, mr_remote_arguments(argv), &process));
    streamed_of(process)->finishes = true;
    MR_WITHIN(result_scope);
    moor_exec_options options = {.input = input.data, .input_size = input.size};
    return mr_process_finish(process, &options, result);
}

const char *const *mr_streamed_draining(const char *const *argv)
{
    return mr_concat(MOOR_LIST("sh", "-c", "\"$@\" && exec cat 3>&1 >/dev/null", "sh"), argv);
}
