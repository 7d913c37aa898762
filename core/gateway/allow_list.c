/* Holding a destination against the allow-list, and connecting to it. */
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "gateway/gateway.h"

bool mr_next_allowed(FILE *list, mr_hosts *entry)
{
    for (char line[MR_HOST_TEXT_MAX + 1]; fgets(line, sizeof line, list);) {
        line[strcspn(line, "\n")] = '\0';
        if (!mr_hosts_parse(line, entry))
            return true;
    }
    return false;
}

bool mr_is_allow_listed(const mr_hosts *destination, bool by_port)
{
    FILE *list = fopen(MR_ALLOW_FILE, "re");
    if (!list)
        return false;
    bool found = false;
    for (mr_hosts entry; !found && mr_next_allowed(list, &entry);)
        found = (entry.port || !by_port) && mr_hosts_cover(&entry, destination);
    fclose(list);
    return found;
}

bool mr_route_is_allowed(const mr_route *route)
{
    if (route->is_inside)
        return true;
    /* localhost:PORT can mean nothing but a private address. */
    if (mr_hosts_are_loopback(&route->host) && mr_hosts_are_loopback(&route->address) &&
        mr_is_allow_listed(&route->host, true))
        return true;
    return mr_is_allow_listed(&route->host, false) &&
           (mr_hosts_are_public(&route->address) || mr_is_allow_listed(&route->address, false));
}

void mr_route_refuse(mr_route *route, const char *reason)
{
    route->is_refused = true;
    snprintf(route->problem, sizeof route->problem, "%s", reason);

    struct stat file;
    if (stat(MR_REFUSALS_FILE, &file) == 0 && file.st_size >= MR_REFUSALS_SIZE)
        rename(MR_REFUSALS_FILE, MR_OLD_REFUSALS_FILE);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int log = open(MR_REFUSALS_FILE, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (log < 0)
        return;
    dprintf(log, "%lld\t%s\t%d\t%s\n", now.tv_sec * 1000LL + now.tv_nsec / 1000000,
            route->host.name, route->host.port, reason);
    close(log);
}

static int connect_checked(mr_route *route, const struct addrinfo *found)
{
    struct timeval patience = {.tv_sec = MR_CONNECT_SECONDS};
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
        connect(fd, found->ai_addr, found->ai_addrlen) == 0)
        return fd;
    snprintf(route->problem, sizeof route->problem, "%s",
             strerror(errno == EINPROGRESS ? ETIMEDOUT : errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

/* The address that is checked is the one connected to, so a second lookup cannot change it. */
static int connect_any(mr_route *route, const struct addrinfo *found)
{
    char address[INET6_ADDRSTRLEN] = "", reason[160];
    for (; found; found = found->ai_next) {
        if (getnameinfo(found->ai_addr, found->ai_addrlen, address, sizeof address, NULL, 0,
                        NI_NUMERICHOST) ||
            mr_hosts_parse_one(address, route->host.port, &route->address) ||
            !mr_route_is_allowed(route))
            continue;
        int fd = route->uses_tls ? mr_tls_connect(route) : connect_checked(route, found);
        if (fd >= 0)
            return fd;
    }
    if (*route->problem)
        return -1;
    snprintf(reason, sizeof reason, MR_LEADS_TO "%s, a private address that is not on the list",
             address);
    mr_route_refuse(route, reason);
    return -1;
}

static int connect_listed(mr_route *route)
{
    char name[sizeof route->host.name], port[8];
    const char *bare = route->host.name + (route->host.name[0] == '[');
    snprintf(name, sizeof name, "%.*s", (int)strcspn(bare, "]"), bare);
    snprintf(port, sizeof port, "%d", route->host.port);
    struct addrinfo *found, wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int problem = getaddrinfo(name, port, &wanted, &found);
    if (problem) {
        snprintf(route->problem, sizeof route->problem, "%s", gai_strerror(problem));
        return -1;
    }
    int fd = connect_any(route, found);
    freeaddrinfo(found);
    return fd;
}

/* A name that is not listed is not even looked up, since a lookup can carry data out. */
int mr_route_connect(mr_route *route)
{
    bool is_loopback = mr_hosts_are_loopback(&route->host);
    if (!(is_loopback && route->host.port == MR_PROXY_PORT) &&
        mr_is_allow_listed(&route->host, false))
        return connect_listed(route);

    /* Programs send requests for the sandbox's own servers to the proxy too. */
    bool is_own = is_loopback || strcmp(route->host.name, MR_HOSTNAME) == 0;
    int fd = is_own && route->may_be_inside ? mr_inside_connect(route->host.port) : -1;
    route->is_inside = fd >= 0;
    if (fd < 0)
        mr_route_refuse(route, MR_NOT_LISTED);
    return fd;
}
