/*
 * The HTTP proxy. It reads one request's head, and from then on only relays bytes, so a key goes
 * into that head and nowhere else.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "gateway/gateway.h"

typedef struct {
    int client;
    char text[MR_HEAD_MAX + 1];
    size_t size;
    char *method, *target, *version;
    char *headers; /* lines that each end in CRLF */
    char *body;    /* what came after the head, up to text + size */
    const char *path;
    const mr_held_key *key;
    mr_route route;
} proxy_request;

static void answer_client(const proxy_request *request, const char *status, const char *text)
{
    dprintf(request->client,
            "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
            "Connection: close\r\n\r\n%s\n",
            status, strlen(text) + 1, text);

    /* Closing with bytes unread would reset the connection, and lose the answer. */
    shutdown(request->client, SHUT_WR);
    alarm(2);
    for (char unread[4096]; read(request->client, unread, sizeof unread) > 0;)
        continue;
}

static void answer_for_route(const proxy_request *request)
{
    const mr_route *route = &request->route;
    char text[sizeof route->problem + MR_HOST_TEXT_MAX + 64];
    snprintf(text, sizeof text, "Moorage %s %s:%d: %s.",
             route->is_refused ? "refused" : "cannot reach", route->host.name, route->host.port,
             route->problem);
    answer_client(request, route->is_refused ? "403 Forbidden" : "502 Bad Gateway", text);
}

static bool receive_head(proxy_request *request)
{
    for (size_t searched = 0;;) {
        char *end = memmem(request->text + searched, request->size - searched, "\r\n\r\n", 4);
        if (end) {
            request->body = end + 4;
            return true;
        }
        searched = request->size > 3 ? request->size - 3 : 0;
        ssize_t size =
            read(request->client, request->text + request->size, MR_HEAD_MAX - request->size);
        if (size <= 0)
            return false;
        request->size += (size_t)size;
    }
}

/* A server might take a stray CR or LF, or a folded line, for a header that we did not see. */
static bool has_plain_lines(const char *at, const char *end)
{
    for (; at < end; at++) {
        if (*at == '\r' && at[1] == '\n' && at[2] != ' ' && at[2] != '\t')
            at++;
        else if ((unsigned char)*at < ' ' && *at != '\t')
            return false;
    }
    return true;
}

/* A server might trim anything else, and so see a TRACE where we saw none. */
static bool is_plain_method(const char *method)
{
    for (const char *at = method; *at; at++)
        if (!isalpha((unsigned char)*at) && *at != '-' && *at != '_')
            return false;
    return *method;
}

static bool split_head(proxy_request *request)
{
    request->body[-2] = '\0';
    if (!has_plain_lines(request->text, request->body - 2))
        return false;
    char *rest = request->text;
    request->method = strsep(&rest, " \r");
    request->target = strsep(&rest, " \r");
    request->version = strsep(&rest, "\r");
    if (!rest || *request->target == '\n' || strncmp(request->version, "HTTP/1.", 7) != 0)
        return false;
    request->headers = rest + 1;
    return is_plain_method(request->method);
}

static bool header_is(const char *line, const char *name)
{
    size_t size = strlen(name);
    return strncasecmp(line, name, size) == 0 && line[size] == ':';
}

/* Only in the key's own headers: a server may quote any other in an error. */
static char *find_placeholder(char *line, const mr_held_key *key)
{
    static const char *const usual[] = {"authorization", "x-api-key", "api-key", "x-goog-api-key"};
    bool is_for_keys = header_is(line, key->header);
    for (size_t i = 0; i < sizeof usual / sizeof *usual; i++)
        is_for_keys |= header_is(line, usual[i]);
    char placeholder[sizeof MR_PLACEHOLDER + MR_KEY_ID_SIZE];
    snprintf(placeholder, sizeof placeholder, MR_PLACEHOLDER "%s", key->id);
    return is_for_keys ? strstr(line, placeholder) : NULL;
}

static const mr_held_key *find_held_key(const mr_gateway *gateway, const char *id)
{
    for (int i = 0; i < gateway->key_count; i++)
        if (strncmp(gateway->keys[i].id, id, MR_KEY_ID_SIZE) == 0)
            return &gateway->keys[i];
    return NULL;
}

/* For /ID/PATH. */
static bool aim_at_key(const mr_gateway *gateway, proxy_request *request)
{
    request->key = find_held_key(gateway, request->target + 1);
    if (!request->key)
        return false;
    request->path = request->target + 1 + MR_KEY_ID_SIZE;
    return true;
}

/* A request for a key's host that has its placeholder gets that key. */
static void match_held_key(const mr_gateway *gateway, proxy_request *request)
{
    const char *placeholder = strstr(request->headers, MR_PLACEHOLDER);
    const mr_held_key *key =
        placeholder ? find_held_key(gateway, placeholder + strlen(MR_PLACEHOLDER)) : NULL;
    mr_hosts meant = request->route.host;
    if (key && key->uses_tls && meant.port == 80)
        meant.port = 443;
    if (key && mr_hosts_cover(&key->host, &meant))
        request->key = key;
}

