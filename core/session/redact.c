#include "session/redact.h"

#include "session/step.h"

enum { LONGEST_LOOK_AHEAD = 1 << 20, MOST_PASSED_LINES = 256, MOST_OPEN_SECRETS = 32 };

/* Members whose strings a program acts on. */
static const char *const protocol_members[] = {
    "jsonrpc",        "id",         "method",     "sessionId",    "sessionUpdate",
    "messageId",      "toolCallId", "optionId",   "requestId",    "kind",
    "type",           "status",     "stopReason", "priority",     "mimeType",
    "currency",       "category",   "value",      "currentValue", "currentModeId",
    "currentModelId", "modelId",    "mode",       "enum",         "const",
    "required",       "terminalId", NULL,
};

/* Members that hold whatever a tool or an error has, where no name is the protocol's. */
static const char *const free_members[] = {"rawInput", "rawOutput", "toolResponse", "data", NULL};

/* Where an update of a tool call has the next piece of a command's output. */
static const char *const output_paths[] = {
    "_meta.terminal_output.data",
    "_meta.terminal_output_delta.data",
    "_meta.mcp_output_delta.data",
    NULL,
};

/* A piece of a stream: the reply, the agent's thoughts, or one command's output. */
typedef struct {
    const char *stream; /* NULL if the line is no chunk */
    mr_bytes text;
} text_chunk;

/* Whether so much of a secret must be hidden, even if the rest never comes. */
static bool gives_away(mr_match begun)
{
    size_t size = begun.end - begun.start;
    if (size < MR_SHORTEST_SECRET || size >= MR_LONG_SECRET)
        return size >= MR_LONG_SECRET;
    /* The start of a word is often another, as "develop" is. */
    mr_bytes value = begun.secret->value;
    return 2 * size > value.size && strspn(value.data, "abcdefghijklmnopqrstuvwxyz") < value.size;
}

/* A tool's output is sent again as it grows, so it may stop anywhere. */
static bool mask_ends(const mr_mask *mask, mr_json *json)
{
    mr_match begun =
        mr_mask_unfinished(mask, json->kind == MR_JSON_STRING ? json->text : mr_text(""));
    bool changed = gives_away(begun) && !mr_contains(protocol_members, json->key.data);
    if (changed) {
        mr_buf *text = mr_buf_new();
        mr_buf_add(text, json->text.data, begun.start);
        mr_buf_puts(text, MR_SECRET_MARK);
        json->text = mr_buf_bytes(text);
    }
    for (mr_json *member = json->first; member; member = member->next)
        changed |= mask_ends(mask, member);
    return changed;
}

static bool mentions(mr_bytes line, const char *word)
{
    return memmem(line.data, line.size, word, strlen(word));
}

static bool may_stop_in_secret(const mr_mask *mask, mr_bytes line)
{
    MR_EACH (const mr_secret, secret, mr_items(mask->secrets))
        if (memmem(line.data, line.size, secret->value.data, MR_SHORTEST_SECRET))
            return mentions(line, "toolCallId");
    return false;
}

static mr_bytes without_tokens(const mr_mask *mask, mr_bytes word)
{
    const mr_secret *secret = word.size < MR_SHORTEST_TOKEN ? NULL : mr_mask_find(mask, word);
    return secret && secret->value.size >= MR_SHORTEST_TOKEN ? mr_mask_text(mask, word) : word;
}

/* An item of an array goes by the array's name. Returns whether it changed anything. */
static bool redact_tree(const mr_mask *mask, mr_json *json, const char *name, bool is_protocol)
{
    const char *key = json->key.data, *text = json->text.data;
    bool is_free = is_protocol && mr_contains(free_members, name), changed = false;
    json->key = without_tokens(mask, json->key);
    if (json->kind == MR_JSON_STRING)
        json->text = is_protocol && mr_contains(protocol_members, name)
                         ? without_tokens(mask, json->text)
                         : mr_mask_text(mask, json->text);
    for (mr_json *member = json->first; member; member = member->next) {
        const char *inner = json->kind == MR_JSON_ARRAY ? name : member->key.data;
        changed |=
            is_free ? mr_mask_tree(mask, member) : redact_tree(mask, member, inner, is_protocol);
    }
    return changed || json->key.data != key || json->text.data != text;
}

