/* Steering the agent itself: its settings, a restart, and requests that Moorage has no name for. */
#include "session/acp/acp.h"
#include "session/cursor.h"
#include "session/profile/denials.h"
#include "session/profile/profile.h"

static int restart_change(mr_session *session, mr_step *step, void *unused)
{
    (void)unused;
    MR_TRY(mr_session_check(session));
    MR_TRY(mr_session_link(session));
    if (step->state->run->phase == MR_STOPPED)
        mr_acp_start(step, mr_random_id());
    return 0;
}

int mr_session_need_agent(mr_session *session)
{
    MR_TRY(mr_session_catch_up(session));
    MR_TRY(mr_session_change(session, restart_change, NULL));
    MR_TRY(mr_session_check(session));
    if (session->state->run->setup_call)
        MR_TRY(mr_session_wake_sandbox(session));
    return mr_session_await_start(session);
}

typedef struct {
    mr_session_profile *installed; /* NULL if it stays as it is */
    const char *const *secrets;
} restart_order;

static void take_new_profile(mr_step *step, const moor_profile *profile)
{
    mr_session_state *state = step->state;
    if (profile->model)
        state->settings = mr_map_with(state->settings, "model", profile->model);
    if (mr_length(profile->rules))
        state->rules = profile->rules;
    if (profile->permissions)
        mr_acp_set_permissions(step, profile->permissions);
}

static int stop_idle_change(mr_session *session, mr_step *step, void *arg)
{
    const restart_order *order = arg;
    MR_TRY(mr_session_check_idle(session));
    mr_acp_stop(step, MOOR_CANCELLED, "the agent was stopped, to be started again");
    step->state->secret_names = mr_union(step->state->secret_names, mr_map_names(order->secrets));
    step->changed = true;
    if (order->installed)
        mr_session_profile_adopt(step, order->installed);
    if (order->installed && order->installed->is_new)
        take_new_profile(step, order->installed->profile);
    return mr_rules_check(step->state, step->state->rules);
}

/* All that can be refused is, before the agent is stopped. */
static int prepare_restart(mr_session *session, const moor_restart_options *options,
                           restart_order *order)
{
    mr_sandbox *sandbox;
    mr_session_profile_order wanted = {options->profile, options->profile_file, options->tools};
    MR_TRY(mr_session_check_idle(session));
    const mr_session_state *state = mr_copy(mr_session_kind.type, session->state);
    MR_TRY(mr_check_variables(options->secrets, "secrets"));
    MR_TRY(mr_sandbox_load(session->client, state->sandbox, &sandbox));
    if (wanted.profile || wanted.profile_file || wanted.tools) {
        MR_TRY(mr_session_profile_plan(session, &wanted, &order->installed));
        const char *const *names = mr_union(state->secret_names, mr_map_names(options->secrets));
        MR_TRY(
            mr_session_profile_check_secrets(order->installed, sandbox, names, options->secrets));
    }
    if (mr_length(options->secrets) == 0)
        return 0;
    return mr_secrets_add(sandbox, mr_session_secrets_file(session->id), options->secrets);
}

int mr_session_restart(mr_session *session, const moor_restart_options *options)
{
    restart_order order = {.secrets = options->secrets};
    MR_TRY(mr_session_catch_up(session));
    MR_TRY(prepare_restart(session, options, &order));
    MR_TRY(mr_session_change(session, stop_idle_change, &order));
    return mr_session_need_agent(session);
}

int mr_session_settings(mr_session *session, moor_setting_callback each, void *payload)
{
    MR_TRY(mr_session_try_catch_up(session));
    const mr_session_state *state = mr_copy(mr_session_kind.type, session->state);
    MR_EACH (const mr_offer, offer, state->offers)
        MR_TRY(each(offer->setting, payload));
    return 0;
}

static int setting_change(mr_session *session, mr_step *step, void *entry)
{
    MR_TRY(mr_session_check(session));
    MR_TRY(mr_acp_set(step, mr_map_name(entry), strchr(entry, '=') + 1));
    return mr_rules_check(step->state, step->state->rules);
}

/* One at a time, since a new model changes what else is offered. */
int mr_session_configure(mr_session *session, const moor_configure_options *options)
{
    MR_TRY(mr_session_need_agent(session));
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
    MR_TRY(mr_session_link(session));
    if (step->state->run->phase != MR_READY)
        return mr_fail(MOOR_AGENT, "the agent has ended");

    mr_json params = *call->params;
    mr_json id = {MR_JSON_STRING, mr_text("sessionId"), mr_text(step->state->agent_session), NULL,
                  params.first};
    if (!mr_json_get(&params, "sessionId"))
        params.first = &id;
    MR_TRY(mr_mask_refuse(session->link.mask, "the request", mr_json_text(call->params)));
    call->id = mr_step_call(step, mr_step_turn(step), call->method, mr_json_text(&params));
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
    if (event->from == MOOR_SOURCE_SYSTEM &&
        mr_json_int(mr_json_get(message, "reply_to")) == call->id)
        return mr_fail(MOOR_AGENT, "the agent's reply to %s was unreadable: %s", call->method,
                       mr_json_string(mr_json_get(message, "reason")));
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

int mr_session_call(mr_session *session, const char *method,
                    const moor_session_call_options *options, moor_call_result *out)
{
    raw_call call = {.method = method, .scope = mr_scope_here(), .result = out};
    if (mr_equal(method, "session/prompt"))
        return mr_fail(MOOR_INVALID,
                       "method: a prompt is sent with `prompt`, which makes it a turn");
    MR_TRY(mr_json_parse(mr_text(options->params ? options->params : "{}"), &call.params));
    if (call.params->kind != MR_JSON_OBJECT)
        return mr_fail(MOOR_INVALID, "params: must be an object");

    MR_TRY(mr_session_need_agent(session));
    call.cursor = (mr_cursor){session, mr_strdup(session->state->log), .last = MR_NEVER,
                              .each = look_for_reply, .payload = &call};
    MR_TRY(mr_session_change(session, call_change, &call));
    return mr_cursor_follow(&call.cursor);
}
