/* moorage shell and tui */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "commands.h"
#include "memory.h"
#include "terminal.h"

/* What the thread that relays keys and signals shares with the one that shows output. */
typedef struct {
    moor_process *process;
    moor_cancel *stop;
    int signals;       /* a signalfd */
    int ending_signal; /* that made it detach */
    moor_error *error;
} key_relay;

static moor_terminal_size own_size(void)
{
    struct winsize size = {0};
    ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    return (moor_terminal_size){.struct_size = sizeof(moor_terminal_size),
                                .columns = size.ws_col ? size.ws_col : 80,
                                .rows = size.ws_row ? size.ws_row : 24};
}

static moor_error *pass_size(const key_relay *relay)
{
    moor_terminal_size size = own_size();
    return moor_process_resize(relay->process, size.columns, size.rows,
                               MOOR_INIT(moor_process_resize_options, .cancel = relay->stop));
}

static moor_error *pass_keys(const key_relay *relay, int *input)
{
    char keys[65536];
    ssize_t size = read(*input, keys, sizeof keys);
    if (size > 0)
        return moor_process_write(relay->process, keys, (size_t)size,
                                  MOOR_INIT(moor_process_write_options, .cancel = relay->stop));
    if (size < 0 && errno == EAGAIN)
        return NULL;
    *input = -1;
    return moor_process_close_input(
        relay->process, MOOR_INIT(moor_process_close_input_options, .cancel = relay->stop));
}

static void *relay_keys(void *arg)
{
    key_relay *relay = arg;
    struct pollfd fds[] = {{relay->signals, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    while (!relay->error && !relay->ending_signal) {
        struct signalfd_siginfo notice;
        if (poll(fds, 2, -1) <= 0)
            continue;
        if (read(relay->signals, &notice, sizeof notice) < 0)
            relay->error = fds[1].revents ? pass_keys(relay, &fds[1].fd) : NULL;
        else if (notice.ssi_signo == SIGWINCH)
            relay->error = pass_size(relay);
        else
            relay->ending_signal = (int)notice.ssi_signo;

        /* The command has ended, but some of its output may be still to come. */
        if (relay->error &&
            (relay->error->code == MOOR_CLOSED || relay->error->code == MOOR_CANCELLED)) {
            moor_error_free(relay->error);
            relay->error = NULL;
        }
    }
    moor_cancel_trigger(relay->stop);
    return NULL;
}

static int take_signals(void)
{
    const int numbers[] = {SIGWINCH, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaddset(&set, numbers[i]);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

static moor_error *show_in_raw_mode(const key_relay *relay, int *write_failure)
{
    struct termios before, raw;
    bool is_terminal = tcgetattr(STDIN_FILENO, &before) == 0;
    if (is_terminal) {
        raw = before;
        cfmakeraw(&raw);
        tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
    }
    moor_error *error =
        moor_process_output(relay->process, pass_chunk, write_failure,
                            MOOR_INIT(moor_output_options, .cancel = relay->stop, .follow = true));
    if (is_terminal)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &before);
    return error;
}

static int settle_shell(moor_process *process, const arguments *args)
{
    moor_process_info *info;
    moor_error *error = moor_process_describe(process, NULL, &info);
    if (error)
        return conclude(args, error);
    int exit_code = exit_code_of(info->status, info->exit_code);
    moor_process_info_free(info);
    error = moor_process_remove(process, NULL);
    return error ? conclude(args, error) : exit_code;
}

static int use_terminal(moor_process *process, const arguments *args)
{
    key_relay relay = {process, checked(moor_cancel_new()), take_signals()};
    pthread_t thread = 0;
    int problem = relay.signals < 0 ? errno : pthread_create(&thread, NULL, relay_keys, &relay);
    if (problem) {
        complain(format("cannot relay the keyboard: %s", strerror(problem)));
        moor_cancel_free(relay.stop);
        return EXIT_EXEC_FAILED;
    }
    if (text_option(args, OPT_ID))
        pthread_kill(thread, SIGWINCH); /* it may have started in another window */
    int write_failure = 0;
    moor_error *error = show_in_raw_mode(&relay, &write_failure);
    moor_cancel_trigger(relay.stop);
    pthread_kill(thread, SIGINT);
    pthread_join(thread, NULL);
    moor_cancel_free(relay.stop);

    if (!error || error->code != MOOR_CANCELLED || write_failure) {
        moor_error_free(relay.error);
        return error ? conclude_passing(args, error, write_failure) : settle_shell(process, args);
    }
    moor_error_free(error);
    return relay.error ? conclude(args, relay.error) : 128 + relay.ending_signal;
}

static moor_error *open_terminal(moor_sandbox *sandbox, const arguments *args, moor_process **out)
{
    const char *id = text_option(args, OPT_ID);
    if (id && !args->operands[1]) {
        moor_error *error = moor_sandbox_process(sandbox, id, NULL, out);
        if (!error || error->code != MOOR_NOT_FOUND)
            return error;
        moor_error_free(error);
    }
    size_t count = count_values(args, OPT_ENV);
    const char **env = new_list(count + 1), *term = getenv("TERM");
    env[0] = format("TERM=%s", term ? term : "");
    memcpy((void *)(env + 1), (void *)args->values[OPT_ENV], count * sizeof *env);

    const char *const *shell =
        MOOR_LIST("sh", "-c", "command -v bash >/dev/null && exec bash; exec sh");
    moor_terminal_size size = own_size();
    return moor_sandbox_spawn(sandbox, args->operands[1] ? args->operands + 1 : shell,
                              MOOR_INIT(moor_spawn_options, .id = id,
                                        .cwd = text_option(args, OPT_CWD), .env = env,
                                        .terminal = &size),
                              out);
}

int shell_command(moor_client *client, const arguments *args)
{
    moor_sandbox *sandbox;
    moor_process *process = NULL;
    signal(SIGPIPE, SIG_IGN);
    moor_error *error = moor_client_sandbox(client, args->operands[0], NULL, &sandbox);
    if (!error)
        error = open_terminal(sandbox, args, &process);
    int status = error ? conclude(args, error) : use_terminal(process, args);
    moor_process_close(process);
    moor_sandbox_close(sandbox);
    return status;
}

int tui_command(moor_client *client, const arguments *args)
{
    moor_session *session;
    moor_process *process = NULL;
    moor_terminal_size size = own_size();
    signal(SIGPIPE, SIG_IGN);
    moor_error *error = moor_client_attach(client, args->operands[0], NULL, &session);
    if (!error)
        error = moor_session_open_terminal(session, &size, NULL, &process);
    int status = error ? conclude(args, error) : use_terminal(process, args);
    moor_process_close(process);
    moor_session_close(session);
    return status;
}
