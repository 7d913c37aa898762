/* From a session's log to the editor, and the editor's answers to what the agent asks. */
#include <inttypes.h>
#include <stdlib.h>

#include "sandbox/changes/changes.h"
#include "serve/editor.h"
#include "session/acp/acp.h"
#include "session/cursor.h"
#include "session/history.h"

typedef struct {
    mr_view *view;
    mr_cursor cursor;
    bool is_shown;           /* otherwise events are read only for their labels */
    bool is_live;            /* the history has been passed */
    mr_buf *modes, *options; /* as the editor last heard them */
} log_follower;

static void send_update(const mr_view *view, const char *update)
{
    mr_rpc_send(view->rpc, NULL, "session/update",
                mr_json_format("{'sessionId':%s,'update':%j}", view->id, update));
}

void mr_view_notice(const mr_view *view, const char *text)
{
    send_update(view, mr_json_format("{'sessionUpdate':'agent_message_chunk',"
                                     "'content':{'type':'text','text':%s}}",
                                     mr_format("\n\n[moorage] %s\n\n", text)));
}

/* As a step of its own, since it may come in the middle of one of the agent's sentences. */
static void show_sync_note(const mr_view *view, const char *note)
{
    send_update(view, mr_json_format("{'sessionUpdate':'tool_call','toolCallId':%s,'kind':'other',"
                                     "'status':'completed','title':%s}",
                                     mr_format("moorage-%s", mr_random_id()),
                                     mr_format("[moorage] %s", note)));
}

int mr_view_sync(mr_view *view, const mr_session *session, bool both_ways)
{
    MR_TRY(mr_session_check(session));
    if (!mr_map_get(session->state->metadata, MR_EDITOR_COPIED))
        return 0;
    MR_SCOPE;
    mr_sandbox *sandbox;
    mr_mirror mirror = {.folder = mr_strdup(mr_map_get(session->state->metadata, MR_EDITOR_FOLDER)),
                        .inside = view->inside};
    MR_TRY(mr_sandbox_load(session->client, mr_strdup(session->state->sandbox), &sandbox));
    mirror.sandbox = sandbox;
    MR_TRY(mr_mutex_lock(&view->editor->syncing));
    mr_list *notes = mr_list_new();
    int code = mr_changes_mirror(&mirror, both_ways, notes);
    /* A change that stays in the sandbox is found again after every tool call. */
    MR_EACH (const char, note, mr_items(notes)) {
        if (!mr_table_get(view->told, note))
            show_sync_note(view, note);
        mr_table_set(view->told, note, view);
    }
    return code ? mr_explain("cannot keep the project and its copy in step") : 0;
}

/* What fails to come now stays in the sandbox, and comes the next time. */
static int fetch_edits(const log_follower *follower)
{
    if (mr_view_sync(follower->view, follower->cursor.session, false) && !mr_task_check())
        mr_view_notice(follower->view, mr_rpc_failure_text());
    return mr_task_check();
}

static mr_awaited_turn *find_awaited(const mr_view *view, const char *turn)
{
    for (mr_link *link = view->prompts.first; link; link = link->next)
        if (mr_equal(MR_OWNER(link, mr_awaited_turn, link)->turn, turn))
            return MR_OWNER(link, mr_awaited_turn, link);
    return NULL;
}

static void show_prompt(const mr_view *view, const mr_json *blocks)
{
    mr_map_paths(blocks, view->inside, view->folder);
    MR_JSON_EACH (block, blocks)
        if (!mr_after(mr_json_string(mr_json_get(block, "text")), MR_RECAP_PREAMBLE))
            send_update(view, mr_json_format("{'sessionUpdate':'user_message_chunk','content':%j}",
                                             mr_json_text(block)));
}

/* The files come first, so that the editor finds on disk what it is told of. */
static int show_update(const log_follower *follower, const moor_event *event, const mr_json *update)
{
    const char *kind = mr_json_string(mr_json_get(update, "sessionUpdate"));
    if (!kind || mr_contains(MOOR_LIST("current_mode_update", "config_option_update"), kind))
        return 0; /* show_settings() has the last word */
    if (follower->is_live && event->tool_call && event->tool_call->status == MOOR_TOOL_COMPLETED)
        MR_TRY(fetch_edits(follower));
    mr_map_paths(update, follower->view->inside, follower->view->folder);
    send_update(follower->view, mr_json_text(update));
    return 0;
}

static const char *stop_reason_of(const mr_turn_end *end)
{
    if (mr_acp_stopped_short(end->stop_reason))
        return end->stop_reason;
    return end->status == MOOR_TURN_CANCELLED ? "cancelled" : "end_turn";
}

static const char *prompt_result(const mr_turn_end *end)
{
    const moor_usage *used = end->usage;
    if (!used || !used->total_tokens)
        return mr_json_format("{'stopReason':%s}", stop_reason_of(end));
    return mr_json_format(
        "{'stopReason':%s,'usage':{'totalTokens':%d,'inputTokens':%d,'outputTokens':%d,"
        "'cachedReadTokens':%d,'cachedWriteTokens':%d}}",
        stop_reason_of(end), used->total_tokens, used->input_tokens, used->output_tokens,
        used->cached_read_tokens, used->cached_write_tokens);
}

