/* guest/sh/polled has the sandbox's half, and its supervisor.sh lists the files. */
#include "provider/remote/polled.h"

#include <signal.h>
#include <stdlib.h>

#include "io/retry.h"
#include "provider/remote/round_trip.h"

enum {
    POLLED_CHUNK = 1 << 20, /* the most that one call carries of one stream */
    CHUNKS_AHEAD = 4,       /* of stdin, stored but unread */
    LINGER_MOMENTS = 10,
    SHORTEST_PAUSE_MS = 5,
    LONGEST_PAUSE_MS = 250,
    FIRST_RETRY_MS = 50,
    MOST_POLL_TRIES = 10,
};

typedef struct {
    size_t segment, offset; /* of the next byte to fetch */
    mr_buf *fetched;
    size_t ready; /* how much of that is surely the command's */
    size_t given; /* how much the last read returned */
    bool ended;
} polled_stream;

typedef struct {
    mr_process process;
    mr_box box;
    const char *folder, *tree, *token;
    const char *end_mark, *boundary;
    polled_stream streams[2];
    size_t chunks_written;
    bool started, input_ended, killed;
    bool end_expected; /* so the next poll should linger */
    int fruitless;     /* polls since the last news */
    mr_signal stirred; /* by whatever makes news likely */
} polled_process;

static polled_process *polled_process_of(mr_process *process)
{
    return MR_OWNER(process, polled_process, process);
}

static bool output_has_ended(const polled_process *self)
{
    return self->streams[0].ended && self->streams[1].ended;
}

static int64_t pause_after(int fruitless)
{
    return fruitless ? mr_backoff(fruitless, SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS) : 0;
}

static void stir_reader(polled_process *self)
{
    self->fruitless = 0;
    mr_signal_raise(&self->stirred);
}

/* What one poll found. */
typedef struct {
    bool supervised;
    struct {
        bool superseded; /* the segment will grow no more */
        mr_bytes data;
    } streams[2];
    int exit_code; /* or -1 */
} poll_report;

static int parse_report(const polled_process *self, mr_bytes reply, poll_report *report)
{
    const char *at = reply.data, *end = at + reply.size;
    size_t boundary_size = strlen(self->boundary);
    report->supervised = at < end && *at++ == 'y';
    for (int i = 0; i < 2; i++) {
        report->streams[i].superseded = at < end && *at++ == 'y';
        const char *boundary = memmem(at, (size_t)(end - at), self->boundary, boundary_size);
        if (!boundary)
            return mr_fail(MOOR_PLUGIN, "provider %s did not return a command's output exactly",
                           self->box.provider->name);
        report->streams[i].data = (mr_bytes){at, (size_t)(boundary - at)};
        at = boundary + boundary_size;
    }
    report->exit_code = at < end ? (int)(strtoul(at, NULL, 10) & 0xff) : -1;
    return 0;
}

/*
 * Unlike the other scripts, a poll is safe to repeat. One that fails for the first time may have
 * met the sandbox's end half-way, which the next one reports.
 */
static int call_until_answered(const mr_box *box, const mr_script *poll, moor_exec_result *result)
{
    mr_retry retry = mr_retry_begin();
    for (int tries = 1;; tries++) {
        int code = mr_remote_call(box, poll, result);
        if (!code && (result->exit_code > 128 || (result->exit_code && tries == 1)))
            code = mr_fail(MOOR_UNAVAILABLE, "%s was cut short", poll->what);
        if (code != MOOR_UNAVAILABLE || tries == MOST_POLL_TRIES)
            return code;
        MR_TRY(mr_retry_after(&retry, mr_backoff(tries, FIRST_RETRY_MS, MR_NEVER)));
    }
}

