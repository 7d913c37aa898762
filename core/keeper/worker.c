/*
 * A worker serves one connection. It is the subreaper of the command that it runs, so it can find
 * the whole tree, however that has scattered.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keeper/builtins.h"
#include "keeper/keeper.h"
#include "keeper/wire.h"

/* Room before argv for `sh -c 'exec "$@"' sh`. */
enum { SHELL_WORDS = 4 };

typedef struct {
    int connection;
    int child_ended; /* a signalfd */
} keeper_worker;

typedef struct {
    const char *cwd;
    char **argv, **env;
    int pipes[3][2];
} worker_command;

static bool send_reply(const keeper_worker *worker, uint16_t type, int value, uint32_t count)
{
    mr_frame frame = {.type = type, .value = value, .count = count};
    return mr_frame_send(worker->connection, frame, NULL, 0) > 0;
}

static bool send_fds(const keeper_worker *worker, const int *fds, size_t count)
{
    return mr_frame_send(worker->connection, (mr_frame){.type = MR_WIRE_DONE}, fds, count) > 0;
}

static bool receive_all(const keeper_worker *worker, void *buffer, size_t size)
{
    return size == 0 || recv(worker->connection, buffer, size, MSG_WAITALL) == (ssize_t)size;
}

static bool pass_descriptor(const keeper_worker *worker, int fd)
{
    if (fd < 0)
        return send_reply(worker, MR_WIRE_FAILED, errno, 0);
    bool sent = send_fds(worker, &fd, 1);
    close(fd);
    return sent;
}

static bool open_file(const keeper_worker *worker, const char *path, int flags)
{
    return pass_descriptor(worker, open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666));
}

static bool lend_descriptor(const keeper_worker *worker, int family)
{
    int fd = family ? socket(family, SOCK_STREAM, 0) : (int)syscall(SYS_pidfd_open, getppid(), 0);
    return pass_descriptor(worker, fd);
}

static bool send_output(const keeper_worker *worker, int code, const char *text, size_t size)
{
    mr_frame frame = {.type = MR_WIRE_DONE, .value = code, .size = (uint32_t)size};
    ssize_t sent = mr_frame_send(worker->connection, frame, NULL, 0);
    for (size_t at = 0; sent > 0 && at < size; at += (size_t)sent)
        sent = send(worker->connection, text + at, size - at, MSG_NOSIGNAL);
    return sent > 0;
}

static bool serve_builtin(const keeper_worker *worker, const mr_frame *frame, const char *request)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    int code = out ? mr_builtin_run(request, frame->size, frame->count, out) : MR_BUILTIN_DECLINED;
    if (out && (ferror(out) | fclose(out)))
        code = MR_BUILTIN_DECLINED;
    bool sent = code == MR_BUILTIN_DECLINED ? send_reply(worker, MR_WIRE_FAILED, EPROTONOSUPPORT, 0)
                                            : send_output(worker, code, text, size);
    free(text);
    return sent;
}

static void set_variable(char **env, char *entry)
{
    size_t name = strcspn(entry, "=") + 1;
    while (*env && strncmp(*env, entry, name) != 0)
        env++;
    *env = entry;
}

/* Returns the memory that `command` points into. */
static char **parse_command(const mr_frame *frame, char *text, worker_command *command)
{
    size_t strings = 0, inherited = 0;
    for (size_t i = 0; i < frame->size; i++)
        strings += text[i] == '\0';
    while (environ[inherited])
        inherited++;
    if (frame->count == 0 || frame->count >= strings)
        return NULL;
    char **words = (char **)calloc(SHELL_WORDS + strings + inherited + 2, sizeof(char *));
    if (!words)
        return NULL;

    command->cwd = text;
    command->argv = words + SHELL_WORDS;
    command->env = command->argv + frame->count + 1;
    memcpy((void *)command->env, (void *)environ, inherited * sizeof(char *));
    for (size_t i = 0; i + 1 < strings; i++) {
        text += strlen(text) + 1;
        if (i < frame->count)
            command->argv[i] = text;
        else
            set_variable(command->env, text);
    }
    return words;
}

