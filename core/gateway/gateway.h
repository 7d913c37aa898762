/*
 * The gateway is all that crosses a sandbox's network boundary: the proxy that leads out, and the
 * exposed ports that lead in. It is the keeper's program run outside bubblewrap, in the sandbox's
 * folder, from the first need until the keeper ends. The keeper lends it sockets, which stay in the
 * sandbox's network wherever they are used. Each connection gets a process.
 *
 * A host sends words that each end in NUL, then an empty one, and shuts down. The answer is "+" and
 * text, "!" and the limit that was met, or "-" and what went wrong. Every request is safe to
 * repeat. The first word is the version: a request that changes gets a new one, and one that is not
 * known is refused.
 *
 *   allow ENTRY...
 *   key ID SCHEME HOST:PORT HEADER VALUE
 *   recall ID                              -> the rest of that order, a word on each line; or
 * nothing expose PORT PUBLIC                     -> "PORT HOST_PORT PUBLIC\n" unexpose PORT ports
 * -> such a line for each quit
 */
#ifndef MR_GATEWAY_GATEWAY_H
#define MR_GATEWAY_GATEWAY_H

#include <stdio.h>
#include <sys/types.h>

#include "gateway/host_pattern.h"

#define MR_GATEWAY_VERSION "1"
#define MR_GATEWAY_SOCKET "gateway.sock"
#define MR_ALLOW_FILE "allow"   /* an entry on each line; the proxy runs if this exists */
#define MR_DIRECT_FILE "direct" /* on each line, a name of the sandbox that needs no proxy */
#define MR_PORTS_FILE "ports"
#define MR_REFUSALS_FILE "refusals" /* lines of "TIME\tHOST\tPORT\tREASON" */
#define MR_OLD_REFUSALS_FILE "refusals.old"

/* Reasons for a refusal that another entry would lift. The second is followed by an address. */
#define MR_NOT_LISTED "it is not on the sandbox's allow-list"
#define MR_LEADS_TO "it leads to "

#define MR_HOSTNAME "sandbox"

/* The sandbox holds this and a key's id. The path /ID on the proxy leads to that key's host. */
#define MR_PLACEHOLDER "moorage-placeholder-"

enum {
    MR_PROXY_PORT = 61080, /* on the sandbox's loopback */
    MR_ALLOW_MAX = 1000,
    MR_EXPOSED_MAX = 64,
    MR_FORWARDS_MAX = 64,
    MR_KEYS_MAX = 1000,
    MR_KEY_ID_SIZE = 24,
    MR_KEY_VALUE_MAX = 8192,
    MR_REFUSALS_SIZE = 128 << 10, /* at which the file becomes the old one */
    MR_HEAD_MAX = 64 << 10,
    MR_CONNECT_SECONDS = 15, /* for each address */
};

int mr_gateway_main(const char *folder);

/* The rest is for the gateway's own parts. */

typedef struct {
    int listener; /* on the host's loopback */
    int port, host_port;
    bool is_public;
} mr_exposed;

typedef struct {
    int listener;  /* on the sandbox's loopback */
    mr_hosts host; /* its entry in the list */
} mr_forward;

typedef struct {
    const char *id, *header, *value;
    mr_hosts host;
    bool uses_tls;
    char *memory;
} mr_held_key;

typedef struct {
    int proxy; /* the listener in the sandbox, or -1 */
    mr_exposed exposed[MR_EXPOSED_MAX];
    int exposed_count;
    mr_forward forwards[MR_FORWARDS_MAX];
    int forward_count;
    mr_held_key keys[MR_KEYS_MAX];
    int key_count;
} mr_gateway;

/* Takes up what an earlier gateway left in the folder. */
bool mr_gateway_restore(mr_gateway *gateway);

/* Serves a host's request, and returns whether to go on. */
bool mr_gateway_obey(mr_gateway *gateway, int connection);

/* Makes the forwarded ports, and MR_DIRECT_FILE, agree with the list. */
bool mr_forwards_update(mr_gateway *gateway);

/* Signals the processes that serve an exposed port, or for 0 those that lead out. */
void mr_gateway_signal(int port, int signal_number);

/* Each returns a descriptor, or -1 with errno set. */
int mr_inside_keeper(void); /* readable once the keeper has ended */
int mr_inside_listen(const mr_hosts *address);
int mr_inside_connect(int port);
int mr_outside_listen(int *port); /* 0 takes a free one */

/* Each serves one connection. */
void mr_proxy_serve(const mr_gateway *gateway, int client);
void mr_exposed_serve(const mr_exposed *exposed, int client);
void mr_proxy_serve_host(const mr_gateway *gateway, const mr_hosts *host, int client);
void mr_forward_serve(const mr_gateway *gateway, const mr_forward *forward, int client);

/* Reads an entry of MR_ALLOW_FILE, and returns false at its end. */
bool mr_next_allowed(FILE *list, mr_hosts *entry);

/* Whether an entry covers it; with `by_port`, one that names its port. */
bool mr_is_allow_listed(const mr_hosts *destination, bool by_port);

/* Where a connection through the proxy leads. */
typedef struct {
    mr_hosts host;                 /* as it was asked for */
    mr_hosts address;              /* that was checked, and connected to */
    bool may_be_inside, is_inside; /* on the sandbox's own loopback */
    bool uses_tls;
    void *tls;
    bool is_refused;
    char problem[512];
} mr_route;

/* Connects if the list allows it. Otherwise returns -1, having recorded any refusal. */
int mr_route_connect(mr_route *route);
bool mr_route_is_allowed(const mr_route *route);
void mr_route_refuse(mr_route *route, const char *reason);

/* One side of a relay. */
typedef struct {
    int fd;
    void *tls;
} mr_peer;

typedef struct {
    mr_peer client, server;
    const char *first; /* bytes for the server, before the client's */
    size_t first_size;
    bool is_one_request;   /* the client is told not to send another */
    const mr_route *route; /* checked again after each SIGHUP; optional */
} mr_relay;

void mr_relay_run(const mr_relay *relay);

/* Connects to the checked address with verified TLS. The others are as recv() and send(). */
int mr_tls_connect(mr_route *route);
ssize_t mr_tls_receive(void *tls, void *buffer, size_t size);
ssize_t mr_tls_send(void *tls, const void *data, size_t size);

#endif
