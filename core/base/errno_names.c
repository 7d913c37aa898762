#include "base/errno_names.h"

#include <string.h>

#include "base/context.h"

/* One failure may bring others after it, so the more telling come first. */
static const mr_cause known_causes[] = {
    {"ENOSPC", MOOR_LIMIT, "No space left on device"},
    {"EDQUOT", MOOR_LIMIT, "Disk quota exceeded", "Quota exceeded"},
    {"ENAMETOOLONG", MOOR_LIMIT, "File name too long", "Filename too long"},
    {"EACCES", MOOR_DENIED, "Permission denied"},
    {"EPERM", MOOR_DENIED, "Operation not permitted"},
    {"EROFS", MOOR_DENIED, "Read-only file system"},
    {"ENOTEMPTY", MOOR_CONFLICT, "Directory not empty"},
    {"EEXIST", MOOR_CONFLICT, "File exists"},
    {"EISDIR", MOOR_INVALID, "Is a directory"},
    {"ENOTDIR", MOOR_INVALID, "Not a directory"},
    {"ELOOP", MOOR_INVALID, "Too many levels of symbolic links", "Symbolic link loop"},
    /* These two are in the words of Moorage's own scripts. */
    {"ENXIO", MOOR_INVALID, "Not a regular file"},
    {"EINVAL", MOOR_INVALID, "Not a regular expression"},
    {"ENOENT", MOOR_NOT_FOUND, "No such file or directory"},
    {"EBUSY", MOOR_IO, "Device or resource busy", "Resource busy"},
    {"ETXTBSY", MOOR_IO, "Text file busy"},
    {"EFBIG", MOOR_IO, "File too large"},
    {"EXDEV", MOOR_IO, "Invalid cross-device link", "Cross-device link"},
    {"EIO", MOOR_IO, "Input/output error", "I/O error"},
};

static bool ends_a_line(const char *text, const char *words)
{
    for (const char *at = text; words && (at = strstr(at, ": ")); at++) {
        size_t size = strlen(words);
        if (!strncmp(at + 2, words, size) && (at[2 + size] == '\n' || !at[2 + size]))
            return true;
    }
    return false;
}

const mr_cause *mr_cause_in(const char *text)
{
    for (const mr_cause *each = known_causes; each < known_causes + MR_COUNT(known_causes); each++)
        if (ends_a_line(text, each->words) || ends_a_line(text, each->musl_words))
            return each;
    return NULL;
}

int mr_with_cause(const mr_cause *cause)
{
    return cause ? mr_with_errno(cause->name) : mr_failed()->code;
}
