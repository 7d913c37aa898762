#include "observe/outline.h"

#include "observe/line_diff.h"
#include "session/cursor.h"

enum { LONGEST_LABEL = 200, OUTLINE_MAX = 128 << 20, PART_OVERHEAD = 1024 };

/* Agents report their own token counts, and the sum of any number of them must fit. */
#define MOST_TOKENS ((int64_t)1 << 36)

typedef struct {
    mr_outline *outline;
    mr_arena **scope; /* the outline's */
    size_t limit;
    mr_table *known; /* turns, tool calls and open waits */
    mr_list *waits;  /* those since the agent last stopped */
    const char *model;
    const moor_event *event;
    mr_part *parent; /* the event's turn, or else the session */
    mr_cursor cursor;
} outline_fold;

static const char *json_string_at(const mr_json *object, const char *path)
{
    return mr_json_string(mr_json_at(object, path));
}

/* The same with any NUL in it, which must not hide what follows. */
static mr_bytes json_bytes_at(const mr_json *object, const char *path)
{
    const mr_json *value = mr_json_at(object, path);
    return mr_json_string(value) ? value->text : mr_text("");
}

static void set_label(const outline_fold *fold, const char **label, const char *text)
{
    if (!text || mr_equal(text, *label))
        return;
    MR_WITHIN(fold->scope);
    mr_bytes brief = mr_utf8_prefix(mr_text(text), LONGEST_LABEL);
    *label = mr_memdup(brief.data, brief.size);
    fold->outline->size += brief.size;
}

static void extend_excerpt(const outline_fold *fold, mr_excerpt *excerpt, mr_bytes text)
{
    size_t room = excerpt->cut ? 0 : fold->limit - mr_excerpt_text(excerpt).size;
    mr_bytes fits = mr_utf8_prefix(text, room);
    excerpt->cut += text.size - fits.size;
    if (!fits.size)
        return;
    MR_WITHIN(fold->scope);
    if (!excerpt->kept)
        excerpt->kept = mr_buf_new();
    size_t capacity = excerpt->kept->capacity;
    mr_buf_add(excerpt->kept, fits.data, fits.size);
    fold->outline->size += excerpt->kept->capacity - capacity;
}

/* An empty text changes nothing. */
static void replace_excerpt(const outline_fold *fold, mr_excerpt *excerpt, mr_bytes text)
{
    if (!text.size)
        return;
    if (excerpt->kept)
        mr_buf_resize(excerpt->kept, 0);
    excerpt->cut = 0;
    extend_excerpt(fold, excerpt, text);
}

static mr_part *begin_part(const outline_fold *fold, mr_part_kind kind)
{
    MR_WITHIN(fold->scope);
    mr_part *part = MR_NEW(mr_part);
    *part = (mr_part){
        .kind = kind,
        .parent = fold->parent,
        .children = kind == MR_PART_TURN ? mr_list_new() : NULL,
        .first = fold->event->seq,
        .start = fold->event->time,
    };
    mr_list_add(fold->parent->children, part);
    mr_list_add(fold->outline->parts, part);
    fold->outline->size += PART_OVERHEAD;
    return part;
}

/* Events are timed by whichever host stored them, and hosts' clocks differ. */
static void end_part(const outline_fold *fold, mr_part *part)
{
    if (part->last)
        return;
    part->last = fold->event->seq;
    part->end = MR_MAX(part->start, fold->event->time);
}

static mr_part *find_or_begin(const outline_fold *fold, mr_part_kind kind, const char *id)
{
    const char *key = mr_format("%d %lld %s", kind, (long long)fold->parent->first, id);
    mr_part *part = mr_table_get(fold->known, key);
    if (!part) {
        part = begin_part(fold, kind);
        set_label(fold, &part->id, id);
        mr_table_set(fold->known, key, part);
        fold->outline->size += strlen(key);
    }
    return part;
}

/* The parent's newest part if it is of this kind, and otherwise a new one. */
static mr_part *continue_part(const outline_fold *fold, mr_part_kind kind)
{
    const mr_list *siblings = fold->parent->children;
    mr_part *newest = siblings->count ? siblings->items[siblings->count - 1] : NULL;
    return newest && newest->kind == kind ? newest : begin_part(fold, kind);
}

/* Blocks other than text are named. */
static void describe_block(mr_buf *out, const mr_json *block)
{
    const mr_json *text = mr_json_get(block, "text");
    const char *type = json_string_at(block, "type");
    if (out->size && (mr_json_string(text) || type))
        mr_buf_puts(out, "\n");
    if (mr_json_string(text))
        mr_buf_add(out, text->text.data, text->text.size);
    else if (type)
        mr_buf_printf(out, "[%s]", type);
}

