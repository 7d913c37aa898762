/* Steering the agent itself: its settings, a restart, and requests that Moorage has no name for. */
#include "session/acp.h"
#include "session/cursor.h"
#include "session/operations.h"

static int restart_change(mr_session *session, mr_step *step, void *unused)
{
    (void)unused;
    MR_TRY(mr_session_check(session));
    MR_TRY(mr_session_reach(session));
    if (step->state->run->phase == MR_STOPPED)
        mr_acp_start(step, mr_random_id());
    return 0;
}

/* Starts the agent again if it has ended, and waits until it is ready. */
static int use_agent(mr_host *host, const char *id, mr_session **session)
{
    MR_TRY(mr_session_use(host, id, session));
    MR_TRY(mr_session_catch_up(*session));
    MR_TRY(mr_session_change(*session, restart_change, NULL));
    MR_TRY(mr_session_check(*session));
    return mr_session_await_start(*session);
}

static int stop_idle_change(mr_session *session, mr_step *step, void *unused)
{
    (void)unused;
    MR_TRY(mr_session_check(session));
    if (mr_length(step->state->turns))
        return mr_fail(MOOR_CONFLICT, "session \"%s\" is in a turn: wait for it, or cancel it",
                       session->id);
    mr_acp_stop(step, MOOR_CANCELLED, "the agent was stopped, to be started again");
    return 0;
}

int mr_session_restart(mr_host *host, const moor_session *self)
{
    mr_session *session;
    MR_TRY(mr_session_use(host, self->id, &session));
    MR_TRY(mr_session_catch_up(session));
    MR_TRY(mr_session_change(session, stop_idle_change, NULL));
    return use_agent(host, self->id, &session);
}

int mr_session_settings(mr_host *host, const moor_session *self, moor_setting_callback each,
                        void *payload)
{
    mr_session *session;
    MR_TRY(mr_session_use(host, self->id, &session));
    MR_TRY(mr_session_try_catch_up(session));
    const mr_session_state *state = mr_copy(mr_session_kind.type, session->state);
    MR_EACH (const mr_offer, offer, state->offers)
        MR_TRY(each(offer->setting, payload));
    return 0;
}

static int setting_change(mr_session *session, mr_step *step, void *entry)
{
    MR_TRY(mr_session_check(session));
    return mr_acp_set(step, mr_map_name(entry), strchr(entry, '=') + 1);
}

/* One at a time, since a new model changes what else is offered. */
int mr_session_configure(mr_host *host, const moor_session *self,
                         const moor_configure_options *options)
{
    mr_session *session;
    MR_TRY(use_agent(host, self->id, &session));
    MR_EACH (const char, entry, mr_order_settings(options)) {
        MR_TRY(mr_session_change(session, setting_change, (void *)entry));
        MR_TRY(mr_session_check(session));
        while (session->state->run->setup_call)
            MR_TRY(mr_session_wait(session));
        const mr_run *run = session->state->run;
        if (run->error || run->refusal)
            return mr_fail_with(run->error ? run->error : run->refusal);
    }
    return 0;
}

typedef struct {
    const char *method;
    const mr_json *params;
    int64_t id;
    mr_cursor cursor;
    mr_arena **scope;
    moor_call_result *result;
} raw_call;

static int call_change(mr_session *session, mr_step *step, void *arg)
{
    raw_call *call = arg;
    MR_TRY(mr_session_check(session));
    MR_TRY(mr_session_reach(session));
    if (step->state->run->phase != MR_READY)
        return mr_fail(MOOR_AGENT, "the agent has ended");

    mr_json params = *call->params;
    mr_json id = {MR_JSON_STRING, mr_text("sessionId"), mr_text(step->state->agent_session), NULL,
                  params.first};
    if (!mr_json_get(&params, "sessionId"))
        params.first = &id;
    mr_bytes text = mr_mask_json(session->reach.mask, mr_text(mr_json_text(&params)));
    call->id = mr_step_call(step, mr_step_turn(step), call->method, text.data);
    call->cursor.after = step->state->last_seq;
    return 0;
}

/* Ids mean nothing outside a run, so the search ends where the run does. */
static int look_for_reply(const moor_event *event, void *arg)
{
    raw_call *call = arg;
    const mr_json *message;
    if (event->type != MOOR_EVENT_TYPE_OTHER || mr_json_parse(mr_text(event->message), &message))
        return 0;
    if (event->from == MOOR_SOURCE_SYSTEM &&
        mr_equal(mr_json_string(mr_json_get(message, "type")), "agent_stopped"))
        return mr_fail(MOOR_AGENT, "%s", mr_acp_error_text(mr_json_get(message, "error")));
    if (event->from != MOOR_SOURCE_AGENT || mr_json_get(message, "method") ||
        mr_json_int(mr_json_get(message, "id")) != call->id)
        return 0;

    enum { METHOD_NOT_FOUND = -32601 };
    const mr_json *error = mr_json_get(message, "error");
    if (error && error->kind != MR_JSON_NULL)
        return mr_fail(mr_json_int(mr_json_get(error, "code")) == METHOD_NOT_FOUND
                           ? MOOR_UNSUPPORTED
                           : MOOR_AGENT,
                       "the agent failed %s: %s", call->method, mr_acp_error_text(error));
    MR_WITHIN(call->scope);
    call->result->result = mr_json_text(mr_json_get(message, "result"));
    call->cursor.last = event->seq;
    return 0;
}

int mr_session_call(mr_host *host, const moor_session *self, const char *method,
                    const moor_session_call_options *options, moor_call_result *out)
{
    raw_call call = {.method = method, .scope = mr_scope_here(), .result = out};
    if (mr_equal(method, "session/prompt"))
        return mr_fail(MOOR_INVALID,
                       "method: a prompt is sent with `prompt`, which makes it a turn");
    MR_TRY(mr_json_parse(mr_text(options->params ? options->params : "{}"), &call.params));
    if (call.params->kind != MR_JSON_OBJECT)
        return mr_fail(MOOR_INVALID, "params: must be an object");

    mr_session *session;
    MR_TRY(use_agent(host, self->id, &session));
    call.cursor = (mr_cursor){session, mr_strdup(session->state->log), .last = MR_NEVER,
                              .each = look_for_reply, .payload = &call};
    MR_TRY(mr_session_change(session, call_change, &call));
    return mr_cursor_follow(&call.cursor);
}
