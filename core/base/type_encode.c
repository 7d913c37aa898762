#include "base/clock.h"
#include "base/type.h"

static void encode_map(yajl_gen writer, const char *const *map)
{
    yajl_gen_map_open(writer);
    MR_EACH (const char, entry, map) {
        size_t name = strcspn(entry, "=");
        mr_json_put_text(writer, (mr_bytes){entry, name});
        mr_json_put_text(writer, mr_text(entry[name] ? entry + name + 1 : ""));
    }
    yajl_gen_map_close(writer);
}

static void encode_list(yajl_gen writer, const mr_field *field, const void *items, mr_buf *side)
{
    yajl_gen_array_open(writer);
    MR_EACH (const void, item, items) {
        if (field->kind == MR_STRUCT)
            mr_encode(writer, field->type, item, side);
        else
            mr_json_put_text(writer, mr_text(item));
    }
    yajl_gen_array_close(writer);
}

static void encode_bytes(yajl_gen writer, mr_bytes bytes, mr_buf *side)
{
    yajl_gen_array_open(writer);
    mr_json_put_int(writer, (int64_t)side->size);
    mr_json_put_int(writer, (int64_t)bytes.size);
    yajl_gen_array_close(writer);
    mr_buf_add(side, bytes.data, bytes.size);
}

static void encode_string(yajl_gen writer, const char *text, bool may_be_null)
{
    if (!text && may_be_null)
        yajl_gen_null(writer);
    else
        mr_json_put_text(writer, mr_text(text));
}

static mr_bytes counted_member(const mr_field *field, const void *value)
{
    return (mr_bytes){MR_MEMBER(const char *, value, field), MR_MEMBER_SIZE(value, field)};
}

static void encode_member(yajl_gen writer, const mr_field *field, const void *value, mr_buf *side)
{
    char time[MR_TIME_TEXT_SIZE];
    if (field->flags & MR_LIST) {
        encode_list(writer, field, MR_MEMBER(const void *, value, field), side);
        return;
    }
    switch (field->kind) {
    case MR_BOOL:
        yajl_gen_bool(writer, MR_MEMBER(bool, value, field));
        break;
    case MR_INT:
        mr_json_put_int(writer, MR_MEMBER(int64_t, value, field));
        break;
    case MR_FLOAT:
    case MR_SECONDS:
        mr_json_put_float(writer, MR_MEMBER(double, value, field));
        break;
    case MR_TIME:
        mr_time_format(MR_MEMBER(int64_t, value, field), time);
        mr_json_put_text(writer, mr_text(time));
        break;
    case MR_STRING:
        encode_string(writer, MR_MEMBER(const char *, value, field), field->flags & MR_OPTIONAL);
        break;
    case MR_TEXT:
        mr_json_put_text(writer, counted_member(field, value));
        break;
    case MR_BYTES:
        encode_bytes(writer, counted_member(field, value), side);
        break;
    case MR_JSON:
        mr_json_put_raw(writer, MR_MEMBER(const char *, value, field));
        break;
    case MR_MAP:
        encode_map(writer, MR_MEMBER(const char *const *, value, field));
        break;
    case MR_ENUM:
        encode_string(writer, mr_enum_name(field->type, MR_MEMBER(int, value, field)), true);
        break;
    case MR_STRUCT:
        mr_encode(writer, field->type, MR_MEMBER(const void *, value, field), side);
        break;
    case MR_CALLBACK:
    case MR_POINTER:
        yajl_gen_null(writer);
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

void mr_encode(yajl_gen writer, const mr_type *type, const void *value, mr_buf *side)
{
    value = value ? value : mr_alloc(type->size);
    yajl_gen_map_open(writer);
    for (const mr_field *field = type->fields; field->name; field++) {
        if (is_left_out(field, value))
            continue;
        yajl_gen_string(writer, (const unsigned char *)field->name, strlen(field->name));
        encode_member(writer, field, value, side);
    }
    yajl_gen_map_close(writer);
}

char *mr_encode_text(const mr_type *type, const void *value)
{
    mr_buf *out = mr_buf_new();
    MR_SCOPE;
    mr_encode(mr_json_writer(out), type, value, NULL);
    return out->data;
}
