/* libcurl connects, with TLS and any proxy. It cannot upgrade, so the request is written here. */
#include "net/http_upgrade.h"

#include <stdlib.h>

#include "io/fd.h"
#include "io/retry.h"

enum { UPGRADED_PIECE_SIZE = 64 * 1024, LONGEST_UPGRADE_REPLY = 128 * 1024 };

struct mr_http_upgrade {
    mr_transfer *transfer;
    const mr_http_request *pinged; /* the request, if it has a ping */
    const char *endpoint;
    curl_socket_t socket;
    long status;
    mr_bytes head;
    mr_bytes early; /* what came with the head, and is not read yet */
    char *piece;
};

static int await_socket(const mr_http_upgrade *upgraded, short events, int64_t due)
{
    int64_t began = mr_now();
    if (began >= due)
        return mr_fail(MOOR_UNAVAILABLE, "%s: no reply came in time", upgraded->endpoint);
    int64_t ping_due = mr_http_ping_due(upgraded->pinged, due);
    struct pollfd wanted = {.fd = upgraded->socket, .events = events};
    MR_TRY(mr_poll(&wanted, 1, MR_MIN(due, ping_due)));
    return mr_now() >= ping_due && !wanted.revents ? mr_http_ping(upgraded->pinged, began) : 0;
}

/* It reads before it waits, since TLS may hold bytes that the socket no longer shows. */
static int receive_piece(mr_http_upgrade *upgraded, int64_t due, mr_bytes *out)
{
    MR_TRY(mr_yield());
    for (;;) {
        size_t size = 0;
        CURLcode outcome =
            curl_easy_recv(upgraded->transfer->easy, upgraded->piece, UPGRADED_PIECE_SIZE, &size);
        *out = (mr_bytes){upgraded->piece, size};
        if (outcome == CURLE_OK)
            return 0;
        if (outcome != CURLE_AGAIN)
            return mr_fail(MOOR_UNAVAILABLE, "%s: %s", upgraded->endpoint,
                           curl_easy_strerror(outcome));
        MR_TRY(await_socket(upgraded, POLLIN, due));
    }
}

static int send_all(mr_http_upgrade *upgraded, mr_bytes data, int64_t due)
{
    while (data.size) {
        size_t sent = 0;
        CURLcode outcome = curl_easy_send(upgraded->transfer->easy, data.data, data.size, &sent);
        if (outcome == CURLE_AGAIN)
            MR_TRY(await_socket(upgraded, POLLOUT, due));
        else if (outcome != CURLE_OK)
            return mr_fail(MOOR_CLOSED, "%s: the connection has ended", upgraded->endpoint);
        data = (mr_bytes){data.data + sent, data.size - sent};
    }
    return 0;
}

static int connect_only(mr_http_upgrade *upgraded, const mr_http_request *request, int64_t due)
{
    mr_transfer *transfer = upgraded->transfer;
    mr_http_configure(transfer, request->url, &request->route);
    curl_easy_setopt(transfer->easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    MR_TRY(mr_transfer_start(transfer));
    while (!transfer->ended && mr_now() < due)
        MR_TRY(mr_signal_wait(&transfer->progress, due));
    if (!transfer->ended)
        return mr_fail(MOOR_UNAVAILABLE, "%s: no connection came in time", upgraded->endpoint);
    if (transfer->outcome != CURLE_OK)
        return mr_http_transfer_failure(transfer, upgraded->endpoint);
    curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &upgraded->socket);
    return 0;
}

static int write_upgrade(const mr_http_request *request, const char *method, const char *protocol,
                         mr_buf *text)
{
    const char *host = strstr(request->url, "://") + 3, *target = host + strcspn(host, "/");
    if (*target != '/' || strpbrk(host, " \r\n"))
        return mr_fail(MOOR_INVALID, "the URL needs a path, and can have no white space");
    mr_buf_printf(text,
                  "%s %s HTTP/1.1\r\nHost: %.*s\r\nUser-Agent: moorage/" MOOR_VERSION
                  "\r\nConnection: Upgrade\r\nUpgrade: %s\r\n",
                  method, target, (int)(target - host), host, protocol);
    MR_EACH (const char, header, request->headers) {
        MR_TRY(mr_http_check_header(header));
        mr_buf_printf(text, "%s\r\n", header);
    }
    if (request->body.size)
        mr_buf_printf(text, "Content-Length: %zu\r\n", request->body.size);
    mr_buf_puts(text, "\r\n");
    mr_buf_add(text, request->body.data, request->body.size);
    return 0;
}

