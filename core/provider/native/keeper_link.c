#include "provider/native/keeper_link.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "io/fd.h"
#include "io/retry.h"
#include "keeper/wire.h"
#include "provider/native/lifecycle.h"

/* A worker that a command has stopped must not hang the host. */
enum { KEEPER_REPLY_MS = 30000 };

typedef struct {
    mr_piped_process piped;
    mr_keeper_link *link;
} keeper_process;

static int keeper_lost(const mr_keeper_link *link)
{
    mr_lifecycle lifecycle;
    if (link->folder && mr_lifecycle_read(link->folder, &lifecycle) == 0 && lifecycle.filled_disk)
        return mr_no_retry(mr_fail(MOOR_UNAVAILABLE, MR_FILLED_DISK));
    return mr_fail(MOOR_UNAVAILABLE, "the sandbox was destroyed, or its keeper was killed");
}

static int send_request(mr_keeper_link *link, mr_frame frame, mr_bytes payload)
{
    if (payload.size > MR_WIRE_MAX_SIZE)
        return mr_fail(MOOR_LIMIT, "the arguments and variables are larger than %d MiB",
                       MR_WIRE_MAX_SIZE >> 20);
    frame.version = MR_WIRE_VERSION;
    frame.size = (uint32_t)payload.size;
    mr_buf *request = mr_buf_new();
    mr_buf_add(request, &frame, sizeof frame);
    mr_buf_add(request, payload.data, payload.size);

    link->reusable = false;
    int code = mr_write(*link->fd, mr_buf_bytes(request));
    return code == MOOR_CLOSED ? mr_task_check() : code; /* the reply, or its lack, says why */
}

/* Descriptors go to the first `count` of `slots`; any others are closed. */
static int receive_reply(mr_keeper_link *link, mr_frame *reply, int *const *slots, int count)
{
    int fds[MR_WIRE_MAX_FDS];
    int64_t began = mr_now(), due = began + mr_outage_patience(0, KEEPER_REPLY_MS);
    ssize_t size;
    while ((size = mr_frame_receive(*link->fd, reply, fds)) < 0 && errno == EAGAIN) {
        if (mr_now() >= due) {
            mr_outage_note(began);
            return mr_fail(MOOR_UNAVAILABLE, "the sandbox's keeper does not answer");
        }
        MR_TRY(mr_poll(&(struct pollfd){.fd = *link->fd, .events = POLLIN}, 1, due));
    }
    mr_outage_end();
    for (int i = 0; i < MR_WIRE_MAX_FDS; i++) {
        if (i < count)
            *slots[i] = fds[i];
        else
            mr_close(&fds[i]);
    }
    if (size != sizeof *reply)
        return keeper_lost(link);
    if (reply->version != MR_WIRE_VERSION ||
        (reply->type == MR_WIRE_FAILED && reply->value == EPROTONOSUPPORT))
        return mr_keeper_mismatch();
    if (reply->type == MR_WIRE_FAILED && reply->value == EAGAIN)
        return mr_fail(MOOR_LIMIT, "the sandbox is at its limit of processes");
    errno = reply->value;
    return 0;
}

int mr_keeper_ping(mr_keeper_link *link)
{
    mr_frame reply;
    MR_TRY(send_request(link, (mr_frame){.type = MR_WIRE_PING}, (mr_bytes){0}));
    MR_TRY(receive_reply(link, &reply, NULL, 0));
    link->reusable = true;
    return 0;
}

/* Reading a device or a socket that the sandbox chose could block the loop, or do worse. */
static int check_received(int fd, bool may_be_file, const char *what)
{
    struct stat file;
    if (fd < 0)
        return mr_fail(MOOR_IO, "cannot open %s: too many open files", what);
    if (fstat(fd, &file) < 0 || !(S_ISFIFO(file.st_mode) || (may_be_file && S_ISREG(file.st_mode))))
        return mr_fail(MOOR_INVALID, "%s is not a regular file", what);
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    return 0;
}

int mr_keeper_open(mr_keeper_link *link, const char *path, int flags, int *fd)
{
    mr_frame reply;
    MR_TRY(send_request(link, (mr_frame){.type = MR_WIRE_OPEN, .value = flags}, mr_text(path)));
    MR_TRY(receive_reply(link, &reply, &fd, 1));
    link->reusable = true;
    if (reply.type == MR_WIRE_DONE) /* any use of what should be a folder fails unless it is one */
        return *fd >= 0 && flags & O_DIRECTORY ? 0 : check_received(*fd, true, path);
    mr_close(fd);
    errno = reply.value;
    return errno == ENOENT || errno == ESRCH ? 0 : mr_fail_errno("cannot open %s", path);
}

static void add_strings(mr_buf *payload, const char *const *strings)
{
    MR_EACH (const char, string, strings)
        mr_buf_add(payload, string, strlen(string) + 1);
}

