#include "session/mould.h"

#include "base/json_write.h"

#define TEXT_KEY "\"text\":"

static bool same_bytes(const char *data, mr_bytes expected)
{
    return memcmp(data, expected.data, expected.size) == 0;
}

/* The length of the string that `json` starts with, quotes and all, or 0. */
static size_t string_length(mr_bytes json, bool *is_plain)
{
    if (!json.size || json.data[0] != '"')
        return 0;
    size_t plain = 1 + mr_json_plain_length((mr_bytes){json.data + 1, json.size - 1});
    for (size_t i = plain; i < json.size; i += json.data[i] == '\\' ? 2 : 1) {
        *is_plain = i == plain;
        if (json.data[i] == '"')
            return i + 1;
    }
    return 0;
}

bool mr_mould_fits(const mr_mould *mould, mr_bytes message, mr_bytes *text)
{
    size_t around = mould->head.size + mould->tail.size;
    if (!mould->head.size || message.size <= around || !same_bytes(message.data, mould->head) ||
        !same_bytes(message.data + message.size - mould->tail.size, mould->tail))
        return false;
    mr_bytes string = {message.data + mould->head.size, message.size - around};
    bool is_plain = false;
    if (string_length(string, &is_plain) != string.size)
        return false;
    if (is_plain) {
        *text = (mr_bytes){mr_memdup(string.data + 1, string.size - 2), string.size - 2};
        return true;
    }
    const mr_json *parsed;
    if (mr_json_parse(string, &parsed))
        return false;
    *text = parsed->text;
    return true;
}

mr_mould mr_mould_take(mr_bytes message, mr_bytes text)
{
    MR_SCOPE;
    const char *end = message.data + message.size;
    const char *key = memmem(message.data, message.size, TEXT_KEY, strlen(TEXT_KEY));
    if (!key)
        return (mr_mould){0};
    const char *start = key + strlen(TEXT_KEY);
    bool is_plain;
    const char *rest = start + string_length((mr_bytes){start, (size_t)(end - start)}, &is_plain);
    mr_mould mould = {{message.data, (size_t)(start - message.data)}, {rest, (size_t)(end - rest)}};

    /* Some other member may have the same name. */
    mr_bytes found;
    bool is_sure = !memmem(rest, mould.tail.size, TEXT_KEY, strlen(TEXT_KEY)) &&
                   mr_mould_fits(&mould, message, &found) && found.size == text.size &&
                   same_bytes(found.data, text);
    return is_sure ? mould : (mr_mould){0};
}
