#include "session/chunk_template.h"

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

bool mr_chunk_template_fits(const mr_chunk_template *template, mr_bytes message, mr_bytes *text)
{
    size_t around = template->head.size + template->tail.size;
    if (!template->head.size || message.size <= around ||
        !same_bytes(message.data, template->head) ||
        !same_bytes(message.data + message.size - template->tail.size, template->tail))
        return false;
    mr_bytes string = {message.data + template->head.size, message.size - around};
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

mr_chunk_template mr_chunk_template_take(mr_bytes message, mr_bytes text)
{
    MR_SCOPE;
    const char *end = message.data + message.size;
    const char *key = memmem(message.data, message.size, TEXT_KEY, strlen(TEXT_KEY));
    if (!key)
        return (mr_chunk_template){0};
    const char *start = key + strlen(TEXT_KEY);
    bool is_plain;
    const char *rest = start + string_length((mr_bytes){start, (size_t)(end - start)}, &is_plain);
    mr_chunk_template template = {{message.data, (size_t)(start - message.data)},
                                  {rest, (size_t)(end - rest)}};

    /* Some other member may have the same name. */
    mr_bytes found;
    bool is_sure = !memmem(rest, template.tail.size, TEXT_KEY, strlen(TEXT_KEY)) &&
                   mr_chunk_template_fits(&template, message, &found) && found.size == text.size &&
                   same_bytes(found.data, text);
    return is_sure ? template : (mr_chunk_template){0};
}
