#include "io/process.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/fd.h"

enum { CHUNK_SIZE = 64 * 1024, MAX_COLLECTED = 256 << 20, KILL_PATIENCE_MS = 40000 };

typedef struct {
    mr_process *process;
    const moor_exec_options *options;
    mr_sink sink;
    int64_t due; /* of its timeout, or MR_NEVER */
    bool timed_out;
} process_run;

static int copy_input(const process_run *run)
{
    const moor_exec_options *options = run->options;
    if (options->input_size)
        MR_TRY(run->process->write(run->process, (mr_bytes){options->input, options->input_size}));
    char *chunk = options->input_fd ? mr_alloc_raw(CHUNK_SIZE) : NULL;
    while (chunk) {
        size_t size;
        if (mr_read((int)options->input_fd, chunk, CHUNK_SIZE, &size))
            return mr_explain("input_fd");
        if (size == 0)
            break;
        MR_TRY(run->process->write(run->process, (mr_bytes){chunk, size}));
    }
    return 0;
}

static int feed_input(void *arg)
{
    const process_run *run = arg;
    int code = copy_input(run);
    return code && code != MOOR_CLOSED ? code : run->process->end_input(run->process);
}

static int kill_process(void *process)
{
    return ((mr_process *)process)->kill(process);
}

/* A command whose input failed would otherwise wait for the rest for ever. */
static int feed_or_kill(void *arg)
{
    int code = mr_protect(feed_input, arg);
    if (code && code != MOOR_CANCELLED)
        mr_clean_up(kill_process, ((process_run *)arg)->process);
    return code;
}

static int kill_on_timeout(void *arg)
{
    process_run *run = arg;
    while (mr_now() < run->due)
        MR_TRY(mr_wait(run->due));
    run->timed_out = true;
    return run->process->kill(run->process);
}

static int read_in_time(const process_run *run, moor_output *output)
{
    MR_SCOPE;
    if (run->due < MR_NEVER - KILL_PATIENCE_MS)
        mr_deadline(MR_MAX(run->due, mr_now()) + KILL_PATIENCE_MS);
    return run->process->read(run->process, output);
}

/* A sandbox that has gone silent neither takes the kill nor reports the end. */
static int read_output(const process_run *run, moor_output *output)
{
    int code = read_in_time(run, output);
    if (code == MOOR_DEADLINE && run->timed_out && !mr_task_check())
        return mr_fail(MOOR_UNAVAILABLE, "the command timed out, and its sandbox does not answer");
    return code;
}

static int take_output(const process_run *run, mr_buf *collected[2])
{
    const moor_exec_options *options = run->options;
    for (;;) {
        MR_SCOPE;
        moor_output output = {0};
        MR_TRY(read_output(run, &output));
        if (!output.stream)
            return 0;
        if (options->on_output) {
            MR_TRY(options->on_output(&output, options->payload));
            continue;
        }
        if (run->sink.write && output.stream == MOOR_STREAM_STDOUT) {
            MR_TRY(run->sink.write(run->sink.self, (mr_bytes){output.data, output.data_size}));
            continue;
        }
        if (collected[0]->size + collected[1]->size + output.data_size > MAX_COLLECTED)
            return mr_fail(MOOR_LIMIT,
                           "the command wrote more than %d MiB; stream it with on_output",
                           MAX_COLLECTED >> 20);
        mr_buf_add(collected[output.stream == MOOR_STREAM_STDERR], output.data, output.data_size);
    }
}

int mr_process_finish(mr_process *process, const moor_exec_options *options,
                      moor_exec_result *result)
{
    return mr_process_pour(process, options, (mr_sink){0}, result);
}

