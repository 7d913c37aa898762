/* A WebSocket client (RFC 6455). Many builds of libcurl have none. */
#ifndef MR_NET_WEBSOCKET_H
#define MR_NET_WEBSOCKET_H

#include "net/http_upgrade.h"

enum { MR_WEBSOCKET_MESSAGE_MAX = 16 << 20 };

/* It belongs to the scope that opened it. One task may read while others write. */
typedef struct mr_websocket mr_websocket;

/*
 * Fails as mr_http_upgrade_open() does, with the reply's status (or 0) in `*status`. The URL starts
 * with http:// or https://, and the server must agree to `protocol`.
 */
int mr_websocket_open(const mr_http_request *request, const char *protocol, long *status,
                      mr_websocket **out);

/*
 * The next message, valid until the next read. Its `data` is NULL once the connection has ended.
 * MOOR_UNAVAILABLE if the server breaks the protocol, or stops answering pings.
 */
int mr_websocket_read(mr_websocket *socket, mr_bytes *out);

/* Sends a binary message. MOOR_CLOSED if the connection has ended. */
int mr_websocket_write(mr_websocket *socket, mr_bytes message);

/* Says that the server has used all that was sent, so that cannot excuse its silence. */
void mr_websocket_caught_up(mr_websocket *socket);

typedef struct {
    size_t size; /* with its header; 0 if more bytes are needed */
    int opcode;
    bool final;
    mr_bytes payload;
} mr_websocket_frame;

/* Finds the server's frame at the start of `data`. Returns what is wrong with it, or NULL. */
const char *mr_websocket_parse(mr_bytes data, mr_websocket_frame *out);

#endif