static int show_turn_end(const log_follower *follower, const moor_event *event)
{
    mr_turn_end end = {0};
    MR_TRY(mr_decode_text(&mr_turn_end_type, event->message, &end));
    if (follower->is_live)
        MR_TRY(fetch_edits(follower));
    mr_awaited_turn *awaited = find_awaited(follower->view, event->turn);
    /* ACP has its own words for a turn that stopped short. */
    bool is_error = end.error && end.status != MOOR_TURN_CANCELLED &&
                    !(awaited && mr_acp_stopped_short(end.stop_reason));
    const char *trouble = is_error && mr_fail_with(end.error) ? mr_rpc_failure_text() : NULL;
    if (awaited && trouble)
        mr_rpc_refuse(awaited->call,
                      end.error->code == MOOR_DENIED ? MR_AUTH_REQUIRED : MR_RPC_INTERNAL_ERROR,
                      trouble, NULL);
    else if (awaited)
        mr_rpc_reply(awaited->call, prompt_result(&end));
    else if (trouble)
        mr_view_notice(follower->view, trouble);
    mr_signal_raise(&follower->view->changed);
    return 0;
}

static int show_event(const moor_event *event, void *arg)
{
    const log_follower *follower = arg;
    const mr_json *message;
    if ((!follower->is_shown && event->type != MOOR_EVENT_TYPE_OTHER) ||
        mr_json_parse(mr_text(event->message), &message))
        return 0;
    bool is_update = event->from == MOOR_SOURCE_AGENT &&
                     mr_equal(mr_json_string(mr_json_get(message, "method")), "session/update");
    const mr_json *content = mr_json_at(message, is_update ? "params.update" : "result");
    mr_view_note_labels(follower->view, content);
    if (!follower->is_shown)
        return 0;

    if (is_update)
        MR_TRY(show_update(follower, event, content));
    else if (event->type == MOOR_EVENT_TYPE_TURN_END)
        MR_TRY(show_turn_end(follower, event));
    else if (event->type == MOOR_EVENT_TYPE_PROMPT && !find_awaited(follower->view, event->turn))
        show_prompt(follower->view, mr_json_at(message, "params.prompt"));
    return mr_rpc_keep_pace(follower->view->rpc);
}

/* Returns whether it differs from what was heard, which it then replaces. */
static bool is_news(mr_buf *heard, const char *text)
{
    if (!text || mr_equal(heard->data, text))
        return false;
    mr_buf_set(heard, mr_text(text));
    return true;
}

static void show_settings(const log_follower *follower)
{
    const mr_session_state *state = follower->cursor.session->state;
    const mr_json *modes;
    if (state->run->phase != MR_READY)
        return;
    if (is_news(follower->modes, mr_view_modes(follower->view, state)) &&
        !mr_json_parse(mr_buf_bytes(follower->modes), &modes))
        send_update(follower->view,
                    mr_json_format("{'sessionUpdate':'current_mode_update','currentModeId':%j}",
                                   mr_json_text(mr_json_get(modes, "currentModeId"))));
    if (is_news(follower->options, mr_view_options(follower->view, state)))
        send_update(follower->view,
                    mr_json_format("{'sessionUpdate':'config_option_update','configOptions':%j}",
                                   follower->options->data));
}

/* It names the request, so nothing need be remembered to take the answer. */
static const char *request_id(const mr_view *view, int64_t seq)
{
    return mr_json_format("%s", mr_format("%" PRId64 " %s", seq, view->id));
}

static int answer_request(mr_client *client, const char *id, int64_t seq,
                          moor_answer_options answer)
{
    int code = mr_session_answer(client, &(moor_session){.id = id}, seq, &answer);
    return code == MOOR_NOT_FOUND ? 0 : code; /* another host was first */
}

static int ask_editor(log_follower *follower, int64_t seq, bool is_question)
{
    mr_view *view = follower->view;
    const mr_json *message;
    mr_asked *asked = &view->asked[view->asked_count++];
    *asked = (mr_asked){seq};
    if (is_question && !view->editor->takes_forms) {
        mr_view_notice(view, "The agent asked a question that this editor cannot show.");
        return answer_request(view->editor->client, view->id, seq,
                              (moor_answer_options){.decision = MOOR_DECISION_DENY});
    }
    MR_TRY(mr_session_read_event(follower->cursor.session, seq, &message));
    const mr_json *params = mr_json_get(message, "params");
    mr_map_paths(params, view->inside, view->folder);
    MR_JSON_EACH (member, params)
        if (mr_equal(member->key.data, "sessionId"))
            *(mr_json *)member =
                (mr_json){MR_JSON_STRING, member->key, mr_text(view->id), NULL, member->next};
    asked->is_awaited = true;
    mr_rpc_send(view->rpc, request_id(view, seq), mr_json_string(mr_json_get(message, "method")),
                mr_json_text(params));
    return 0;
}

