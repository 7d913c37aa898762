#include "base/type.h"

#include <math.h>

enum { LARGEST_STRUCT = 4096 };

const mr_field *mr_field_named(const mr_type *type, const char *name)
{
    for (const mr_field *field = type->fields; field->name; field++)
        if (mr_equal(field->name, name))
            return field;
    return NULL;
}

bool mr_field_is_unset(const mr_field *field, const void *value)
{
    switch (field->kind) {
    case MR_BOOL:
        return !MR_MEMBER(bool, value, field);
    case MR_INT:
    case MR_TIME:
        return MR_MEMBER(int64_t, value, field) == 0;
    case MR_FLOAT:
    case MR_SECONDS:
        return MR_MEMBER(double, value, field) == 0;
    case MR_ENUM:
        return MR_MEMBER(int, value, field) == 0;
    case MR_CALLBACK:
        return !MR_MEMBER(mr_function, value, field);
    default:
        return !MR_MEMBER(void *, value, field);
    }
}

const char *mr_enum_name(const mr_type *type, int value)
{
    return value > 0 && (size_t)value <= mr_length(type->names) ? type->names[value - 1] : NULL;
}

int mr_enum_value(const mr_type *type, const char *name)
{
    for (int i = 0; type->names[i]; i++)
        if (mr_equal(type->names[i], name))
            return i + 1;
    return 0;
}

static const void *copy_list(const mr_field *field, const void *const *items)
{
    static const void *const empty[] = {NULL};
    size_t count = mr_length(items);
    if (count == 0)
        return empty;
    void **copy = (void **)mr_alloc((count + 1) * sizeof(void *));
    for (size_t i = 0; i < count; i++)
        copy[i] = field->kind == MR_STRUCT ? mr_copy(field->type, items[i]) : mr_strdup(items[i]);
    return (const void *)copy;
}

static void copy_member(const mr_field *field, void *value)
{
    const void **member = &MR_MEMBER(const void *, value, field);
    bool optional = field->flags & MR_OPTIONAL;

    if (field->flags & MR_LIST || field->kind == MR_MAP) {
        *member = copy_list(field, (const void *const *)*member);
    } else if (field->kind == MR_TEXT || field->kind == MR_BYTES) {
        size_t size = MR_MEMBER_SIZE(value, field);
        *member = size ? mr_memdup(*member, size) : "";
    } else if (field->kind == MR_STRING || field->kind == MR_JSON) {
        const char *blank = field->kind == MR_JSON ? "null" : "";
        *member = *member || optional ? mr_strdup(*member) : blank;
    } else if (field->kind == MR_STRUCT && (*member || !optional)) {
        *member = mr_copy(field->type, *member ? *member : mr_alloc(field->type->size));
    }
}

void mr_copy_into(const mr_type *type, void *copy, const void *value)
{
    memcpy(copy, value, type->size);
    if (type->sized)
        memcpy(copy, &type->size, sizeof type->size);
    for (const mr_field *field = type->fields; field->name; field++)
        if (field->kind >= MR_STRING && field->kind != MR_ENUM)
            copy_member(field, copy);
}

void *mr_copy(const mr_type *type, const void *value)
{
    void *copy = mr_alloc_raw(type->size);
    mr_copy_into(type, copy, value);
    return copy;
}

int mr_import_sized(void *copy, size_t size, const void *given)
{
    size_t given_size;
    memcpy(&given_size, given, sizeof given_size);
    if (given_size < sizeof given_size || given_size > LARGEST_STRUCT)
        return mr_fail(MOOR_INVALID, "struct_size is not set (MOOR_INIT sets it)");
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return mr_fail(MOOR_UNSUPPORTED, "a field is newer than this library, " MOOR_VERSION);
    memcpy(copy, given, MR_MIN(size, given_size));
    memcpy(copy, &size, sizeof size);
    return 0;
}

static int import_struct(const mr_type *type, const void **member)
{
    void *copy = mr_alloc(type->size);
    if (type->sized)
        MR_TRY(mr_import_sized(copy, type->size, *member));
    else
        memcpy(copy, *member, type->size);
    *member = copy;
    return mr_import(type, copy);
}

static int import_structs(const mr_type *type, const void **member)
{
    size_t count = mr_length(*member);
    const void **items = (const void **)mr_memdup(*member, (count + 1) * sizeof(void *));
    *member = (const void *)items;
    for (size_t i = 0; i < count; i++)
        if (import_struct(type, &items[i]))
            return mr_explain("item %zu", i);
    return 0;
}

static int check_map(const char *const *map)
{
    /* The entry is not quoted, because it may be a secret. */
    for (size_t i = 0; map[i]; i++)
        if (map[i][0] == '=' || !strchr(map[i], '='))
            return mr_fail(MOOR_INVALID, "entry %zu is not NAME=value", i);
    return 0;
}

static int import_member(const mr_field *field, void *value)
{
    bool counted = field->kind == MR_TEXT || field->kind == MR_BYTES;
    if (mr_field_is_unset(field, value)) {
        bool may_be_zero = field->kind <= MR_TIME || counted;
        if (counted && MR_MEMBER_SIZE(value, field))
            return mr_fail(MOOR_INVALID, "has a size but is NULL");
        return field->flags & MR_REQUIRED && !may_be_zero ? mr_fail(MOOR_INVALID, "is required")
                                                          : 0;
    }
    const mr_json *parsed;
    switch (field->kind) {
    case MR_SECONDS:
        if (isnan(MR_MEMBER(double, value, field)) || MR_MEMBER(double, value, field) < 0)
            return mr_fail(MOOR_INVALID, "must be a number of seconds, not below 0");
        return 0;
    case MR_ENUM:
        if (!mr_enum_name(field->type, MR_MEMBER(int, value, field)))
            return mr_fail(MOOR_INVALID, "must be one of %s", mr_join(field->type->names, ", "));
        return 0;
    case MR_JSON:
        return mr_json_parse(mr_text(MR_MEMBER(const char *, value, field)), &parsed);
    case MR_MAP:
        return check_map(MR_MEMBER(const char *const *, value, field));
    case MR_STRUCT:
        if (field->flags & MR_LIST)
            return import_structs(field->type, &MR_MEMBER(const void *, value, field));
        return import_struct(field->type, &MR_MEMBER(const void *, value, field));
    default:
        return 0;
    }
}

int mr_import(const mr_type *type, void *value)
{
    for (const mr_field *field = type->fields; field->name; field++)
        if (import_member(field, value))
            return mr_explain("%s", field->name);
    return 0;
}
