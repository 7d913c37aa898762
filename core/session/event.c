#include "session/event.h"

#include "base/versioned_json.h"

static const char *string_at(const mr_json *object, const char *key, const char *otherwise)
{
    const char *text = mr_json_string(mr_json_get(object, key));
    return text ? text : otherwise;
}

static moor_tool_call *read_tool_call(const mr_json *call)
{
    moor_tool_call *tool = MR_NEW(moor_tool_call);
    tool->id = string_at(call, "toolCallId", "");
    tool->title = string_at(call, "title", NULL);
    tool->kind = string_at(call, "kind", NULL);
    tool->status = mr_enum_value(&mr_tool_status_type, string_at(call, "status", NULL));
    return tool;
}

void mr_update_tool_call(moor_tool_call *call, const moor_tool_call *change)
{
    if (!call->id)
        *call = (moor_tool_call){.id = mr_strdup(change->id), .status = MOOR_TOOL_PENDING};
    if (change->title && !mr_equal(change->title, call->title))
        call->title = mr_strdup(change->title);
    if (change->kind && !mr_equal(change->kind, call->kind))
        call->kind = mr_strdup(change->kind);
    if (change->status)
        call->status = change->status;
}

/* An array's values are those of its items, and a value with a title is a `const`. */
static const char *const *read_values(const mr_json *property)
{
    const mr_json *items = mr_json_get(property, "items");
    mr_list *values = mr_list_new();
    MR_EACH (const char, keyword, MOOR_LIST("enum", "oneOf", "anyOf")) {
        MR_JSON_EACH (choice, mr_json_get(items ? items : property, keyword)) {
            const char *value = string_at(choice, "const", mr_json_string(choice));
            if (value)
                mr_list_add(values, value);
        }
    }
    return mr_items(values);
}

static const moor_form_field *const *read_form(const mr_json *properties)
{
    mr_list *fields = mr_list_new();
    MR_JSON_EACH (property, mr_json_is(properties, MR_JSON_OBJECT) ? properties : NULL) {
        moor_form_field *field = MR_NEW(moor_form_field);
        field->name = property->key.data;
        field->title = string_at(property, "title", field->name);
        field->type = string_at(property, "type", "string");
        field->values = read_values(property);
        mr_list_add(fields, field);
    }
    return mr_items(fields);
}

static moor_request *read_question(int64_t seq, const mr_json *params)
{
    const mr_json *schema = mr_json_get(params, "requestedSchema");
    moor_request *request = MR_NEW(moor_request);
    request->id = seq;
    request->title = string_at(params, "message", "a question");
    request->schema = schema && schema->kind == MR_JSON_OBJECT ? mr_json_text(schema) : "{}";
    request->fields = read_form(mr_json_get(schema, "properties"));
    return request;
}

moor_request *mr_read_request(int64_t seq, const mr_json *message)
{
    const char *method = string_at(message, "method", NULL);
    if (mr_equal(method, "elicitation/create"))
        return read_question(seq, mr_json_get(message, "params"));
    if (!mr_equal(method, "session/request_permission"))
        return NULL;

    const mr_json *call = mr_json_at(message, "params.toolCall");
    mr_list *choices = mr_list_new();
    MR_JSON_EACH (option, mr_json_at(message, "params.options")) {
        moor_choice *choice = MR_NEW(moor_choice);
        choice->id = string_at(option, "optionId", "");
        choice->name = string_at(option, "name", choice->id);
        choice->kind = string_at(option, "kind", "");
        mr_list_add(choices, choice);
    }
    moor_request *request = MR_NEW(moor_request);
    request->id = seq;
    request->title = string_at(call, "title", "a tool call");
    request->tool_call = call ? read_tool_call(call) : NULL;
    request->input = mr_json_text(mr_json_get(call, "rawInput"));
    request->choices = mr_items(choices);
    return request;
}

static const moor_plan_step *const *read_plan(const mr_json *entries)
{
    mr_list *plan = mr_list_new();
    MR_JSON_EACH (entry, entries) {
        moor_plan_step *step = MR_NEW(moor_plan_step);
        step->content = string_at(entry, "content", "");
        step->status = string_at(entry, "status", "pending");
        step->priority = string_at(entry, "priority", NULL);
        mr_list_add(plan, step);
    }
    return mr_items(plan);
}

