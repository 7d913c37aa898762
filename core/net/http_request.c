/* Whole requests: what a status means, and when to try again. */
#include <stdlib.h>

#include "base/json.h"
#include "io/retry.h"
#include "net/http.h"

enum { MAX_TRIES = 6, FIRST_BACKOFF_MS = 100, LONGEST_BACKOFF_MS = 3200, PING_EVERY_MS = 10000 };
enum { MAX_ERROR_BODY = 64 * 1024, MAX_BODY = 64 << 20, QUOTED_BODY = 400 };

static int code_for_status(long status)
{
    switch (status) {
    case 401:
    case 402:
    case 403:
        return MOOR_DENIED;
    case 404:
    case 410:
        return MOOR_NOT_FOUND;
    case 409:
    case 412:
        return MOOR_CONFLICT;
    case 413:
    case 507:
        return MOOR_LIMIT;
    case 501:
        return MOOR_UNSUPPORTED;
    default:
        return status == 408 || status == 429 || status >= 500 ? MOOR_UNAVAILABLE : MOOR_INVALID;
    }
}

const char *mr_xml_next(mr_bytes *rest, const char *element)
{
    const char *tag = mr_format("<%s>", element), *limit = rest->data + rest->size;
    const char *text = memmem(rest->data, rest->size, tag, strlen(tag));
    text = text ? text + strlen(tag) : limit;
    const char *end = memchr(text, '<', (size_t)(limit - text));
    if (!end)
        return NULL;
    *rest = (mr_bytes){end, (size_t)(limit - end)};
    return mr_memdup(text, (size_t)(end - text));
}

static const char *service_message(mr_bytes body)
{
    const mr_json *json;
    if (mr_json_parse(body, &json))
        json = NULL;
    /* A registry of images gives a list of errors. */
    MR_EACH (const mr_json, error,
             ((const mr_json *[]){json, mr_json_first(mr_json_get(json, "errors")), NULL}))
        MR_EACH (const char, path, MOOR_LIST("error.message", "message", "detail", "error"))
            if (mr_json_string(mr_json_at(error, path)))
                return mr_json_string(mr_json_at(error, path));
    /* A web page, as from a proxy or a mistyped address, is named by its title. */
    MR_EACH (const char, element, MOOR_LIST("Message", "title")) {
        const char *message = mr_xml_next(&body, element);
        if (message)
            return mr_trim(mr_utf8_prefix(mr_text(message), QUOTED_BODY));
    }
    return mr_trim(mr_utf8_prefix(body, QUOTED_BODY));
}

int mr_http_refusal(const char *endpoint, long status, mr_bytes body)
{
    const char *message = status < 400 ? "redirects are not followed" : service_message(body);
    const mr_json *json = NULL;
    const mr_json *error = mr_json_parse(body, &json) ? NULL : mr_json_get(json, "error");
    const char *hint = mr_json_string(mr_json_get(error, "hint"));
    int code = mr_fail(code_for_status(status), "%s: HTTP %ld%s%s%s%s", endpoint, status,
                       *message ? ": " : "", message, hint ? " " : "", hint ? hint : "");
    return mr_json_is(mr_json_get(error, "retryable"), MR_JSON_FALSE) ? mr_no_retry(code) : code;
}

static int check_status(mr_http *http)
{
    long status = mr_http_status(http);
    if (status / 100 == 2)
        return 0;
    mr_bytes body = mr_text("");
    if (status >= 400)
        mr_http_read_all(http, MAX_ERROR_BODY, &body); /* the status alone will do */
    bool is_final = mr_equal(mr_http_header(http, "Should-Retry"), "false");
    int code = mr_http_refusal(mr_http_endpoint(http), status, body);
    return is_final ? mr_no_retry(code) : code;
}

/* A 429 says that the request was not acted on. */
static bool is_safe_to_repeat(const mr_http_request *request, const mr_http *failed)
{
    return mr_http_is_repeatable(request) || mr_http_status(failed) == 429 ||
           mr_http_was_unsent(failed);
}

