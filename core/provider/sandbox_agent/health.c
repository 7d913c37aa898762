#include "provider/sandbox_agent/health.h"

#include "io/child.h"
#include "io/retry.h"

enum {
    FIRST_CHECK_PAUSE_MS = 500,
    LONGEST_CHECK_PAUSE_MS = 15000,
    FAILURES_BEFORE_RESTART = 3,
    HOPELESS_MS = 90000,
    LEAST_WAIT_SECONDS = 8,
};

int mr_health_check(const mr_service *server)
{
    MR_SCOPE;
    const mr_json *reply = NULL;
    mr_service_request request = {.path = "/v1/health", .single_try = true};
    int code = mr_service_call(server, &request, NULL, &reply);
    if (code == MOOR_NOT_FOUND) /* as a gateway answers for a port that is not yet open */
        return mr_fail(MOOR_UNAVAILABLE, "%s", mr_failed()->message);
    if (!code && !mr_equal(mr_json_string(mr_json_get(reply, "status")), "ok"))
        return mr_fail(MOOR_UNAVAILABLE, "%s/v1/health does not say \"ok\"", server->url);
    return code;
}

static int ask_for_restart(const mr_agent_server *server, const char *reason)
{
    const moor_outage *outage = MOOR_INIT(moor_outage, .url = server->service.url,
                                          .sandbox = server->sandbox, .reason = reason);
    if (server->hook)
        return server->hook->restart(server->hook->self, outage);
    const char *command = mr_getenv("MOORAGE_RESTART_COMMAND");
    if (!command)
        return 0;
    moor_exec_result result;
    MR_TRY(mr_child_run(MOOR_LIST("sh", "-c", command, "sh", outage->url, outage->sandbox), NULL,
                        &result));
    return mr_expect_success(&result, "$MOORAGE_RESTART_COMMAND");
}

/* What went wrong most lately, for the error at the end. */
typedef struct {
    mr_buf *check, *restart;
} health_troubles;

static void note_trouble(mr_buf *trouble, const char *lead, int code)
{
    mr_buf_resize(trouble, 0);
    if (code)
        mr_buf_printf(trouble, "%s%s", lead, mr_failed()->message);
}

static int check_until_healthy(const mr_agent_server *server, const health_troubles *troubles)
{
    MR_SCOPE;
    /* The time that a failed request has taken counts, but leaves room for a restart. */
    int64_t due = mr_after_seconds(MR_MIN(mr_outage_since(), mr_now()), server->health_timeout);
    mr_deadline(MR_MAX(due, mr_in_seconds(MR_MIN(server->health_timeout, LEAST_WAIT_SECONDS))));
    MR_TRY(mr_mutex_lock(&server->health->checking));
    mr_retry retry = mr_retry_begin();
    for (int failures = 1;; failures++) {
        MR_SCOPE;
        int code = mr_health_check(&server->service);
        if (code != MOOR_UNAVAILABLE)
            return code;
        note_trouble(troubles->check, "", code);
        server->health->failures++;
        if (failures == 1)
            MR_TRY(mr_report(&server->progress, "wait",
                             mr_format("Waiting up to %g s for the server: %s",
                                       server->health_timeout, troubles->check->data)));
        if (failures % FAILURES_BEFORE_RESTART == 0)
            note_trouble(troubles->restart,
                         "; the restart failed: ", ask_for_restart(server, troubles->check->data));
        MR_TRY(mr_retry_sleep(&retry,
                              mr_backoff(failures, FIRST_CHECK_PAUSE_MS, LONGEST_CHECK_PAUSE_MS)));
    }
}

int mr_health_await(const mr_agent_server *server)
{
    MR_SCOPE;
    health_troubles troubles = {mr_buf_new(), mr_buf_new()};
    mr_buf_printf(troubles.check, "%s gave no answer", server->service.url);
    mr_retry whole = mr_retry_begin();
    int code = check_until_healthy(server, &troubles);
    if (!code)
        server->health->given_up = 0;
    if (code != MOOR_DEADLINE)
        return code;
    MR_TRY(mr_task_check()); /* the caller's own deadline */
    server->health->given_up = mr_now();
    mr_outage_note(whole.since); /* or a long pause would give the clean-up a budget of its own */
    return mr_fail(MOOR_UNAVAILABLE, "the sandbox-agent server was not healthy within %g s: %s%s",
                   server->health_timeout, troubles.check->data, troubles.restart->data);
}

bool mr_health_is_hopeless(const mr_health *health)
{
    return health->given_up && mr_now() < health->given_up + HOPELESS_MS;
}
