/*
 * Listed ports of the host's loopback, forwarded from the same ports of the sandbox's.
 *
 * A program can only be told to send all of 127.0.0.1 to the proxy, or none of it. Forwarding lets
 * it be none, so that the sandbox's other ports behave as on any machine.
 */
#include <ctype.h>
#include <sys/socket.h>
#include <unistd.h>

#include "gateway/gateway.h"

#define DIRECT_TEMPORARY_FILE "direct.draft"

static const char *const own_names[] = {"localhost", "127.0.0.1", "::1", "0.0.0.0", MR_HOSTNAME};
enum { OWN_NAME_COUNT = sizeof own_names / sizeof *own_names };

static bool is_one_loopback_port(const mr_hosts *entry)
{
    return entry->port && entry->port != MR_PROXY_PORT && mr_hosts_are_loopback(entry) &&
           (!entry->is_address || entry->bits == MR_ADDRESS_BITS);
}

/* Where it is to be reached inside. */
static mr_hosts inside_address(const mr_hosts *entry)
{
    mr_hosts address = *entry;
    if (!entry->is_address)
        mr_hosts_parse_one("127.0.0.1", entry->port, &address);
    return address;
}

static bool is_same_inside(const mr_hosts *a, const mr_hosts *b)
{
    mr_hosts first = inside_address(a), second = inside_address(b);
    return mr_hosts_cover(&first, &second);
}

/* Returns whether the entry is forwarded. The sandbox may be using that port itself. */
static bool start_forward(mr_gateway *gateway, const mr_hosts *entry)
{
    if (!is_one_loopback_port(entry))
        return false;
    for (int i = 0; i < gateway->forward_count; i++)
        if (is_same_inside(&gateway->forwards[i].host, entry))
            return true;
    mr_hosts address = inside_address(entry);
    int listener = gateway->forward_count < MR_FORWARDS_MAX ? mr_inside_listen(&address) : -1;
    if (listener >= 0)
        gateway->forwards[gateway->forward_count++] = (mr_forward){listener, *entry};
    return listener >= 0;
}

static void stop_unlisted_forwards(mr_gateway *gateway)
{
    for (int i = gateway->forward_count; i--;) {
        if (mr_is_allow_listed(&gateway->forwards[i].host, true))
            continue;
        close(gateway->forwards[i].listener);
        gateway->forwards[i] = gateway->forwards[--gateway->forward_count];
    }
}

/* An entry that is not forwarded can only be reached if its name is sent to the proxy. */
static void mark_proxied(const mr_hosts *entry, bool is_proxied[OWN_NAME_COUNT])
{
    for (int i = 0; i < OWN_NAME_COUNT; i++) {
        mr_hosts own;
        mr_hosts_parse_one(own_names[i], entry->port, &own);
        is_proxied[i] |= mr_hosts_cover(entry, &own);
    }
}

static bool save_direct_names(const bool is_proxied[OWN_NAME_COUNT])
{
    FILE *file = fopen(DIRECT_TEMPORARY_FILE, "we");
    for (int i = 0; file && i < OWN_NAME_COUNT; i++)
        if (!is_proxied[i])
            fprintf(file, "%s\n", own_names[i]);
    return file && fclose(file) == 0 && rename(DIRECT_TEMPORARY_FILE, MR_DIRECT_FILE) == 0;
}

bool mr_forwards_update(mr_gateway *gateway)
{
    FILE *list = fopen(MR_ALLOW_FILE, "re");
    if (!list)
        return false;
    stop_unlisted_forwards(gateway);
    bool is_proxied[OWN_NAME_COUNT] = {0};
    for (mr_hosts entry; mr_next_allowed(list, &entry);)
        if (!start_forward(gateway, &entry))
            mark_proxied(&entry, is_proxied);
    fclose(list);
    return save_direct_names(is_proxied);
}

/* A key's host speaks HTTP, so its client speaks first: a method, unless it begins with TLS. */
static const mr_hosts *key_host_asked_for(const mr_gateway *gateway, const mr_forward *forward,
                                          int client)
{
    unsigned char first;
    for (int i = 0; i < gateway->key_count; i++) {
        const mr_hosts *host = &gateway->keys[i].host;
        if (is_one_loopback_port(host) && is_same_inside(host, &forward->host))
            return recv(client, &first, 1, MSG_PEEK) == 1 && isalpha(first) ? host : NULL;
    }
    return NULL;
}

void mr_forward_serve(const mr_gateway *gateway, const mr_forward *forward, int client)
{
    const mr_hosts *key_host = key_host_asked_for(gateway, forward, client);
    if (key_host) {
        mr_proxy_serve_host(gateway, key_host, client);
        return;
    }
    mr_route route = {.host = forward->host};
    int server = mr_route_connect(&route);
    if (server >= 0)
        mr_relay_run(&(mr_relay){.client = {client}, .server = {server}, .route = &route});
}
