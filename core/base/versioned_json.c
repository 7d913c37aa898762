#include "base/versioned_json.h"

#include <inttypes.h>

char *mr_encode_stored(const mr_type *type, const void *value)
{
    mr_buf *out = mr_buf_new();
    mr_encode(out, type, value, NULL);
    mr_buf_resize(out, out->size - 1);
    mr_buf_printf(out, "%s\"format\":%d}", out->size > 1 ? "," : "", MR_STORED_FORMAT);
    return out->data;
}

static bool means_default(const mr_json *json)
{
    return mr_contains(MOOR_LIST("null", "false", "0", "0.0", "\"\"", "[]", "{}"),
                       mr_json_text(json));
}

static int check_members(const mr_type *type, const mr_json *json, const char *spared)
{
    MR_JSON_EACH (member, mr_json_is(json, MR_JSON_OBJECT) ? json : NULL) {
        const mr_field *field = mr_field_named(type, member->key.data);
        if (!field && !mr_equal(member->key.data, spared) && !means_default(member))
            return mr_fail(MOOR_UNSUPPORTED,
                           "it is from a newer Moorage (this one does not know \"%.100s\"); "
                           "upgrade Moorage",
                           member->key.data);
        if (!field || field->kind != MR_STRUCT)
            continue;
        MR_TRY(check_members(field->type, member, NULL));
        MR_JSON_EACH (item, mr_json_is(member, MR_JSON_ARRAY) ? member : NULL)
            MR_TRY(check_members(field->type, item, NULL));
    }
    return 0;
}

static int parse_stored(const char *text, const mr_json **json)
{
    MR_TRY(mr_json_parse(mr_text(text), json));
    int64_t format = mr_json_int(mr_json_get(*json, "format"));
    if (format <= MR_STORED_FORMAT)
        return 0;
    return mr_fail(MOOR_UNSUPPORTED,
                   "it is from a newer Moorage (its format is %" PRId64
                   ", and this one knows %d); upgrade Moorage",
                   format, MR_STORED_FORMAT);
}

int mr_decode_stored(const mr_type *type, const char *text, void *value)
{
    const mr_json *json;
    MR_TRY(parse_stored(text, &json));
    MR_TRY(check_members(type, json, "format"));
    return mr_decode_known(type, json, value);
}

int mr_peek_stored(const mr_type *type, const char *text, void *value)
{
    const mr_json *json;
    MR_TRY(parse_stored(text, &json));
    return mr_decode_known(type, json, value);
}