static void outline_prompt(const outline_fold *fold, const mr_json *blocks)
{
    mr_buf *prompt = mr_buf_new();
    MR_JSON_EACH (block, blocks)
        describe_block(prompt, block);
    replace_excerpt(fold, &fold->parent->input, mr_buf_bytes(prompt));
}

static void describe_change(mr_buf *patch, const mr_json *diff)
{
    const char *path = json_string_at(diff, "path");
    mr_bytes ready = json_bytes_at(diff, "patch.text");
    if (ready.size) {
        mr_buf_add(patch, ready.data, ready.size);
    } else {
        mr_buf_printf(patch, "diff %s\n", path ? path : "");
        mr_line_diff(patch, json_bytes_at(diff, "oldText"), json_bytes_at(diff, "newText"));
    }
}

static void outline_tool_content(const outline_fold *fold, mr_part *tool, const mr_json *call)
{
    mr_buf *output = mr_buf_new(), *patch = mr_buf_new();
    MR_JSON_EACH (item, mr_json_get(call, "content")) {
        if (mr_equal(json_string_at(item, "type"), "diff"))
            describe_change(patch, item);
        else
            describe_block(output, mr_json_get(item, "content"));
    }
    const mr_json *raw = mr_json_get(call, "rawOutput");
    mr_bytes shown = mr_buf_bytes(output);
    if (!shown.size && raw && raw->kind != MR_JSON_NULL)
        shown = raw->kind == MR_JSON_STRING ? raw->text : mr_text(mr_json_text(raw));
    replace_excerpt(fold, &tool->title, json_bytes_at(call, "title"));
    replace_excerpt(fold, &tool->input, mr_text(mr_json_text(mr_json_get(call, "rawInput"))));
    replace_excerpt(fold, &tool->patch, mr_buf_bytes(patch));
    replace_excerpt(fold, &tool->output, shown);
    MR_EACH (const char, path,
             MOOR_LIST("_meta.terminal_output.data", "_meta.terminal_output_delta.data"))
        extend_excerpt(fold, &tool->output, json_bytes_at(call, path));
}

static mr_part *outline_tool(const outline_fold *fold, const moor_tool_call *change,
                             const mr_json *call)
{
    mr_part *tool = find_or_begin(fold, MR_PART_TOOL, change->id);
    set_label(fold, &tool->name, json_string_at(call, "_meta.claudeCode.toolName"));
    set_label(fold, &tool->name, json_string_at(call, "name"));
    set_label(fold, &tool->category, change->kind);
    if (change->status || !tool->status)
        tool->status =
            mr_enum_name(&mr_tool_status_type, change->status ? change->status : MOOR_TOOL_PENDING);
    if (fold->limit)
        outline_tool_content(fold, tool, call);
    if (change->status == MOOR_TOOL_COMPLETED || change->status == MOOR_TOOL_FAILED)
        end_part(fold, tool);
    return tool;
}

static const char *wait_key(const mr_json *message)
{
    const char *id = mr_json_text(mr_json_get(message, "id"));
    return mr_format("wait %s", id ? id : "");
}

static void outline_request(const outline_fold *fold, const mr_json *message)
{
    const moor_request *request = fold->event->request;
    const mr_json *call = mr_json_at(message, "params.toolCall");
    mr_part *tool = request->tool_call ? outline_tool(fold, request->tool_call, call) : NULL;
    mr_part *wait = begin_part(fold, MR_PART_WAIT);
    wait->tool = tool;
    wait->category = request->schema ? "question" : "permission";
    replace_excerpt(fold, &wait->title, mr_text(request->title));
    mr_table_set(fold->known, wait_key(message), wait);
    mr_list_add(fold->waits, wait);
    fold->outline->size += strlen(wait_key(message));

    MR_WITHIN(fold->scope);
    mr_list *choices = mr_list_new();
    MR_EACH (const moor_choice, choice, request->choices) {
        mr_list_add(choices, mr_copy(&mr_choice_type, choice));
        fold->outline->size +=
            sizeof *choice + strlen(choice->id) + strlen(choice->name) + strlen(choice->kind);
    }
    wait->choices = mr_items(choices);
}