static int receive_payload(mr_keeper_link *link, size_t size, char **out)
{
    if (size > MR_WIRE_MAX_SIZE)
        return keeper_lost(link);
    *out = mr_alloc(size + 1);
    for (size_t at = 0, got; at < size; at += got) {
        MR_TRY(mr_read(*link->fd, *out + at, size - at, &got));
        if (!got)
            return keeper_lost(link);
    }
    return 0;
}

int mr_keeper_run_builtin(mr_keeper_link *link, const char *const *argv, mr_bytes input,
                          moor_exec_result *result)
{
    mr_buf *payload = mr_buf_new();
    add_strings(payload, argv);
    mr_buf_add(payload, input.data, input.size);
    mr_frame request = {.type = MR_WIRE_BUILTIN, .count = (uint32_t)mr_length(argv)}, reply = {0};
    MR_TRY(send_request(link, request, mr_buf_bytes(payload)));
    int code = receive_reply(link, &reply, NULL, 0);
    link->reusable = code == MOOR_UNSUPPORTED && reply.version == MR_WIRE_VERSION;
    if (code || reply.type != MR_WIRE_DONE)
        return code ? code : mr_keeper_mismatch();

    char *printed = NULL;
    MR_TRY(receive_payload(link, reply.size, &printed));
    link->reusable = true;
    *result =
        reply.value
            ? (moor_exec_result){.exit_code = reply.value, .err = printed, .err_size = reply.size}
            : (moor_exec_result){.out = printed, .out_size = reply.size};
    return 0;
}

static int collect_through_keeper(mr_piped_process *piped)
{
    mr_keeper_link *link = MR_OWNER(piped, keeper_process, piped)->link;
    mr_frame reply;
    MR_TRY(receive_reply(link, &reply, NULL, 0));
    if (reply.type != MR_WIRE_EXITED)
        return keeper_lost(link);
    mr_process_set_status(&piped->process, reply.value);
    link->reusable = reply.count;
    return 0;
}

static int kill_through_keeper(mr_process *process)
{
    keeper_process *child = MR_OWNER(process, keeper_process, piped.process);
    if (!child->piped.exited)
        mr_frame_send(*child->link->fd, (mr_frame){.type = MR_WIRE_KILL}, NULL, 0);
    return 0;
}

static int kill_and_collect(void *arg)
{
    keeper_process *child = arg;
    kill_through_keeper(&child->piped.process);
    return collect_through_keeper(&child->piped);
}

/* Closing the link would kill the tree too, but the caller should return only once it is gone. */
static void release_keeper_process(void *resource)
{
    if (!((keeper_process *)resource)->piped.exited)
        mr_clean_up(kill_and_collect, resource);
}

static int send_command(mr_keeper_link *link, const mr_command *command)
{
    MR_SCOPE;
    mr_buf *strings = mr_buf_new();
    add_strings(strings, MOOR_LIST(command->cwd));
    add_strings(strings, command->argv);
    add_strings(strings, command->env);
    mr_frame frame = {
        .type = MR_WIRE_SPAWN,
        .value = (command->has_input ? MR_SPAWN_INPUT : 0) |
                 (command->detach ? MR_SPAWN_DETACH : 0) |
                 (command->terminal ? MR_SPAWN_TERMINAL : 0),
        .count = (uint32_t)mr_length(command->argv),
    };
    return send_request(link, frame, mr_buf_bytes(strings));
}

static int refuse_command(mr_keeper_link *link, const mr_frame *reply, const mr_command *command)
{
    link->reusable = reply->count;
    errno = reply->value;
    if (!reply->count) {
        mr_fail_errno("cannot start %s", command->argv[0]);
        return mr_failed()->code = reply->value == E2BIG ? MOOR_LIMIT : MOOR_IO;
    }
    mr_fail_errno("cwd: cannot enter %s", command->cwd);
    return mr_failed()->code = MOOR_INVALID;
}

int mr_keeper_spawn(mr_keeper_link *link, const mr_command *command, mr_process **out)
{
    keeper_process *child = MR_NEW(keeper_process);
    mr_piped_process *piped = &child->piped;
    mr_piped_process_init(piped);
    piped->process.kill = kill_through_keeper;
    piped->collect = collect_through_keeper;
    piped->exit_fd = *link->fd;
    piped->exited = command->detach;
    child->link = link;

    int *streams[] = {piped->output[0], piped->output[1], piped->input};
    int count = command->detach ? 0 : command->has_input ? 3 : 2;
    mr_frame reply;
    MR_TRY(send_command(link, command));
    MR_TRY(receive_reply(link, &reply, streams, count));
    if (reply.type != MR_WIRE_DONE)
        return refuse_command(link, &reply, command);
    mr_defer(release_keeper_process, child);
    for (int i = 0; i < count; i++)
        MR_TRY(check_received(*streams[i], false, "the command's stream"));
    *out = &piped->process;
    return 0;
}

int mr_keeper_mismatch(void)
{
    return mr_fail(MOOR_UNSUPPORTED,
                   "the sandbox was started by another version of Moorage, whose keeper does not "
                   "know this request");
}
