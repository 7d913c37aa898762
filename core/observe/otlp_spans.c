/* An outline as spans, under OpenTelemetry's conventions for generative AI. */
#include "observe/otlp.h"
#include "observe/outline.h"
#include "session/cursor.h"

enum { SPAN_CONTENT_LIMIT = 16 << 10, TRACE_ID_DIGITS = 32, SPAN_ID_DIGITS = 16 };
enum { SPAN_INTERNAL = 1, SPAN_CLIENT = 3, SPAN_STATUS_ERROR = 2 };

typedef struct {
    mr_outline outline;
    bool content;
    const char *trace_id;
    const char *parent_id; /* of the session's span, or NULL */
} span_source;

static void add_attribute(mr_list *attributes, const char *key, const char *value)
{
    mr_list_add(attributes, mr_json_format("{'key':%s,'value':%j}", key, value));
}

static void string_attribute(mr_list *attributes, const char *key, const char *text)
{
    if (text)
        add_attribute(attributes, key, mr_json_format("{'stringValue':%s}", text));
}

static void count_attribute(mr_list *attributes, const char *key, int64_t count)
{
    if (count)
        add_attribute(attributes, key, mr_json_format("{'intValue':'%d'}", count));
}

/* NULL if there is none, as there never is unless content was asked for. */
static const char *span_content(const mr_excerpt *excerpt)
{
    if (!excerpt->kept)
        return NULL;
    return excerpt->cut ? mr_format("%s… [%zu bytes cut]", excerpt->kept->data, excerpt->cut)
                        : excerpt->kept->data;
}

static const char *model_provider(const char *agent)
{
    const char *known = mr_map_get(
        MOOR_LIST("claude=anthropic", "codex=openai", "gemini=gcp.gemini"), agent ? agent : "");
    return known ? known : "acp";
}

static void usage_attributes(mr_list *attributes, const moor_usage *usage)
{
    /* ACP counts cached tokens apart, and the conventions count them in. */
    count_attribute(attributes, "gen_ai.usage.input_tokens",
                    usage->input_tokens + usage->cached_read_tokens + usage->cached_write_tokens);
    count_attribute(attributes, "gen_ai.usage.output_tokens", usage->output_tokens);
    count_attribute(attributes, "gen_ai.usage.cache_read.input_tokens", usage->cached_read_tokens);
    count_attribute(attributes, "gen_ai.usage.cache_creation.input_tokens",
                    usage->cached_write_tokens);
    if (usage->cost > 0)
        add_attribute(attributes, "moorage.cost",
                      mr_json_format("{'doubleValue':%f}", usage->cost));
    string_attribute(attributes, "moorage.cost.currency", usage->currency);
}

static void message_attributes(mr_list *attributes, const mr_part *turn)
{
    const char *prompt = span_content(&turn->input), *reply = span_content(&turn->output);
    if (prompt)
        string_attribute(
            attributes, "gen_ai.input.messages",
            mr_json_format("[{'role':'user','parts':[{'type':'text','content':%s}]}]", prompt));
    if (reply)
        string_attribute(attributes, "gen_ai.output.messages",
                         mr_json_format("[{'role':'assistant','parts':[{'type':'text',"
                                        "'content':%s}],'finish_reason':%s}]",
                                        reply, turn->stop_reason ? turn->stop_reason : "error"));
}

/* Each of these adds a span's attributes, and returns its name. */

static const char *describe_turn(mr_list *attributes, const mr_part *turn, const char *agent)
{
    string_attribute(attributes, "gen_ai.operation.name", "invoke_agent");
    string_attribute(attributes, "gen_ai.provider.name", model_provider(agent));
    string_attribute(attributes, "gen_ai.agent.name", agent);
    string_attribute(attributes, "gen_ai.request.model", turn->name);
    if (turn->stop_reason)
        add_attribute(
            attributes, "gen_ai.response.finish_reasons",
            mr_json_format("{'arrayValue':{'values':[{'stringValue':%s}]}}", turn->stop_reason));
    string_attribute(attributes, "moorage.turn.id", turn->id);
    usage_attributes(attributes, &turn->usage);
    message_attributes(attributes, turn);
    return agent ? mr_format("invoke_agent %s", agent) : "invoke_agent";
}

