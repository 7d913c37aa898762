/* E2B's control plane: the state of a sandbox, and its timer. */
#include "provider/e2b/e2b.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/json_write.h"

enum { CLOCK_ERROR_SECONDS = 2, RESUMED_STATUS = 201 };

mr_e2b_site mr_e2b_site_of(const mr_box *box)
{
    const mr_list *list = mr_split(mr_text(box->site), ' ');
    const char *const *fields = mr_items(list);
    return list->count < 2 ? (mr_e2b_site){""} : (mr_e2b_site){fields[1], fields[2]};
}

const char *mr_e2b_path(const mr_box *box, const char *rest)
{
    return mr_format("/sandboxes/%s%s", mr_url_escape(box->layout->reference), rest);
}

static void remember_access(const mr_box *box, const mr_json *sandbox, const mr_e2b_state *state)
{
    const char *token = mr_json_string(mr_json_get(sandbox, "envdAccessToken"));
    const char *domain = mr_json_string(mr_json_get(sandbox, "domain"));
    domain = domain && *domain ? domain : mr_e2b_site_of(box).domain;
    mr_memo *memo = mr_memo_of(box);
    snprintf(memo->token, sizeof memo->token, "%s", token ? token : "");
    snprintf(memo->domain, sizeof memo->domain, "%s", domain);
    memo->idle_seconds = state->has_ttl ? 0 : state->seconds;
    if (state->paused)
        mr_pause_was_asked(box);
    else if (state->has_ttl)
        memo->awake_until = state->end;
    else /* what a turn has added, another host may take back */
        memo->awake_until = MR_MIN(state->end, mr_wall_time() + state->seconds * 1000);
}

int mr_e2b_look(const mr_box *box, mr_e2b_state *state)
{
    MR_SCOPE;
    const mr_json *sandbox = NULL;
    *state = (mr_e2b_state){0};
    int code = mr_cloud_call(box, &(mr_service_request){.path = mr_e2b_path(box, "")}, &sandbox);
    MR_TRY(code == MOOR_NOT_FOUND ? mr_cloud_gone(box) : code);

    const char *ttl = mr_json_string(mr_json_at(sandbox, "metadata." MR_E2B_TTL_LABEL));
    const char *idle = mr_json_string(mr_json_at(sandbox, "metadata." MR_E2B_IDLE_LABEL));
    const char *end = mr_json_string(mr_json_get(sandbox, "endAt"));
    if (!(ttl || idle) || !end || !mr_time_parse(end, &state->end))
        return mr_fail(MOOR_UNAVAILABLE, "E2B described sandbox %s without its timer", box->id);
    state->paused = mr_equal(mr_json_string(mr_json_get(sandbox, "state")), "paused");
    state->has_ttl = ttl != NULL;
    state->seconds = strtol(ttl ? ttl : idle, NULL, 10);
    state->seconds = MR_MIN(MR_MAX(state->seconds, 1), INT32_MAX);
    state->public_ports =
        !mr_json_is(mr_json_at(sandbox, "network.allowPublicTraffic"), MR_JSON_FALSE);
    remember_access(box, sandbox, state);
    return 0;
}

/* `connect` resumes, and never shortens the timer. `timeout` sets it, and never resumes. */
static mr_service_request timer_request(const mr_box *box, bool connects, int64_t seconds)
{
    const char *path =
        connects ? mr_format("/v2%s", mr_e2b_path(box, "/connect")) : mr_e2b_path(box, "/timeout");
    return (mr_service_request){"POST", path, mr_json_format("{'timeout':%d}", seconds),
                                .repeatable = true, .work_ms = MR_E2B_WORK_MS};
}

static int set_timer(const mr_box *box, int64_t seconds, mr_e2b_state *state)
{
    mr_service_request request = timer_request(box, false, seconds);
    MR_TRY(mr_cloud_call(box, &request, NULL));
    return mr_e2b_look(box, state); /* the account's plan may have cut it short */
}

/*
 * A time to live that is running must not grow, so it is given what is left of it. If another host
 * pauses the sandbox meanwhile, that resumes it, and then its time starts afresh.
 */
