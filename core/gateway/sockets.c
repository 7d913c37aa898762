/* The gateway's sockets on both loopbacks, and the way in from one to the other. */
#include <errno.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "gateway/gateway.h"
#include "keeper/keeper.h"
#include "keeper/lifecycle.h"
#include "keeper/wire.h"

enum { LENDING_SECONDS = 30 };

/* For a descriptor that is of no use after all. */
static int give_up_socket(int fd)
{
    int problem = errno;
    close(fd);
    errno = problem;
    return -1;
}

static int dial_keeper(const char *name)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", name);
    struct timeval patience = {.tv_sec = LENDING_SECONDS};
    int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (link >= 0 && (setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0 ||
                      connect(link, (struct sockaddr *)&address, sizeof address) < 0))
        return give_up_socket(link);
    return link;
}

/* A visitor ends a pause for idleness. */
static void touch_sandbox(void)
{
    int link = dial_keeper(MR_LIFECYCLE_SOCKET);
    if (link < 0)
        return;
    send(link, &(mr_lifecycle_order){MR_LIFECYCLE_TOUCH, MR_LIFECYCLE_VERSION},
         sizeof(mr_lifecycle_order), 0);
    recv(link, &(char){0}, 1, 0);
    close(link);
}

static int borrow_from_keeper(int family)
{
    mr_frame frame = {.type = MR_WIRE_LEND, .value = family};
    int fds[MR_WIRE_MAX_FDS], link = dial_keeper(MR_KEEPER_SOCKET);
    if (link < 0)
        return -1;
    if (mr_frame_send(link, frame, NULL, 0) < 0 || mr_frame_receive(link, &frame, fds) < 0)
        return give_up_socket(link);
    close(link);
    errno = frame.type == MR_WIRE_FAILED ? frame.value : ECONNRESET;
    return fds[0];
}

int mr_inside_keeper(void)
{
    return borrow_from_keeper(AF_UNSPEC);
}

static struct sockaddr_in loopback_port(int port)
{
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
}

static int listen_on_address(int fd, struct sockaddr *address, socklen_t size)
{
    if (fd < 0)
        return -1;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        fcntl(fd, F_SETFL, O_NONBLOCK) < 0 || bind(fd, address, size) < 0 ||
        listen(fd, SOMAXCONN) < 0 || getsockname(fd, address, &size) < 0)
        return give_up_socket(fd);
    return fd;
}

int mr_inside_listen(const mr_hosts *address)
{
    struct sockaddr_in v4 = loopback_port(address->port);
    struct sockaddr_in6 v6 = {AF_INET6, v4.sin_port, .sin6_addr = address->address};
    if (!IN6_IS_ADDR_V4MAPPED(&address->address))
        return listen_on_address(borrow_from_keeper(AF_INET6), (struct sockaddr *)&v6, sizeof v6);
    memcpy(&v4.sin_addr, &address->address.s6_addr[12], sizeof v4.sin_addr);
    return listen_on_address(borrow_from_keeper(AF_INET), (struct sockaddr *)&v4, sizeof v4);
}

int mr_outside_listen(int *port)
{
    struct sockaddr_in address = loopback_port(*port);
    int fd = listen_on_address(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0),
                               (struct sockaddr *)&address, sizeof address);
    *port = ntohs(address.sin_port);
    return fd;
}

static int connect_borrowed(const struct sockaddr *address, socklen_t size)
{
    int fd = borrow_from_keeper(address->sa_family);
    return fd < 0 || connect(fd, address, size) == 0 ? fd : give_up_socket(fd);
}

/* A server that listens on "localhost" may have taken either address. */
int mr_inside_connect(int port)
{
    struct sockaddr_in v4 = loopback_port(port);
    struct sockaddr_in6 v6 = {AF_INET6, v4.sin_port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = connect_borrowed((struct sockaddr *)&v4, sizeof v4);
    return fd >= 0 ? fd : connect_borrowed((struct sockaddr *)&v6, sizeof v6);
}

/* Asks the kernel who owns the other end. Unlike a token, that serves any protocol. */
static bool is_own_user(int client, int host_port)
{
    struct sockaddr_in peer = {0}, own = loopback_port(host_port);
    if (getpeername(client, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) < 0)
        return false;
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {
        {sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
        {AF_INET, IPPROTO_TCP, .idiag_states = ~0U,
         .id = {peer.sin_port,
                own.sin_port,
                {peer.sin_addr.s_addr},
                {own.sin_addr.s_addr},
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer;
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return false;
    bool answered = send(kernel, &question, sizeof question, 0) > 0 &&
                    recv(kernel, &answer, sizeof answer, 0) == sizeof answer &&
                    answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(kernel);

    /* A socket that has been closed has no inode, and may be reported as root's. */
    return answered && answer.body.id.idiag_dport == own.sin_port && answer.body.idiag_inode &&
           answer.body.idiag_uid == geteuid();
}

void mr_exposed_serve(const mr_exposed *exposed, int client)
{
    if (!exposed->is_public && !is_own_user(client, exposed->host_port))
        return;
    touch_sandbox();
    int server = mr_inside_connect(exposed->port);
    if (server >= 0)
        mr_relay_run(&(mr_relay){.client = {client}, .server = {server}});
}