static const char *describe_tool(mr_list *attributes, const mr_part *tool)
{
    const char *name = tool->name ? tool->name : tool->category ? tool->category : "other";
    string_attribute(attributes, "gen_ai.operation.name", "execute_tool");
    string_attribute(attributes, "gen_ai.tool.name", name);
    string_attribute(attributes, "gen_ai.tool.call.id", tool->id);
    string_attribute(attributes, "gen_ai.tool.call.arguments", span_content(&tool->input));
    string_attribute(attributes, "gen_ai.tool.call.result", span_content(&tool->output));
    string_attribute(attributes, "moorage.tool.kind", tool->category);
    return mr_format("execute_tool %s", name);
}

static const char *describe_span(mr_list *attributes, const mr_outline *outline,
                                 const mr_part *part)
{
    string_attribute(attributes, "gen_ai.conversation.id", outline->session.id);
    string_attribute(attributes, "moorage.status", part->status);
    string_attribute(attributes, "moorage.title", span_content(&part->title));
    count_attribute(attributes, "moorage.first_seq", part->first);
    count_attribute(attributes, "moorage.last_seq", part->last);
    switch (part->kind) {
    case MR_PART_TURN:
        return describe_turn(attributes, part, outline->agent);
    case MR_PART_TOOL:
        return describe_tool(attributes, part);
    case MR_PART_WAIT:
        string_attribute(attributes, "moorage.answer", span_content(&part->output));
        return mr_format("wait %s", part->category);
    default:
        string_attribute(attributes, "gen_ai.agent.name", outline->agent);
        string_attribute(attributes, "moorage.sandbox.id", outline->sandbox);
        return "session";
    }
}

/* An error's message may quote the conversation. */
static const char *span_status(mr_list *attributes, const mr_part *part, bool content)
{
    const moor_error *error = part->error;
    if (part->kind == MR_PART_WAIT || !mr_equal(part->status, "failed"))
        return "{}";
    const char *type = error ? mr_enum_name(&mr_error_code_type, error->code) : "tool_error";
    string_attribute(attributes, "error.type", type);
    return mr_json_format("{'code':%d,'message':%s}", (int64_t)SPAN_STATUS_ERROR,
                          error && content ? error->message : type);
}

static const char *span_id(const mr_outline *outline, const mr_part *part)
{
    const char *name = mr_format("%s %d %lld", outline->log, part->kind, (long long)part->first);
    return mr_memdup(mr_sha256(mr_text(name)), SPAN_ID_DIGITS);
}

static void add_span(mr_list *spans, const span_source *source, const mr_part *part)
{
    mr_arena **outer = mr_scope_here();
    MR_SCOPE;
    const mr_part *parent = part->tool ? part->tool : part->parent;
    const char *parent_id = parent ? span_id(&source->outline, parent) : source->parent_id;
    mr_list *attributes = mr_list_new();
    const char *name = describe_span(attributes, &source->outline, part);
    const char *status = span_status(attributes, part, source->content);
    const char *span = mr_json_format(
        "{'traceId':%s,'spanId':%s,'parentSpanId':%s,'name':%s,'kind':%d,"
        "'startTimeUnixNano':'%d000000','endTimeUnixNano':'%d000000',"
        "'attributes':[%j],'status':%j}",
        source->trace_id, span_id(&source->outline, part), parent_id ? parent_id : "", name,
        (int64_t)(part->kind == MR_PART_TURN ? SPAN_CLIENT : SPAN_INTERNAL), part->start, part->end,
        mr_join(mr_items(attributes), ","), status);
    MR_WITHIN(outer);
    mr_list_add(spans, mr_strdup(span));
}

