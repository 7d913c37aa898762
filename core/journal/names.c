#include "journal/names.h"

#include <strings.h>

#include "base/json.h"

#define NONCE_DOMAIN "tanstack-ai-sandbox/journal-exit-sentinel/v1"

enum { LONGEST_NAME = 200, NAME_HASH_DIGITS = 16, NONCE_DIGITS = 32, LONGEST_RECORD = 256 };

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
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789.-";
    bool escape_all = is_windows_device(run);
    mr_buf *name = mr_buf_new();
    for (const char *at = run; *at; at++) {
        if (!escape_all && strchr(plain, *at))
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