static int fetch_report(polled_process *self, poll_report *report)
{
    mr_list *args = mr_list_new();
    mr_list_extend(args, MOOR_LIST(self->folder, self->token,
                                   mr_format("%d", self->end_expected ? LINGER_MOMENTS : 0),
                                   mr_format("%d", POLLED_CHUNK)));
    for (int i = 0; i < 2; i++) {
        mr_list_add(args, mr_format("%zu", self->streams[i].segment));
        mr_list_add(args, mr_format("%zu", self->streams[i].offset));
    }
    self->end_expected = false;
    mr_script poll = {"reading the command's output", mr_sh_polled_poll, mr_items(args)};
    moor_exec_result result;
    MR_TRY(call_until_answered(&self->box, &poll, &result));
    MR_TRY(mr_script_outcome(poll.what, &result));
    return parse_report(self, (mr_bytes){result.out, result.out_size}, report);
}

/* Returns whether the stream moved on. */
static bool advance_stream(polled_process *self, const poll_report *report, int which)
{
    polled_stream *stream = &self->streams[which];
    mr_bytes data = report->streams[which].data;
    if (stream->ended)
        return false;
    if (data.size == 0) {
        if (!report->streams[which].superseded)
            return false;
        stream->segment++;
        stream->offset = 0;
        return true;
    }
    mr_buf_add(stream->fetched, data.data, data.size);
    stream->offset += data.size;
    stream->ready = stream->fetched->size;
    if (report->exit_code >= 0)
        stream->ready =
            mr_before_mark(mr_buf_bytes(stream->fetched), self->end_mark, &stream->ended);
    return true;
}

/* The supervisor is gone without marking the end, and all that it stored has been fetched. */
static int end_unsupervised(polled_process *self, const poll_report *report)
{
    if (!self->killed)
        return mr_fail(MOOR_UNAVAILABLE,
                       "the command's supervisor in the sandbox was killed, or "
                       "had no room to store its output");
    if (report->exit_code < 0) {
        self->process.signal = SIGKILL;
        self->process.exit_code = 128 + SIGKILL;
    }
    for (polled_stream *stream = self->streams; stream < self->streams + 2; stream++) {
        if (!stream->ended)
            stream->ready = stream->fetched->size;
        stream->ended = true;
    }
    return 0;
}

static int poll_process(polled_process *self)
{
    MR_SCOPE;
    for (int64_t due = mr_now() + pause_after(self->fruitless); self->fruitless && mr_now() < due;)
        MR_TRY(mr_signal_wait(&self->stirred, due));
    self->fruitless++;

    poll_report report = {0};
    MR_TRY(fetch_report(self, &report));
    if (report.exit_code >= 0)
        self->process.exit_code = report.exit_code;
    bool moved = false;
    for (int i = 0; i < 2; i++)
        moved |= advance_stream(self, &report, i);
    if (moved)
        self->fruitless = 0;
    return moved || report.supervised ? 0 : end_unsupervised(self, &report);
}

static int polled_read(mr_process *process, moor_output *out)
{
    polled_process *self = polled_process_of(process);
    for (;;) {
        for (int i = 0; i < 2; i++) {
            polled_stream *stream = &self->streams[i];
            mr_buf_drop(stream->fetched, stream->given);
            stream->given = stream->ready;
            stream->ready = 0;
            if (stream->given) {
                out->stream = i ? MOOR_STREAM_STDERR : MOOR_STREAM_STDOUT;
                out->data = stream->fetched->data;
                out->data_size = stream->given;
                return 0;
            }
        }
        if (output_has_ended(self)) {
            out->stream = 0;
            return 0;
        }
        MR_TRY(poll_process(self));
    }
}

/* With no `chunk`, it only asks whether there is room for another. */
static int offer_chunk(polled_process *self, const mr_bytes *chunk, bool *full)
{
    MR_SCOPE;
    const char *name = chunk ? mr_format("in.%zu", self->chunks_written++) : "";
    const char *earlier = mr_format("in.%lld", (long long)self->chunks_written - CHUNKS_AHEAD);
    mr_script script = {"writing the command's input", mr_sh_polled_write,
                        MOOR_LIST(self->folder, name, earlier), chunk ? *chunk : (mr_bytes){0}};
    mr_bytes reply;
    MR_TRY(mr_remote_ask(&self->box, &script, &reply));
    *full = mr_equal(reply.data, "full");
    self->input_ended = mr_equal(reply.data, "closed");
    if (chunk)
        stir_reader(self);
    return 0;
}

