/* What services and remote sandboxes send. */
#include "base/base64.h"
#include "fuzz.h"
#include "io/lines.h"
#include "net/websocket.h"
#include "provider/docker/frames.h"
#include "provider/e2b/frames.h"
#include "provider/remote/remote.h"
#include "provider/remote/streamed.h"

enum { LONGEST = 200 }; /* so that inputs can pass it */

static void note(mr_buf *transcript, mr_bytes item)
{
    mr_buf_printf(transcript, "%zu:", item.size);
    mr_buf_add(transcript, item.data, item.size);
}

/* Byte by byte, since pieces of output follow the cuts. */
static void note_output(mr_buf *transcript, const moor_output *output)
{
    for (size_t i = 0; output->stream && i < output->data_size; i++)
        mr_buf_add(transcript, (char[]){(char)output->stream, output->data[i]}, 2);
}

static int read_lines(mr_source source, mr_buf *transcript)
{
    mr_lines *lines = mr_lines_new(source, LONGEST);
    for (mr_bytes line;; note(transcript, line)) {
        MR_TRY(mr_lines_read(lines, &line));
        if (!line.data)
            return 0;
        REQUIRE(line.size <= LONGEST && !line.data[line.size] && !strpbrk(line.data, "\r\n"));
    }
}

void fuzz_lines(mr_bytes input)
{
    require_any_cut_alike(input, read_lines);
}

static int read_events(mr_source source, mr_buf *transcript)
{
    mr_lines *lines = mr_lines_new(source, LONGEST);
    for (mr_sse_event event;; note(transcript, event.data)) {
        MR_TRY(mr_lines_read_event(lines, &event));
        if (!event.data.data)
            return 0;
        /* The id goes back to the service in a header. */
        REQUIRE(event.data.size <= LONGEST && *event.type && !strpbrk(event.id, "\r\n"));
        mr_buf_printf(transcript, "%s\n%s\n", event.type, event.id);
    }
}

void fuzz_events(mr_bytes input)
{
    require_any_cut_alike(input, read_events);
}

/* As a reply's head, as its XML, and as the body of a refusal. */
void fuzz_http(mr_bytes input)
{
    const char *value = mr_http_find_header(input, "Retry-After");
    REQUIRE(!value || !strchr(value, '\n'));
    mr_bytes rest = input;
    for (size_t before = rest.size; mr_xml_next(&rest, "Key"); before = rest.size)
        REQUIRE(rest.size < before);
    REQUIRE(mr_http_refusal("GET /", 400, input) != 0);
}

static mr_source server;

STAND_IN(int, mr_http_upgrade_open)
(const mr_http_request *request, const char *protocol, mr_http_upgrade **out)
{
    (void)request, (void)protocol;
    *out = NULL;
    return 0;
}

STAND_IN(long, mr_http_upgrade_status)(const mr_http_upgrade *upgraded)
{
    (void)upgraded;
    return 101;
}

STAND_IN(const char *, mr_http_upgrade_header)(const mr_http_upgrade *upgraded, const char *name)
{
    (void)upgraded, (void)name;
    return "chat";
}

STAND_IN(int, mr_http_upgrade_read)(mr_http_upgrade *upgraded, mr_bytes *out)
{
    (void)upgraded;
    return server.read(server.self, out);
}

STAND_IN(int, mr_http_upgrade_write)(mr_http_upgrade *upgraded, mr_bytes data)
{
    (void)upgraded, (void)data;
    return 0;
}

static int read_messages(mr_source source, mr_buf *transcript)
{
    long status;
    mr_websocket *socket;
    server = source;
    REQUIRE(mr_websocket_open(&(mr_http_request){0}, "chat", &status, &socket) == 0);
    for (mr_bytes message;; note(transcript, message)) {
        MR_TRY(mr_websocket_read(socket, &message));
        if (!message.data)
            return 0;
    }
}

void fuzz_websocket(mr_bytes input)
{
    require_any_cut_alike(input, read_messages);
}

static int read_docker_frames(mr_source source, mr_buf *transcript)
{
    mr_docker_frames frames = {0};
    for (mr_bytes piece; !source.read(source.self, &piece) && piece.size;) {
        for (moor_output output = {0}; piece.size; note_output(transcript, &output))
            if (!mr_docker_frames_next(&frames, &piece, &output))
                return MOOR_UNAVAILABLE;
    }
    return 0;
}

void fuzz_docker(mr_bytes input)
{
    require_any_cut_alike(input, read_docker_frames);
}

/* As a reply, as one message of a reply, and as a command's output, which must arrive exactly. */
void fuzz_connect(mr_bytes input)
{
    moor_exec_result result = {0};
    mr_envd_read_run(input, &result);
    mr_envd_read_run(mr_envd_frame(input.data), &result);
    const char *message =
        mr_json_format("{'event':{'data':{'stdout':%s},'end':{}}}", mr_base64(input));
    REQUIRE(mr_envd_read_run(mr_envd_frame(message), &result) == 0);
    REQUIRE(same_bytes(input, (mr_bytes){result.out, result.out_size}));
}

/* So that an input can hold the marks. */
STAND_IN(char *, mr_random_id)(void)
{
    return mr_strdup("token");
}

typedef struct {
    mr_process process;
    mr_bytes unread;
    bool on_stderr;
} marked_connection;

/* The byte 0xff changes from one output to the other. */
static int read_connection(mr_process *process, moor_output *out)
{
    marked_connection *self = MR_OWNER(process, marked_connection, process);
    out->stream = 0;
    if (!self->unread.size)
        MR_TRY(server.read(server.self, &self->unread));
    if (!self->unread.size)
        return 0;
    const char *change = memchr(self->unread.data, 0xff, self->unread.size);
    out->stream = self->on_stderr ? MOOR_STREAM_STDERR : MOOR_STREAM_STDOUT;
    out->data = self->unread.data;
    out->data_size = change ? (size_t)(change - out->data) : self->unread.size;
    size_t used = out->data_size + (change != NULL);
    self->unread = (mr_bytes){out->data + used, self->unread.size - used};
    self->on_stderr ^= change != NULL;
    return 0;
}

static int write_connection(mr_process *process, mr_bytes data)
{
    (void)process, (void)data;
    return 0;
}

static int connect_marked(const mr_box *box, const char *const *argv, mr_process **out)
{
    (void)box, (void)argv;
    *out = &MR_NEW(marked_connection)->process;
    **out = (mr_process){read_connection, write_connection};
    return 0;
}

/* Only the order within each output is fixed. */
static int read_marked(mr_source source, mr_buf *transcript)
{
    mr_remote remote = {.connect = connect_marked};
    moor_sandbox_layout layout = {.home = "/home", .state = "/state"};
    mr_box box = {&remote.provider, "id", &layout, .passive = true};
    mr_process *process;
    server = source;
    MR_TRY(mr_streamed_start(&box, &(mr_command){MOOR_LIST("true"), "/"}, &process));
    mr_buf *errors = mr_buf_new();
    moor_output output = {0};
    int code;
    while (!(code = process->read(process, &output)) && output.stream)
        note_output(output.stream == MOOR_STREAM_STDOUT ? transcript : errors, &output);
    note(transcript, mr_buf_bytes(errors));
    mr_buf_printf(transcript, "exit %d", code ? 0 : process->exit_code);
    return code;
}

void fuzz_marks(mr_bytes input)
{
    require_any_cut_alike(input, read_marked);
}
