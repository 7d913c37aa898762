#include "session/acp.h"

enum { QUOTED_START = 4096, LONGEST_SESSION_ID = 1024, INVALID_REQUEST = -32600 };

static void call_setup(mr_step *step, const char *method, const char *params)
{
    mr_run *run = step->state->run;
    run->setup_method = method;
    run->setup_call = mr_step_call(step, NULL, method, params);
}

void mr_acp_start(mr_step *step, const char *run_id)
{
    mr_run *run = step->state->run = MR_NEW(mr_run);
    run->id = run_id;
    run->phase = MR_STARTING;
    call_setup(step, "initialize",
               mr_json_format("{'protocolVersion':1,'clientInfo':{'name':'moorage','version':%s},"
                              "'clientCapabilities':{}}",
                              MOOR_VERSION));
}

void mr_acp_stop(mr_step *step, int code, const char *why)
{
    mr_run *run = step->state->run;
    if (run->phase == MR_STOPPED)
        return;
    run->phase = MR_STOPPED;
    run->error = mr_step_error(step, code, why);
    run->requests = NULL;
    run->setup_call = 0;
    mr_step_log(step, MOOR_SOURCE_SYSTEM, mr_step_turn(step),
                mr_text(mr_json_format("{'type':'agent_stopped','error':%j}",
                                       mr_encode_text(&mr_error_type, run->error))));
    while (mr_length(step->state->turns))
        mr_acp_fail_turn(step, step->state->turns[0], run->error);
}

/* Makes the next call that brings the agent in line with the session, if one is needed. */
static void configure_agent(mr_step *step)
{
    mr_session_state *state = step->state;
    mr_run *run = state->run;
    if (run->phase == MR_STOPPED || run->setup_call)
        return;
    const char *mode =
        state->permissions == MOOR_PERMISSIONS_ALLOW ? state->allow_mode : state->ask_mode;
    if (!mode || mr_equal(mode, run->mode)) {
        run->phase = MR_READY;
        return;
    }
    run->mode = mode;
    call_setup(step, "session/set_mode",
               mr_json_format("{'sessionId':%s,'modeId':%s}", state->agent_session, mode));
}

void mr_acp_set_permissions(mr_step *step, moor_permissions permissions)
{
    step->changed |= step->state->permissions != permissions;
    step->state->permissions = permissions;
    configure_agent(step);
    mr_acp_apply_policy(step);
}

static void open_agent_session(mr_step *step, const mr_json *agent)
{
    const mr_session_state *state = step->state;
    const mr_json *version = mr_json_get(agent, "protocolVersion");
    const char *again = mr_json_format("{'sessionId':%s,'cwd':%s,'mcpServers':[]}",
                                       state->agent_session, step->workspace);
    if (version && mr_json_int(version) != 1)
        mr_acp_stop(step, MOOR_UNSUPPORTED,
                    mr_format("the agent speaks ACP version %.20s, not 1", mr_json_text(version)));
    else if (!state->has_history)
        call_setup(step, "session/new",
                   mr_json_format("{'cwd':%s,'mcpServers':[]}", step->workspace));
    else if (mr_json_is(mr_json_at(agent, "agentCapabilities.sessionCapabilities.resume"),
                        MR_JSON_OBJECT))
        call_setup(step, "session/resume", again);
    else if (mr_json_is(mr_json_at(agent, "agentCapabilities.loadSession"), MR_JSON_TRUE))
        call_setup(step, "session/load", again);
    else
        mr_acp_stop(step, MOOR_UNSUPPORTED,
                    "the agent has ended, and cannot take up its conversation again; "
                    "start a new session");
}

static void setup_returned(mr_step *step, const mr_json *result)
{
    mr_session_state *state = step->state;
    const char *method = state->run->setup_method;
    state->run->setup_call = 0;
    if (mr_equal(method, "initialize")) {
        open_agent_session(step, result);
        return;
    }
    if (mr_equal(method, "session/new")) {
        const char *id = mr_json_string(mr_json_get(result, "sessionId"));
        if (!id || strlen(id) > LONGEST_SESSION_ID)
            mr_acp_stop(step, MOOR_AGENT, "the agent's reply to session/new has no sessionId");
        else
            state->agent_session = id;
    }
    configure_agent(step);
}

static void call_failed(mr_step *step, int64_t id, int code, const char *why)
{
    const mr_run *run = step->state->run;
    if (id && id == run->setup_call)
        mr_acp_stop(step, code, mr_format("the agent failed %s: %s", run->setup_method, why));
    else if (id && id == run->prompt_call)
        mr_acp_fail_turn(step, step->state->turns[0],
                         mr_step_error(step, code, mr_format("the agent failed: %s", why)));
}

/* Agents often put the cause in `data`, under a message such as "Internal error". */
static const char *error_text(const mr_json *error)
{
    const char *message = mr_json_string(mr_json_get(error, "message"));
    const mr_json *data = mr_json_get(error, "data");
    if (!message)
        return mr_json_text(error);
    if (!data || data->kind == MR_JSON_NULL)
        return message;
    return mr_format("%s (%s)", message,
                     mr_json_string(data) ? data->text.data : mr_json_text(data));
}

