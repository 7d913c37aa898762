#include "base/json.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <yajl/yajl_parse.h>

#include "base/json_write.h"

typedef struct {
    mr_json *root;
    mr_bytes key;
    char *room; /* for the next key, string or number */
    int depth;
    size_t values;
    mr_json **tails[MR_JSON_MAX_DEPTH + 1]; /* where each open container's next member goes */
} tree_builder;

/* Returns, as yajl's callbacks do, whether to go on. */
static int add_node(tree_builder *builder, mr_json_kind kind, mr_bytes text)
{
    mr_json *node = mr_alloc_raw(sizeof *node);
    *node = (mr_json){.kind = kind, .key = builder->key, .text = text};
    builder->key = (mr_bytes){0};
    *builder->tails[builder->depth] = node;
    builder->tails[builder->depth] = &node->next;
    if (kind == MR_JSON_ARRAY || kind == MR_JSON_OBJECT)
        builder->tails[++builder->depth] = &node->first;
    return ++builder->values <= MR_JSON_MAX_VALUES;
}

/* With their NULs they take no more room than in the source, so one allocation holds them all. */
static mr_bytes keep_text(tree_builder *builder, const void *text, size_t size)
{
    char *kept = memcpy(builder->room, text, size);
    kept[size] = '\0';
    builder->room += size + 1;
    return (mr_bytes){kept, size};
}

static int on_null(void *builder)
{
    return add_node(builder, MR_JSON_NULL, (mr_bytes){0});
}

static int on_boolean(void *builder, int value)
{
    return add_node(builder, value ? MR_JSON_TRUE : MR_JSON_FALSE, (mr_bytes){0});
}

static int on_number(void *builder, const char *text, size_t size)
{
    return add_node(builder, MR_JSON_NUMBER, keep_text(builder, text, size));
}

static int on_string(void *builder, const unsigned char *text, size_t size)
{
    return add_node(builder, MR_JSON_STRING, keep_text(builder, text, size));
}

static int on_key(void *builder, const unsigned char *text, size_t size)
{
    ((tree_builder *)builder)->key = keep_text(builder, text, size);
    return 1;
}

static int open_container(tree_builder *builder, mr_json_kind kind)
{
    return builder->depth < MR_JSON_MAX_DEPTH && add_node(builder, kind, (mr_bytes){0});
}

static int on_object(void *builder)
{
    return open_container(builder, MR_JSON_OBJECT);
}

static int on_array(void *builder)
{
    return open_container(builder, MR_JSON_ARRAY);
}

static int on_close(void *builder)
{
    ((tree_builder *)builder)->depth--;
    return 1;
}

static const yajl_callbacks tree_callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_close,
    .yajl_start_array = on_array,
    .yajl_end_array = on_close,
};

typedef enum { NO_SURROGATE, HIGH_SURROGATE, LOW_SURROGATE } surrogate;

static surrogate surrogate_at(mr_bytes text, size_t at)
{
    if (at + 6 > text.size || memcmp(text.data + at, "\\u", 2) != 0)
        return NO_SURROGATE;
    char digits[5] = {0};
    memcpy(digits, text.data + at + 2, 4);
    unsigned long unit = strtoul(digits, NULL, 16);
    if (unit < 0xD800 || unit > 0xDFFF)
        return NO_SURROGATE;
    return unit < 0xDC00 ? HIGH_SURROGATE : LOW_SURROGATE;
}

/* yajl turns an unpaired surrogate into '?', a wrong character or invalid UTF-8. */
static mr_bytes repair_escapes(mr_bytes text)
{
    char *copy = NULL;
    for (size_t at = 0; at < text.size;) {
        const char *escape = memchr(text.data + at, '\\', text.size - at);
        if (!escape)
            break;
        at = (size_t)(escape - text.data);
        surrogate found = surrogate_at(text, at);
        if (found == HIGH_SURROGATE && surrogate_at(text, at + 6) == LOW_SURROGATE) {
            at += 6;
        } else if (found != NO_SURROGATE) {
            copy = copy ? copy : mr_memdup(text.data, text.size);
            memcpy(copy + at + 2, (const char[]){'f', 'f', 'f', 'd'}, 4);
        }
        at += 2;
    }
    return copy ? (mr_bytes){copy, text.size} : text;
}

