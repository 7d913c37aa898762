/* A turn's result, folded from its events. */
#include "base/head_tail.h"
#include "session/cursor.h"
#include "session/event.h"

/* An agent can say far more than a host can hold. The events have all of it. */
enum { RESULT_TEXT_MAX = 64 << 20, RESULT_CALLS_MAX = 16 << 20, RESULT_REQUESTS_MAX = 16 << 20 };
enum { TOOL_CALL_OVERHEAD = 128 };

typedef struct {
    mr_cursor cursor;
    const moor_result_options *options;
    moor_result *result;
    mr_arena **scope; /* the result's */
    mr_head_tail text;
    mr_list *tool_calls, *refusals;
    mr_table *tool_calls_by_id;
    size_t tool_calls_size;
    int64_t began;
    int64_t asked; /* the last request put to on_request */
} turn_fold;

static size_t size_if_new(const char *text, const char *known)
{
    return mr_equal(text, known) ? 0 : mr_text(text).size;
}

/* What has been replaced counts too, since the result's scope still holds it. */
static size_t size_of_change(const moor_tool_call *call, const moor_tool_call *change)
{
    if (call)
        return size_if_new(change->title, call->title) + size_if_new(change->kind, call->kind);
    return TOOL_CALL_OVERHEAD + strlen(change->id) + size_of_change(&(moor_tool_call){0}, change);
}

static void fold_tool_call(turn_fold *fold, const moor_tool_call *change)
{
    moor_tool_call *call = mr_table_get(fold->tool_calls_by_id, change->id);
    size_t size = size_of_change(call, change);
    if (size > RESULT_CALLS_MAX - fold->tool_calls_size) {
        fold->result->omitted += (int64_t)size;
        if (call && change->status)
            call->status = change->status;
        if (!call) /* or a later change, with no title, would bring it in after all */
            fold->tool_calls_size = RESULT_CALLS_MAX;
        return;
    }
    fold->tool_calls_size += size;
    if (!call) {
        call = MR_NEW(moor_tool_call);
        mr_table_set(fold->tool_calls_by_id, change->id, call);
        mr_list_add(fold->tool_calls, call);
    }
    mr_update_tool_call(call, change);
}

static int fold_end(moor_result *result, const char *message)
{
    mr_turn_end end = {0};
    if (mr_decode_text(&mr_turn_end_type, message, &end))
        return mr_failed()->code = MOOR_STORE;
    result->status = end.status;
    result->stop_reason = end.stop_reason;
    result->usage = end.usage;
    result->error = end.error;
    result->restored = end.restored;
    return 0;
}

static int fold_event(const moor_event *event, void *arg)
{
    turn_fold *fold = arg;
    const moor_result_options *options = fold->options;
    if (options->on_event && event->seq > options->after)
        MR_TRY(options->on_event(event, options->payload));

    MR_WITHIN(fold->scope);
    if (!fold->began || event->type == MOOR_EVENT_TYPE_PROMPT)
        fold->began = event->time;
    fold->result->last_seq = event->seq;
    fold->result->duration = (double)MR_MAX(0, event->time - fold->began) / 1000;
    mr_head_tail_add(&fold->text, (mr_bytes){event->text, event->text_size});
    if (event->tool_call)
        fold_tool_call(fold, event->tool_call);
    if (event->refusal)
        mr_list_add(fold->refusals, mr_copy(&mr_refusal_type, event->refusal));
    return event->type == MOOR_EVENT_TYPE_TURN_END ? fold_end(fold->result, event->message) : 0;
}

/* The requests that hold up this turn, as of the session's present state. */
static const mr_open_request *const *open_requests(const turn_fold *fold)
{
    const mr_session_state *state = fold->cursor.session->state;
    const mr_open_turn *current = state ? mr_current_turn(state) : NULL;
    return current && mr_equal(current->id, fold->cursor.turn) ? state->run->requests : NULL;
}

/* Adds the size of its message to `*size`. */
static int load_request(const turn_fold *fold, int64_t seq, const moor_request **out, size_t *size)
{
    const mr_session *session = fold->cursor.session;
    const moor_log_entry *const *entries;
    MR_TRY(mr_store_read(session->client->store, fold->cursor.log, seq - 1, 1, &entries));
    *size += entries[0] ? entries[0]->message_size : 0;
    *out =
        entries[0] ? mr_read_event(&(mr_event_reader){0}, session->id, entries[0]).request : NULL;
    return *out ? 0
                : mr_fail(MOOR_STORE, "the log of session \"%s\" has lost a request", session->id);
}