static void take_response(mr_step *step, const mr_json *message)
{
    enum { AUTH_REQUIRED = -32000 };
    const mr_run *run = step->state->run;
    const mr_json *error = mr_json_get(message, "error"), *result = mr_json_get(message, "result");
    int64_t id = mr_json_int(mr_json_get(message, "id"));
    if (error && error->kind != MR_JSON_NULL) {
        bool denied = mr_json_int(mr_json_get(error, "code")) == AUTH_REQUIRED;
        call_failed(step, id, denied ? MOOR_DENIED : MOOR_AGENT, error_text(error));
    } else if (id && id == run->setup_call) {
        setup_returned(step, result);
    } else if (id && id == run->prompt_call) {
        mr_acp_prompt_returned(step, result);
    }
}

static void take_notification(mr_step *step, const mr_json *message)
{
    mr_run *run = step->state->run;
    const mr_json *withdrawn = mr_json_at(message, "params.requestId");
    const mr_json *cost = mr_json_at(message, "params.update.cost");
    const char *currency = mr_json_string(mr_json_get(cost, "currency"));
    if (withdrawn && mr_equal(mr_json_string(mr_json_get(message, "method")), "$/cancel_request"))
        mr_acp_withdraw_requests(step, mr_json_text(withdrawn));
    if (currency) {
        run->cost = mr_json_float(mr_json_get(cost, "amount"));
        run->currency = mr_format("%.16s", currency);
    }
}

void mr_acp_unreadable(mr_step *step, mr_bytes start, const char *why)
{
    start = mr_utf8_prefix(start, QUOTED_START);
    mr_json quoted = {.kind = MR_JSON_STRING, .text = start};
    mr_step_log(step, MOOR_SOURCE_SYSTEM, mr_step_turn(step),
                mr_text(mr_json_format("{'type':'unreadable','reason':%s,'text':%j}", why,
                                       mr_json_text(&quoted))));

    /* If it was meant as a message, someone may be waiting for it, or for its answer. */
    const mr_json *readable;
    bool is_broken = mr_json_parse(start, &readable) != 0;
    const mr_json *id = mr_json_get(readable, "id");
    if (!id || !(is_broken || mr_json_get(readable, "jsonrpc")))
        return;
    if (mr_json_get(readable, "method"))
        mr_step_refuse(step, mr_json_text(id), INVALID_REQUEST, why);
    else
        call_failed(step, mr_json_int(id), MOOR_AGENT,
                    mr_format("its reply was unreadable: %s", why));
}

typedef enum { NOT_A_MESSAGE, PLAIN_NEWS, REPLAYED, OUTSIDE_TURN, NEEDS_ATTENTION } line_kind;

static line_kind classify_notification(const mr_run *run, const char *method,
                                       const mr_json *message)
{
    if (!mr_equal(method, "session/update"))
        return NEEDS_ATTENTION;
    const mr_json *update = mr_json_at(message, "params.update");
    if (run->setup_call && mr_equal(run->setup_method, "session/load"))
        return REPLAYED;
    /* Gemini confirms a change of mode as if it were part of its reply. */
    if (run->setup_call &&
        mr_after(mr_json_string(mr_json_at(update, "content.text")), "[MODE_UPDATE]"))
        return OUTSIDE_TURN;
    return mr_json_get(update, "cost") ? NEEDS_ATTENTION : PLAIN_NEWS;
}

/* In a scope of its own, since nearly every line is plain news whose tree can go at once. */
static line_kind classify_line(const mr_run *run, mr_bytes line)
{
    MR_SCOPE;
    const mr_json *message;
    if (mr_json_parse(line, &message))
        return NOT_A_MESSAGE;
    const char *method = mr_json_string(mr_json_get(message, "method"));
    bool is_response = mr_json_get(message, "result") || mr_json_get(message, "error");
    if (!mr_equal(mr_json_string(mr_json_get(message, "jsonrpc")), "2.0") ||
        !(method || is_response)) {
        mr_fail(MOOR_INVALID, "not a JSON-RPC message");
        return NOT_A_MESSAGE;
    }
    if (!method || mr_json_get(message, "id"))
        return NEEDS_ATTENTION;
    return classify_notification(run, method, message);
}

void mr_acp_receive(mr_step *step, mr_bytes line)
{
    line_kind kind = classify_line(step->state->run, line);
    if (kind == NOT_A_MESSAGE)
        mr_acp_unreadable(step, line, mr_strdup(mr_failed()->message));
    if (kind == NOT_A_MESSAGE || kind == REPLAYED)
        return;
    const char *turn = kind == OUTSIDE_TURN ? NULL : mr_step_turn(step);
    int64_t seq = mr_step_log(step, MOOR_SOURCE_AGENT, turn, line);

    const mr_json *message;
    if (kind != NEEDS_ATTENTION || mr_json_parse(line, &message))
        return;
    if (!mr_json_string(mr_json_get(message, "method")))
        take_response(step, message);
    else if (mr_json_get(message, "id"))
        mr_acp_take_request(step, seq, message);
    else
        take_notification(step, message);
}
