/* The ids and names that users choose. */
#include "session/session.h"

enum { LONGEST_ID = 200, LONGEST_NAME = 48 };

int mr_check_id(const char *id, const char *field)
{
    size_t size = strlen(id);
    bool is_plain = size > 0 && size <= LONGEST_ID && mr_utf8_valid(mr_text(id));
    for (size_t i = 0; i < size && is_plain; i++)
        is_plain = (unsigned char)id[i] >= ' ' && id[i] != '\x7F';
    if (is_plain)
        return 0;
    return mr_fail(MOOR_INVALID, "%s: must be 1 to %d bytes of UTF-8, without control characters",
                   field, LONGEST_ID);
}

int mr_check_name(const char *name, const char *field)
{
    size_t size = strspn(name, "-0123456789_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz");
    if (size > 0 && size <= LONGEST_NAME && !name[size])
        return 0;
    return mr_fail(MOOR_INVALID, "%s: must be 1 to %d letters, digits, hyphens and underscores",
                   field, LONGEST_NAME);
}
