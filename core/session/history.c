#include "session/history.h"

#include "session/cursor.h"
#include "session/event.h"

/* A recap is a few thousand words, so a restart need not read a long log from its start. */
enum { RECAP_EVENTS = 20000 };

enum { HISTORY_MAX = 64 << 20, MESSAGE_OVERHEAD = 256 };

typedef struct {
    mr_arena **scope;
    mr_list *messages;
    mr_table *tool_calls;    /* to their messages, by turn and id */
    moor_history_item *open; /* the message that more text would join */
    mr_buf *text;            /* its text so far */
    mr_cursor cursor;
    size_t size;
} history_fold;

static void close_message(history_fold *fold)
{
    if (fold->open) {
        fold->open->text = mr_memdup(fold->text->data, fold->text->size);
        fold->open->text_size = fold->text->size;
    }
    fold->open = NULL;
    mr_buf_resize(fold->text, 0);
}

static moor_history_item *add_message(history_fold *fold, moor_role role, const moor_event *event)
{
    close_message(fold);
    moor_history_item *message = MR_NEW(moor_history_item);
    *message = (moor_history_item){.role = role, .turn = mr_strdup(event->turn), .seq = event->seq};
    mr_list_add(fold->messages, message);
    fold->size += MESSAGE_OVERHEAD + strlen(event->turn);
    return message;
}

static void add_text(history_fold *fold, moor_role role, const moor_event *event, mr_bytes text)
{
    if (!fold->open || fold->open->role != role || !mr_equal(fold->open->turn, event->turn))
        fold->open = add_message(fold, role, event);
    mr_buf_add(fold->text, text.data, text.size);
    fold->size += text.size;
}

static void add_tool_call(history_fold *fold, const moor_event *event, const char *key)
{
    moor_history_item *message = mr_table_get(fold->tool_calls, key);
    if (!message) {
        message = add_message(fold, MOOR_ROLE_TOOL, event);
        message->tool_call = MR_NEW(moor_tool_call);
        mr_table_set(fold->tool_calls, key, message);
        fold->size += 2 * strlen(key);
    }
    fold->size += mr_text(event->tool_call->title).size + mr_text(event->tool_call->kind).size;
    mr_update_tool_call((moor_tool_call *)message->tool_call, event->tool_call);
    message->text = message->tool_call->title;
    message->text_size = mr_text(message->text).size;
}

/* It was either queued or sent at once. The words are its last block, after any attachments. */
mr_bytes mr_prompt_words(const char *event)
{
    const mr_json *message, *text = NULL;
    mr_json_parse(mr_text(event), &message);
    const mr_json *params = mr_json_get(message, "params");
    MR_JSON_EACH (block, mr_json_get(params ? params : message, "prompt"))
        text = mr_json_get(block, "text");
    return mr_json_string(text) ? text->text : (mr_bytes){0};
}

static int fold_message(const moor_event *event, void *arg)
{
    history_fold *fold = arg;
    if (!event->turn)
        return 0;
    mr_bytes prompt =
        event->type == MOOR_EVENT_TYPE_PROMPT ? mr_prompt_words(event->message) : (mr_bytes){0};
    const char *key =
        event->tool_call ? mr_format("%s\n%s", event->turn, event->tool_call->id) : NULL;
    MR_WITHIN(fold->scope);
    /* A prompt that came too late for one run of the agent is sent again, to the next. */
    if (prompt.size && !(fold->open && mr_equal(fold->open->turn, event->turn)))
        add_text(fold, MOOR_ROLE_USER, event, prompt);
    if (event->text_size)
        add_text(fold, MOOR_ROLE_AGENT, event, (mr_bytes){event->text, event->text_size});
    if (event->thought_size)
        add_text(fold, MOOR_ROLE_THOUGHT, event, (mr_bytes){event->thought, event->thought_size});
    if (key)
        add_tool_call(fold, event, key);
    if (fold->size >= HISTORY_MAX)
        fold->cursor.last = event->seq;
    return 0;
}

int mr_history_read(mr_session *session, int64_t after, moor_history *out)
{
    history_fold fold = {mr_scope_here(), mr_list_new(), mr_table_new(), NULL, mr_buf_new()};
    int64_t last = session->state->last_seq;
    fold.cursor = (mr_cursor){session, mr_strdup(session->state->log), after,
                              last,    .each = fold_message,           .payload = &fold};
    MR_TRY(mr_cursor_advance(&fold.cursor));
    close_message(&fold);
    *out = (moor_history){.messages = mr_items(fold.messages),
                          .last_seq = fold.cursor.last,
                          .more = fold.cursor.last < last};
    return 0;
}

/* The newest messages that fit, oldest first. The oldest of them may lose its end. */
static const char *recap_text(const moor_history *history, const mr_mask *mask, int64_t messages,
                              int64_t bytes)
{
    mr_list *lines = mr_list_new();
    for (size_t i = mr_length(history->messages);
         i-- && bytes > 0 && (int64_t)lines->count < messages;) {
        const moor_history_item *message = history->messages[i];
        if (message->role == MOOR_ROLE_THOUGHT)
            continue;
        mr_bytes text = {message->text, message->text_size};
        if (message->role == MOOR_ROLE_AGENT) /* version 1 stored the pieces of secrets */
            text = mr_mask_text(mask, text);
        text = mr_utf8_prefix(text, (size_t)bytes);
        bytes -= (int64_t)message->text_size;
        mr_list_add(lines, mr_format("\n[%s] %s", mr_enum_name(&mr_role_type, message->role),
                                     mr_memdup(text.data, text.size)));
    }
    mr_buf *recap = mr_buf_new();
    mr_buf_puts(recap, MR_RECAP_PREAMBLE);
    for (size_t i = lines->count; i--;)
        mr_buf_puts(recap, lines->items[i]);
    return recap->data;
}

/* If the events after that number are more than one history holds, the last part of them. */
static int read_latest_history(mr_session *session, int64_t after, moor_history *out)
{
    mr_arena **result_scope = mr_scope_here();
    for (*out = (moor_history){.last_seq = after, .more = true}; out->more;) {
        MR_SCOPE;
        MR_TRY(mr_history_read(session, out->last_seq, out));
        if (!out->more)
            mr_arena_adopt(result_scope, mr_scope_keep());
    }
    return 0;
}

int mr_add_recap(mr_session *session, const char **prompt)
{
    const mr_session_state *state = session->state;
    moor_history history;
    MR_TRY(mr_session_link(session));
    MR_TRY(read_latest_history(session, MR_MAX(0, state->last_seq - RECAP_EVENTS), &history));
    const char *recap =
        recap_text(&history, session->link.mask, state->recap_messages, state->recap_bytes);
    *prompt = mr_json_format("[{'type':'text','text':%s},%j", recap, *prompt + 1);
    return 0;
}