static int polled_write(mr_process *process, mr_bytes data)
{
    polled_process *self = polled_process_of(process);
    for (size_t sent = 0; sent < data.size && !self->input_ended; sent += POLLED_CHUNK) {
        mr_bytes chunk = {data.data + sent, MR_MIN(data.size - sent, (size_t)POLLED_CHUNK)};
        bool full;
        MR_TRY(offer_chunk(self, &chunk, &full));
        for (int fruitless = 0; full; fruitless++) {
            MR_TRY(mr_sleep(pause_after(fruitless)));
            MR_TRY(offer_chunk(self, NULL, &full));
        }
    }
    return self->input_ended ? mr_fail(MOOR_CLOSED, "the command reads no more input") : 0;
}

static int polled_end_input(mr_process *process)
{
    polled_process *self = polled_process_of(process);
    if (self->input_ended)
        return 0;
    bool full;
    MR_TRY(offer_chunk(self, &(mr_bytes){0}, &full));
    self->input_ended = self->end_expected = true;
    return 0;
}

static int polled_kill(mr_process *process)
{
    polled_process *self = polled_process_of(process);
    if (output_has_ended(self))
        return 0;
    self->killed = true;
    MR_TRY(mr_remote_kill(&self->box, self->tree));
    stir_reader(self);
    return 0;
}

static int tidy_process(void *arg)
{
    const polled_process *self = arg;
    const char *const *args = MOOR_LIST(self->folder, self->tree, self->started ? "y" : "n");
    mr_script abandon = {"abandoning the command", mr_sh_polled_abandon, args};
    mr_script tidy = {"removing the command's files", "rm -rf \"$1\"", args};
    return mr_remote_ask(&self->box, self->killed || !output_has_ended(self) ? &abandon : &tidy,
                         NULL);
}

static void release_polled_process(void *self)
{
    if (((polled_process *)self)->folder)
        mr_clean_up(tidy_process, self);
}

static polled_process *polled_process_new(void)
{
    polled_process *self = MR_NEW(polled_process);
    self->process = (mr_process){.read = polled_read,
                                 .write = polled_write,
                                 .end_input = polled_end_input,
                                 .kill = polled_kill};
    for (int i = 0; i < 2; i++)
        self->streams[i].fetched = mr_buf_new();
    return self;
}

mr_process *mr_polled_process_ended(void)
{
    polled_process *self = polled_process_new();
    self->input_ended = self->streams[0].ended = self->streams[1].ended = true;
    return &self->process;
}

static int launch_supervisor(polled_process *self, const mr_command *command, const char *line)
{
    MR_SCOPE;
    mr_script script = {
        "starting the command",
        mr_sh_polled_start,
        MOOR_LIST(self->box.layout->state, command->cwd, self->folder, self->tree,
                  mr_sh_polled_supervisor),
        mr_text(mr_format("%s\n%c\n%s\n", self->token, command->has_input ? 'y' : 'n', line)),
    };
    int code = mr_remote_launch(&self->box, &script);
    self->started = code == 0;
    /* These two come before anything is made. After any other, the command may be running. */
    if (code == MOOR_INVALID || code == MOOR_NOT_FOUND)
        self->folder = NULL;
    return code;
}

int mr_polled_process_start(const mr_box *box, const mr_command *command, mr_process **out)
{
    const char *line;
    MR_TRY(mr_remote_command(box, command, &line));
    polled_process *self = polled_process_new();
    self->box = *box;
    self->tree = mr_random_id();
    self->token = mr_random_id();
    self->folder = mr_format("%s/process-%s", box->layout->state, self->tree);
    self->end_mark = mr_format("\1%s", self->token);
    self->boundary = mr_format("\2%s", self->token);
    self->input_ended = self->end_expected = !command->has_input;
    mr_defer(release_polled_process, self);
    *out = &self->process;
    return launch_supervisor(self, command, line);
}