static int extend_reply(mr_http_upgrade *upgraded, int64_t due, mr_buf *reply)
{
    mr_bytes piece = {0};
    MR_TRY(receive_piece(upgraded, due, &piece));
    if (!piece.size)
        return mr_fail(MOOR_UNAVAILABLE, "%s: the connection ended before the reply",
                       upgraded->endpoint);
    if (reply->size > LONGEST_UPGRADE_REPLY)
        return mr_fail(MOOR_LIMIT, "%s: the reply is too large", upgraded->endpoint);
    mr_buf_add(reply, piece.data, piece.size);
    return 0;
}

/* Leaves in `reply` what follows the head. */
static int read_head(mr_http_upgrade *upgraded, int64_t due, mr_buf *reply)
{
    const char *end;
    while (!(end = memmem(reply->data, reply->size, "\r\n\r\n", 4)))
        MR_TRY(extend_reply(upgraded, due, reply));
    size_t size = (size_t)(end + 4 - reply->data);
    upgraded->head = (mr_bytes){mr_memdup(reply->data, size), size};
    mr_buf_drop(reply, size);
    const char *version = mr_after(upgraded->head.data, "HTTP/1.");
    upgraded->status = version ? strtol(version + 1, NULL, 10) : 0;
    return upgraded->status
               ? 0
               : mr_fail(MOOR_UNAVAILABLE, "%s: the reply is not HTTP", upgraded->endpoint);
}

/* As much as arrives. Of a chunked body the first chunk will do, since it is only to be quoted. */
static mr_bytes read_refusal(mr_http_upgrade *upgraded, int64_t due, mr_buf *body)
{
    const char *length = mr_http_upgrade_header(upgraded, "Content-Length");
    size_t size = length ? strtoul(length, NULL, 10) : SIZE_MAX;
    if (mr_http_upgrade_header(upgraded, "Transfer-Encoding")) {
        const char *end;
        while (!(end = memchr(body->data, '\n', body->size)))
            if (extend_reply(upgraded, due, body))
                return mr_text("");
        size = strtoul(body->data, NULL, 16);
        mr_buf_drop(body, (size_t)(end + 1 - body->data));
    }
    while (body->size < size && extend_reply(upgraded, due, body) == 0)
        continue;
    return (mr_bytes){body->data, MR_MIN(size, body->size)};
}

static int upgrade_connection(const mr_http_request *request, const char *protocol,
                              mr_http_upgrade **out)
{
    const char *method = request->method ? request->method : "GET";
    mr_http_upgrade *upgraded = *out = MR_NEW(mr_http_upgrade);
    mr_buf *text = mr_buf_new(), *reply = mr_buf_new();
    upgraded->pinged = request->ping ? request : NULL;
    upgraded->transfer = mr_transfer_new();
    upgraded->piece = mr_alloc_raw(UPGRADED_PIECE_SIZE);
    MR_TRY(mr_http_name_endpoint(method, request->url, &upgraded->endpoint));
    MR_TRY(write_upgrade(request, method, protocol, text));

    int64_t patience = mr_outage_patience(0, request->idle_ms ? request->idle_ms : MR_HTTP_IDLE_MS);
    int64_t due = patience == MR_NEVER ? MR_NEVER : mr_now() + patience;
    MR_TRY(connect_only(upgraded, request, due));
    /* If the service hung up, reading says so, or finds why. */
    int code = send_all(upgraded, mr_buf_bytes(text), due);
    MR_TRY(code == MOOR_CLOSED ? 0 : code);
    MR_TRY(read_head(upgraded, due, reply));
    upgraded->early = mr_buf_bytes(reply);
    if (upgraded->status == 101)
        return 0;
    if (upgraded->status < 300)
        return mr_fail(MOOR_UNSUPPORTED, "%s: HTTP %ld: the connection was not upgraded to %s",
                       upgraded->endpoint, upgraded->status, protocol);
    return mr_http_refusal(upgraded->endpoint, upgraded->status,
                           read_refusal(upgraded, due, reply));
}

int mr_http_upgrade_open(const mr_http_request *request, const char *protocol,
                         mr_http_upgrade **out)
{
    mr_retry retry = mr_retry_begin();
    int code = upgrade_connection(request, protocol, out);
    if (code == MOOR_UNAVAILABLE && !(*out)->status)
        mr_outage_note(retry.since);
    return code;
}

long mr_http_upgrade_status(const mr_http_upgrade *upgraded)
{
    return upgraded->status;
}

const char *mr_http_upgrade_header(const mr_http_upgrade *upgraded, const char *name)
{
    return mr_http_find_header(upgraded->head, name);
}

int mr_http_upgrade_read(mr_http_upgrade *upgraded, mr_bytes *out)
{
    *out = upgraded->early;
    upgraded->early.size = 0;
    return out->size ? 0 : receive_piece(upgraded, MR_NEVER, out);
}

int mr_http_upgrade_write(mr_http_upgrade *upgraded, mr_bytes data)
{
    return send_all(upgraded, data, MR_NEVER);
}