int mr_e2b_wake(const mr_box *box, const mr_json **reply)
{
    mr_e2b_state state;
    mr_service service;
    mr_http *http = NULL;
    MR_TRY(mr_e2b_look(box, &state));
    bool is_running_out = state.has_ttl && !state.paused;
    int64_t left = MR_MAX((state.end - mr_wall_time()) / 1000 - CLOCK_ERROR_SECONDS, 1);
    mr_service_request request =
        timer_request(box, true, is_running_out ? MR_MIN(left, state.seconds) : state.seconds);
    MR_TRY(mr_cloud_service(box, &service));
    MR_TRY(mr_service_call(&service, &request, &http, reply));
    if (is_running_out && mr_http_status(http) == RESUMED_STATUS)
        return set_timer(box, state.seconds, &state);
    return mr_e2b_look(box, &state);
}

int mr_e2b_resume(const mr_box *box)
{
    return mr_e2b_wake(box, NULL);
}

int mr_e2b_status(const mr_box *box, mr_box_state *state)
{
    mr_e2b_state seen;
    int code = mr_e2b_look(box, &seen);
    state->status = code          ? MOOR_SANDBOX_STATUS_GONE
                    : seen.paused ? MOOR_SANDBOX_STATUS_PAUSED
                                  : MOOR_SANDBOX_STATUS_RUNNING;
    state->expires = seen.has_ttl && !seen.paused ? seen.end : 0;
    return code == MOOR_NOT_FOUND ? 0 : code;
}

/* A conflict means that it is paused already. */
int mr_e2b_pause(const mr_box *box)
{
    mr_service_request request = {"POST", mr_e2b_path(box, "/pause"), "{}", .repeatable = true,
                                  .work_ms = MR_E2B_WORK_MS};
    int code = mr_cloud_call(box, &request, NULL);
    if (code && code != MOOR_CONFLICT)
        return code;
    mr_memo_of(box)->awake_until = MR_NEVER;
    return 0;
}

/* The timer of a paused sandbox is stopped, and starts afresh when it wakes. */
int mr_e2b_extend(const mr_box *box, int64_t expires)
{
    mr_e2b_state state;
    MR_TRY(mr_e2b_look(box, &state));
    int64_t seconds = (expires - mr_wall_time() + 999) / 1000;
    if (state.paused && seconds > state.seconds)
        return mr_fail(MOOR_CONFLICT,
                       "sandbox e2b/%s is paused, so its time to live has stopped: "
                       "resume it first",
                       box->id);
    if (state.paused || state.end >= expires)
        return 0;
    MR_TRY(set_timer(box, seconds, &state));
    if ((expires - state.end) / 1000 > CLOCK_ERROR_SECONDS)
        return mr_fail(MOOR_LIMIT, "your plan at E2B lets sandbox e2b/%s live only %lld s more",
                       box->id, (long long)MR_MAX(state.end - mr_wall_time(), 0) / 1000);
    return 0;
}

int mr_e2b_touch(const mr_box *box)
{
    mr_e2b_state state;
    MR_TRY(mr_e2b_look(box, &state));
    if (state.paused)
        return mr_pause_was_asked(box) ? 0 : mr_e2b_resume(box);
    bool is_ahead = state.end > mr_wall_time() + state.seconds * 1000;
    return is_ahead ? 0 : set_timer(box, state.seconds, &state);
}

/* E2B cuts the timer down to what the account's plan allows. */
int mr_e2b_stay_awake(const mr_box *box, int64_t seconds)
{
    mr_e2b_state state;
    MR_TRY(mr_e2b_look(box, &state));
    if (!seconds && (state.paused || state.end <= mr_wall_time() + state.seconds * 1000))
        return 0;
    if (state.paused && box->passive)
        return mr_fail(MOOR_UNAVAILABLE, "sandbox e2b/%s is paused", box->id);
    if (state.paused)
        MR_TRY(mr_e2b_resume(box));
    mr_service_request request = timer_request(box, false, seconds + state.seconds);
    return mr_cloud_call(box, &request, NULL);
}
