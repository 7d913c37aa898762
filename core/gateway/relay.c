/* Copying bytes both ways, each at the pace of its reader. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "gateway/gateway.h"

#define LAST_REQUEST "Connection: close\r\n"

/* How long one direction may be silent after the other has ended. */
enum { RELAY_CHUNK = 64 << 10, RELAY_LINGER_MS = 600000 };

typedef struct {
    const mr_peer *from, *to;
    const char *pending;
    size_t size;
    bool ended, marks_last;
    char buffer[RELAY_CHUNK + sizeof LAST_REQUEST];
} relay_flow;

/* Not every server that closes after its answer says so, and a client would send it another. */
static void mark_last_answer(relay_flow *flow)
{
    char *line_end = memchr(flow->buffer, '\n', flow->size);
    flow->marks_last = false;
    if (!line_end || line_end < flow->buffer + 12 || memcmp(flow->buffer, "HTTP/1.", 7) != 0 ||
        flow->buffer[9] == '1')
        return;
    size_t added = strlen(LAST_REQUEST), before = (size_t)(++line_end - flow->buffer);
    memmove(line_end + added, line_end, flow->size - before);
    memcpy(line_end, LAST_REQUEST, added);
    flow->size += added;
}

static ssize_t fill_flow(relay_flow *flow)
{
    const mr_peer *from = flow->from;
    ssize_t size = from->tls ? mr_tls_receive(from->tls, flow->buffer, RELAY_CHUNK)
                             : recv(from->fd, flow->buffer, RELAY_CHUNK, 0);
    flow->pending = flow->buffer;
    flow->size = size > 0 ? (size_t)size : 0;
    if (flow->size && flow->marks_last)
        mark_last_answer(flow);
    return size;
}

static ssize_t drain_flow(relay_flow *flow)
{
    const mr_peer *to = flow->to;
    ssize_t size = to->tls ? mr_tls_send(to->tls, flow->pending, flow->size)
                           : send(to->fd, flow->pending, flow->size, 0);
    if (size > 0) {
        flow->pending += size;
        flow->size -= (size_t)size;
    }
    return size;
}

/* Takes a step, or else says in `wait` what it waits for and returns false. */
static bool advance_flow(relay_flow *flow, struct pollfd *wait)
{
    *wait = (struct pollfd){.fd = -1};
    if (flow->ended)
        return false;
    ssize_t moved = flow->size ? drain_flow(flow) : fill_flow(flow);
    if (moved < 0 && errno == EAGAIN) {
        *wait = flow->size ? (struct pollfd){flow->to->fd, POLLOUT, 0}
                           : (struct pollfd){flow->from->fd, POLLIN, 0};
        return false;
    }
    flow->ended = moved <= 0;
    if (flow->ended)
        shutdown(flow->to->fd, SHUT_WR);
    return true;
}

static void tune_peer(const mr_peer *peer)
{
    fcntl(peer->fd, F_SETFL, O_NONBLOCK);
    setsockopt(peer->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(peer->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

void mr_relay_run(const mr_relay *relay)
{
    static relay_flow up, down;
    up.from = down.to = &relay->client;
    up.to = down.from = &relay->server;
    up.pending = relay->first;
    up.size = relay->first_size;
    down.marks_last = relay->is_one_request;
    tune_peer(&relay->client);
    tune_peer(&relay->server);
    alarm(0);

    sigset_t change;
    sigemptyset(&change);
    sigaddset(&change, SIGHUP);
    struct pollfd fds[3] = {{relay->route ? signalfd(-1, &change, SFD_CLOEXEC) : -1, POLLIN, 0}};
    while (!up.ended || !down.ended) {
        bool moved = advance_flow(&up, &fds[1]);
        moved |= advance_flow(&down, &fds[2]);
        int patience = up.ended || down.ended ? RELAY_LINGER_MS : -1;
        if (poll(fds, 3, moved ? 0 : patience) == 0 && !moved)
            return;
        struct signalfd_siginfo notice;
        if (fds[0].revents && read(fds[0].fd, &notice, sizeof notice) > 0 &&
            !mr_route_is_allowed(relay->route))
            return;
    }
}
