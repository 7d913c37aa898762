/* Commands in a container. */
#include "base/json_write.h"
#include "net/http_upgrade.h"
#include "provider/docker/docker.h"
#include "provider/docker/frames.h"
#include "provider/remote/streamed.h"

enum { MOST_EXEC_TRIES = 3 };

typedef struct {
    mr_process process;
    mr_http_upgrade *upgraded;
    mr_docker_frames frames;
    mr_bytes received;
} exec_connection;

/* A connection that breaks has ended like any other, and the caller finds out why. */
static int read_exec(mr_process *process, moor_output *out)
{
    exec_connection *self = MR_OWNER(process, exec_connection, process);
    for (;;) {
        if (!mr_docker_frames_next(&self->frames, &self->received, out))
            return mr_fail(MOOR_UNAVAILABLE, "the engine sent a command's output without frames");
        if (out->stream)
            return 0;
        if (mr_http_upgrade_read(self->upgraded, &self->received) || !self->received.size)
            return mr_task_check();
    }
}

static int write_exec(mr_process *process, mr_bytes data)
{
    return mr_http_upgrade_write(MR_OWNER(process, exec_connection, process)->upgraded, data);
}

static int start_exec(const mr_box *box, const char *description, mr_http_upgrade **out)
{
    const mr_json *created = NULL;
    MR_TRY(mr_docker_call(box->site, "POST", mr_docker_path(box, "/exec"), description, &created));
    const char *id = mr_json_string(mr_json_get(created, "Id"));
    if (!id)
        return mr_fail(MOOR_UNAVAILABLE, "the engine gave the command no id");
    mr_http_request *request;
    MR_TRY(mr_docker_request(box->site, "POST", mr_format("/exec/%s/start", mr_url_escape(id)),
                             "{\"Detach\":false,\"Tty\":false}", &request));
    return mr_http_upgrade_open(request, "tcp", out);
}

static const char *describe_exec(const char *const *argv)
{
    return mr_json_format(
        "{'AttachStdin':true,'AttachStdout':true,'AttachStderr':true,'WorkingDir':'/',"
        "'Cmd':%j}",
        mr_json_strings(mr_streamed_draining(argv)));
}

/*
 * The container is looked at only after a refusal, which saves a call for every command. Another
 * try is safe, since a shell that is never given its input does nothing.
 */
int mr_docker_exec(const mr_box *box, const char *const *argv, mr_process **out)
{
    exec_connection *self = MR_NEW(exec_connection);
    self->process = (mr_process){.read = read_exec, .write = write_exec};
    *out = &self->process;
    const char *description = describe_exec(argv);
    for (int tries = 1;; tries++) {
        int code = start_exec(box, description, &self->upgraded);
        if (!code || tries == MOST_EXEC_TRIES)
            return code;
        MR_TRY(mr_task_check());
        MR_TRY(mr_docker_resume(box));
    }
}