static void set_text(moor_event *event, moor_event_type type, mr_bytes text)
{
    event->type = type;
    *(type == MOOR_EVENT_TYPE_TEXT ? &event->text : &event->thought) = text.data;
    *(type == MOOR_EVENT_TYPE_TEXT ? &event->text_size : &event->thought_size) = text.size;
}

static void read_update(moor_event *event, const mr_json *update)
{
    const char *kind = string_at(update, "sessionUpdate", NULL);
    const mr_json *text = mr_json_at(update, "content.text");
    if (mr_json_string(text) && mr_equal(kind, "agent_message_chunk")) {
        set_text(event, MOOR_EVENT_TYPE_TEXT, text->text);
    } else if (mr_json_string(text) && mr_equal(kind, "agent_thought_chunk")) {
        set_text(event, MOOR_EVENT_TYPE_THOUGHT, text->text);
    } else if (mr_equal(kind, "tool_call") || mr_equal(kind, "tool_call_update")) {
        event->type = MOOR_EVENT_TYPE_TOOL_CALL;
        event->tool_call = read_tool_call(update);
    } else if (mr_equal(kind, "plan")) {
        event->type = MOOR_EVENT_TYPE_PLAN;
        event->plan = read_plan(mr_json_get(update, "entries"));
    }
}

static void read_refusal(moor_event *event, const char *text)
{
    moor_refusal *refusal = MR_NEW(moor_refusal);
    if (!text || mr_peek_stored(&mr_refusal_type, text, refusal))
        return;
    event->type = MOOR_EVENT_TYPE_REFUSAL;
    event->refusal = refusal;
}

static void read_message(moor_event *event, const mr_json *message)
{
    const char *method = string_at(message, "method", NULL);
    if (event->from == MOOR_SOURCE_AGENT) {
        if (mr_equal(method, "session/update")) {
            read_update(event, mr_json_at(message, "params.update"));
        } else {
            event->request = mr_read_request(event->seq, message);
            event->type = event->request ? MOOR_EVENT_TYPE_REQUEST : MOOR_EVENT_TYPE_OTHER;
        }
    } else if (event->from == MOOR_SOURCE_CLIENT) {
        if (mr_equal(method, "session/prompt"))
            event->type = MOOR_EVENT_TYPE_PROMPT;
        else if (mr_json_get(message, "result"))
            event->type = MOOR_EVENT_TYPE_ANSWER;
    } else if (mr_equal(string_at(message, "type", NULL), "turn_end")) {
        event->type = MOOR_EVENT_TYPE_TURN_END;
        event->status = mr_enum_value(&mr_turn_status_type, string_at(message, "status", NULL));
    } else if (mr_equal(string_at(message, "type", NULL), "refusal")) {
        read_refusal(event, mr_json_text(mr_json_get(message, "refusal")));
    }
}

moor_event mr_read_event(mr_event_reader *reader, const char *session, const moor_log_entry *entry)
{
    moor_event event = {
        .seq = entry->seq,
        .session = session,
        .turn = entry->turn,
        .time = entry->time,
        .from = (moor_source)entry->source,
        .message = entry->message,
        .type = MOOR_EVENT_TYPE_OTHER,
    };
    mr_bytes line = {entry->message, entry->message_size}, text;
    const mr_json *message;
    if (event.from == MOOR_SOURCE_AGENT && mr_chunk_template_fits(&reader->template, line, &text)) {
        set_text(&event, reader->type, text);
    } else if (mr_json_parse_cached(&reader->cache, line, &message) == 0) {
        read_message(&event, message);
        text = event.text ? (mr_bytes){event.text, event.text_size}
                          : (mr_bytes){event.thought, event.thought_size};
        if (text.data)
            *reader =
                (mr_event_reader){mr_chunk_template_take(line, text), event.type, reader->cache};
    } else {
        event.message = "null"; /* a damaged store must not make a binding's JSON unreadable */
    }
    return event;
}
