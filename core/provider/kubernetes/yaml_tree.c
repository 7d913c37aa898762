#include "provider/kubernetes/yaml_tree.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <yaml.h>

#include "base/table.h"
#include "io/fd.h"
#include "io/pool.h"

enum { LARGEST_DOCUMENT = 16 << 20 };

/* How much a value would take with its aliases written out. */
typedef struct {
    size_t values, bytes;
} yaml_weight;

typedef struct {
    const mr_json *value;
    yaml_weight weight;
    int height;
} yaml_anchor;

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    mr_table *anchors;
    yaml_weight weight;
    int deepest; /* within the value being read */
} yaml_reader;

/* Appends a copy of `value`, which shares its contents. Returns the new end. */
static mr_json **append_value(mr_json **end, mr_bytes key, const mr_json *value)
{
    *end = MR_NEW(mr_json);
    **end = (mr_json){value->kind, key, value->text, value->first, NULL};
    return &(*end)->next;
}

static void close_reader(void *resource)
{
    yaml_reader *reader = resource;
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
}

static int refuse_here(const yaml_reader *reader, int code, const char *problem)
{
    return mr_fail(code, "line %zu: %s", reader->event.start_mark.line + 1, problem);
}

static int next_event(yaml_reader *reader)
{
    yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(parser, &reader->event))
        return 0;
    if (parser->error == YAML_MEMORY_ERROR)
        mr_out_of_memory();
    if (parser->error == YAML_READER_ERROR)
        return mr_fail(MOOR_INVALID, "byte %zu: %s", parser->problem_offset, parser->problem);
    return mr_fail(MOOR_INVALID, "line %zu: %s", parser->problem_mark.line + 1, parser->problem);
}

static int weigh(yaml_reader *reader, yaml_weight more, int depth)
{
    reader->weight.values += more.values;
    reader->weight.bytes += more.bytes;
    reader->deepest = MR_MAX(reader->deepest, depth);
    if (depth >= MR_JSON_MAX_DEPTH)
        return refuse_here(reader, MOOR_LIMIT, "it is nested more than 100 deep");
    if (reader->weight.values > MR_JSON_MAX_VALUES || reader->weight.bytes > LARGEST_DOCUMENT)
        return refuse_here(reader, MOOR_LIMIT, "it has more than 2,000,000 values or 16 MiB");
    return 0;
}

/* No field of a pod or a kubeconfig takes a fraction, except as a quantity, which may be text. */
static void resolve_plain(mr_json *value)
{
    const char *text = value->text.data;
    char *end;
    errno = 0;
    const char *octal = mr_after(text, "0o");
    int64_t number = octal ? strtoll(octal, &end, 8) : strtoll(text, &end, 0);
    if (mr_contains(MOOR_LIST("", "~", "null", "Null", "NULL"), text)) {
        value->kind = MR_JSON_NULL;
    } else if (mr_contains(MOOR_LIST("true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"),
                           text)) {
        value->kind = MR_JSON_TRUE;
    } else if (mr_contains(
                   MOOR_LIST("false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"),
                   text)) {
        value->kind = MR_JSON_FALSE;
    } else if (!*end && !errno) {
        value->kind = MR_JSON_NUMBER;
        value->text = mr_text(mr_format("%" PRId64, number));
    }
}

static int read_value(yaml_reader *reader, int depth, const mr_json **out);

static int read_scalar(yaml_reader *reader, int depth, mr_json *value)
{
    const yaml_event_t *event = &reader->event;
    size_t size = event->data.scalar.length;
    value->kind = MR_JSON_STRING;
    value->text = (mr_bytes){mr_memdup(event->data.scalar.value, size), size};
    if (event->data.scalar.plain_implicit)
        resolve_plain(value);
    return weigh(reader, (yaml_weight){0, size}, depth);
}

static int read_sequence(yaml_reader *reader, int depth, mr_json *array)
{
    array->kind = MR_JSON_ARRAY;
    for (mr_json **end = &array->first;;) {
        const mr_json *item = NULL;
        MR_TRY(next_event(reader));
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        MR_TRY(read_value(reader, depth + 1, &item));
        end = append_value(end, (mr_bytes){0}, item);
    }
}

/* For `<<`: adds the members that the object lacks, of one mapping or of a list of them. */
static void inherit(mr_json *object, mr_json **end, const mr_json *parents)
{
    mr_arena **outer = mr_scope_here();
    MR_SCOPE;
    mr_table *seen = mr_table_new();
    MR_WITHIN(outer);
    MR_JSON_EACH (member, object)
        mr_table_set(seen, member->key.data, object);
    bool several = parents->kind == MR_JSON_ARRAY;
    for (const mr_json *parent = several ? parents->first : parents; parent; parent = parent->next)
        MR_JSON_EACH (member, parent->kind == MR_JSON_OBJECT ? parent : NULL) {
            if (!mr_table_get(seen, member->key.data))
                end = append_value(end, member->key, member);
            mr_table_set(seen, member->key.data, object);
        }
}

static int read_mapping(yaml_reader *reader, int depth, mr_json *object)
{
    const mr_json *parents = NULL;
    mr_json **end = &object->first;
    object->kind = MR_JSON_OBJECT;
    for (;;) {
        const mr_json *key = NULL, *value = NULL;
        MR_TRY(next_event(reader));
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            break;
        MR_TRY(read_value(reader, depth + 1, &key));
        if (!key->text.data)
            return refuse_here(reader, MOOR_INVALID, "a key must be text");
        MR_TRY(next_event(reader));
        MR_TRY(read_value(reader, depth + 1, &value));
        if (mr_equal(key->text.data, "<<"))
            parents = value;
        else
            end = append_value(end, key->text, value);
    }
    if (parents)
        inherit(object, end, parents);
    return 0;
}