static int64_t pause_before_retry(const mr_http *failed, int tries)
{
    const char *asked = mr_http_header(failed, "Retry-After");
    int64_t pause = mr_backoff(tries, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS);
    if (!asked)
        return pause;
    char *end;
    int64_t seconds = strtol(asked, &end, 10);
    if (*end)
        seconds = curl_getdate(asked, NULL) - mr_wall_time() / 1000;
    return seconds > 0 ? MR_MIN(seconds, INT32_MAX) * 1000 : pause;
}

static int try_request(const mr_http_request *request, mr_http **out, mr_bytes *body)
{
    MR_TRY(mr_http_start(request, out));
    MR_TRY(mr_http_await(*out));
    MR_TRY(check_status(*out));
    return body ? mr_http_read_all(*out, MAX_BODY, body) : 0;
}

/* After a try that found the service unavailable: the pause before the next, or MR_NEVER. */
static int64_t plan_retry(const mr_http_request *request, const mr_http *failed, int tries)
{
    bool may_repeat = !request->single_try && mr_failed()->retryable &&
                      (tries < MAX_TRIES || mr_http_status(failed) == 429) &&
                      is_safe_to_repeat(request, failed);
    return may_repeat ? pause_before_retry(failed, tries) : MR_NEVER;
}

/* Only the last try is kept, so that one which went silent does not hold its connection. */
static int try_until_done(const mr_http_request *request, mr_http **out, mr_bytes *body)
{
    mr_arena **outer = mr_scope_here();
    bool was_down = mr_outage_since() != MR_NEVER;
    mr_retry retry = mr_retry_begin();
    for (int tries = 1;; tries++) {
        MR_SCOPE;
        int code = try_request(request, out, body);
        int64_t pause = code == MOOR_UNAVAILABLE ? plan_retry(request, *out, tries) : MR_NEVER;
        if (tries == 1 && !was_down) /* a long transfer that is cut has not been an outage */
            retry.since = mr_http_last_heard(*out);
        if (code != MOOR_UNAVAILABLE && mr_http_status(*out))
            mr_outage_end();
        mr_arena *kept = mr_scope_keep();
        if (code != MOOR_UNAVAILABLE || !mr_retry_fits(&retry, pause)) {
            mr_arena_adopt(outer, kept);
            return code;
        }
        mr_arena_free(kept);
        *out = NULL;
        MR_TRY(mr_retry_sleep(&retry, pause));
    }
}

int mr_http_open(const mr_http_request *request, mr_http **out)
{
    return try_until_done(request, out, NULL);
}

int mr_http_fetch(const mr_http_request *request, mr_http **out, mr_bytes *body)
{
    mr_http *http;
    mr_bytes ignored;
    return try_until_done(request, out ? out : &http, body ? body : &ignored);
}

int64_t mr_http_ping_due(const mr_http_request *request, int64_t due)
{
    bool would_tell_sooner = request && due - mr_now() > MR_HTTP_IDLE_MS;
    return would_tell_sooner ? mr_now() + PING_EVERY_MS : MR_NEVER;
}

int mr_http_ping(const mr_http_request *request, int64_t since)
{
    MR_SCOPE;
    mr_http_request ping = {
        .url = request->ping, .idle_ms = MR_HTTP_IDLE_MS - PING_EVERY_MS, .route = request->route};
    mr_http *http;
    int code = mr_http_start(&ping, &http);
    code = code ? code : mr_http_await(http);
    if (code == MOOR_UNAVAILABLE)
        mr_outage_note(MR_MAX(since, mr_now() - MR_HTTP_IDLE_MS));
    return code;
}

const char *mr_url_escape(const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    if (!escaped)
        mr_out_of_memory();
    mr_defer(curl_free, escaped);
    return escaped;
}
