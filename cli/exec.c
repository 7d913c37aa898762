/* moorage exec */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "memory.h"
#include "terminal.h"

/* Stops the command if its output cannot be written, and leaves the cause in `failure`. */
static int pass_output(const moor_output *output, void *failure)
{
    int fd = output->stream == MOOR_STREAM_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
    for (size_t done = 0; done < output->data_size;) {
        ssize_t size = write(fd, output->data + done, output->data_size - done);
        if (size >= 0)
            done += (size_t)size;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else
            return *(int *)failure = errno;
    }
    return 0;
}

int pass_chunk(const moor_output_chunk *chunk, void *failure)
{
    moor_output output = {
        .stream = chunk->stream, .data = chunk->data, .data_size = chunk->data_size};
    return pass_output(&output, failure);
}

int exit_code_of(moor_process_status status, int64_t exit_code)
{
    if (status == MOOR_PROCESS_STATUS_EXITED)
        return (int)exit_code;
    complain(
        "it left no exit code: its supervisor was killed, or the sandbox was restarted or "
        "reverted");
    return EXIT_EXEC_FAILED;
}

int conclude_passing(const arguments *args, moor_error *error, int write_failure)
{
    if (error->code != MOOR_CANCELLED)
        return conclude(args, error);
    moor_error_free(error);
    if (!write_failure)
        return 128 + SIGINT;
    if (write_failure == EPIPE)
        return 128 + SIGPIPE;
    complain(format("cannot write the output: %s", strerror(write_failure)));
    return EXIT_EXEC_FAILED;
}

static int run_in(moor_sandbox *sandbox, const arguments *args)
{
    /* To the library, descriptor 0 means no input. */
    int input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (input < 0) {
        complain(format("cannot read the input: %s", strerror(errno)));
        return EXIT_EXEC_FAILED;
    }
    int write_failure = 0;
    moor_exec_options how = {
        .struct_size = sizeof how,
        .cancel = catch_interrupt(),
        .payload = &write_failure,
        .cwd = text_option(args, OPT_CWD),
        .env = args->values[OPT_ENV],
        .input_fd = input,
        .timeout = seconds_option(args, OPT_TIMEOUT),
        .on_output = pass_output,
    };
    moor_exec_result *result;
    signal(SIGPIPE, SIG_IGN);
    moor_error *error = moor_sandbox_exec(sandbox, args->operands + 1, &how, &result);
    close(input);
    if (error)
        return conclude_passing(args, error, write_failure);
    int status = result->timed_out ? EXIT_TIMED_OUT : (int)result->exit_code;
    moor_exec_result_free(result);
    return status;
}

int exec_command(moor_client *client, const arguments *args)
{
    moor_sandbox *sandbox;
    moor_error *error = moor_client_sandbox(client, args->operands[0], NULL, &sandbox);
    int status = error ? conclude(args, error) : run_in(sandbox, args);
    moor_sandbox_close(sandbox);
    return status;
}