int mr_json_parse(mr_bytes text, const mr_json **out)
{
    mr_arena **tree_scope = mr_scope_here();
    MR_SCOPE;
    text = repair_escapes(mr_utf8_repair(text));

    tree_builder builder;
    builder.root = NULL;
    builder.key = (mr_bytes){0};
    builder.depth = 0;
    builder.values = 0;
    builder.tails[0] = &builder.root;
    yajl_handle parser = yajl_alloc(&tree_callbacks, mr_yajl_allocator(), &builder);
    yajl_config(parser, yajl_dont_validate_strings, 1);

    MR_WITHIN(tree_scope);
    builder.room = mr_alloc_raw(text.size + 1);
    yajl_status status = yajl_parse(parser, (const unsigned char *)text.data, text.size);
    size_t consumed = yajl_get_bytes_consumed(parser);
    /* Without a newline to break it, yajl overlooks an unfinished string after the value. */
    if (status == yajl_status_ok)
        status = yajl_parse(parser, (const unsigned char *)"\n", 1);
    if (status == yajl_status_ok)
        status = yajl_complete_parse(parser);
    *out = builder.root;
    if (builder.values > MR_JSON_MAX_VALUES)
        return mr_fail(MOOR_LIMIT, "JSON with more than %d values", MR_JSON_MAX_VALUES);
    if (status == yajl_status_client_canceled)
        return mr_fail(MOOR_LIMIT, "JSON nested deeper than %d levels", MR_JSON_MAX_DEPTH);
    if (status != yajl_status_ok) {
        const char *why = mr_trim(mr_text((const char *)yajl_get_error(parser, 0, NULL, 0)));
        return mr_fail(MOOR_INVALID, "not JSON at byte %zu: %s", consumed, why);
    }
    /* yajl alone takes these for white space. */
    if (memchr(text.data, '\f', text.size) || memchr(text.data, '\v', text.size))
        return mr_fail(MOOR_INVALID, "not JSON: it has a form feed or a vertical tab");
    return 0;
}

static const mr_json *find_member(const mr_json *object, const char *key, size_t size)
{
    const mr_json *found = NULL;
    if (mr_json_is(object, MR_JSON_OBJECT))
        MR_JSON_EACH (member, object)
            if (member->key.size == size && memcmp(member->key.data, key, size) == 0)
                found = member;
    return found;
}

const mr_json *mr_json_get(const mr_json *object, const char *key)
{
    return find_member(object, key, strlen(key));
}

const mr_json *mr_json_at(const mr_json *object, const char *path)
{
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1)
        object = find_member(object, path, (size_t)(dot - path));
    return mr_json_get(object, path);
}

const char *mr_json_string(const mr_json *value)
{
    return mr_json_is(value, MR_JSON_STRING) ? value->text.data : NULL;
}

bool mr_json_to_int(const mr_json *value, int64_t *out)
{
    if (!mr_json_is(value, MR_JSON_NUMBER))
        return false;
    char *end;
    errno = 0;
    long long number = strtoll(value->text.data, &end, 10);
    if (errno || *end)
        return false;
    *out = number;
    return true;
}

int64_t mr_json_int(const mr_json *value)
{
    int64_t number = 0;
    mr_json_to_int(value, &number);
    return number;
}

double mr_json_float(const mr_json *value)
{
    if (!mr_json_is(value, MR_JSON_NUMBER))
        return 0;
    locale_t plain = mr_plain_locale();
    double number = strtod_l(value->text.data, NULL, plain);
    freelocale(plain);
    return number;
}