static int read_alias(yaml_reader *reader, int depth, const mr_json **out)
{
    const yaml_anchor *anchor =
        mr_table_get(reader->anchors, (const char *)reader->event.data.alias.anchor);
    if (!anchor)
        return refuse_here(reader, MOOR_INVALID, "an alias has no anchor before it");
    *out = anchor->value;
    return weigh(reader, anchor->weight, depth + anchor->height);
}

/* Reads the value that the current event starts. */
static int read_value(yaml_reader *reader, int depth, const mr_json **out)
{
    const yaml_event_t *event = &reader->event;
    mr_json *value = MR_NEW(mr_json);
    *out = value;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth, out);

    const char *name = mr_strdup((const char *)event->data.scalar.anchor); /* first in each kind */
    yaml_weight before = reader->weight;
    int deepest_before = reader->deepest;
    reader->deepest = depth;
    MR_TRY(weigh(reader, (yaml_weight){1, 0}, depth));
    if (event->type == YAML_SCALAR_EVENT)
        MR_TRY(read_scalar(reader, depth, value));
    else if (event->type == YAML_SEQUENCE_START_EVENT)
        MR_TRY(read_sequence(reader, depth, value));
    else
        MR_TRY(read_mapping(reader, depth, value));
    if (name) {
        yaml_anchor *anchor = MR_NEW(yaml_anchor);
        *anchor = (yaml_anchor){
            value,
            {reader->weight.values - before.values, reader->weight.bytes - before.bytes},
            reader->deepest - depth};
        mr_table_set(reader->anchors, name, anchor);
    }
    reader->deepest = MR_MAX(reader->deepest, deepest_before);
    return 0;
}

int mr_kube_parse(mr_bytes text, const mr_json **out)
{
    /* JSON is YAML, but for escaped pairs of surrogates. */
    if (text.size && *text.data == '{' && !mr_json_parse(text, out))
        return 0;
    yaml_reader *reader = MR_NEW(yaml_reader);
    if (!yaml_parser_initialize(&reader->parser))
        mr_out_of_memory();
    mr_defer(close_reader, reader);
    yaml_parser_set_input_string(&reader->parser, (const unsigned char *)text.data, text.size);
    reader->anchors = mr_table_new();
    for (*out = NULL; reader->event.type != YAML_STREAM_END_EVENT;) {
        bool starts = reader->event.type == YAML_DOCUMENT_START_EVENT;
        MR_TRY(next_event(reader));
        if (!starts)
            continue;
        size_t line = reader->event.start_mark.line + 1;
        const mr_json *value = NULL;
        MR_TRY(read_value(reader, 0, &value));
        if (value->kind == MR_JSON_NULL)
            continue;
        if (*out || value->kind != MR_JSON_OBJECT)
            return mr_fail(MOOR_INVALID, "line %zu: %s", line,
                           *out ? "a second document starts" : "expected a mapping of name: value");
        *out = value;
    }
    return 0;
}

typedef struct {
    const char *path;
    const mr_json *document;
} document_reading;

static int read_document(void *arg)
{
    document_reading *reading = arg;
    mr_bytes text;
    if (access(reading->path, F_OK) < 0 && errno == ENOENT)
        return mr_fail(MOOR_NOT_FOUND, "there is no file %s", reading->path);
    MR_TRY(mr_read_file(reading->path, LARGEST_DOCUMENT, &text));
    return mr_kube_parse(text, &reading->document) ? mr_explain("%s", reading->path) : 0;
}

int mr_kube_read(const char *path, const mr_json **out)
{
    document_reading reading = {path};
    int code = mr_offload(read_document, &reading);
    *out = reading.document;
    return code;
}

const char *mr_kube_text(const mr_json *object, const char *path)
{
    const mr_json *value = mr_json_at(object, path);
    return value && value->kind != MR_JSON_NULL && value->text.size ? value->text.data : NULL;
}

const mr_json *mr_kube_merge(const mr_json *base, const mr_json *over)
{
    if (!over || over->kind == MR_JSON_NULL)
        return base;
    if (!mr_json_is(base, over->kind) || !base->first)
        return over;
    bool keyed = over->kind == MR_JSON_OBJECT;
    mr_json *merged = MR_NEW(mr_json), **end = &merged->first;
    merged->kind = over->kind;
    MR_JSON_EACH (item, base)
        end = append_value(end, item->key,
                           keyed ? mr_kube_merge(item, mr_json_get(over, item->key.data)) : item);
    MR_JSON_EACH (item, over)
        if (!keyed || !mr_json_get(base, item->key.data))
            end = append_value(end, item->key, item);
    return merged;
}

const mr_json *mr_kube_with(const mr_json *object, const char *key, const mr_json *value)
{
    mr_json *copy = MR_NEW(mr_json), **end = &copy->first;
    copy->kind = MR_JSON_OBJECT;
    MR_JSON_EACH (member, mr_json_is(object, MR_JSON_OBJECT) ? object : NULL)
        if (!mr_equal(member->key.data, key))
            end = append_value(end, member->key, member);
    if (value)
        append_value(end, mr_text(key), value);
    return copy;
}
