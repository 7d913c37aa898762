#include "net/websocket.h"

#include <sodium.h>

#include "base/base64.h"

enum { WS_CONTINUATION, WS_TEXT, WS_BINARY, WS_CLOSE = 8, WS_PING, WS_PONG };
enum { WS_FINAL = 0x80, WS_RESERVED = 0x70, WS_MASKED = 0x80 };
enum { WS_SHORT_MAX = 125, WS_SIZE_16, WS_SIZE_64 };

/* A server that has been sent more than a pipe holds may be stuck behind it, and still be well. */
enum { WS_PING_MS = 10000, WS_SILENT_PINGS = 4, WS_NEVER_CLOGS = 32 * 1024 };

struct mr_websocket {
    mr_http_upgrade *upgraded;
    mr_buf *received, *message;
    size_t parsed; /* of `received` */
    bool ended;

    mr_mutex sending;
    size_t sent;
    bool cut; /* in the middle of a frame, so that no other can follow */

    mr_task *pinger, *closer;
    mr_signal pinged;
    mr_buf *pong;
    bool owes_pong;
};

const char *mr_websocket_parse(mr_bytes data, mr_websocket_frame *out)
{
    const unsigned char *bytes = (const unsigned char *)data.data;
    *out = (mr_websocket_frame){0};
    if (data.size < 2)
        return NULL;
    int opcode = bytes[0] & 0x0f;
    bool final = bytes[0] & WS_FINAL;
    uint64_t size = bytes[1];
    if (bytes[0] & WS_RESERVED || (opcode & ~WS_CLOSE) > WS_BINARY)
        return "a frame of an unknown kind";
    if (size & WS_MASKED)
        return "a masked frame";
    if (opcode >= WS_CLOSE && (!final || size > WS_SHORT_MAX))
        return "a long or split control frame";

    size_t header = size == WS_SIZE_64 ? 10 : size == WS_SIZE_16 ? 4 : 2;
    if (data.size < header)
        return NULL;
    for (size_t i = 2; i < header; i++)
        size = (i > 2 ? size << 8 : 0) | bytes[i];
    if (size > MR_WEBSOCKET_MESSAGE_MAX)
        return "a frame of over 16 MiB";
    if (size <= data.size - header)
        *out = (mr_websocket_frame){header + size, opcode, final, {data.data + header, size}};
    return NULL;
}

static mr_bytes make_frame(int opcode, mr_bytes payload)
{
    size_t size = payload.size, extra = size > UINT16_MAX ? 8 : size > WS_SHORT_MAX ? 2 : 0;
    unsigned char *frame = mr_alloc_raw(2 + extra + 4 + size), *mask = frame + 2 + extra;
    frame[0] = (unsigned char)(WS_FINAL | opcode);
    frame[1] = (unsigned char)(WS_MASKED | (extra == 8 ? WS_SIZE_64 : extra ? WS_SIZE_16 : size));
    for (size_t i = 0; i < extra; i++)
        frame[2 + i] = (unsigned char)((uint64_t)size >> 8 * (extra - 1 - i));
    randombytes_buf(mask, 4);
    for (size_t i = 0; i < size; i++)
        mask[4 + i] = (unsigned char)payload.data[i] ^ mask[i % 4];
    return (mr_bytes){(const char *)frame, 2 + extra + 4 + size};
}

static int send_websocket_frame(mr_websocket *socket, int opcode, mr_bytes payload)
{
    MR_SCOPE;
    mr_bytes frame = make_frame(opcode, payload);
    MR_TRY(mr_mutex_lock(&socket->sending));
    if (socket->cut || socket->ended)
        return mr_fail(MOOR_CLOSED, "the WebSocket has ended");
    socket->sent += payload.size;
    socket->cut = true;
    MR_TRY(mr_http_upgrade_write(socket->upgraded, frame));
    socket->cut = false;
    return 0;
}

int mr_websocket_write(mr_websocket *socket, mr_bytes message)
{
    return send_websocket_frame(socket, WS_BINARY, message);
}

void mr_websocket_caught_up(mr_websocket *socket)
{
    socket->sent = 0;
}

/* In a task of its own: a reader that waited to send could be waiting for itself. */
static int send_pings_and_pongs(void *arg)
{
    mr_websocket *socket = arg;
    for (int64_t due = mr_now() + WS_PING_MS;;) {
        if (socket->owes_pong) {
            socket->owes_pong = false;
            MR_TRY(send_websocket_frame(socket, WS_PONG, mr_buf_bytes(socket->pong)));
        } else if (mr_now() >= due) {
            MR_TRY(send_websocket_frame(socket, WS_PING, (mr_bytes){0}));
            due = mr_now() + WS_PING_MS;
        } else {
            MR_TRY(mr_signal_wait(&socket->pinged, due));
        }
    }
}

static void pinger_ended(void *arg, const mr_failure *failure)
{
    (void)failure;
    mr_websocket *socket = arg;
    socket->pinger = NULL;
    if (socket->closer)
        mr_task_wake(socket->closer);
}

