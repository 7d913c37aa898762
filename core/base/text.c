#include "base/text.h"

#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char *mr_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return text && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

char *mr_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);

    char *text = mr_alloc_raw(size);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

char *mr_join(const char *const *words, const char *separator)
{
    mr_buf *joined = mr_buf_new();
    for (size_t i = 0; words && words[i]; i++)
        mr_buf_printf(joined, "%s%s", i ? separator : "", words[i]);
    return joined->data;
}

bool mr_contains(const char *const *words, const char *word)
{
    MR_EACH (const char, candidate, words)
        if (mr_equal(candidate, word))
            return true;
    return false;
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

char *mr_trim(mr_bytes text)
{
    while (text.size && is_space(text.data[text.size - 1]))
        text.size--;
    while (text.size && is_space(*text.data))
        text = (mr_bytes){text.data + 1, text.size - 1};
    return mr_memdup(text.data, text.size);
}

mr_bytes mr_without_bom(mr_bytes text)
{
    bool is_marked = text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0;
    return is_marked ? (mr_bytes){text.data + 3, text.size - 3} : text;
}

mr_list *mr_split(mr_bytes text, char separator)
{
    mr_list *pieces = mr_list_new();
    for (size_t start = 0; start < text.size;) {
        const char *end = memchr(text.data + start, separator, text.size - start);
        size_t size = (end ? (size_t)(end - text.data) : text.size) - start;
        mr_list_add(pieces, mr_memdup(text.data + start, size));
        start += size + 1;
    }
    return pieces;
}

size_t mr_before_mark(mr_bytes text, const char *mark, bool *found)
{
    const char *at = memmem(text.data, text.size, mark, strlen(mark));
    *found = at != NULL;
    if (at)
        return (size_t)(at - text.data);
    size_t doubtful = MR_MIN(text.size, strlen(mark) - 1);
    while (doubtful && memcmp(text.data + text.size - doubtful, mark, doubtful) != 0)
        doubtful--;
    return text.size - doubtful;
}

char *mr_shell_quote(const char *word)
{
    mr_buf *quoted = mr_buf_new();
    mr_buf_puts(quoted, "'");
    for (const char *quote; (quote = strchr(word, '\'')); word = quote + 1) {
        mr_buf_add(quoted, word, (size_t)(quote - word));
        mr_buf_puts(quoted, "'\\''");
    }
    mr_buf_puts(quoted, word);
    mr_buf_puts(quoted, "'");
    return quoted->data;
}

bool mr_path_within(const char *path, const char *folder)
{
    const char *rest = mr_after(path, folder);
    return rest && (!*rest || *rest == '/' || mr_equal(folder, "/"));
}

bool mr_paths_overlap(const char *a, const char *b)
{
    return mr_path_within(a, b) || mr_path_within(b, a);
}

const char *mr_map_get(const char *const *map, const char *name)
{
    const char *value = NULL;
    MR_EACH (const char, entry, map) {
        const char *rest = mr_after(entry, name);
        if (rest && *rest == '=')
            value = rest + 1;
    }
    return value;
}

char *mr_map_name(const char *entry)
{
    return mr_memdup(entry, strcspn(entry, "="));
}

const char *mr_getenv(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? mr_strdup(value) : NULL;
}

/*
 * The length of the multi-byte character at `at`, or minus the length of the fault there, by the
 * table of well-formed sequences in the Unicode standard.
 */
static int sequence_length(const unsigned char *at, size_t available)
{
    if (at[0] < 0xC2 || at[0] > 0xF4)
        return -1;
    int length = at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : 4;
    unsigned low = at[0] == 0xE0 ? 0xA0 : at[0] == 0xF0 ? 0x90 : 0x80;
    unsigned high = at[0] == 0xED ? 0x9F : at[0] == 0xF4 ? 0x8F : 0xBF;
    for (int i = 1; i < length; i++) {
        if ((size_t)i == available || at[i] < low || at[i] > high)
            return -i;
        low = 0x80;
        high = 0xBF;
    }
    return length;
}

static bool eight_ascii(const unsigned char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return (word & 0x8080808080808080U) == 0;
}

static size_t valid_length(mr_bytes text)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    size_t at = 0;
    while (at < text.size) {
        int step = 1;
        if (text.size - at >= 8 && eight_ascii(bytes + at))
            step = 8;
        else if (bytes[at] >= 0x80)
            step = sequence_length(bytes + at, text.size - at);
        if (step < 0)
            break;
        at += (size_t)step;
    }
    return at;
}

bool mr_utf8_valid(mr_bytes text)
{
    return valid_length(text) == text.size;
}

mr_bytes mr_utf8_repair(mr_bytes text)
{
    if (mr_utf8_valid(text))
        return text;
    mr_buf *repaired = mr_buf_new();
    for (;;) {
        size_t good = valid_length(text);
        mr_buf_add(repaired, text.data, good);
        if (good == text.size)
            return mr_buf_bytes(repaired);
        mr_buf_puts(repaired, "\xEF\xBF\xBD");
        good += (size_t)-sequence_length((const unsigned char *)text.data + good, text.size - good);
        text = (mr_bytes){text.data + good, text.size - good};
    }
}

mr_bytes mr_utf8_prefix(mr_bytes text, size_t limit)
{
    if (text.size <= limit)
        return text;
    while (limit && ((unsigned char)text.data[limit] & 0xC0) == 0x80)
        limit--;
    return (mr_bytes){text.data, limit};
}

static char *hex(const unsigned char *bytes, size_t size)
{
    return sodium_bin2hex(mr_alloc_raw(size * 2 + 1), size * 2 + 1, bytes, size);
}

char *mr_sha256(mr_bytes data)
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(digest, (const unsigned char *)data.data, data.size);
    return hex(digest, sizeof digest);
}

char *mr_random_id(void)
{
    unsigned char bytes[8];
    randombytes_buf(bytes, sizeof bytes);
    return hex(bytes, sizeof bytes);
}

const char *const *mr_concat(const char *const *first, const char *const *second)
{
    mr_list *words = mr_list_new();
    mr_list_extend(words, first);
    mr_list_extend(words, second);
    return mr_items(words);
}

const char *const *mr_union(const char *const *first, const char *const *second)
{
    mr_list *words = mr_list_new();
    mr_list_extend(words, first);
    MR_EACH (const char, word, second)
        if (!mr_contains(mr_items(words), word))
            mr_list_add(words, word);
    return mr_items(words);
}
