/* What the agent says: each line is logged, and some are acted on. */
#include <math.h>

#include "session/acp/acp.h"

enum { QUOTED_START = 4096, QUOTED_ERROR = 600, LONGEST_CURRENCY = 16, INVALID_REQUEST = -32600 };

static void call_failed(mr_step *step, int64_t id, int code, const char *why)
{
    const mr_run *run = step->state->run;
    if (id && id == run->setup_call && run->applying)
        mr_acp_setting_refused(step, code, why);
    else if (id && id == run->setup_call)
        mr_acp_stop(step, code, mr_format("the agent failed %s: %s", run->setup_method, why));
    else if (id && id == run->prompt_call)
        mr_acp_fail_turn(step, step->state->turns[0],
                         mr_acp_agent_error(step, code, mr_format("the agent failed: %s", why)));
}

/* Agents often put the cause in `data`, under a message such as "Internal error". */
const char *mr_acp_error_text(const mr_json *error)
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
        /* Gemini passes on its model's HTTP status as the code. */
        int64_t code = mr_json_int(mr_json_get(error, "code"));
        const char *status = code >= 400 && code < 600 ? mr_format("status %d: ", (int)code) : "";
        call_failed(step, id, code == AUTH_REQUIRED ? MOOR_DENIED : MOOR_AGENT,
                    mr_format("%s%s", status, mr_acp_error_text(error)));
    } else if (id && id == run->setup_call) {
        mr_acp_setup_returned(step, result);
    } else if (id && id == run->prompt_call) {
        mr_acp_prompt_returned(step, result);
    }
}

/* Codex reports its model's error as a state of its thread, then as text, then as a normal end. */
static bool reports_model_failure(const mr_json *update)
{
    return mr_equal(mr_json_string(mr_json_at(update, "_meta.codex.threadStatus.type")),
                    "systemError");
}

static void take_update(mr_step *step, const mr_json *update)
{
    mr_run *run = step->state->run;
    const char *currency = mr_json_string(mr_json_at(update, "cost.currency"));
    const char *text = mr_json_string(mr_json_at(update, "content.text"));
    double cost = mr_json_float(mr_json_at(update, "cost.amount"));
    if (currency && isfinite(cost)) { /* 1e999 is JSON, but cannot be stored */
        run->cost = cost;
        run->currency = mr_trim(mr_utf8_prefix(mr_text(currency), LONGEST_CURRENCY));
    }
    if (run->model_failed && text)
        run->model_error = mr_trim(mr_utf8_prefix(mr_text(text), QUOTED_ERROR));
    run->model_failed |= run->prompt_call && reports_model_failure(update);
    mr_acp_take_offers(step, update);
}

static void take_notification(mr_step *step, const mr_json *message)
{
    const char *method = mr_json_string(mr_json_get(message, "method"));
    const mr_json *withdrawn = mr_json_at(message, "params.requestId");
    if (mr_equal(method, "session/update"))
        take_update(step, mr_json_at(message, "params.update"));
    else if (mr_equal(method, "$/cancel_request") && withdrawn)
        mr_acp_withdraw_requests(step, mr_json_text(withdrawn));
}

void mr_acp_unreadable(mr_step *step, mr_bytes start, const char *why)
{
    start = mr_utf8_prefix(start, QUOTED_START);
    mr_json quoted = {.kind = MR_JSON_STRING, .text = start};

    /* If it was meant as a message, someone may be waiting for it, or for its answer. */
    const mr_json *readable;
    bool is_meant = mr_json_parse(start, &readable) || mr_json_get(readable, "jsonrpc");
    const mr_json *id = is_meant ? mr_json_get(readable, "id") : NULL;
    const mr_json *reply_to = mr_json_get(readable, "method") ? NULL : id;
    mr_step_log(step, MOOR_SOURCE_SYSTEM, mr_step_turn(step),
                mr_text(mr_json_format("{'type':'unreadable','reason':%s,'text':%j,'reply_to':%d}",
                                       why, mr_json_text(&quoted), mr_json_int(reply_to))));
    if (reply_to)
        call_failed(step, mr_json_int(id), MOOR_AGENT,
                    mr_format("its reply was unreadable: %s", why));
    else if (id)
        mr_step_refuse(step, mr_json_text(id), INVALID_REQUEST, why);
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
    bool is_plain = mr_json_get(update, "content") || mr_json_get(update, "toolCallId");
    return is_plain && !run->model_failed ? PLAIN_NEWS : NEEDS_ATTENTION;
}

/* In a scope of its own, since nearly every line is plain news whose tree can go at once. */
static line_kind classify_line(mr_step *step, mr_bytes line)
{
    MR_SCOPE;
    mr_bytes text;
    if (mr_chunk_template_fits(&step->template, line, &text))
        return PLAIN_NEWS;
    step->template = (mr_chunk_template){0};

    const mr_json *message;
    if (mr_json_parse_cached(&step->cache, line, &message))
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
    const mr_run *run = step->state->run;
    const mr_json *chunk = mr_json_at(message, "params.update.content.text");
    line_kind kind = classify_notification(run, method, message);
    if (kind == PLAIN_NEWS && !run->setup_call && mr_json_string(chunk))
        step->template = mr_chunk_template_take(line, chunk->text);
    return kind;
}

void mr_acp_receive(mr_step *step, mr_bytes line)
{
    step->cache.scope = mr_scope_here();
    line_kind kind = classify_line(step, line);
    step->state->run->last_heard = step->now;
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