static void withdraw_settled(const log_follower *follower)
{
    mr_view *view = follower->view;
    size_t kept = 0;
    for (size_t i = 0; i < view->asked_count; i++) {
        mr_asked asked = view->asked[i];
        if (mr_find_request(follower->cursor.session->state, asked.seq))
            view->asked[kept++] = asked;
        else if (asked.is_awaited)
            mr_rpc_send(view->rpc, NULL, "$/cancel_request",
                        mr_json_format("{'requestId':%j}", request_id(view, asked.seq)));
    }
    view->asked_count = kept;
}

/* The oldest that the editor has not been sent, though it has seen what led to it. */
static const mr_open_request *next_request(const log_follower *follower)
{
    const mr_view *view = follower->view;
    int64_t last = view->asked_count ? view->asked[view->asked_count - 1].seq : 0;
    MR_EACH (const mr_open_request, request, follower->cursor.session->state->run->requests)
        if (request->seq > last && request->seq <= follower->cursor.after)
            return view->asked_count < MR_MOST_ASKED ? request : NULL;
    return NULL;
}

static int follow_once(log_follower *follower)
{
    MR_SCOPE;
    MR_TRY(mr_cursor_advance(&follower->cursor));
    show_settings(follower);
    withdraw_settled(follower);
    const mr_open_request *request = next_request(follower);
    if (request)
        return ask_editor(follower, request->seq, request->is_question);
    return mr_session_wait(follower->cursor.session);
}

int mr_view_follow(mr_view *view, mr_rpc_call *call, mr_view_start start)
{
    mr_session *session;
    MR_TRY(mr_session_use(view->editor->client, view->id, &session));
    MR_TRY(mr_session_try_catch_up(session));
    view->asked_count = 0;
    log_follower *follower = MR_NEW(log_follower);
    *follower = (log_follower){view, .is_shown = start == MR_VIEW_LOAD, .modes = mr_buf_new(),
                               .options = mr_buf_new()};
    follower->cursor =
        (mr_cursor){session, mr_strdup(session->state->log), .last = session->state->last_seq,
                    .each = show_event, .payload = follower};
    MR_TRY(mr_cursor_advance(&follower->cursor));
    if (start != MR_VIEW_NEW)
        MR_TRY(fetch_edits(follower));
    MR_TRY(mr_session_check(session));

    const char *modes = mr_view_modes(view, session->state);
    is_news(follower->modes, modes);
    is_news(follower->options, mr_view_options(view, session->state));
    mr_rpc_reply(call, mr_json_format("{'sessionId':%s,'modes':%j,'configOptions':%j}", view->id,
                                      modes, follower->options->data));
    if (start == MR_VIEW_NEW && mr_json_first(mr_json_get(call->params, "mcpServers")))
        mr_view_notice(view,
                       "The editor's MCP servers are outside the sandbox, so the agent does "
                       "not get them. Name those that it needs in a profile.");

    /* A new session's first updates, such as its commands, had to wait until its id was known. */
    follower->cursor.after = start == MR_VIEW_NEW ? 0 : follower->cursor.after;
    follower->cursor.last = MR_NEVER;
    follower->is_shown = follower->is_live = true;
    for (;;)
        MR_TRY(follow_once(follower));
}

static int withdraw_change(mr_session *session, mr_step *step, void *seq)
{
    MR_TRY(mr_session_check(session));
    const mr_open_request *request = mr_find_request(step->state, *(int64_t *)seq);
    if (request)
        mr_acp_withdraw_requests(step, request->id);
    return 0;
}

static int pass_answer(mr_view *view, int64_t seq, const mr_json *result)
{
    MR_TRY(mr_mutex_lock(&view->order));
    const char *action = mr_json_string(mr_json_get(result, "action"));
    const mr_json *content = mr_json_get(result, "content");
    moor_answer_options answer = {.choice = mr_json_string(mr_json_at(result, "outcome.optionId"))};
    if (mr_equal(action, "accept") && mr_json_is(content, MR_JSON_OBJECT))
        answer.content = mr_json_text(content);
    else if (mr_equal(action, "accept") || mr_equal(action, "decline"))
        answer.decision = mr_equal(action, "accept") ? MOOR_DECISION_ALLOW : MOOR_DECISION_DENY;
    if (answer.choice || answer.content || answer.decision)
        return answer_request(view->editor->client, view->id, seq, answer);
    mr_session *session;
    MR_TRY(mr_session_use(view->editor->client, view->id, &session));
    return mr_session_change(session, withdraw_change, &seq);
}

/* An error is no answer: an editor that is closing sends those, and the request outlives it. */
int mr_editor_take_answer(mr_editor *editor, const mr_json *response)
{
    const char *id = mr_json_string(mr_json_get(response, "id"));
    const mr_json *result = mr_json_get(response, "result");
    char *rest = NULL;
    int64_t seq = id ? strtoll(id, &rest, 10) : 0;
    mr_view *view = seq > 0 && *rest ? mr_table_get(editor->views, rest + 1) : NULL;
    for (size_t i = 0; view && i < view->asked_count; i++)
        view->asked[i].is_awaited &= view->asked[i].seq != seq;
    if (view && result && pass_answer(view, seq, result))
        mr_view_notice(view, mr_rpc_failure_text());
    return 0;
}
