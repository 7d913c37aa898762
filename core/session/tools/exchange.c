/* Calls of host tools, from their journal into the log, and replies from the log to its inbox. */
#include <inttypes.h>

#include "session/redact.h"
#include "session/tools/tools.h"

enum { MAX_OPEN_CALLS = 64, CALLS_PER_STEP = 64, LONGEST_CALL_ID = 200, INVALID_CALL = -32602 };
enum { LONGEST_CALL_LINE = MR_TOOL_MESSAGE_MAX + 1024 };

const char *mr_call_id(const mr_session_state *state, int64_t seq)
{
    return mr_format("%s-%" PRId64, state->log, seq);
}

const mr_open_call *mr_find_call(const mr_session_state *state, const char *id)
{
    MR_EACH (const mr_open_call, call, state->run->calls)
        if (mr_equal(mr_call_id(state, call->seq), id) && state->run->phase != MR_STOPPED)
            return call;
    return NULL;
}

/* What the relay reads for a stored result. Every host makes the same bytes of it. */
static mr_bytes reply_line(const mr_json *event)
{
    const char *server = mr_json_string(mr_json_get(event, "server"));
    return mr_text(mr_format("%s %s\n", server, mr_json_text(mr_json_get(event, "reply"))));
}

/* `reply` is NULL for a call that the agent has withdrawn, which MCP leaves unanswered. */
static void close_call(mr_step *step, const mr_open_call *call, const char *reply)
{
    mr_run *run = step->state->run;
    mr_bytes event =
        mr_text(mr_json_format("{'type':'host_tool_result','id':%s,'server':%s,'reply':%j}",
                               mr_call_id(step->state, call->seq), call->server, reply));
    int64_t seq = mr_step_log(step, MOOR_SOURCE_SYSTEM, mr_step_turn(step), event);
    run->calls = mr_without(run->calls, call);
    const mr_json *tree;
    if (!reply || mr_json_parse(event, &tree))
        return;

    mr_unsent_reply *unsent = MR_NEW(mr_unsent_reply);
    *unsent = (mr_unsent_reply){seq, run->replies_size};
    run->replies = mr_with(run->replies, unsent);
    run->replies_size += (int64_t)reply_line(tree).size;
    step->sync = true;
}

static void answer_call(mr_step *step, const mr_open_call *call, const char *text, bool failed)
{
    close_call(step, call,
               mr_json_format("{'jsonrpc':'2.0','id':%j,'result':{'content':[{'type':'text',"
                              "'text':%s}],'isError':%j}}",
                              call->id, text, failed ? "true" : "false"));
}

static void refuse_call(mr_step *step, const mr_open_call *call, const char *why)
{
    close_call(step, call,
               mr_json_format("{'jsonrpc':'2.0','id':%j,'error':{'code':%d,'message':%s}}",
                              call->id, (int64_t)INVALID_CALL, why));
}

/* `params` is NULL if they could not be read. */
static void open_call(const mr_mask *mask, mr_step *step, mr_open_call *call, const mr_json *params)
{
    mr_session_state *state = step->state;
    const mr_json *arguments = mr_json_get(params, "arguments");
    call->name = mr_json_string(mr_json_get(params, "name"));
    if (!mr_contains(state->tools, call->name))
        call->name = mr_mask_text(mask, mr_text(call->name)).data;
    mr_redact_values(mask, arguments);
    call->turn = mr_step_turn(step);
    call->seq = mr_step_log(
        step, MOOR_SOURCE_SYSTEM, call->turn,
        mr_text(mr_json_format("{'type':'host_tool_call','id':%s,'name':%s,'arguments':%j}",
                               mr_call_id(state, state->last_seq + 1), call->name,
                               arguments ? mr_json_text(arguments) : "{}")));
    step->sync = true; /* its id must outlast whatever the function does */

    if (!call->name || (arguments && arguments->kind != MR_JSON_OBJECT))
        refuse_call(step, call, "A call needs a name, and an object of arguments");
    else if (!mr_contains(state->tools, call->name))
        refuse_call(step, call, "Unknown tool");
    else if (mr_length(state->run->calls) == MAX_OPEN_CALLS)
        answer_call(step, call, mr_format("%d calls are already waiting", MAX_OPEN_CALLS), true);
    else
        state->run->calls = mr_with(state->run->calls, call);
}

