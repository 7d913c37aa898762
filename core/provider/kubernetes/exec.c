/* A command in a pod, over the channels of `exec`. */
#include "provider/kubernetes/pod.h"
#include "provider/kubernetes/server.h"
#include "provider/kubernetes/yaml_tree.h"
#include "provider/remote/streamed.h"

/*
 * The first byte of a message is its channel. Version 5 adds only a way to close stdin, which
 * remote/ does not need, and servers before 1.30 lack it.
 */
#define CHANNEL_PROTOCOL "v4.channel.k8s.io"
enum { CHANNEL_STDIN, CHANNEL_STDOUT, CHANNEL_STDERR, CHANNEL_STATUS };

enum { LARGEST_INPUT_MESSAGE = 32 * 1024 };

typedef struct {
    mr_process process;
    mr_websocket *socket;
    mr_buf *complaint;
} pod_command;

/* Why the command could not start is told as if it had said so itself. */
static mr_bytes read_complaint(pod_command *self, mr_bytes text)
{
    MR_SCOPE;
    const mr_json *status = NULL;
    mr_json_parse(text, &status);
    const char *message = mr_kube_text(status, "message");
    mr_buf_resize(self->complaint, 0);
    if (message && !mr_equal(mr_kube_text(status, "reason"), "NonZeroExitCode"))
        mr_buf_puts(self->complaint, message);
    return mr_buf_bytes(self->complaint);
}

static int read_channels(mr_process *process, moor_output *out)
{
    pod_command *self = MR_OWNER(process, pod_command, process);
    for (out->stream = 0; !out->stream;) {
        mr_bytes message = {0};
        MR_TRY(mr_websocket_read(self->socket, &message));
        if (!message.data)
            break;
        if (message.size < 2)
            continue;
        mr_bytes data = {message.data + 1, message.size - 1};
        if (*message.data == CHANNEL_STATUS)
            data = read_complaint(self, data);
        if (data.size)
            out->stream = *message.data == CHANNEL_STDOUT ? MOOR_STREAM_STDOUT : MOOR_STREAM_STDERR;
        out->data = data.data;
        out->data_size = data.size;
    }
    return 0;
}

static int write_stdin(mr_process *process, mr_bytes data)
{
    const pod_command *self = MR_OWNER(process, pod_command, process);
    MR_SCOPE;
    char *message = mr_alloc_raw(1 + MR_MIN(data.size, (size_t)LARGEST_INPUT_MESSAGE));
    *message = CHANNEL_STDIN;
    for (size_t sent = 0; sent < data.size; sent += LARGEST_INPUT_MESSAGE) {
        size_t size = MR_MIN(data.size - sent, (size_t)LARGEST_INPUT_MESSAGE);
        memcpy(message + 1, data.data + sent, size);
        MR_TRY(mr_websocket_write(self->socket, (mr_bytes){message, 1 + size}));
    }
    return 0;
}

void mr_kube_caught_up(mr_process *connection)
{
    mr_websocket_caught_up(MR_OWNER(connection, pod_command, process)->socket);
}

int mr_kube_exec(const mr_box *box, const char *const *argv, mr_process **out)
{
    mr_buf *path = mr_buf_new();
    mr_buf_printf(path, "%s/exec?stdin=1&stdout=1&stderr=1&container=%s", mr_pod_path(box),
                  mr_url_escape(box->layout->reference));
    MR_EACH (const char, word, mr_streamed_draining(argv))
        mr_buf_printf(path, "&command=%s", mr_url_escape(word));
    pod_command *self = MR_NEW(pod_command);
    *self = (pod_command){.process = {read_channels, write_stdin}, .complaint = mr_buf_new()};
    *out = &self->process;
    return mr_kube_upgrade(box, path->data, CHANNEL_PROTOCOL, &self->socket);
}