static void outline_answer(const outline_fold *fold, const mr_json *message)
{
    mr_part *wait = mr_table_get(fold->known, wait_key(message));
    if (!wait || wait->last)
        return;
    const mr_json *result = mr_json_get(message, "result");
    wait->status = "refused";
    set_label(fold, &wait->status, json_string_at(result, "action"));
    set_label(fold, &wait->status, json_string_at(result, "outcome.outcome"));
    replace_excerpt(fold, &wait->output, mr_text(mr_json_text(mr_json_get(result, "content"))));
    MR_EACH (const moor_choice, choice, wait->choices)
        if (mr_equal(choice->id, json_string_at(result, "outcome.optionId")))
            set_label(fold, &wait->status, choice->kind);
    end_part(fold, wait);
}

static void outline_plan(const outline_fold *fold)
{
    mr_buf *steps = mr_buf_new();
    MR_EACH (const moor_plan_step, step, fold->event->plan)
        mr_buf_printf(steps, "%s %s\n",
                      mr_equal(step->status, "completed")     ? "✓"
                      : mr_equal(step->status, "in_progress") ? "▸"
                                                              : "○",
                      step->content);
    replace_excerpt(fold, &continue_part(fold, MR_PART_PLAN)->output, mr_buf_bytes(steps));
}

static void add_usage(const outline_fold *fold, moor_usage *total, const moor_usage *usage)
{
#define ADD_TOKENS(field) (total->field += MR_MAX(0, MR_MIN(usage->field, MOST_TOKENS)))
    ADD_TOKENS(input_tokens);
    ADD_TOKENS(output_tokens);
    ADD_TOKENS(cached_read_tokens);
    ADD_TOKENS(cached_write_tokens);
#undef ADD_TOKENS
    total->cost += usage->cost;
    set_label(fold, &total->currency, usage->currency);
}

static void keep_error(const outline_fold *fold, mr_part *part, const moor_error *error)
{
    MR_WITHIN(fold->scope);
    part->error = error ? mr_copy(&mr_error_type, error) : NULL;
}

static int outline_turn_end(const outline_fold *fold)
{
    mr_part *turn = fold->parent;
    mr_turn_end end = {0};
    if (mr_decode_text(&mr_turn_end_type, fold->event->message, &end))
        return mr_failed()->code = MOOR_STORE;
    turn->status = mr_enum_name(&mr_turn_status_type, end.status);
    set_label(fold, &turn->stop_reason, end.stop_reason);
    keep_error(fold, turn, end.error);
    if (end.usage) {
        add_usage(fold, &turn->usage, end.usage);
        add_usage(fold, &fold->outline->session.usage, end.usage);
    }
    MR_EACH (mr_part, child, mr_items(turn->children))
        end_part(fold, child);
    end_part(fold, turn);
    return 0;
}

static void outline_stop(const outline_fold *fold, const mr_json *message)
{
    moor_error error = {0};
    const char *text = mr_json_text(mr_json_get(message, "error"));
    MR_EACH (mr_part, wait, mr_items(fold->waits))
        end_part(fold, wait);
    /* The end of a turn gives the same error. */
    if (fold->event->turn || !text || mr_decode_text(&mr_error_type, text, &error))
        return;
    mr_part *notice = begin_part(fold, MR_PART_NOTICE);
    replace_excerpt(fold, &notice->title, mr_text("The agent stopped"));
    keep_error(fold, notice, &error);
}

static void outline_system_event(outline_fold *fold, const mr_json *message)
{
    const char *type = json_string_at(message, "type");
    if (mr_equal(type, "turn_queued")) {
        outline_prompt(fold, mr_json_get(message, "prompt"));
    } else if (mr_equal(type, "agent_stopped")) {
        outline_stop(fold, message);
        MR_WITHIN(fold->scope);
        fold->waits = mr_list_new();
    } else if (mr_equal(type, "unreadable")) {
        mr_part *notice = begin_part(fold, MR_PART_NOTICE);
        replace_excerpt(fold, &notice->title, mr_text("The agent wrote a line that is no message"));
        replace_excerpt(fold, &notice->output, json_bytes_at(message, "text"));
    } else if (fold->event->refusal) {
        const moor_refusal *refusal = fold->event->refusal;
        mr_part *notice = begin_part(fold, MR_PART_NOTICE);
        const char *title = mr_format("Refused %s:%d", refusal->host, (int)refusal->port);
        replace_excerpt(fold, &notice->title, mr_text(title));
        replace_excerpt(fold, &notice->output, mr_text(refusal->reason));
    }
}

