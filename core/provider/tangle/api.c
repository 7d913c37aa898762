#include "provider/tangle/api.h"

#include "io/retry.h"

enum { FIRST_LOOK_PAUSE_MS = 100, LONGEST_LOOK_PAUSE_MS = 2000, MOST_MENDS = 8 };

const char *mr_tangle_id(const mr_box *box)
{
    const char *direct = mr_after(box->layout->reference, MR_TANGLE_DIRECT);
    return direct ? direct : box->layout->reference;
}

const char *mr_tangle_path(const mr_box *box, const char *rest)
{
    return mr_format("/v1/sandboxes/%s%s", mr_url_escape(mr_tangle_id(box)), rest);
}

const char *mr_tangle_text(const mr_json *object, const char *const *paths)
{
    MR_EACH (const char, path, paths)
        if (mr_json_string(mr_json_at(object, path)))
            return mr_json_string(mr_json_at(object, path));
    return NULL;
}

static int reach_platform(const mr_box *box, mr_tangle_level level, mr_service *service)
{
    MR_TRY(mr_cloud_service(box, service));
    const char *below = level == MR_TANGLE_SANDBOX ? "" : "/runtime";
    service->url = mr_format("%s%s", service->url,
                             level == MR_TANGLE_ACCOUNT ? "/v1" : mr_tangle_path(box, below));
    return 0;
}

static bool is_direct(const mr_box *box, mr_tangle_level level)
{
    return level == MR_TANGLE_RUNTIME && mr_after(box->layout->reference, MR_TANGLE_DIRECT);
}

/* The runtime's URL, a space and its token. */
static const char *known_runtime(const mr_box *box)
{
    return mr_keyring_find(mr_cloud_of(box->provider)->addresses, mr_tangle_id(box), NULL);
}

/* A description with no URL, as while it restarts, leaves the last one in use. */
static int note_runtime(const mr_box *box, const mr_json *connection)
{
    const char *url = mr_tangle_text(connection, MOOR_LIST("runtimeUrl", "sidecarUrl"));
    const char *token = mr_tangle_text(connection, MOOR_LIST("authToken"));
    if (!url || !is_direct(box, MR_TANGLE_RUNTIME))
        return 0;
    MR_TRY(mr_service_url("the runtime's URL", url, &url));
    if (mr_after(box->site, "https:") && !mr_after(url, "https:"))
        return mr_fail(MOOR_DENIED, "the runtime's URL, %s, would carry its token without TLS",
                       url);
    mr_keyring_keep(mr_cloud_of(box->provider)->addresses, mr_tangle_id(box),
                    mr_format("%s %s", url, token ? token : ""));
    return 0;
}

static int reach_runtime(const mr_box *box, mr_service *service)
{
    if (!known_runtime(box))
        MR_TRY(mr_tangle_look(box, &(mr_box_state){0}, NULL));
    const char *known = known_runtime(box);
    if (!known)
        return mr_fail(MOOR_UNAVAILABLE, "Tangle gives no URL for the runtime of %s",
                       mr_tangle_id(box));
    size_t size = strcspn(known, " ");
    *service = (mr_service){mr_memdup(known, size), mr_trim(mr_text(known + size))};
    return 0;
}

static moor_sandbox_status status_named(const char *name)
{
    if (mr_equal(name, "running"))
        return MOOR_SANDBOX_STATUS_RUNNING;
    bool gone = name && mr_contains(MOOR_LIST("failed", "expired", "deleted"), name);
    return gone ? MOOR_SANDBOX_STATUS_GONE : MOOR_SANDBOX_STATUS_STOPPED;
}

int mr_tangle_look(const mr_box *box, mr_box_state *state, const mr_json **info)
{
    const mr_json *found = NULL;
    int code = mr_cloud_call(box, &(mr_service_request){.path = mr_tangle_path(box, "")}, &found);
    if (code && code != MOOR_NOT_FOUND)
        return code;
    state->status = status_named(code ? "deleted" : mr_tangle_text(found, MOOR_LIST("status")));
    const char *expires = mr_tangle_text(found, MOOR_LIST("expiresAt"));
    if (expires)
        mr_time_parse(expires, &state->expires);
    if (info)
        *info = found;
    return note_runtime(box, mr_json_get(found, "connection"));
}

