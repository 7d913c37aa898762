/*
 * A login goes only to its registry, and to the service that the registry names for its tokens.
 * Nothing is sent by plain HTTP, except from one address of this machine's loopback to another.
 */
#include "image/registry.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <strings.h>

#include "base/base64.h"
#include "image/login.h"

#define HUB_REGISTRY "registry-1.docker.io"
#define MANIFEST_TYPES                                                                             \
    "Accept: application/vnd.oci.image.index.v1+json, "                                            \
    "application/vnd.oci.image.manifest.v1+json, "                                                 \
    "application/vnd.docker.distribution.manifest.list.v2+json, "                                  \
    "application/vnd.docker.distribution.manifest.v2+json"

enum { REDIRECTS_MAX = 10, LOGINS_FOR_REQUEST = 2 };

/* `host` ends at a slash, or at its port. */
static bool is_loopback_host(const char *host)
{
    struct in_addr address;
    const char *name = mr_memdup(host, *host == '[' ? strcspn(host, "]") : strcspn(host, ":/"));
    return mr_equal(name, "localhost") || mr_equal(name, "[::1") ||
           (inet_pton(AF_INET, name, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

static void free_parsed_url(void *url)
{
    curl_url_cleanup(url);
}

static const char *url_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    curl_url_get(url, part, &text, 0);
    mr_defer(curl_free, text);
    return text ?: "";
}

/* Points the request at `place`, which is relative to where it pointed, if that is allowed. */
static int aim_request(const mr_registry *registry, mr_http_request *request, const char *place)
{
    CURLU *url = curl_url();
    if (!url)
        mr_out_of_memory();
    mr_defer(free_parsed_url, url);
    if (curl_url_set(url, CURLUPART_URL, request->url ?: registry->base, 0) ||
        curl_url_set(url, CURLUPART_URL, place, 0))
        return mr_fail(MOOR_INVALID, "the registry named something that is not a URL");
    const char *scheme = url_part(url, CURLUPART_SCHEME), *host = url_part(url, CURLUPART_HOST);
    bool is_near = registry->is_loopback && is_loopback_host(host);
    if (!mr_equal(scheme, "https") && !(is_near && mr_equal(scheme, "http")))
        return mr_fail(MOOR_DENIED,
                       "the registry points to %s://%.200s, and only HTTPS may go there", scheme,
                       host);
    request->url = url_part(url, CURLUPART_URL);
    request->route.proxy = is_near ? "" : NULL;
    return 0;
}

static bool speaks_tls(const char *host)
{
    MR_SCOPE;
    mr_http *http;
    mr_http_request request = {.url = mr_format("https://%s/v2/", host), .route.proxy = ""};
    return (mr_http_start(&request, &http) ?: mr_http_await(http)) != MOOR_UNAVAILABLE;
}

int mr_registry_open(const mr_reference *reference, const mr_layers *layers, mr_registry *out)
{
    const char *host = mr_equal(reference->host, "docker.io") ? HUB_REGISTRY : reference->host;
    *out = (mr_registry){reference, layers, .is_loopback = is_loopback_host(host),
                         .authorization = mr_buf_new()};
    out->base =
        mr_format("%s://%s/", !out->is_loopback || speaks_tls(host) ? "https" : "http", host);
    return mr_task_check();
}

/* A token, or a quoted string. */
static const char *take_challenge_value(const char **rest)
{
    mr_buf *value = mr_buf_new();
    bool is_quoted = **rest == '"';
    const char *at = *rest + is_quoted;
    for (; *at && !strchr(is_quoted ? "\"" : ", ", *at); at++) {
        at += is_quoted && *at == '\\' && at[1];
        mr_buf_add(value, at, 1);
    }
    *rest = at + (is_quoted && *at);
    return value->data;
}

const char *mr_challenge_get(const char *challenge, const char *name)
{
    while (*(challenge += strspn(challenge, ", "))) {
        const char *key = challenge;
        size_t size = strcspn(key, "=, ");
        challenge += size;
        if (*challenge != '=')
            continue;
        challenge++;
        const char *value = take_challenge_value(&challenge);
        if (size == strlen(name) && strncasecmp(key, name, size) == 0)
            return value;
    }
    return NULL;
}

/* NULL without a password. */
static const char *basic_header(const mr_registry_login *login)
{
    if (!login->password)
        return NULL;
    const char *pair = mr_format("%s:%s", login->user ?: "", login->password);
    return mr_format("Authorization: Basic %s", mr_base64(mr_text(pair)));
}

static const char *token_query(const mr_registry *registry, const char *challenge)
{
    mr_list *fields = mr_list_new();
    const char *service = mr_challenge_get(challenge, "service");
    const char *scope = mr_format("repository:%s:pull", registry->reference->repository);
    if (service)
        mr_list_add(fields, mr_format("service=%s", mr_url_escape(service)));
    mr_list_add(fields, mr_format("scope=%s",
                                  mr_url_escape(mr_challenge_get(challenge, "scope") ?: scope)));
    return mr_join(mr_items(fields), "&");
}

/* An identity token is OAuth's refresh token. A password goes the older way, which all take. */
static int ask_for_token(const mr_registry *registry, const char *challenge,
                         const mr_registry_login *login, const char **header)
{
    const char *realm = mr_challenge_get(challenge, "realm") ?: "";
    const char *query = token_query(registry, challenge);
    mr_http_request *request = MR_NEW(mr_http_request);
    if (!*realm)
        return mr_fail(MOOR_INVALID, "the registry wants a token, and does not say whose");
    MR_TRY(aim_request(registry, request, realm));
    if (login->token && *login->token) {
        request->method = "POST";
        request->repeatable = true;
        request->body =
            mr_text(mr_format("grant_type=refresh_token&client_id=moorage&%s&refresh_token=%s",
                              query, mr_url_escape(login->token)));
    } else {
        request->url = mr_format("%s%c%s", request->url, strchr(realm, '?') ? '&' : '?', query);
        request->headers = mr_concat(NULL, MOOR_LIST(basic_header(login)));
    }
    mr_bytes body;
    const mr_json *reply;
    MR_TRY(mr_http_fetch(request, NULL, &body));
    if (mr_json_parse(body, &reply))
        reply = NULL;
    MR_EACH (const char, key, MOOR_LIST("token", "access_token")) {
        const char *token = mr_json_string(mr_json_get(reply, key));
        if (token && *token && (*header = mr_format("Authorization: Bearer %s", token)))
            return 0;
    }
    return mr_fail(MOOR_DENIED, "the registry's service for tokens gave none");
}

static int explain_refusal(const mr_registry *registry)
{
    return mr_explain("either there is no such image, or it needs `docker login %s`",
                      registry->reference->host);
}

/* Nothing is done if another task has logged in since the request that was refused. */
static int log_in(mr_registry *registry, const char *challenge, int logins_before)
{
    MR_SCOPE;
    mr_registry_login login;
    mr_failure refusal = *mr_failed();
    MR_TRY(mr_mutex_lock(&registry->logging_in));
    if (registry->logins != logins_before)
        return 0;
    MR_TRY(mr_registry_login_find(registry->reference->name, &login));
    const char *header = basic_header(&login);
    if (strncasecmp(challenge, "Bearer", strlen("Bearer")) == 0)
        MR_TRY(ask_for_token(registry, challenge, &login, &header));
    if (!header)
        return mr_fail_as(&refusal);
    mr_buf_set(registry->authorization, mr_text(header));
    registry->logins++;
    return 0;
}

static bool is_at_registry(const mr_registry *registry, const mr_http_request *request)
{
    return mr_after(request->url, registry->base);
}

static int follow_redirects(const mr_registry *registry, mr_http_request *request,
                            const char *const *headers, mr_http **out)
{
    const char *login = registry->logins ? mr_strdup(registry->authorization->data) : NULL;
    for (int redirects = 0; redirects <= REDIRECTS_MAX; redirects++) {
        request->headers =
            mr_concat(headers, MOOR_LIST(is_at_registry(registry, request) ? login : NULL));
        int code = mr_http_open(request, out);
        if (mr_http_status(*out) / 100 != 3 || !mr_http_header(*out, "Location"))
            return code;
        MR_TRY(aim_request(registry, request, mr_http_header(*out, "Location")));
    }
    return mr_fail(MOOR_LIMIT, "the registry redirects more than %d times", REDIRECTS_MAX);
}

int mr_registry_get(mr_registry *registry, const char *kind, const char *name, int64_t from,
                    mr_http **out)
{
    const char *path = mr_format("/v2/%s/%s/%s", registry->reference->repository, kind, name);
    const char *range = from ? mr_format("Range: bytes=%" PRId64 "-", from) : NULL;
    const char *header = mr_equal(kind, "manifests") ? MANIFEST_TYPES : range;
    for (int logins = 0;; logins++) {
        mr_http_request *request = MR_NEW(mr_http_request);
        int logins_before = registry->logins;
        *out = NULL;
        MR_TRY(aim_request(registry, request, path));
        int code = follow_redirects(registry, request, MOOR_LIST(header), out);
        long status = is_at_registry(registry, request) ? mr_http_status(*out) : 0;
        if (status == 429 && code == MOOR_UNAVAILABLE)
            return mr_explain("the registry limits pulls, and a login may raise its limit");
        if (status != 401)
            return code;
        if (logins < LOGINS_FOR_REQUEST)
            code = log_in(registry, mr_http_header(*out, "WWW-Authenticate") ?: "", logins_before);
        if (code)
            return code == MOOR_DENIED ? explain_refusal(registry) : code;
    }
}
