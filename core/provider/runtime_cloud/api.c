#include "provider/runtime_cloud/api.h"

#include "base/base64.h"
#include "base/clock.h"
#include "base/json_write.h"
#include "io/task.h"

enum {
    CHANGE_WORK_MS = 60000,
    START_WAIT_SECONDS = 20,
    LONGEST_START_MS = 300000,
    START_POLL_MS = 50,
};

const mr_paging mr_runtime_paging = {"items", "cursor", "next"};

mr_service_request mr_runtime_change(const char *path, const char *json)
{
    mr_list *headers = mr_list_new();
    mr_list_add(headers, mr_format("Idempotency-Key: %s", mr_random_id()));
    return (mr_service_request){"POST",
                                path,
                                json,
                                .headers = mr_items(headers),
                                .repeatable = true,
                                .work_ms = CHANGE_WORK_MS};
}

const char *mr_runtime_path(const mr_box *box, const char *rest)
{
    return mr_format("/v2/sandboxes/%s%s", mr_url_escape(box->layout->reference), rest);
}

static const char *state_of(const mr_json *sandbox)
{
    return mr_json_string(mr_json_get(sandbox, "state"));
}

/* One in the state `error` failed to start, and can only be deleted. */
static int get_sandbox(const mr_box *box, int wait_seconds, const mr_json **sandbox)
{
    const char *query = wait_seconds ? mr_format("?ifState=starting&wait=%d", wait_seconds) : "";
    mr_service_request request = {.path = mr_runtime_path(box, query),
                                  .work_ms = (int64_t)wait_seconds * 1000};
    int code = mr_cloud_call(box, &request, sandbox);
    if (!code && mr_equal(state_of(*sandbox), "error"))
        return mr_fail(MOOR_NOT_FOUND, "Runtime Cloud could not start sandbox %s", box->id);
    return code == MOOR_NOT_FOUND ? mr_cloud_gone(box) : code;
}

int mr_runtime_await(const mr_box *box)
{
    int wait_seconds = 0;
    for (int64_t due = mr_now() + LONGEST_START_MS; mr_now() < due;) {
        MR_SCOPE;
        const mr_json *sandbox = NULL;
        MR_TRY(get_sandbox(box, wait_seconds, &sandbox));
        if (!mr_equal(state_of(sandbox), "starting"))
            return 0;
        MR_TRY(mr_sleep(START_POLL_MS));
        wait_seconds = START_WAIT_SECONDS;
    }
    return mr_fail(MOOR_UNAVAILABLE, "sandbox runtime/%s is still starting", box->id);
}

int mr_runtime_status(const mr_box *box, mr_box_state *state)
{
    MR_SCOPE;
    const mr_json *sandbox = NULL;
    int code = get_sandbox(box, 0, &sandbox);
    state->status = code                                    ? MOOR_SANDBOX_STATUS_GONE
                    : mr_equal(state_of(sandbox), "paused") ? MOOR_SANDBOX_STATUS_PAUSED
                                                            : MOOR_SANDBOX_STATUS_RUNNING;
    const char *end = code ? NULL : mr_json_string(mr_json_get(sandbox, "deleteAt"));
    if (end)
        mr_time_parse(end, &state->expires);
    return code == MOOR_NOT_FOUND ? 0 : code;
}

int mr_runtime_extend(const mr_box *box, int64_t expires)
{
    MR_SCOPE;
    mr_box_state state = {0};
    MR_TRY(mr_runtime_status(box, &state));
    if (state.status == MOOR_SANDBOX_STATUS_GONE)
        return mr_cloud_gone(box);
    if (state.expires >= expires)
        return 0;
    int64_t seconds = MR_MAX((expires - mr_wall_time() + 999) / 1000, 1); /* 0 would be never */
    mr_service_request request = mr_runtime_change(
        mr_runtime_path(box, ":update"), mr_json_format("{'deleteAfterSeconds':%d}", seconds));
    return mr_cloud_call(box, &request, NULL);
}

/* A sandbox that an earlier release made would wake for any command, even a poll. */
static int stop_auto_wake(const mr_box *box)
{
    if (mr_memo_of(box)->is_known)
        return 0;
    MR_SCOPE;
    const mr_json *sandbox = NULL;
    MR_TRY(get_sandbox(box, 0, &sandbox));
    if (!mr_json_is(mr_json_get(sandbox, "autoWake"), MR_JSON_FALSE)) {
        mr_service_request request =
            mr_runtime_change(mr_runtime_path(box, ":update"), "{\"autoWake\":false}");
        MR_TRY(mr_cloud_call(box, &request, NULL));
    }
    int64_t seconds = mr_json_int(mr_json_get(sandbox, "idlePauseSeconds"));
    mr_memo *memo = mr_memo_of(box);
    memo->idle_seconds = MR_MIN(MR_MAX(seconds, 0), INT32_MAX);
    memo->is_known = true;
    return 0;
}

/* A conflict is no failure if the sandbox is as it was asked to be. */
static int change_state(const mr_box *box, bool paused)
{
    MR_SCOPE;
    mr_service_request request =
        mr_runtime_change(mr_runtime_path(box, paused ? ":pause" : ":resume"), "{}");
    int code = mr_cloud_call(box, &request, NULL);
    if (code != MOOR_CONFLICT)
        return code;
    mr_failure conflict = *mr_failed();
    const mr_json *sandbox = NULL;
    MR_TRY(get_sandbox(box, 0, &sandbox));
    return mr_equal(state_of(sandbox), "paused") == paused ? 0 : mr_fail_as(&conflict);
}

int mr_runtime_pause(const mr_box *box)
{
    MR_TRY(stop_auto_wake(box));
    MR_TRY(change_state(box, true));
    mr_memo_of(box)->awake_until = MR_NEVER;
    return 0;
}

int mr_runtime_resume(const mr_box *box)
{
    MR_TRY(change_state(box, false));
    return mr_runtime_await(box);
}

/* A running one needs nothing, since the polls of whoever waits for it count as use. */
int mr_runtime_touch(const mr_box *box)
{
    mr_box_state state = {0};
    MR_TRY(mr_runtime_status(box, &state));
    bool idles = state.status == MOOR_SANDBOX_STATUS_PAUSED && !mr_pause_was_asked(box);
    return idles ? mr_runtime_resume(box) : 0;
}

static int exec_by_api(const mr_box *box, mr_attempt *attempt)
{
    if (box->passive)
        MR_TRY(stop_auto_wake(box));
    const char *body = mr_json_format("{'cmd':%j,'stdin':%s}", mr_json_strings(attempt->argv),
                                      mr_base64(attempt->input));
    mr_service_request request = {"POST", mr_runtime_path(box, ":exec"), body, .repeatable = true};
    const mr_json *process = NULL;
    int64_t sent = mr_wall_time();
    int code = mr_cloud_call(box, &request, &process);
    if (code == MOOR_CONFLICT) /* which is how a paused sandbox refuses a command */
        return mr_cloud_wake(box, attempt);
    MR_TRY(code == MOOR_NOT_FOUND ? mr_cloud_gone(box) : code);

    mr_memo *memo = mr_memo_of(box);
    memo->awake_until = sent + memo->idle_seconds * 1000;
    mr_attempt_take(attempt, process);
    return 0;
}

/* The service returns a command's output as text, and only the first MiB of it. */
const mr_exec_route mr_runtime_commands = {exec_by_api, .has_stdin = true, .input_limit = 512 << 10,
                                           .output_limit = 1 << 20};