/* A server's name goes into a path and a line, so it must be one that mktemp could have made. */
static void take_call_line(const mr_mask *mask, mr_step *step, mr_bytes line)
{
    const mr_json *tree;
    bool is_whole = mr_json_parse(line, &tree) == 0;
    const mr_json *params = is_whole ? mr_json_at(tree, "message.params") : NULL;
    const mr_json *id = mr_json_get(tree, "id");
    const char *server = mr_json_string(mr_json_get(tree, "server"));
    if (!server || mr_check_name(server, "server"))
        return;

    if (mr_json_is(id, MR_JSON_STRING) || mr_json_is(id, MR_JSON_NUMBER)) {
        mr_open_call *call = MR_NEW(mr_open_call);
        *call = (mr_open_call){.server = server, .id = mr_json_text(id)};
        if (id->text.size <= LONGEST_CALL_ID)
            open_call(mask, step, call, params);
        return;
    }
    const char *withdrawn = mr_json_text(mr_json_get(params, "requestId"));
    MR_EACH (const mr_open_call, call, step->state->run->calls)
        if (mr_equal(call->server, server) && mr_equal(call->id, withdrawn))
            close_call(step, call, NULL);
}

static bool reaches_tools(const mr_session *session)
{
    return mr_session_is_linked_live(session) && session->link.tools && session->link.launched;
}

static void forget_delivered(const mr_session *session, mr_run *run)
{
    if (session->link.replies_delivered == run->replies_size)
        run->replies = NULL;
}

typedef struct {
    int64_t offset;
    mr_bytes text;
} call_batch;

/* A line past the limit is passed over in pieces, none of which is a call. */
static int store_calls(mr_session *session, mr_step *step, void *arg)
{
    const call_batch *batch = arg;
    mr_run *run = step->state->run;
    if (!reaches_tools(session) || run->calls_offset != batch->offset)
        return 0;
    forget_delivered(session, run);

    mr_bytes rest = batch->text;
    for (int taken = 0; taken < CALLS_PER_STEP; taken++) {
        const char *end = memchr(rest.data, '\n', rest.size);
        if (!end && rest.size < LONGEST_CALL_LINE)
            break;
        mr_bytes line = {rest.data, end ? (size_t)(end + 1 - rest.data) : rest.size};
        if (end)
            take_call_line(session->link.mask, step, mr_utf8_repair(line));
        rest = (mr_bytes){rest.data + line.size, rest.size - line.size};
        run->calls_offset += (int64_t)line.size;
        step->changed = true;
    }
    MR_EACH (const mr_open_call, call, run->calls)
        if (!call->turn || !mr_equal(call->turn, mr_step_turn(step)))
            answer_call(step, call, "A host tool can be used only during a turn", true);
    return 0;
}

static int deliver_replies(mr_session *session)
{
    mr_agent_link *link = &session->link;
    if (!reaches_tools(session) || link->replies_delivered == session->state->run->replies_size)
        return 0;
    MR_EACH (const mr_unsent_reply, reply, session->state->run->replies) {
        MR_SCOPE;
        const mr_json *event;
        int64_t inbox_size;
        MR_TRY(mr_session_read_event(session, reply->seq, &event));
        MR_TRY(mr_journal_write(link->tools, reply->offset, reply_line(event), NULL, &inbox_size));
    }
    link->replies_delivered = session->state->run->replies_size;
    return 0;
}

int mr_tools_exchange(mr_session *session, bool *progressed, const mr_open_call *const **ready)
{
    if (!reaches_tools(session))
        return 0;
    MR_SCOPE;
    mr_buf *text = mr_buf_new();
    mr_journal_state journal;
    int64_t offset = session->state->run->calls_offset;
    MR_TRY(mr_journal_read(session->link.tools, offset, LONGEST_CALL_LINE, text, &journal));
    if (journal.dead)
        return mr_fail(MOOR_AGENT, "the relay of its host tools was killed");
    if (text->size || mr_length(session->state->run->calls))
        MR_TRY(mr_session_update(session, store_calls, &(call_batch){offset, mr_buf_bytes(text)}));
    MR_TRY(deliver_replies(session));
    if (!reaches_tools(session))
        return 0;

    /* What has yet to be read may withdraw a call. */
    int64_t reached = session->state->run->calls_offset;
    if (reached > offset && reached < journal.size)
        *progressed = true;
    else
        *ready = session->state->run->calls;
    return 0;
}

typedef struct {
    const char *id, *text;
    bool failed;
} call_outcome;

static int store_outcome(mr_session *session, mr_step *step, void *arg)
{
    const call_outcome *outcome = arg;
    MR_TRY(mr_session_check(session));
    const mr_open_call *call = mr_find_call(step->state, outcome->id);
    if (!call)
        return 0;
    MR_TRY(mr_session_link(session));
    forget_delivered(session, step->state->run);
    mr_bytes text = mr_mask_text(session->link.mask, mr_text(outcome->text));
    answer_call(step, call, text.data, outcome->failed);
    return 0;
}

int mr_tools_finish(mr_session *session, const char *id, const char *text, bool failed)
{
    MR_TRY(mr_session_update(session, store_outcome, &(call_outcome){id, text, failed}));
    MR_TRY(mr_session_deliver(session));
    return deliver_replies(session);
}