int mr_process_pour(mr_process *process, const moor_exec_options *options, mr_sink sink,
                    moor_exec_result *result)
{
    mr_buf *collected[2] = {mr_buf_new(), mr_buf_new()};
    process_run run = {.process = process, .options = options, .sink = sink};
    run.due = options->timeout > 0 ? mr_in_seconds(options->timeout) : MR_NEVER;
    MR_SCOPE;
    bool has_input = options->input_size || options->input_fd;
    mr_task *feeder = has_input ? mr_task_fork(feed_or_kill, &run) : NULL;
    if (options->timeout > 0)
        mr_task_fork(kill_on_timeout, &run);

    MR_TRY(take_output(&run, collected));
    if (feeder && mr_task_ended(feeder))
        MR_TRY(mr_task_join(feeder));
    *result = (moor_exec_result){
        .exit_code = process->exit_code,
        .signal = process->signal,
        .timed_out = run.timed_out && process->exit_code == 128 + SIGKILL,
        .out = collected[0]->data,
        .out_size = collected[0]->size,
        .err = collected[1]->data,
        .err_size = collected[1]->size,
    };
    return 0;
}

int mr_expect_success(const moor_exec_result *result, const char *what)
{
    if (result->exit_code == 0)
        return 0;
    mr_fail(MOOR_COMMAND, "%s failed with exit code %d", what, (int)result->exit_code);
    return mr_with_stderr(result->err, result->err_size);
}

void mr_process_set_status(mr_process *process, int status)
{
    process->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    process->exit_code = process->signal ? 128 + process->signal : WEXITSTATUS(status);
}

/* Returns whether it read anything. */
static bool read_pipe(mr_piped_process *piped, int which, size_t limit, moor_output *out)
{
    ssize_t size = read(*piped->output[which], piped->buffer, MR_MIN(limit, (size_t)CHUNK_SIZE));
    if (size > 0) {
        out->stream = which ? MOOR_STREAM_STDERR : MOOR_STREAM_STDOUT;
        out->data = piped->buffer;
        out->data_size = (size_t)size;
    } else if (size == 0 || errno != EAGAIN) {
        mr_close(piped->output[which]);
    }
    return size > 0;
}

/* What comes after this is from background children, which may never stop. */
static int note_exit(mr_piped_process *piped)
{
    MR_TRY(piped->collect(piped));
    piped->exited = true;
    for (int i = 0; i < 2; i++)
        if (*piped->output[i] >= 0)
            ioctl(*piped->output[i], FIONREAD, &piped->unread[i]);
    return 0;
}

static int piped_read(mr_process *process, moor_output *out)
{
    mr_piped_process *piped = MR_OWNER(process, mr_piped_process, process);
    while (!piped->exited) {
        struct pollfd fds[] = {
            {.fd = *piped->output[0], .events = POLLIN},
            {.fd = *piped->output[1], .events = POLLIN},
            {.fd = piped->exit_fd, .events = POLLIN},
        };
        MR_TRY(mr_poll(fds, MR_COUNT(fds), MR_NEVER));
        if (fds[2].revents)
            MR_TRY(note_exit(piped));
        for (int i = 1; i >= 0 && !piped->exited; i--)
            if (fds[i].revents && read_pipe(piped, i, CHUNK_SIZE, out))
                return 0;
    }
    for (int i = 0; i < 2; i++) {
        if (piped->unread[i] > 0 && read_pipe(piped, i, (size_t)piped->unread[i], out)) {
            piped->unread[i] -= (int)out->data_size;
            return 0;
        }
    }
    out->stream = 0;
    return 0;
}

static int piped_write(mr_process *process, mr_bytes data)
{
    return mr_write(*MR_OWNER(process, mr_piped_process, process)->input, data);
}

static int piped_end_input(mr_process *process)
{
    mr_close(MR_OWNER(process, mr_piped_process, process)->input);
    return 0;
}

void mr_piped_process_init(mr_piped_process *piped)
{
    piped->process.read = piped_read;
    piped->process.write = piped_write;
    piped->process.end_input = piped_end_input;
    piped->input = mr_own_fd(-1);
    piped->output[0] = mr_own_fd(-1);
    piped->output[1] = mr_own_fd(-1);
    piped->buffer = mr_alloc_raw(CHUNK_SIZE);
}