void mr_redact_values(const mr_mask *mask, const mr_json *json)
{
    if (json && mask->secrets->count)
        redact_tree(mask, (mr_json *)json, "", false);
}

/* `line` itself, or a masked copy. Nothing acts on what an extension of the protocol says. */
static mr_bytes redact_message(const mr_mask *mask, mr_bytes line)
{
    const mr_json *message;
    if (!mr_mask_may_find(mask, line) && !may_stop_in_secret(mask, line))
        return line;
    if (mr_json_parse(line, &message) || !mr_json_get(message, "jsonrpc"))
        return mr_mask_json(mask, line);
    mr_json *params = (mr_json *)mr_json_get(message, "params");
    bool is_extension = params && mr_after(mr_json_string(mr_json_get(message, "method")), "_");
    bool changed = is_extension && redact_tree(mask, params, "", false);
    changed |= redact_tree(mask, (mr_json *)message, "", true);
    if (mr_json_at(params, "update.toolCallId"))
        changed |= mask_ends(mask, params);
    return changed ? mr_text(mr_json_text(message)) : line;
}

/* Gives the string that is a piece of a stream, if the message has one. */
static mr_json *find_piece(const mr_json *message, const char **stream)
{
    const mr_json *update = mr_json_at(message, "params.update");
    const mr_json *text = mr_json_at(update, "content.text");
    const char *call = mr_json_string(mr_json_get(update, "toolCallId"));
    *stream = mr_json_string(mr_json_get(update, "sessionUpdate"));
    if (mr_contains(MOOR_LIST("agent_message_chunk", "agent_thought_chunk"), *stream) &&
        mr_json_string(text))
        return (mr_json *)text;
    MR_EACH (const char, path, call ? output_paths : NULL) {
        if (mr_json_string(mr_json_at(update, path))) {
            *stream = mr_sha256(mr_text(call));
            return (mr_json *)mr_json_at(update, path);
        }
    }
    /* By the protocol a call's content replaces the last, but some agents send only what is new. */
    const mr_json *content = call ? mr_json_get(update, "content") : NULL;
    text = mr_json_is(content, MR_JSON_ARRAY) ? mr_json_at(content->first, "content.text") : NULL;
    *stream = mr_json_string(text) ? mr_sha256(mr_text(mr_format("content %s", call))) : NULL;
    return *stream ? (mr_json *)text : NULL;
}

static text_chunk read_chunk(mr_redactor *redactor, mr_bytes line, bool *fits)
{
    text_chunk chunk = {redactor->stream};
    const mr_json *message, *piece;
    *fits = mr_chunk_template_fits(&redactor->template, line, &chunk.text);
    if (*fits)
        return chunk;
    if (!(mentions(line, "_chunk\"") || mentions(line, "toolCallId")) ||
        mr_json_parse(line, &message) || !(piece = find_piece(message, &chunk.stream)))
        return (text_chunk){0};
    chunk.text = piece->text;
    mr_chunk_template template = mr_chunk_template_take(line, chunk.text);
    *fits = template.head.size && !mentions(line, "toolCallId") &&
            !mr_mask_may_find(redactor->mask, template.head) &&
            !mr_mask_may_find(redactor->mask, template.tail);
    if (*fits) {
        redactor->template = template;
        redactor->stream = chunk.stream;
    }
    return chunk;
}

