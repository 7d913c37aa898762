/* The gateway's start, and its loop. */
#include "gateway/gateway.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keeper/keeper.h"

/* Further connections wait their turn. Each must get as far as relaying in the time given. */
enum { GATEWAY_CONNECTIONS = 256, GATEWAY_OPENING_SECONDS = 60 };

/* What the loop polls. The forwarded ports follow the exposed ones. */
enum { AT_KEEPER, AT_CHILDREN, AT_CONTROL, AT_PROXY, AT_EXPOSED };

static struct {
    mr_gateway state;
    int lock;
    struct pollfd fds[AT_EXPOSED + MR_EXPOSED_MAX + MR_FORWARDS_MAX];
    int fd_count;
    struct {
        pid_t pid;
        int port;
    } children[GATEWAY_CONNECTIONS];
    int child_count;
} gate;

void mr_gateway_signal(int port, int signal_number)
{
    for (int i = 0; i < gate.child_count; i++)
        if (gate.children[i].port == port)
            kill(gate.children[i].pid, signal_number);
}

static void reap_connections(void)
{
    struct signalfd_siginfo notice;
    while (read(gate.fds[AT_CHILDREN].fd, &notice, sizeof notice) > 0)
        continue;
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        for (int i = 0; i < gate.child_count; i++)
            if (gate.children[i].pid == pid)
                gate.children[i] = gate.children[--gate.child_count];
}

static void close_gate(void)
{
    close(gate.lock);
    for (int at = 0; at < gate.fd_count; at++)
        close(gate.fds[at].fd);
}

static void accept_connection(int at)
{
    int client = accept4(gate.fds[at].fd, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0)
        return;
    int at_forwards = AT_EXPOSED + gate.state.exposed_count;
    const mr_exposed *exposed =
        at >= AT_EXPOSED && at < at_forwards ? &gate.state.exposed[at - AT_EXPOSED] : NULL;
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(0);
        close_gate();
        alarm(GATEWAY_OPENING_SECONDS);
        if (exposed)
            mr_exposed_serve(exposed, client);
        else if (at >= at_forwards)
            mr_forward_serve(&gate.state, &gate.state.forwards[at - at_forwards], client);
        else
            mr_proxy_serve(&gate.state, client);
        _exit(0);
    }
    close(client);
    if (pid > 0) {
        gate.children[gate.child_count].pid = pid;
        gate.children[gate.child_count++].port = exposed ? exposed->port : 0;
    }
}

/* Returns whether to go on. */
static bool turn_gate(void)
{
    int count = AT_EXPOSED;
    gate.fds[AT_PROXY].fd = gate.state.proxy;
    for (int i = 0; i < gate.state.exposed_count; i++)
        gate.fds[count++].fd = gate.state.exposed[i].listener;
    for (int i = 0; i < gate.state.forward_count; i++)
        gate.fds[count++].fd = gate.state.forwards[i].listener;
    gate.fd_count = count;
    for (int at = 0; at < count; at++)
        gate.fds[at] = (struct pollfd){gate.fds[at].fd, POLLIN, 0};
    poll(gate.fds, gate.child_count < GATEWAY_CONNECTIONS ? (nfds_t)count : AT_PROXY, -1);

    if (gate.fds[AT_KEEPER].revents)
        return false;
    reap_connections();
    for (int at = AT_PROXY; at < count && gate.child_count < GATEWAY_CONNECTIONS; at++)
        if (gate.fds[at].revents)
            accept_connection(at);
    int host = accept4(gate.fds[AT_CONTROL].fd, NULL, NULL, SOCK_CLOEXEC);
    if (host < 0)
        return true;
    if (!mr_gateway_obey(&gate.state, host)) {
        close_gate(); /* before the host, which waits for its connection to end */
        return false;
    }
    close(host);
    return true;
}

static int listen_for_hosts(void)
{
    struct sockaddr_un address = {AF_UNIX, MR_GATEWAY_SOCKET};
    unlink(address.sun_path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool bound = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
    return bound && listen(fd, SOMAXCONN) == 0 ? fd : -1;
}

static int run_gate(void)
{
    setsid();
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd < 3; fd++)
        dup2(null, fd);
    close(null);
    prctl(PR_SET_NAME, "moorage-gateway");
    prctl(PR_SET_DUMPABLE, 0); /* no core file may hold a key */
    signal(SIGPIPE, SIG_IGN);

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    gate.fds[AT_CHILDREN].fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    while (turn_gate())
        continue;
    return 0;
}

/* It listens before the process that the host waits for ends. */
int mr_gateway_main(const char *folder)
{
    for (int fd = 3; fd <= MR_KEEPER_IMAGE_FD; fd++)
        close(fd);
    umask(077);
    if (chdir(folder) < 0 || (gate.lock = open("gateway.lock", O_RDWR | O_CREAT, 0600)) < 0)
        return mr_keeper_complain(folder);
    if (flock(gate.lock, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? 0 : mr_keeper_complain("cannot lock gateway.lock");
    if ((gate.fds[AT_KEEPER].fd = mr_inside_keeper()) < 0)
        return mr_keeper_complain("cannot watch the sandbox's keeper");
    if (!mr_gateway_restore(&gate.state))
        return mr_keeper_complain("cannot listen in the sandbox");
    if ((gate.fds[AT_CONTROL].fd = listen_for_hosts()) < 0)
        return mr_keeper_complain(MR_GATEWAY_SOCKET);
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? mr_keeper_complain("fork") : 0;
    return run_gate();
}