static bool is_trace_id(const char *text, size_t digits)
{
    return strlen(text) == digits && strspn(text, "0123456789abcdef") == digits &&
           strspn(text, "0") < digits;
}

static int read_traceparent(span_source *source)
{
    const char *header = mr_getenv("TRACEPARENT");
    if (!header)
        return 0;
    const mr_list *fields = mr_split(mr_text(mr_trim(mr_text(header))), '-');
    if (fields->count < 4 || !is_trace_id(fields->items[1], TRACE_ID_DIGITS) ||
        !is_trace_id(fields->items[2], SPAN_ID_DIGITS))
        return mr_fail(MOOR_INVALID, "TRACEPARENT: expected 00-TRACE_ID-SPAN_ID-FLAGS");
    source->trace_id = fields->items[1];
    source->parent_id = fields->items[2];
    return 0;
}

static int read_resource(const char **out)
{
    mr_list *pairs = mr_list_new(), *attributes = mr_list_new();
    mr_list_add(pairs, "service.name=moorage");
    MR_TRY(mr_otel_pairs("OTEL_RESOURCE_ATTRIBUTES", pairs));
    const char *service = mr_getenv("OTEL_SERVICE_NAME");
    if (service)
        mr_list_add(pairs, mr_format("service.name=%s", service));
    MR_EACH (const char, pair, mr_items(pairs)) {
        const char *key = mr_map_name(pair), *value = pair + strlen(key) + 1;
        if (mr_map_get(mr_items(pairs), key) == value) /* the last one counts */
            string_attribute(attributes, key, value);
    }
    *out = mr_json_format("{'attributes':[%j]}", mr_join(mr_items(attributes), ","));
    return 0;
}

int mr_spans_read(mr_session *session, int64_t after, bool content, mr_spans *out)
{
    span_source source = {.content = content};
    const mr_outline *outline = &source.outline;
    MR_TRY(mr_check_after(after));
    MR_TRY(read_traceparent(&source));
    MR_TRY(read_resource(&out->resource));
    MR_TRY(mr_outline_read(session, content ? SPAN_CONTENT_LIMIT : 0, after, &source.outline));
    if (!source.trace_id)
        source.trace_id = mr_memdup(mr_sha256(mr_text(outline->log)), TRACE_ID_DIGITS);
    out->trace_id = source.trace_id;
    out->last_seq = outline->session.last;
    out->more = outline->more;
    out->spans = mr_list_new();

    /* A session never ends, and a collector would keep every version of its span. */
    if (!after)
        add_span(out->spans, &source, &outline->session);
    MR_EACH (const mr_part, part, mr_items(outline->parts))
        if (part->kind <= MR_PART_WAIT && part->last > after)
            add_span(out->spans, &source, part);
    return 0;
}

const char *mr_spans_request(const mr_spans *spans, size_t first, size_t count)
{
    mr_buf *items = mr_buf_new();
    for (size_t i = 0; i < count; i++)
        mr_buf_printf(items, "%s%s", i ? "," : "", (const char *)spans->spans->items[first + i]);
    return mr_json_format(
        "{'resourceSpans':[{'resource':%j,'scopeSpans':[{'scope':"
        "{'name':'moorage','version':%s},'spans':[%j]}]}]}",
        spans->resource, MOOR_VERSION, items->data);
}

int mr_session_trace(mr_session *session, const moor_trace_options *options, moor_trace *out)
{
    mr_spans spans;
    MR_TRY(mr_spans_read(session, options->after, options->content, &spans));
    *out = (moor_trace){
        .id = spans.trace_id,
        .otlp = mr_spans_request(&spans, 0, spans.spans->count),
        .spans = (int64_t)spans.spans->count,
        .last_seq = spans.last_seq,
        .more = spans.more,
    };
    return 0;
}
