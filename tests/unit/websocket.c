/* WebSocket frames, and a conversation with a server that follows a script. */
#include "net/websocket.h"

#include <stdlib.h>

#include "io/child.h"
#include "support.h"

#define BYTES(literal) ((mr_bytes){literal, sizeof(literal) - 1})

/* It splits a message around a ping, then says back the next two frames with their opcodes. */
static const char scripted_server[] =
    "import socket, struct\n"
    "listener = socket.create_server(('127.0.0.1', 0))\n"
    "print(listener.getsockname()[1], end='', flush=True)\n"
    "peer = listener.accept()[0]\n"
    "take = peer.makefile('rb')\n"
    "while take.readline().strip(): pass\n"
    "peer.sendall(b'HTTP/1.1 101 OK\\r\\nSec-WebSocket-Protocol: chat\\r\\n\\r\\n'\n"
    "             b'\\x01\\x03one\\x89\\x02hi\\x80\\x04 two')\n"
    "for _ in range(2):\n"
    "    first, size = take.read(2)\n"
    "    size = int.from_bytes(take.read(8), 'big') if size == 255 else size - 128\n"
    "    mask = take.read(4)\n"
    "    data = bytes(byte ^ mask[i % 4] for i, byte in enumerate(take.read(size)))\n"
    "    peer.sendall(struct.pack('>BBQB', 130, 127, size + 1, first) + data)\n"
    "peer.sendall(b'\\x88\\x00')\n"
    "take.read()\n";

Test(websocket, a_frame_is_found_only_when_it_is_whole)
{
    char data[4 + 300 + 1] = "\x82\x7e\x01\x2c";
    mr_websocket_frame frame;
    for (size_t size = 0; size <= sizeof data; size++) {
        cr_assert_null(mr_websocket_parse((mr_bytes){data, size}, &frame));
        cr_assert_eq(frame.size, size < 304 ? 0 : 304);
    }
    cr_assert(frame.final && frame.opcode == 2);
    cr_assert(frame.payload.data == data + 4 && frame.payload.size == 300);
}

Test(websocket, bad_frames_are_refused_by_their_header)
{
    const mr_bytes bad[] = {
        BYTES("\xc2\x00"), /* compressed */
        BYTES("\x83\x00"),
        BYTES("\x8b\x00"),
        BYTES("\x82\x80"), /* masked */
        BYTES("\x09\x00"), /* half a ping */
        BYTES("\x89\x7e"),
        BYTES("\x82\x7f\x00\x00\x00\x00\x01\x00\x00\x01"),
        BYTES("\x82\x7f\xff\xff\xff\xff\xff\xff\xff\xff"),
    };
    mr_websocket_frame frame;
    for (size_t i = 0; i < MR_COUNT(bad); i++)
        cr_assert_not_null(mr_websocket_parse(bad[i], &frame), "frame %zu", i);
}

TASK_TEST(websocket, pieces_are_joined_and_pings_are_answered)
{
    setenv("no_proxy", "*", 1);
    mr_process *server = NULL;
    moor_output port = {0};
    MR_TRY(mr_child_start(&(mr_child){{MOOR_LIST("python3", "-c", scripted_server)}}, &server));
    MR_TRY(server->read(server, &port));
    CHECK(port.stream == MOOR_STREAM_STDOUT);
    mr_http_request request = {
        .url = mr_format("http://127.0.0.1:%.*s/", (int)port.data_size, port.data)};
    mr_websocket *socket = NULL;
    long status = 0;
    MR_TRY(mr_websocket_open(&request, "chat", &status, &socket));

    mr_bytes message = {0};
    MR_TRY(mr_websocket_read(socket, &message));
    CHECK_TEXT(mr_memdup(message.data, message.size), "one two");
    MR_TRY(mr_websocket_read(socket, &message));
    CHECK_TEXT(mr_memdup(message.data, message.size), "\x8ahi");
    const char *large = mr_format("%100000s", "end");
    MR_TRY(mr_websocket_write(socket, mr_text(large)));
    MR_TRY(mr_websocket_read(socket, &message));
    CHECK(mr_equal(mr_memdup(message.data, message.size), mr_format("\x82%s", large)));
    MR_TRY(mr_websocket_read(socket, &message));
    CHECK(!message.data);
    CHECK_FAILS(mr_websocket_write(socket, mr_text("late")), MOOR_CLOSED, "has ended");
    return 0;
}