static int fail_as_gone(const mr_box *box, const mr_json *info)
{
    const char *why = mr_tangle_text(info, MOOR_LIST("error", "error.message", "status"));
    return mr_fail(MOOR_NOT_FOUND, "Tangle's sandbox %s is gone%s%s", mr_tangle_id(box),
                   why ? ": " : "", why ? why : "");
}

/* A conflict means that somebody else is resuming it. */
static int ask_to_resume(const mr_box *box)
{
    mr_service_request request = {"POST", mr_tangle_path(box, "/resume"), .repeatable = true};
    int code = mr_cloud_call(box, &request, NULL);
    return code == MOOR_CONFLICT ? 0 : code;
}

int mr_tangle_start(const mr_box *box)
{
    int64_t due = mr_now() + MR_TANGLE_SLOW_MS;
    for (int looks = 1; mr_now() < due; looks++) {
        MR_SCOPE;
        mr_box_state state = {0};
        const mr_json *info = NULL;
        MR_TRY(mr_tangle_look(box, &state, &info));
        if (state.status == MOOR_SANDBOX_STATUS_RUNNING)
            return 0;
        if (state.status == MOOR_SANDBOX_STATUS_GONE)
            return fail_as_gone(box, info);
        if (mr_equal(mr_tangle_text(info, MOOR_LIST("status")), "stopped"))
            MR_TRY(ask_to_resume(box));
        MR_TRY(mr_sleep(mr_backoff(looks, FIRST_LOOK_PAUSE_MS, LONGEST_LOOK_PAUSE_MS)));
    }
    return mr_fail(MOOR_UNAVAILABLE, "Tangle's sandbox %s did not start within %d s",
                   mr_tangle_id(box), MR_TANGLE_SLOW_MS / 1000);
}

/*
 * Succeeds if it has mended why the runtime refused: a stop, or an old URL or token. `used` is the
 * runtime as it was known, if that was reached directly.
 */
static int mend_runtime(const mr_box *box, const char *used, bool is_safe_to_repeat)
{
    mr_failure refusal = *mr_failed();
    mr_box_state state = {0};
    const mr_json *info = NULL;
    MR_TRY(mr_tangle_look(box, &state, &info));
    if (state.status == MOOR_SANDBOX_STATUS_GONE)
        return fail_as_gone(box, info);
    bool stopped = state.status == MOOR_SANDBOX_STATUS_STOPPED;
    if (stopped && box->passive)
        return mr_no_retry(
            mr_fail(MOOR_UNAVAILABLE, "Tangle's sandbox %s is stopped", mr_tangle_id(box)));
    if (stopped)
        MR_TRY(mr_tangle_start(box));
    bool renewed = used && !mr_equal(used, known_runtime(box));
    return (stopped || renewed) && is_safe_to_repeat ? 0 : mr_fail_as(&refusal);
}

/* A new token may itself be replaced before it is used. */
int mr_tangle_fetch(const mr_box *box, mr_tangle_level level, const mr_service_request *request,
                    mr_http **http, mr_bytes *body)
{
    bool direct = is_direct(box, level);
    mr_retry retry = mr_retry_begin();
    for (int mends = 0;; mends++) {
        mr_service service = {0};
        *http = NULL;
        int code = direct ? reach_runtime(box, &service) : reach_platform(box, level, &service);
        const char *used = direct && !code ? known_runtime(box) : NULL;
        code = code ? code : mr_service_fetch(&service, request, http, body);
        bool is_malformed = code == MOOR_INVALID && !mr_http_status(*http);
        if (!code || is_malformed || level < MR_TANGLE_GATEWAY || mends == MOST_MENDS)
            return code;
        if (code == MOOR_UNAVAILABLE && mends)
            MR_TRY(mr_retry_after(&retry, 0));
        MR_TRY(mend_runtime(box, used, request->repeatable || !mr_http_may_have_acted(*http)));
    }
}

int mr_tangle_call(const mr_box *box, mr_tangle_level level, const mr_service_request *request,
                   const mr_json **reply)
{
    mr_bytes body = {0};
    mr_http *http = NULL;
    MR_TRY(mr_tangle_fetch(box, level, request, &http, &body));
    return reply ? mr_service_parse(http, body, reply) : 0;
}