/* Returns an errno. What cannot be run goes to the shell, to fail as on any other provider. */
static int start_command(const worker_command *command, pid_t *pid)
{
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t plan;
    posix_spawn_file_actions_init(&plan);
    for (int fd = 0; fd < 3; fd++)
        posix_spawn_file_actions_adddup2(&plan, command->pipes[fd][fd != 0], fd);

    char **own = environ;
    environ = command->env; /* for its PATH */
    int problem = posix_spawnp(pid, command->argv[0], &plan, &attributes, command->argv, environ);
    environ = own;
    if (problem) {
        char *const shell[SHELL_WORDS] = {"sh", "-c", "exec \"$@\"", "sh"};
        char **argv = command->argv - SHELL_WORDS;
        memcpy((void *)argv, (const void *)shell, sizeof shell);
        problem = posix_spawn(pid, "/bin/sh", &plan, &attributes, argv, command->env);
    }
    posix_spawn_file_actions_destroy(&plan);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

/* Reaps what has ended, and returns whether any child is left. `*pid` becomes 0 at its end. */
static bool reap_children(const keeper_worker *worker, pid_t *pid, int *status)
{
    struct signalfd_siginfo notice;
    while (read(worker->child_ended, &notice, sizeof notice) > 0)
        continue;
    int ended_status;
    pid_t ended;
    while ((ended = waitpid(-1, &ended_status, WNOHANG)) > 0) {
        if (ended == *pid) {
            *status = ended_status;
            *pid = 0;
        }
    }
    return ended == 0;
}

/* Background children would die of SIGPIPE if nobody took their output once the host has gone. */
static void discard_output(const keeper_worker *worker, const worker_command *command)
{
    char discarded[16384];
    while (read(worker->connection, discarded, sizeof discarded) > 0)
        continue;
    signal(SIGCHLD, SIG_IGN);
    struct pollfd fds[] = {{command->pipes[1][0], POLLIN, 0}, {command->pipes[2][0], POLLIN, 0}};
    while ((fds[0].fd >= 0 || fds[1].fd >= 0) && poll(fds, 2, -1) > 0)
        for (int i = 0; i < 2; i++)
            if (fds[i].revents && read(fds[i].fd, discarded, sizeof discarded) == 0)
                fds[i].fd = -1;
}

static bool supervise(const keeper_worker *worker, const worker_command *command, pid_t pid)
{
    int status = SIGKILL;
    bool children_left = false;
    while (pid) {
        struct pollfd fds[] = {{worker->child_ended, POLLIN, 0}, {worker->connection, POLLIN, 0}};
        poll(fds, 2, -1);
        children_left = reap_children(worker, &pid, &status);
        if (pid && fds[1].revents) {
            mr_keeper_kill_descendants(pid, &status);
            children_left = reap_children(worker, &pid, &status);
            break;
        }
    }
    bool sent = send_reply(worker, MR_WIRE_EXITED, status, !children_left);
    if (children_left)
        discard_output(worker, command);
    return sent && !children_left;
}

/* The pipes are made here, so that the command's user owns them and can open /dev/stdout. */
static bool run_attached(const keeper_worker *worker, worker_command *command, bool has_input)
{
    int(*pipes)[2] = command->pipes;
    pid_t pid = 0;
    int problem = 0;
    for (int fd = 0; fd < 3 && !problem; fd++)
        problem = pipe2(pipes[fd], O_CLOEXEC) < 0 ? errno : 0;
    problem = problem ? problem : start_command(command, &pid);
    if (problem) {
        send_reply(worker, MR_WIRE_FAILED, problem, 0);
        return false;
    }
    send_fds(worker, (int[]){pipes[1][0], pipes[2][0], pipes[0][1]}, has_input ? 3 : 2);
    close(pipes[0][0]);
    for (int fd = 0; fd < 3; fd++)
        close(pipes[fd][1]);

    bool reusable = supervise(worker, command, pid);
    close(pipes[1][0]);
    close(pipes[2][0]);
    return reusable;
}

/*
 * For the program that this process is about to become: see guest/sh/process/relay_terminal.sh.
 * Making a pseudo-terminal is the one step that a shell cannot do.
 */
static void pass_terminal(int master)
{
    enum { TERMINAL_FD = 7 };
    setenv("MOORAGE_TERMINAL", ptsname(master), 1);
    if (dup2(master, TERMINAL_FD) != master)
        close(master);
}

/* The worker becomes the command, which so stays the subreaper of its own tree. */
static bool run_detached(const keeper_worker *worker, const worker_command *command,
                         bool has_terminal)
{
    int master = has_terminal ? posix_openpt(O_RDWR | O_NOCTTY) : -1;
    if (has_terminal && (master < 0 || unlockpt(master) < 0)) {
        send_reply(worker, MR_WIRE_FAILED, errno, 0);
        return false;
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    send_fds(worker, NULL, 0);
    environ = command->env;
    if (has_terminal)
        pass_terminal(master);
    execvp(command->argv[0], command->argv);
    return false;
}

static bool run_command(const keeper_worker *worker, const mr_frame *frame, char *text)
{
    worker_command command;
    char **words = parse_command(frame, text, &command);
    if (!words)
        return false;
    bool go_on;
    if (chdir(command.cwd) < 0)
        go_on = send_reply(worker, MR_WIRE_FAILED, errno, 1);
    else if (frame->value & MR_SPAWN_DETACH)
        go_on = run_detached(worker, &command, frame->value & MR_SPAWN_TERMINAL);
    else
        go_on = run_attached(worker, &command, frame->value & MR_SPAWN_INPUT);
    free((void *)words);
    return go_on;
}

/* Returns whether the connection can take another. */
static bool serve_request(const keeper_worker *worker, const mr_frame *frame, char *text)
{
    switch (frame->version == MR_WIRE_VERSION ? frame->type : 0) {
    case MR_WIRE_PING:
        return send_fds(worker, NULL, 0);
    case MR_WIRE_OPEN:
        return open_file(worker, text, frame->value);
    case MR_WIRE_SPAWN:
        return run_command(worker, frame, text);
    case MR_WIRE_LEND:
        return lend_descriptor(worker, frame->value);
    case MR_WIRE_BUILTIN:
        return serve_builtin(worker, frame, text);
    case MR_WIRE_KILL: /* it has done its work, or came too late */
        return true;
    default:
        return send_reply(worker, MR_WIRE_FAILED, EPROTONOSUPPORT, 0);
    }
}

/* An idle worker dies with its keeper, so that no host starts a command that nobody keeps. */
static bool await_request(const keeper_worker *worker, pid_t keeper, mr_frame *frame)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    bool received = getppid() == keeper && receive_all(worker, frame, sizeof *frame);
    prctl(PR_SET_PDEATHSIG, 0);
    return received && frame->size <= MR_WIRE_MAX_SIZE;
}

/* A command can stop its worker, which would then never kill it. A word from the host undoes that.
 */
static void continue_on_input(int connection)
{
    fcntl(connection, F_SETOWN, getpid());
    fcntl(connection, F_SETSIG, SIGCONT);
    fcntl(connection, F_SETFL, O_ASYNC);
}

void mr_keeper_work(int connection)
{
    continue_on_input(connection);
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, NULL);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    keeper_worker worker = {connection, signalfd(-1, &child_signal, SFD_CLOEXEC | SFD_NONBLOCK)};

    mr_frame frame;
    pid_t keeper = getppid();
    bool go_on = worker.child_ended >= 0;
    while (go_on && await_request(&worker, keeper, &frame)) {
        char *text = calloc(1, (size_t)frame.size + 1);
        go_on =
            text && receive_all(&worker, text, frame.size) && serve_request(&worker, &frame, text);
        free(text);
    }
}