/* The agent may be waiting on anything but an update, and people watch for some of those. */
static bool can_wait_behind(mr_bytes line, mr_match begun)
{
    MR_SCOPE;
    const mr_json *message;
    if (mr_json_parse(line, &message) || mr_json_get(message, "id") ||
        !mr_json_get(message, "method"))
        return false;
    const mr_json *update = mr_json_at(message, "params.update");
    bool is_watched = mr_json_get(update, "content") || mr_json_get(update, "toolCallId") ||
                      mr_json_get(update, "entries");
    return update && (!is_watched || gives_away(begun));
}

/* Adds the stream's next chunks while a secret may begin in `joined`. False if it must wait. */
static bool look_ahead(const mr_redactor *redactor, const char *stream, mr_buf *joined,
                       mr_bytes ahead)
{
    size_t own = joined->size;
    for (size_t at = 0, passed = 0; at < LONGEST_LOOK_AHEAD && passed < MOST_PASSED_LINES;) {
        MR_SCOPE;
        mr_redactor reader = *redactor; /* whose template may come to lie in this scope */
        mr_match begun = mr_mask_unfinished(redactor->mask, mr_buf_bytes(joined));
        if (begun.start >= own)
            break;
        const char *end = memchr(ahead.data + at, '\n', ahead.size - at);
        if (!end)
            return redactor->cannot_wait || ahead.size > LONGEST_LOOK_AHEAD;
        mr_bytes line = {ahead.data + at, (size_t)(end - ahead.data) - at};
        at += line.size + 1;
        bool fits;
        line = mr_utf8_repair(line);
        text_chunk next = read_chunk(&reader, line, &fits);
        if (mr_equal(next.stream, stream))
            mr_buf_add(joined, next.text.data, next.text.size);
        else if (line.size && !can_wait_behind(line, begun))
            break;
        else
            passed++;
    }
    return true;
}

static const mr_open_secret *find_open_secret(const mr_run *run, const char *stream)
{
    MR_EACH (const mr_open_secret, open, run->open_secrets)
        if (mr_equal(open->stream, stream))
            return open;
    return NULL;
}

/* Its place among the secrets of its variable. */
static int64_t rank_of(const mr_mask *mask, const mr_secret *secret)
{
    int64_t rank = 0;
    for (size_t i = 0; mask->secrets->items[i] != secret; i++)
        rank += mr_equal(((const mr_secret *)mask->secrets->items[i])->name, secret->name);
    return rank;
}

/* The part of the secret that has gone by. */
static mr_bytes recall_start(const mr_mask *mask, const mr_open_secret *open)
{
    int64_t rank = 0;
    MR_EACH (const mr_secret, secret, open ? mr_items(mask->secrets) : NULL)
        if (mr_equal(secret->name, open->name) && rank++ == open->rank)
            return (mr_bytes){secret->value.data, MR_MIN((size_t)open->size, secret->value.size)};
    return (mr_bytes){"", 0};
}

static void leave_open(mr_redactor *redactor, const char *stream, mr_match begun, bool is_marked)
{
    mr_run *run = redactor->run;
    mr_open_secret *open = MR_NEW(mr_open_secret);
    *open = (mr_open_secret){stream, begun.secret->name, rank_of(redactor->mask, begun.secret),
                             (int64_t)(begun.end - begun.start), is_marked};
    if (mr_length(run->open_secrets) == MOST_OPEN_SECRETS)
        run->open_secrets++;
    run->open_secrets = mr_with(run->open_secrets, open);
}

/* A stream's text around one chunk, which is from `start` to `end`. */
typedef struct {
    const char *stream;
    mr_bytes text;
    size_t start, end;
    bool is_marked; /* what comes before the chunk has been stored as a mark */
} chunk_context;

