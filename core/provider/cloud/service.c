#include "provider/cloud/service.h"

#include <stdlib.h>

#include "base/json_write.h"
#include "base/table.h"

enum { DEFAULT_SILENCE_MS = 30000, SHORTEST_MASKED = 4 };

static int64_t allowed_silence(void)
{
    const char *given = mr_getenv("MOORAGE_SERVICE_TIMEOUT");
    long seconds = given ? strtol(given, NULL, 10) : 0;
    return seconds > 0 ? MR_MIN(seconds, INT32_MAX) * 1000 : DEFAULT_SILENCE_MS;
}

static mr_http_request *prepare_request(const mr_service *service,
                                        const mr_service_request *request)
{
    mr_list *headers = mr_list_new();
    if (service->secret && *service->secret)
        mr_list_add(headers, service->secret_header
                                 ? mr_format("%s: %s", service->secret_header, service->secret)
                                 : mr_format("Authorization: Bearer %s", service->secret));
    mr_list_extend(headers, service->headers);
    mr_list_extend(headers, request->headers);
    if (request->json)
        mr_list_add(headers, "Content-Type: application/json");
    mr_http_request *prepared = MR_NEW(mr_http_request);
    *prepared = (mr_http_request){
        .method = request->method,
        .url = mr_format("%s%s", service->url, request->path),
        .headers = mr_items(headers),
        .body = request->json ? mr_text(request->json) : request->body,
        .repeatable = request->repeatable,
        .single_try = request->single_try,
        .idle_ms = MR_NEVER,
    };
    if (request->work_ms != MR_NEVER) {
        prepared->idle_ms = allowed_silence();
        prepared->work_ms = request->work_ms * prepared->idle_ms / DEFAULT_SILENCE_MS;
    }
    return prepared;
}

int mr_service_mask(const mr_service *service, int code)
{
    size_t size = mr_text(service->secret).size;
    if (code && size >= SHORTEST_MASKED)
        for (char *at = mr_failed()->message; (at = strstr(at, service->secret)); at += size)
            memset(at, '*', size);
    return code == MOOR_DENIED && service->if_denied ? mr_explain("%s", service->if_denied) : code;
}

int mr_service_fetch(const mr_service *service, const mr_service_request *request, mr_http **http,
                     mr_bytes *body)
{
    const mr_http_request *prepared = prepare_request(service, request);
    int code = body ? mr_http_fetch(prepared, http, body) : mr_http_open(prepared, http);
    return mr_service_mask(service, code);
}

int mr_service_call(const mr_service *service, const mr_service_request *request, mr_http **http,
                    const mr_json **reply)
{
    mr_http *own = NULL;
    mr_bytes body = {0};
    const mr_json *json = NULL;
    http = http ? http : &own;
    MR_TRY(mr_service_fetch(service, request, http, &body));
    if (reply || service->fails_late)
        MR_TRY(mr_service_parse(*http, body, &json));
    const char *late = mr_json_string(mr_json_at(json, "error.message"));
    if (late && service->fails_late)
        return mr_service_mask(service,
                               mr_fail(MOOR_UNAVAILABLE, "%s: %s", mr_http_endpoint(*http), late));
    if (reply)
        *reply = json;
    return 0;
}

int mr_service_parse(const mr_http *http, mr_bytes body, const mr_json **reply)
{
    *reply = NULL;
    if (body.size && mr_json_parse(body, reply))
        return mr_fail(MOOR_UNAVAILABLE, "%s: the reply is not JSON: %s", mr_http_endpoint(http),
                       mr_failed()->message);
    return 0;
}

const char *mr_service_object(const char *const *map)
{
    mr_list *members = mr_list_new();
    MR_EACH (const char, entry, map)
        mr_list_add(members, mr_json_format("%s:%s", mr_map_name(entry), strchr(entry, '=') + 1));
    return mr_json_object(members);
}

int mr_service_url(const char *name, const char *given, const char **url)
{
    char *text = mr_trim(mr_text(given));
    const char *host = mr_after(text, "https://") ? text + 8 : mr_after(text, "http://");
    size_t authority = host ? strcspn(host, "/") : 0;
    if (!authority || strpbrk(text, " \t\r\n"))
        return mr_fail(MOOR_INVALID, "%s: must be a URL that starts with http:// or https://",
                       name);
    if (memchr(host, '@', authority) || strpbrk(text, "?#"))
        return mr_fail(MOOR_INVALID, "%s: is stored, so it may have no password and no query",
                       name);
    for (size_t size = strlen(text); text[size - 1] == '/';)
        text[--size] = '\0';
    *url = text;
    return 0;
}

struct mr_keyring {
    mr_arena *arena;
    mr_table *values;
};

static void free_keyring(void *keyring)
{
    mr_arena_free(((mr_keyring *)keyring)->arena);
}

mr_keyring *mr_keyring_new(void)
{
    mr_keyring *keyring = MR_NEW(mr_keyring);
    keyring->values = mr_table_new();
    mr_defer(free_keyring, keyring);
    return keyring;
}

/* A value that is replaced stays, since a request may be using it. */
void mr_keyring_keep(mr_keyring *keyring, const char *site, const char *value)
{
    if (!value || mr_equal(value, mr_table_get(keyring->values, site)))
        return;
    MR_WITHIN(&keyring->arena);
    mr_table_set(keyring->values, site, mr_strdup(value));
}

const char *mr_keyring_find(const mr_keyring *keyring, const char *site, const char *variable)
{
    const char *value = mr_table_get(keyring->values, site);
    value = value || !variable ? value : mr_getenv(variable);
    return value ? mr_trim(mr_text(value)) : NULL;
}