/* For http://HOST/PATH. */
static bool aim_at_url(const mr_gateway *gateway, proxy_request *request)
{
    char authority[MR_HOST_TEXT_MAX];
    if (strncasecmp(request->target, "http://", 7) != 0)
        return false;
    const char *start = request->target + 7;
    request->path = start + strcspn(start, "/?");
    snprintf(authority, sizeof authority, "%.*s", (int)(request->path - start), start);
    if (mr_hosts_parse_one(authority, 80, &request->route.host))
        return false;
    match_held_key(gateway, request);
    return true;
}

/* Returns whether the request asks to change protocol. */
static bool write_headers(const proxy_request *request, FILE *out)
{
    bool upgrades = false;
    for (char *line = request->headers, *end; (end = strchr(line, '\r')); line = end + 2) {
        *end = '\0';
        upgrades |= header_is(line, "upgrade");
        if (header_is(line, "host") || header_is(line, "connection") ||
            header_is(line, "keep-alive") || strncasecmp(line, "proxy-", 6) == 0)
            continue;
        const char *at = request->key ? find_placeholder(line, request->key) : NULL;
        if (at)
            fprintf(out, "%.*s%s%s\r\n", (int)(at - line), line, request->key->value,
                    at + strlen(MR_PLACEHOLDER) + MR_KEY_ID_SIZE);
        else
            fprintf(out, "%s\r\n", line);
    }
    return upgrades;
}

static void write_head(const proxy_request *request, FILE *out)
{
    const mr_hosts *host = &request->route.host;
    fprintf(out, "%s %s%s %s\r\nHost: %s", request->method, *request->path == '/' ? "" : "/",
            request->path, request->version, host->name);
    if (host->port != (request->route.uses_tls ? 443 : 80))
        fprintf(out, ":%d", host->port);
    fputs("\r\n", out);
    fprintf(out, "Connection: %s\r\n\r\n", write_headers(request, out) ? "Upgrade" : "close");
}

static void forward_request(proxy_request *request, bool is_tunnel)
{
    mr_route *route = &request->route;
    const mr_held_key *key = request->key;
    route->host = key ? key->host : route->host;
    route->may_be_inside = !key;
    route->uses_tls = key && key->uses_tls;
    mr_relay relay = {{request->client}, {-1}, .is_one_request = !is_tunnel, .route = route};
    if (key && strcasecmp(request->method, "TRACE") == 0)
        mr_route_refuse(route, "the answer to TRACE would show the key");
    else
        relay.server.fd = mr_route_connect(route);
    if (relay.server.fd < 0) {
        answer_for_route(request);
        return;
    }

    relay.server.tls = route->tls;
    char *first;
    FILE *out = open_memstream(&first, &relay.first_size);
    if (!out)
        return;
    if (is_tunnel)
        dprintf(request->client, "HTTP/1.1 200 Connected\r\n\r\n");
    else
        write_head(request, out);
    fwrite(request->body, 1, (size_t)(request->text + request->size - request->body), out);
    if (fclose(out) == 0) {
        relay.first = first;
        mr_relay_run(&relay);
    }
    free(first);
}

void mr_proxy_serve_host(const mr_gateway *gateway, const mr_hosts *host, int client)
{
    static proxy_request request;
    request = (proxy_request){.client = client, .route.host = *host};
    if (!receive_head(&request) || !split_head(&request) || *request.target != '/') {
        answer_client(&request, "400 Bad Request",
                      "Moorage takes a request for a path, with a head of up to 64 KiB.");
        return;
    }
    request.path = request.target;
    match_held_key(gateway, &request);
    forward_request(&request, false);
}

void mr_proxy_serve(const mr_gateway *gateway, int client)
{
    static proxy_request request;
    request = (proxy_request){.client = client};
    if (!receive_head(&request)) {
        answer_client(&request, "431 Request Header Fields Too Large",
                      "Moorage takes a request's head of up to 64 KiB.");
        return;
    }
    bool is_http = split_head(&request);
    if (is_http && strcmp(request.method, "CONNECT") == 0 &&
        !mr_hosts_parse_one(request.target, 443, &request.route.host))
        forward_request(&request, true);
    else if (is_http && (*request.target == '/' ? aim_at_key : aim_at_url)(gateway, &request))
        forward_request(&request, false);
    else if (is_http && *request.target == '/')
        answer_client(
            &request, "403 Forbidden",
            "Moorage holds no key for this URL. Keys are lost when a sandbox restarts: "
            "pass them again, by creating the sandbox or session with the same key or id.");
    else
        answer_client(&request, "400 Bad Request",
                      "Moorage's proxy takes CONNECT, or a request for an http:// URL.");
}
