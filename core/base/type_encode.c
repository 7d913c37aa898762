#include "base/clock.h"
#include "base/type.h"

/* The punctuation is written here: a call of yajl's for each token would cost more than the rest.
 */
static void put_mark(mr_buf *out, char mark)
{
    if (out->size == out->capacity)
        mr_buf_reserve(out, 1);
    out->data[out->size++] = mark;
    out->data[out->size] = '\0';
}

/* Each member is followed by a comma, and the last of those gives way to the closing mark. */
static void close_with(mr_buf *out, char mark)
{
    out->size -= out->data[out->size - 1] == ',';
    put_mark(out, mark);
}

static void put_name(mr_buf *out, const char *name)
{
    size_t size = strlen(name);
    char *room = mr_buf_reserve(out, size + 3);
    *room = '"';
    memcpy(mempcpy(room + 1, name, size), "\":", 3);
    out->size += size + 3;
}

static void encode_map(mr_buf *out, const char *const *map)
{
    put_mark(out, '{');
    MR_EACH (const char, entry, map) {
        size_t name = strcspn(entry, "=");
        mr_json_add_text(out, (mr_bytes){entry, name});
        put_mark(out, ':');
        mr_json_add_text(out, mr_text(entry[name] ? entry + name + 1 : ""));
        put_mark(out, ',');
    }
    close_with(out, '}');
}

static void encode_list(mr_buf *out, const mr_field *field, const void *items, mr_buf *side)
{
    put_mark(out, '[');
    MR_EACH (const void, item, items) {
        if (field->kind == MR_STRUCT)
            mr_encode(out, field->type, item, side);
        else
            mr_json_add_text(out, mr_text(item));
        put_mark(out, ',');
    }
    close_with(out, ']');
}

static void encode_string(mr_buf *out, const char *text, bool may_be_null)
{
    if (!text && may_be_null)
        mr_buf_puts(out, "null");
    else
        mr_json_add_text(out, mr_text(text));
}

static mr_bytes counted_member(const mr_field *field, const void *value)
{
    return (mr_bytes){MR_MEMBER(const char *, value, field), MR_MEMBER_SIZE(value, field)};
}

static void encode_bytes(mr_buf *out, mr_bytes bytes, mr_buf *side)
{
    mr_buf_printf(out, "[%zu,%zu]", side->size, bytes.size);
    mr_buf_add(side, bytes.data, bytes.size);
}

static void encode_raw(mr_buf *out, const char *json)
{
    mr_buf_puts(out, json ? json : "null");
}

static void encode_member(mr_buf *out, const mr_field *field, const void *value, mr_buf *side)
{
    char time[MR_TIME_TEXT_SIZE];
    if (field->flags & MR_LIST) {
        encode_list(out, field, MR_MEMBER(const void *, value, field), side);
        return;
    }
    switch (field->kind) {
    case MR_BOOL:
        encode_raw(out, MR_MEMBER(bool, value, field) ? "true" : "false");
        break;
    case MR_INT:
        mr_json_add_int(out, MR_MEMBER(int64_t, value, field));
        break;
    case MR_FLOAT:
    case MR_SECONDS:
        mr_json_add_float(out, MR_MEMBER(double, value, field));
        break;
    case MR_TIME:
        mr_time_format(MR_MEMBER(int64_t, value, field), time);
        mr_json_add_text(out, mr_text(time));
        break;
    case MR_STRING:
        encode_string(out, MR_MEMBER(const char *, value, field), field->flags & MR_OPTIONAL);
        break;
    case MR_TEXT:
        mr_json_add_text(out, counted_member(field, value));
        break;
    case MR_BYTES:
        encode_bytes(out, counted_member(field, value), side);
        break;
    case MR_JSON:
        encode_raw(out, MR_MEMBER(const char *, value, field));
        break;
    case MR_MAP:
        encode_map(out, MR_MEMBER(const char *const *, value, field));
        break;
    case MR_ENUM:
        encode_string(out, mr_enum_name(field->type, MR_MEMBER(int, value, field)), true);
        break;
    case MR_STRUCT:
        mr_encode(out, field->type, MR_MEMBER(const void *, value, field), side);
        break;
    case MR_CALLBACK:
    case MR_POINTER:
        encode_raw(out, NULL);
        break;
    }
}

static bool is_left_out(const mr_field *field, const void *value)
{
    if (!(field->flags & MR_OPTIONAL))
        return false;
    if (field->flags & MR_LIST || field->kind == MR_MAP)
        return mr_length(MR_MEMBER(const void *, value, field)) == 0;
    if (field->kind == MR_TEXT || field->kind == MR_BYTES)
        return MR_MEMBER_SIZE(value, field) == 0;
    return field->kind != MR_STRING && mr_field_is_unset(field, value);
}

void mr_encode(mr_buf *out, const mr_type *type, const void *value, mr_buf *side)
{
    value = value ? value : mr_alloc(type->size);
    put_mark(out, '{');
    for (const mr_field *field = type->fields; field->name; field++) {
        if (is_left_out(field, value))
            continue;
        put_name(out, field->name);
        encode_member(out, field, value, side);
        put_mark(out, ',');
    }
    close_with(out, '}');
}

char *mr_encode_text(const mr_type *type, const void *value)
{
    enum { USUAL_SIZE = 512 };
    mr_buf *out = mr_buf_new();
    mr_buf_reserve(out, USUAL_SIZE);
    mr_encode(out, type, value, NULL);
    return out->data;
}
