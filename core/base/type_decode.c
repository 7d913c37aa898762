#include "base/clock.h"
#include "base/type.h"

typedef struct {
    mr_bytes side;
    bool lenient;
} decoder;

static int decode_struct(const decoder *d, const mr_type *type, const mr_json *json, void *value);

static int expected(const char *what)
{
    return mr_fail(MOOR_INVALID, "must be %s", what);
}

static int decode_string(const mr_json *json, const char **out)
{
    if (json->kind != MR_JSON_STRING)
        return expected("a string");
    *out = json->text.data;
    return strlen(*out) == json->text.size ? 0 : expected("a string without NUL");
}

/* A string or a struct: what a list can hold. */
static int decode_pointer(const decoder *d, const mr_field *field, const mr_json *json, void **out)
{
    if (field->kind == MR_STRING)
        return decode_string(json, (const char **)out);
    *out = mr_alloc(field->type->size);
    return decode_struct(d, field->type, json, *out);
}

static int decode_list(const decoder *d, const mr_field *field, const mr_json *json, void **out)
{
    if (json->kind != MR_JSON_ARRAY)
        return expected("a list");
    mr_list *items = mr_list_new();
    MR_JSON_EACH (item, json) {
        void *decoded = NULL;
        if (decode_pointer(d, field, item, &decoded))
            return mr_explain("item %zu", items->count);
        mr_list_add(items, decoded);
    }
    *out = mr_items(items);
    return 0;
}

static int decode_map(const mr_json *json, void **out)
{
    if (json->kind != MR_JSON_OBJECT)
        return expected("a map of names to strings");
    mr_list *entries = mr_list_new();
    MR_JSON_EACH (member, json) {
        const char *text = NULL;
        if (strcspn(member->key.data, "=") != member->key.size)
            return mr_fail(MOOR_INVALID, "a name has '=' or NUL in it");
        if (decode_string(member, &text))
            return mr_explain("%s", member->key.data);
        mr_list_add(entries, mr_format("%s=%s", member->key.data, text));
    }
    *out = mr_items(entries);
    return 0;
}

static int decode_counted(const decoder *d, const mr_field *field, const mr_json *json, void *value)
{
    mr_bytes bytes = json->text;
    if (field->kind == MR_BYTES) {
        int64_t offset, size;
        if (json->kind != MR_JSON_ARRAY || !mr_json_to_int(json->first, &offset) ||
            !mr_json_to_int(json->first->next, &size) || (uint64_t)offset > d->side.size ||
            (uint64_t)size > d->side.size - (size_t)offset)
            return expected("bytes");
        bytes = (mr_bytes){size ? d->side.data + offset : "", (size_t)size};
    } else if (json->kind != MR_JSON_STRING) {
        return expected("a string");
    }
    MR_MEMBER(const char *, value, field) = bytes.data;
    MR_MEMBER_SIZE(value, field) = bytes.size;
    return 0;
}

/* Stands for a function of a binding, until the API layer puts its relay there. */
static void wanted_function(void)
{
}

static int decode_scalar(const mr_field *field, const mr_json *json, void *value)
{
    int64_t number = 0;
    switch (field->kind) {
    case MR_BOOL:
        MR_MEMBER(bool, value, field) = json->kind == MR_JSON_TRUE;
        return json->kind == MR_JSON_TRUE || json->kind == MR_JSON_FALSE ? 0
                                                                         : expected("a boolean");
    case MR_INT:
        return mr_json_to_int(json, &MR_MEMBER(int64_t, value, field)) ? 0 : expected("an integer");
    case MR_TIME:
        if (json->kind != MR_JSON_STRING || !mr_time_parse(json->text.data, &number))
            return expected("a time such as 2026-01-02T03:04:05.678Z");
        MR_MEMBER(int64_t, value, field) = number;
        return 0;
    case MR_ENUM:
        MR_MEMBER(int, value, field) = mr_enum_value(field->type, mr_json_string(json));
        if (MR_MEMBER(int, value, field) == 0)
            return expected(mr_format("one of %s", mr_join(field->type->names, ", ")));
        return 0;
    case MR_CALLBACK:
        MR_MEMBER(mr_function, value, field) = wanted_function;
        return json->kind == MR_JSON_TRUE ? 0 : expected("a function");
    case MR_POINTER:
        MR_MEMBER(uintptr_t, value, field) = (uintptr_t)mr_json_int(json);
        return mr_json_to_int(json, &number) ? 0 : expected("an integer");
    default:
        MR_MEMBER(double, value, field) = mr_json_float(json);
        return json->kind == MR_JSON_NUMBER ? 0 : expected("a number");
    }
}

static int decode_member(const decoder *d, const mr_field *field, const mr_json *json, void *value)
{
    if (field->flags & MR_LIST)
        return decode_list(d, field, json, &MR_MEMBER(void *, value, field));
    switch (field->kind) {
    case MR_STRING:
    case MR_STRUCT:
        return decode_pointer(d, field, json, &MR_MEMBER(void *, value, field));
    case MR_TEXT:
    case MR_BYTES:
        return decode_counted(d, field, json, value);
    case MR_MAP:
        return decode_map(json, &MR_MEMBER(void *, value, field));
    case MR_JSON:
        MR_MEMBER(const char *, value, field) = mr_json_text(json);
        return 0;
    default:
        return decode_scalar(field, json, value);
    }
}

static int refuse_unknown(const mr_type *type, const char *name)
{
    mr_list *known = mr_list_new();
    for (const mr_field *field = type->fields; field->name; field++)
        if (!mr_equal(field->name, "self"))
            mr_list_add(known, field->name);
    return mr_fail(MOOR_INVALID, "unknown field \"%.100s\" (known: %s)", name,
                   mr_join(mr_items(known), ", "));
}

static int decode_struct(const decoder *d, const mr_type *type, const mr_json *json, void *value)
{
    if (!mr_json_is(json, MR_JSON_OBJECT))
        return expected("an object");
    if (type->sized)
        memcpy(value, &type->size, sizeof type->size);
    MR_JSON_EACH (member, json) {
        const mr_field *field = mr_field_named(type, member->key.data);
        if (!field && !d->lenient)
            return refuse_unknown(type, member->key.data);
        if (field && member->kind != MR_JSON_NULL && decode_member(d, field, member, value))
            return mr_explain("%s", field->name);
    }
    return 0;
}

int mr_decode(const mr_type *type, const mr_json *json, mr_bytes side, void *value)
{
    MR_TRY(decode_struct(&(decoder){.side = side}, type, json, value));
    return mr_import(type, value);
}

int mr_decode_known(const mr_type *type, const mr_json *json, void *value)
{
    MR_TRY(decode_struct(&(decoder){.lenient = true}, type, json, value));
    return mr_import(type, value);
}

int mr_decode_text(const mr_type *type, const char *text, void *value)
{
    const mr_json *json;
    MR_TRY(mr_json_parse(mr_text(text), &json));
    return mr_decode_known(type, json, value);
}