static int ask_host(void *arg)
{
    const turn_fold *fold = arg;
    const mr_session *session = fold->cursor.session;
    const moor_request *request;
    MR_TRY(load_request(fold, fold->asked, &request, &(size_t){0}));
    moor_answer_options answer = {.decision =
                                      fold->options->on_request(request, fold->options->payload)};
    if (!answer.decision)
        return 0;
    int code =
        mr_session_answer(session->client, &(moor_session){session->id}, request->id, &answer);
    return code == MOOR_NOT_FOUND ? 0 : code; /* another host was first */
}

/* Events keep coming while the host thinks, and the question is dropped if someone else answers. */
static int put_request(turn_fold *fold, int64_t seq)
{
    mr_session *session = fold->cursor.session;
    MR_SCOPE;
    fold->asked = seq;
    mr_task *asker = mr_task_fork(ask_host, fold);
    while (!mr_task_ended(asker)) {
        MR_TRY(mr_session_wait(session));
        MR_TRY(mr_cursor_advance(&fold->cursor));
        if (!session->state || !mr_find_request(session->state, seq))
            return 0;
    }
    return mr_task_join(asker);
}

static int64_t next_to_ask(const turn_fold *fold)
{
    MR_EACH (const mr_open_request, request, open_requests(fold))
        if (fold->options->on_request && request->seq > fold->asked)
            return request->seq;
    return 0;
}

static int fold_until_done(turn_fold *fold)
{
    for (;;) {
        MR_TRY(mr_cursor_advance(&fold->cursor));
        if (mr_cursor_at_end(&fold->cursor))
            return 0;
        int64_t seq = next_to_ask(fold);
        if (seq)
            MR_TRY(put_request(fold, seq));
        else if (fold->options->until_waiting && mr_length(open_requests(fold)))
            return 0;
        else
            MR_TRY(mr_session_wait(fold->cursor.session));
    }
}

static int begin_fold(mr_client *client, const moor_turn *turn, turn_fold *fold)
{
    MR_TRY(mr_cursor_at_turn(client, turn, &fold->cursor));
    fold->cursor.each = fold_event;
    fold->cursor.payload = fold;
    fold->scope = mr_scope_here();
    fold->text = (mr_head_tail){mr_buf_new(), RESULT_TEXT_MAX / 2};
    fold->tool_calls = mr_list_new();
    fold->refusals = mr_list_new();
    fold->tool_calls_by_id = mr_table_new();
    *fold->result =
        (moor_result){.status = MOOR_TURN_RUNNING, .session = turn->session, .turn = turn->id};
    return 0;
}

static int end_fold(turn_fold *fold)
{
    moor_result *result = fold->result;
    mr_bytes text = mr_head_tail_join(&fold->text, mr_buf_bytes(fold->text.kept), RESULT_TEXT_MAX);
    result->text = text.data;
    result->text_size = text.size;
    result->omitted += fold->text.omitted;
    result->tool_calls = mr_items(fold->tool_calls);
    result->refusals = mr_items(fold->refusals);

    /* The state may be replaced while a request is loaded. */
    size_t count = mr_length(open_requests(fold));
    int64_t *seqs = mr_alloc(count * sizeof *seqs);
    for (size_t i = 0; i < count; i++)
        seqs[i] = open_requests(fold)[i]->seq;
    const moor_request **requests = (const moor_request **)mr_alloc((count + 1) * sizeof(void *));
    for (size_t i = 0, size = 0; i < count && size < RESULT_REQUESTS_MAX; i++)
        MR_TRY(load_request(fold, seqs[i], &requests[i], &size));
    result->requests = requests;
    if (count)
        result->status = MOOR_TURN_WAITING;
    return 0;
}

int mr_turn_result(mr_client *client, const moor_turn *self, const moor_result_options *options,
                   moor_result *out)
{
    turn_fold fold = {.options = options, .result = out};
    MR_TRY(begin_fold(client, self, &fold));
    mr_session_report_outages(fold.cursor.session,
                              (mr_progress){options->on_progress, options->payload});
    /* A request in the stored state may have been withdrawn, or its agent may have died, since. */
    if (mr_length(open_requests(&fold)))
        MR_TRY(mr_session_try_catch_up(fold.cursor.session));
    MR_TRY(fold_until_done(&fold));
    return end_fold(&fold);
}

int mr_turn_peek(mr_client *client, const moor_turn *self, moor_result *out)
{
    turn_fold fold = {.options = MR_NEW(moor_result_options), .result = out};
    MR_TRY(begin_fold(client, self, &fold));
    mr_session *session = fold.cursor.session;
    if (fold.cursor.last == MR_NEVER) {
        MR_TRY(mr_session_try_catch_up(session));
        fold.cursor.last = session->state->last_seq;
    }
    MR_TRY(mr_cursor_advance(&fold.cursor));
    return end_fold(&fold);
}
