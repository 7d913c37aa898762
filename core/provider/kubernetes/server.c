#include "provider/kubernetes/server.h"

#include "base/table.h"
#include "base/versioned_json.h"
#include "provider/kubernetes/credentials.h"
#include "provider/kubernetes/pod.h"

typedef struct {
    mr_kube_site site;
    mr_mutex renewing;
    mr_arena *arena;
    const mr_kube_credentials *credentials; /* or NULL */
    uint64_t renewals;
} site_login;

typedef struct {
    mr_remote remote;
    mr_arena *arena;
    mr_table *logins; /* by site */
} kubernetes_provider;

/* One try of a request. It fills in `http`, and leaves the reply's status. */
typedef struct {
    mr_http_request http;
    const char *server;
    long status;
    const char *protocol; /* for an upgrade */
    mr_websocket *socket;
    mr_bytes body;
} server_exchange;

static void free_owned_arena(void *owner)
{
    mr_arena_free(*(mr_arena **)owner);
}

mr_provider *mr_kube_new(const mr_remote *methods)
{
    kubernetes_provider *self = MR_NEW(kubernetes_provider);
    *self = (kubernetes_provider){*methods, .logins = mr_table_new()};
    mr_defer(free_owned_arena, &self->arena);
    mr_remote_init(&self->remote);
    return &self->remote.provider;
}

static int find_login(kubernetes_provider *self, const char *site, site_login **out)
{
    if (!site)
        return mr_fail(MOOR_INVALID, "the sandbox's record names no cluster");
    if ((*out = mr_table_get(self->logins, site)))
        return 0;
    mr_kube_site decoded = {0};
    MR_TRY(mr_decode_stored(&mr_kube_site_type, site, &decoded));
    MR_WITHIN(&self->arena);
    site_login *login = *out = MR_NEW(site_login);
    mr_copy_into(&mr_kube_site_type, &login->site, &decoded);
    mr_defer(free_owned_arena, &login->arena);
    mr_table_set(self->logins, site, login);
    return 0;
}

/* One task at a time, so that many requests run a plug-in once. */
static int renew_if_due(site_login *login)
{
    MR_SCOPE;
    MR_TRY(mr_mutex_lock(&login->renewing));
    if (login->credentials && mr_wall_time() < login->credentials->expires)
        return 0;
    mr_kube_context context = {0};
    mr_kube_credentials fresh = {0};
    MR_TRY(mr_kube_context_for(&login->site, &context));
    MR_TRY(mr_kube_get_credentials(&context, &fresh));
    MR_SCOPE;
    login->credentials = mr_copy(&mr_kube_credentials_type, &fresh);
    mr_arena_free(login->arena);
    login->arena = mr_scope_keep();
    login->renewals++;
    return 0;
}

/* With a copy of the credentials, which another task may renew meanwhile. */
static void address_request(const site_login *login, const mr_kube_request *request,
                            server_exchange *exchange)
{
    const mr_kube_credentials *own = mr_copy(&mr_kube_credentials_type, login->credentials);
    mr_list *headers = mr_list_new();
    mr_list_extend(headers, own->headers);
    if (request->header)
        mr_list_add(headers, request->header);
    exchange->server = own->server;
    exchange->http = (mr_http_request){
        .method = request->method,
        .url = mr_format("%s/api/v1/namespaces/%s/%s", own->server,
                         mr_url_escape(login->site.namespace), request->path),
        .headers = mr_items(headers),
        .body = mr_text(request->body),
        .repeatable = true,
        .route = {.ca = mr_text(own->ca),
                  .certificate = mr_text(own->certificate),
                  .key = mr_text(own->key),
                  .proxy = own->proxy},
    };
}

static int send_request(server_exchange *exchange)
{
    if (exchange->protocol)
        return mr_websocket_open(&exchange->http, exchange->protocol, &exchange->status,
                                 &exchange->socket);
    mr_http *http = NULL;
    int code = mr_http_fetch(&exchange->http, &http, &exchange->body);
    exchange->status = mr_http_status(http);
    return code;
}

/* A server that has just started forbids everything, until it has read its roles. */
static bool is_starting(const server_exchange *forbidden)
{
    MR_SCOPE;
    mr_failure failure = *mr_failed();
    mr_http_request request = {.url = mr_format("%s/readyz", forbidden->server),
                               .headers = forbidden->http.headers,
                               .route = forbidden->http.route};
    mr_http *http = NULL;
    bool starting =
        mr_http_start(&request, &http) || mr_http_await(http) || mr_http_status(http) != 200;
    mr_fail_as(&failure);
    return starting;
}

static int exchange_with_server(const mr_box *box, const mr_kube_request *request,
                                server_exchange *exchange)
{
    site_login *login = NULL;
    MR_TRY(find_login(MR_OWNER(box->provider, kubernetes_provider, remote.provider), box->site,
                      &login));
    for (bool is_retry = false;; is_retry = true) {
        MR_TRY(renew_if_due(login));
        uint64_t renewals = login->renewals;
        address_request(login, request, exchange);
        int code = send_request(exchange);
        if (exchange->status == 401 && login->renewals == renewals)
            login->credentials = NULL;
        if (exchange->status == 403 && is_starting(exchange))
            return mr_fail(MOOR_UNAVAILABLE, "the API server is not ready: %s",
                           mr_failed()->message);
        /* A proxy whose server is away may say 404 too. */
        if (code == MOOR_NOT_FOUND && !strstr(mr_failed()->message, "\" not found"))
            return mr_fail(MOOR_UNAVAILABLE, "%s", mr_failed()->message);
        if (is_retry || (exchange->status != 401 && exchange->status != 403))
            return code;
    }
}

int mr_kube_call(const mr_box *box, mr_kube_request request, const mr_json **reply)
{
    server_exchange exchange = {0};
    request.path = request.path ? request.path : mr_pod_path(box);
    MR_TRY(exchange_with_server(box, &request, &exchange));
    if (reply && mr_json_parse(exchange.body, reply))
        return mr_fail(MOOR_UNAVAILABLE, "%s does not answer as an API server does",
                       exchange.server);
    return 0;
}

int mr_kube_upgrade(const mr_box *box, const char *path, const char *protocol, mr_websocket **out)
{
    server_exchange exchange = {.protocol = protocol};
    int code = exchange_with_server(box, &(mr_kube_request){.path = path}, &exchange);
    *out = exchange.socket;
    return code;
}
