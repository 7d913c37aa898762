#include "provider/tangle/outcome.h"

#include "provider/tangle/api.h"

enum { LONGEST_RUN_TEXT = 64 << 20 };

mr_tangle_outcome mr_tangle_outcome_new(void)
{
    return (mr_tangle_outcome){mr_buf_new(), mr_buf_new(), mr_buf_new(),
                               mr_buf_new(), mr_buf_new(), mr_buf_new()};
}

void mr_tangle_note(mr_buf *buffer, const char *text)
{
    if (text)
        mr_buf_set(buffer, mr_text(text));
}

static const char *unless_blank(const char *text)
{
    return text && text[strspn(text, " \t\r\n")] ? text : NULL;
}

/* A token that is not a delta is either the next piece, or all the text so far. */
static void add_token(mr_buf *text, const mr_json *data)
{
    const char *delta = mr_tangle_text(data, MOOR_LIST("delta"));
    const char *token = mr_tangle_text(data, MOOR_LIST("delta", "value", "text", "content"));
    if (!token)
        return;
    bool repeats = !delta && strlen(token) >= text->size && !memcmp(token, text->data, text->size);
    mr_buf_puts(text, token + (repeats ? text->size : 0));
}

static void add_text(mr_buf *text, const char *type, const mr_json *data)
{
    const char *whole = NULL;
    if (mr_equal(type, "token"))
        add_token(text, data);
    else if (mr_equal(type, "result"))
        whole =
            mr_tangle_text(data, MOOR_LIST("finalText", "response", "output", "content", "text"));
    else if (mr_equal(type, "message.part.updated") &&
             mr_equal(mr_tangle_text(data, MOOR_LIST("part.type")), "text"))
        whole = mr_tangle_text(data, MOOR_LIST("part.text", "part.content"));
    mr_tangle_note(text, unless_blank(whole));
}

int mr_tangle_outcome_add(mr_tangle_outcome *outcome, const char *type, const mr_json *data)
{
    if (!outcome->ended)
        add_text(outcome->text, type, data);
    mr_tangle_note(outcome->session, mr_tangle_text(data, MOOR_LIST("sessionId")));
    if (mr_equal(type, "execution.started"))
        mr_tangle_note(outcome->execution, mr_tangle_text(data, MOOR_LIST("executionId")));
    if (mr_equal(type, "error")) {
        const char *message = unless_blank(mr_tangle_text(data, MOOR_LIST("message", "error")));
        mr_tangle_note(outcome->error, message ? message : "Agent reported an error");
    }
    if (mr_equal(type, "interaction") &&
        mr_equal(mr_tangle_text(data, MOOR_LIST("request.kind")), "question"))
        mr_tangle_note(outcome->question, mr_json_text(mr_json_get(data, "request")));
    if (mr_equal(type, "result") || (mr_equal(type, "done") && !outcome->ended)) {
        mr_tangle_note(outcome->result, mr_json_text(data));
        outcome->ended = true;
    }
    if (outcome->text->size > LONGEST_RUN_TEXT)
        return mr_fail(MOOR_LIMIT, "the run's text is over %d MiB", LONGEST_RUN_TEXT >> 20);
    return 0;
}

static const char *nested_message(const mr_json *value)
{
    const char *message = unless_blank(mr_json_string(mr_json_get(value, "message")));
    MR_JSON_EACH (item, value)
        message = message ? message : nested_message(item);
    return message;
}

/* The first tool that failed with these words in its result. */
static const mr_json *failed_tool(const mr_json *result, const char *words)
{
    MR_JSON_EACH (tool, mr_json_get(result, "toolInvocations"))
        if (mr_json_is(mr_json_get(tool, "isError"), MR_JSON_TRUE) &&
            strstr(mr_json_text(tool), words))
            return tool;
    return NULL;
}

/* Statuses and default messages are those of Tangle's SDK, which programs compare. */
static const char *judge_run(const mr_tangle_outcome *outcome, const char **why)
{
    const mr_json *result = NULL, *tool;
    mr_json_parse(mr_buf_bytes(outcome->result), &result);
    if (outcome->question->size) {
        *why = "Agent is awaiting an answer to a question";
        return "awaiting_question";
    }
    if ((tool = failed_tool(result, "HUB_APPROVAL_REQUIRED"))) {
        const char *message = nested_message(mr_json_get(tool, "result"));
        *why = message ? message : "Hub action requires approval";
        return "blocked_on_approval";
    }
    if ((tool = failed_tool(result, ""))) {
        const char *name = mr_tangle_text(tool, MOOR_LIST("toolName"));
        *why = mr_format("Tool \"%s\" failed", name ? name : "");
    } else if (!outcome->ended) {
        *why = "Agent stream ended without a terminal event";
    }
    return *why || outcome->error->size ? "failed" : "success";
}

const char *mr_tangle_outcome_json(const mr_tangle_outcome *outcome)
{
    const char *why = NULL, *status = judge_run(outcome, &why);
    return mr_json_format(
        "{'status':%s,'success':%j,'text':%s,'error':%s,'sessionId':%s,'executionId':%s,"
        "'question':%j,'result':%j}",
        status, mr_equal(status, "success") ? "true" : "false", unless_blank(outcome->text->data),
        outcome->error->size ? outcome->error->data : why, unless_blank(outcome->session->data),
        unless_blank(outcome->execution->data), unless_blank(outcome->question->data),
        unless_blank(outcome->result->data));
}