/* The next whole secret, or one that is unfinished where the text ends. */
static mr_match next_secret(const mr_mask *mask, mr_search *search, const chunk_context *context,
                            size_t from)
{
    mr_bytes text = context->text;
    mr_match whole = mr_search_next(search);
    mr_match begun = mr_mask_unfinished(mask, (mr_bytes){text.data + from, text.size - from});
    begun = (mr_match){begun.secret, from + begun.start, text.size};
    if (!begun.secret || begun.start > whole.start)
        return whole;
    return !whole.secret || gives_away(begun) || (context->is_marked && !begun.start) ? begun
                                                                                      : whole;
}

/* A secret's mark goes in its first chunk, and its other chunks only lose their part of it. */
static mr_bytes mask_in_context(mr_redactor *redactor, const chunk_context *context)
{
    mr_buf *masked = mr_buf_new();
    mr_search *search = mr_search_new(redactor->mask, context->text);
    size_t done = context->start;
    for (size_t from = 0; from < context->end;) {
        mr_match match = next_secret(redactor->mask, search, context, from);
        if (match.start >= context->end)
            break;
        bool is_whole = match.end - match.start == match.secret->value.size;
        bool has_mark = match.start < context->start && context->is_marked;
        bool is_hidden = is_whole || has_mark || gives_away(match);
        size_t end = MR_MIN(match.end, context->end);
        if (is_hidden && end > done) {
            mr_buf_add(masked, context->text.data + done, MR_MAX(match.start, done) - done);
            mr_buf_puts(masked, has_mark ? "" : MR_SECRET_MARK);
            has_mark = true;
            done = end;
        }
        if (!is_whole || match.end > end)
            leave_open(redactor, context->stream, (mr_match){match.secret, match.start, end},
                       has_mark);
        from = match.end;
    }
    mr_buf_add(masked, context->text.data + done, context->end - done);
    return mr_buf_bytes(masked);
}

static mr_bytes with_text(const mr_mask *mask, mr_bytes line, mr_bytes text)
{
    const mr_json *message;
    const char *stream;
    mr_json_parse(line, &message);
    mr_json *piece = find_piece(message, &stream);
    redact_tree(mask, (mr_json *)message, "", true);
    piece->text = text;
    if (mr_json_at(message, "params.update.toolCallId"))
        mask_ends(mask, (mr_json *)message);
    return mr_text(mr_json_text(message));
}

/* Within a secret that is already marked, there is nothing to wait for. */
static bool is_inside_secret(const mr_mask *mask, const mr_open_secret *open, const mr_buf *joined)
{
    return open && open->is_marked && mr_mask_unfinished(mask, mr_buf_bytes(joined)).start == 0;
}

bool mr_redact_line(mr_redactor *redactor, mr_bytes *line, mr_bytes ahead)
{
    const mr_mask *mask = redactor->mask;
    if (!mask->secrets->count)
        return true;
    bool fits;
    text_chunk chunk = read_chunk(redactor, *line, &fits);
    const mr_open_secret *open = find_open_secret(redactor->run, chunk.stream);
    if (!open && !mr_mask_find(mask, chunk.text) && !mr_mask_unfinished(mask, chunk.text).secret) {
        *line = fits ? *line : redact_message(mask, *line);
        return true;
    }

    mr_bytes before = recall_start(mask, open);
    mr_buf *joined = mr_buf_new();
    mr_buf_add(joined, before.data, before.size);
    mr_buf_add(joined, chunk.text.data, chunk.text.size);
    if (!is_inside_secret(mask, open, joined) && !look_ahead(redactor, chunk.stream, joined, ahead))
        return false;
    if (open)
        redactor->run->open_secrets = mr_without(redactor->run->open_secrets, open);
    chunk_context context = {chunk.stream, mr_buf_bytes(joined), before.size,
                             before.size + chunk.text.size, open && open->is_marked};
    mr_bytes text = mask_in_context(redactor, &context);
    if (text.size != chunk.text.size || memcmp(text.data, chunk.text.data, text.size) != 0)
        *line = with_text(mask, *line, text);
    else if (!fits)
        *line = redact_message(mask, *line);
    return true;
}