static void note_model(outline_fold *fold, const mr_json *message)
{
    MR_EACH (const char, path, MOOR_LIST("result.models.currentModelId", "params.modelId"))
        set_label(fold, &fold->model, json_string_at(message, path));
    MR_EACH (const char, path, MOOR_LIST("result.configOptions", "params.update.configOptions"))
        MR_JSON_EACH (option, mr_json_at(message, path))
            if (mr_equal(json_string_at(option, "category"), "model"))
                set_label(fold, &fold->model, json_string_at(option, "currentValue"));
}

static void outline_message(outline_fold *fold, const mr_json *message)
{
    const moor_event *event = fold->event;
    if (event->type == MOOR_EVENT_TYPE_PROMPT && event->turn) {
        /* As in its result, a turn that was queued starts only now. */
        fold->parent->start = event->time;
        fold->parent->name = fold->model;
        outline_prompt(fold, mr_json_at(message, "params.prompt"));
    } else if (event->tool_call) {
        outline_tool(fold, event->tool_call, mr_json_at(message, "params.update"));
    } else if (event->request) {
        outline_request(fold, message);
    } else if (event->from == MOOR_SOURCE_SYSTEM) {
        outline_system_event(fold, message);
    } else if (event->from == MOOR_SOURCE_CLIENT && !mr_json_get(message, "method")) {
        outline_answer(fold, message);
    } else {
        note_model(fold, message);
    }
}

static int outline_event(const moor_event *event, void *arg)
{
    outline_fold *fold = arg;
    mr_part *session = &fold->outline->session;
    const mr_json *message;
    if (fold->outline->size >= OUTLINE_MAX)
        session->last = fold->cursor.last = event->seq;
    if (event->seq == session->first)
        session->start = event->time;
    session->end = MR_MAX(session->end, event->time);
    fold->event = event;
    fold->parent = session;
    if (event->turn)
        fold->parent = find_or_begin(fold, MR_PART_TURN, event->turn);

    if (event->type == MOOR_EVENT_TYPE_TEXT) {
        mr_bytes text = {event->text, event->text_size};
        extend_excerpt(fold, &continue_part(fold, MR_PART_REPLY)->output, text);
        extend_excerpt(fold, &fold->parent->output, text);
    } else if (event->type == MOOR_EVENT_TYPE_THOUGHT) {
        extend_excerpt(fold, &continue_part(fold, MR_PART_THOUGHT)->output,
                       (mr_bytes){event->thought, event->thought_size});
    } else if (event->type == MOOR_EVENT_TYPE_PLAN) {
        outline_plan(fold);
    } else if (event->type == MOOR_EVENT_TYPE_TURN_END) {
        return outline_turn_end(fold);
    } else if (mr_json_parse(mr_text(event->message), &message) == 0) {
        outline_message(fold, message);
    }
    return 0;
}

/* Goes on from where `*out` stopped. */
static int read_stretch(mr_session *session, size_t limit, int64_t last, mr_outline *out)
{
    const mr_part *before = &out->session;
    *out = (mr_outline){
        .session = {.id = before->id,
                    .children = mr_list_new(),
                    .first = 1,
                    .last = last,
                    .start = before->start},
        .parts = mr_list_new(),
        .log = out->log,
        .agent = out->agent,
        .sandbox = out->sandbox,
        .passed = before->last,
    };
    outline_fold fold = {out, mr_scope_here(), limit, mr_table_new(), .waits = mr_list_new()};
    fold.cursor =
        (mr_cursor){session, out->log, out->passed, last, .each = outline_event, .payload = &fold};
    MR_TRY(mr_cursor_advance(&fold.cursor));
    out->more = out->session.last < last;
    MR_EACH (mr_part, part, mr_items(out->parts))
        if (!part->last)
            part->end = out->session.end;
    return 0;
}

int mr_outline_read(mr_session *session, size_t limit, int64_t after, mr_outline *out)
{
    MR_TRY(mr_session_try_catch_up(session));
    const mr_session_state *state = session->state;
    *out = (mr_outline){.session.id = session->id,
                        .log = mr_strdup(state->log),
                        .agent = mr_strdup(state->agent),
                        .sandbox = mr_strdup(state->sandbox)};
    mr_arena **result_scope = mr_scope_here();
    for (int64_t last = state->last_seq;;) {
        MR_SCOPE;
        MR_TRY(read_stretch(session, limit, last, out));
        if (!out->more || out->session.last > after) {
            mr_arena_adopt(result_scope, mr_scope_keep());
            return 0;
        }
    }
}
