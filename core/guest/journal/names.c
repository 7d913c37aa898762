#include "guest/journal/names.h"

#include <sodium.h>
#include <strings.h>

#include "base/json.h"

#define NONCE_DOMAIN "tanstack-ai-sandbox/journal-exit-sentinel/v1"
#define RECORD_START "{\"__exit\":"

enum { LONGEST_NAME = 200, NAME_HASH_DIGITS = 16, NONCE_DIGITS = 32, LONGEST_RECORD = 256 };

static const char unescaped[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789.-";

static bool is_windows_device(const char *run)
{
    MR_EACH (const char, device, MOOR_LIST("CON", "PRN", "AUX", "NUL"))
        if (strcasecmp(run, device) == 0)
            return true;
    return strlen(run) == 4 && run[3] >= '1' && run[3] <= '9' &&
           (strncasecmp(run, "COM", 3) == 0 || strncasecmp(run, "LPT", 3) == 0);
}

const char *mr_journal_name(const char *run)
{
    bool escape_all = is_windows_device(run);
    mr_buf *name = mr_buf_new();
    for (const char *at = run; *at; at++) {
        if (!escape_all && strchr(unescaped, *at))
            mr_buf_add(name, at, 1);
        else
            mr_buf_printf(name, "_%02x", (unsigned char)*at);
    }
    if (name->size > LONGEST_NAME) {
        mr_buf_resize(name, LONGEST_NAME - NAME_HASH_DIGITS - 1);
        mr_buf_printf(name, "-%.*s", NAME_HASH_DIGITS, mr_sha256(mr_text(run)));
    }
    return name->data;
}

const char *mr_journal_nonce(const char *run)
{
    return mr_memdup(mr_sha256(mr_text(mr_format(NONCE_DOMAIN ":%s", run))), NONCE_DIGITS);
}

bool mr_journal_exit_record(mr_bytes line, const char *nonce, int64_t *exit_code)
{
    if (line.size > LONGEST_RECORD || !memmem(line.data, line.size, "\"__exit\"", 8))
        return false;
    MR_SCOPE;
    const mr_json *record;
    return mr_json_parse(line, &record) == 0 &&
           mr_equal(mr_json_string(mr_json_get(record, "__nonce")), nonce) &&
           mr_json_to_int(mr_json_get(record, "__exit"), exit_code);
}

static bool is_cut_short(const char *name, size_t size)
{
    if (size != LONGEST_NAME)
        return size > LONGEST_NAME;
    const char *hash = name + size - NAME_HASH_DIGITS;
    return hash[-1] == '-' && strspn(hash, "0123456789abcdef") == NAME_HASH_DIGITS;
}

const char *mr_journal_run_id(const char *file)
{
    const char *end = strrchr(file, '.');
    if (!end || end == file || !mr_contains(MOOR_LIST(".ndjson", ".err"), end) ||
        is_cut_short(file, (size_t)(end - file)))
        return NULL;
    mr_buf *run = mr_buf_new();
    for (const char *at = file; at < end; at++) {
        unsigned char byte = (unsigned char)*at;
        if (byte == '_' && sodium_hex2bin(&byte, 1, at + 1, 2, NULL, NULL, NULL) == 0 && byte)
            at += 2;
        else if (!strchr(unescaped, *at))
            return NULL;
        mr_buf_add(run, &byte, 1);
    }
    return mr_utf8_valid(mr_buf_bytes(run)) ? run->data : NULL;
}

const char *mr_journal_find_record(mr_bytes text, const char *nonce, int64_t *exit_code)
{
    const char *end = text.data + text.size;
    for (const char *at = text.data;
         (at = memmem(at, (size_t)(end - at), RECORD_START, strlen(RECORD_START))); at++) {
        const char *brace = memchr(at, '}', (size_t)MR_MIN(end - at, MR_EXIT_RECORD_SIZE));
        if (brace &&
            mr_journal_exit_record((mr_bytes){at, (size_t)(brace + 1 - at)}, nonce, exit_code))
            return at;
    }
    return NULL;
}

bool mr_journal_exit_code(mr_bytes tail, const char *nonce, int64_t *exit_code)
{
    bool found = false;
    for (const char *record; (record = mr_journal_find_record(tail, nonce, exit_code));
         found = true)
        tail = (mr_bytes){record + 1, tail.size - (size_t)(record + 1 - tail.data)};
    return found;
}

size_t mr_journal_partial_record(mr_bytes text)
{
    for (size_t size = 1; size <= MR_MIN(text.size, (size_t)MR_EXIT_RECORD_SIZE); size++) {
        const char *at = text.data + text.size - size;
        if (*at == '\n' || *at == '}')
            break;
        if (memcmp(at, RECORD_START, MR_MIN(size, strlen(RECORD_START))) == 0)
            return size;
    }
    return 0;
}
