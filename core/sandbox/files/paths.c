#include "sandbox/files/paths.h"

#include <sys/stat.h>

#include "sandbox/users.h"

/* U+EF80 to U+EFFF. */
static bool is_byte_escape(const unsigned char *at)
{
    return at[0] == 0xEE && (at[1] & 0xFE) == 0xBE && (at[2] & 0xC0) == 0x80;
}

const char *mr_name_escape(const char *name)
{
    mr_buf *text = mr_buf_new();
    for (const unsigned char *at = (const unsigned char *)name; *at;) {
        size_t size = *at < 0x80 ? 1 : *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : 4;
        mr_bytes character = {(const char *)at, strnlen((const char *)at, size)};
        if (mr_utf8_valid(character) && !is_byte_escape(at)) {
            mr_buf_add(text, at, size);
            at += size;
        } else {
            mr_buf_printf(text, "\xEE%c%c", 0xBC | *at >> 6, 0x80 | (*at & 0x3F));
            at++;
        }
    }
    return text->data;
}

const char *mr_name_unescape(const char *text)
{
    char *name = mr_strdup(text), *end = name;
    for (const unsigned char *at = (const unsigned char *)text; *at; end++) {
        bool escaped = is_byte_escape(at);
        *end = (char)(escaped ? (at[1] & 3) << 6 | (at[2] & 0x3F) : *at);
        at += escaped ? 3 : 1;
    }
    *end = '\0';
    return name;
}

const char *mr_name_some(const mr_list *names, size_t most)
{
    enum { ROOM = 400, LONGEST = 200 };
    mr_buf *text = mr_buf_new();
    size_t i = 0;
    for (; i < names->count && i < most && text->size < ROOM; i++) {
        mr_bytes name = mr_utf8_prefix(mr_text(mr_name_escape(names->items[i])), LONGEST);
        mr_buf_puts(text, !i ? "" : i + 1 == names->count ? " and " : ", ");
        mr_buf_add(text, name.data, name.size);
    }
    if (i < names->count)
        mr_buf_printf(text, " and %zu more", names->count - i);
    return text->data;
}

int mr_files_begin(const mr_sandbox **sandbox, const char *user, const char **path)
{
    if (*path && !**path)
        return mr_fail(MOOR_INVALID, "path: is empty; the workspace is \".\"");
    *path = *path ? mr_name_unescape(*path) : NULL;
    mr_sandbox *copy = (void *)mr_memdup(*sandbox, sizeof **sandbox);
    *sandbox = copy;
    return mr_command_as(copy, user, &copy->as_user);
}

const char *mr_path_below(const char *folder, const char *name)
{
    if (!folder || mr_equal(folder, "."))
        return name;
    return mr_format("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
}

int mr_check_mode(int64_t mode)
{
    if (mode < 0 || mode > ACCESSPERMS)
        return mr_fail(MOOR_INVALID, "mode: must be from 0 to 0o777 (is it written in octal?)");
    return 0;
}