/* It is no child task, since the socket may outlive the task that opened it. */
static void stop_pinger(void *arg)
{
    mr_websocket *socket = arg;
    socket->closer = mr_task_current();
    if (socket->pinger)
        mr_task_cancel(socket->pinger, MOOR_CANCELLED);
    while (socket->pinger)
        mr_wait_regardless();
}

static int read_for_a_while(mr_websocket *socket, mr_bytes *piece)
{
    MR_SCOPE;
    mr_deadline(mr_now() + WS_PING_MS);
    return mr_http_upgrade_read(socket->upgraded, piece);
}

/* Silence is counted in waits and not by the clock, which runs on while the host is suspended. */
static int receive_frames(mr_websocket *socket)
{
    mr_bytes piece = {0};
    int code;
    for (int waits = 1; (code = read_for_a_while(socket, &piece)) == MOOR_DEADLINE; waits++) {
        MR_TRY(mr_task_check());
        if (waits >= WS_SILENT_PINGS && socket->sent <= WS_NEVER_CLOGS)
            return mr_fail(MOOR_UNAVAILABLE, "the server has answered no ping for %d s",
                           WS_SILENT_PINGS * WS_PING_MS / 1000);
    }
    MR_TRY(code);
    mr_buf_drop(socket->received, socket->parsed);
    socket->parsed = 0;
    mr_buf_add(socket->received, piece.data, piece.size);
    socket->ended = !piece.size;
    return 0;
}

static void take_control_frame(mr_websocket *socket, const mr_websocket_frame *frame)
{
    socket->ended = frame->opcode == WS_CLOSE;
    if (frame->opcode != WS_PING)
        return;
    mr_buf_set(socket->pong, frame->payload);
    socket->owes_pong = true;
    mr_signal_raise(&socket->pinged);
}

int mr_websocket_read(mr_websocket *socket, mr_bytes *out)
{
    mr_buf *received = socket->received, *message = socket->message;
    mr_buf_drop(message, message->size);
    *out = (mr_bytes){0};
    for (bool begun = false; !socket->ended && !out->data;) {
        mr_websocket_frame frame;
        const char *problem = mr_websocket_parse(
            (mr_bytes){received->data + socket->parsed, received->size - socket->parsed}, &frame);
        if (problem)
            return mr_fail(MOOR_UNAVAILABLE, "the WebSocket's server sent %s", problem);
        socket->parsed += frame.size;
        if (!frame.size) {
            MR_TRY(receive_frames(socket));
        } else if (frame.opcode >= WS_CLOSE) {
            take_control_frame(socket, &frame);
        } else if (begun != (frame.opcode == WS_CONTINUATION) ||
                   frame.payload.size > MR_WEBSOCKET_MESSAGE_MAX - message->size) {
            return mr_fail(MOOR_UNAVAILABLE,
                           "the WebSocket's server sent a message out of order, or of over 16 MiB");
        } else if (frame.final && !begun) {
            *out = frame.payload;
        } else {
            begun = true;
            mr_buf_add(message, frame.payload.data, frame.payload.size);
            *out = frame.final ? mr_buf_bytes(message) : *out;
        }
    }
    return 0;
}

/*
 * Sec-WebSocket-Accept, which would need SHA-1, is not checked. It shows that the server meant to
 * speak WebSocket, and so does its naming the protocol.
 */
int mr_websocket_open(const mr_http_request *request, const char *protocol, long *status,
                      mr_websocket **out)
{
    char nonce[16];
    randombytes_buf(nonce, sizeof nonce);
    mr_list *headers = mr_list_new();
    mr_list_extend(headers, request->headers);
    mr_list_add(headers, "Sec-WebSocket-Version: 13");
    mr_list_add(headers,
                mr_format("Sec-WebSocket-Key: %s", mr_base64((mr_bytes){nonce, sizeof nonce})));
    mr_list_add(headers, mr_format("Sec-WebSocket-Protocol: %s", protocol));
    mr_http_request upgrade = *request;
    upgrade.headers = mr_items(headers);

    mr_websocket *socket = *out = MR_NEW(mr_websocket);
    *socket =
        (mr_websocket){.received = mr_buf_new(), .message = mr_buf_new(), .pong = mr_buf_new()};
    int code = mr_http_upgrade_open(&upgrade, "websocket", &socket->upgraded);
    *status = mr_http_upgrade_status(socket->upgraded);
    MR_TRY(code);
    if (!mr_equal(mr_http_upgrade_header(socket->upgraded, "Sec-WebSocket-Protocol"), protocol))
        return mr_fail(MOOR_UNSUPPORTED, "the WebSocket's server does not speak %s", protocol);
    mr_defer(stop_pinger, socket);
    socket->pinger = mr_task_start(send_pings_and_pongs, socket, pinger_ended);
    if (!socket->pinger)
        mr_out_of_memory();
    return 0;
}
