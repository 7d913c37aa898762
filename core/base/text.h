/* Strings. Those returned are allocated in the current scope. */
#ifndef MR_BASE_TEXT_H
#define MR_BASE_TEXT_H

#include <string.h>

#include "base/buffer.h"

static inline mr_bytes mr_text(const char *text)
{
    return (mr_bytes){text, text ? strlen(text) : 0};
}

/* NULL equals only NULL. */
static inline bool mr_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* What follows `prefix` in `text`, or NULL if it does not start so. */
const char *mr_after(const char *text, const char *prefix);

char *mr_format(const char *format, ...) MR_PRINTF(1, 2);
char *mr_join(const char *const *words, const char *separator);
bool mr_contains(const char *const *words, const char *word);

/* Without white space at either end. */
char *mr_trim(mr_bytes text);

/* Without the byte-order mark that some editors put first. */
mr_bytes mr_without_bom(mr_bytes text);

/* The pieces between separators. A final separator adds no empty piece. */
mr_list *mr_split(mr_bytes text, char separator);

/*
 * For a stream that ends with a mark: how much of what has come so far is surely before it. Until
 * the mark is `*found`, that leaves out any last bytes which could be its start.
 */
size_t mr_before_mark(mr_bytes text, const char *mark, bool *found);

/* One word for a POSIX shell. */
char *mr_shell_quote(const char *word);

/* Whether a path is the folder or below it. Neither has `.`, `..` or a needless slash. */
bool mr_path_within(const char *path, const char *folder);
bool mr_paths_overlap(const char *a, const char *b);

/* The last value for `name` among `NAME=value` strings, or NULL. */
const char *mr_map_get(const char *const *map, const char *name);

/* The name in one such string. */
char *mr_map_name(const char *entry);

/* A variable of the host's environment; NULL if it is unset or empty. */
const char *mr_getenv(const char *name);

bool mr_utf8_valid(mr_bytes text);

/* `text` itself if it is valid, otherwise a copy with U+FFFD for each fault. */
mr_bytes mr_utf8_repair(mr_bytes text);

/* At most `limit` bytes from the start, ending between characters. */
mr_bytes mr_utf8_prefix(mr_bytes text, size_t limit);

/* Lower-case hexadecimal. */
char *mr_sha256(mr_bytes data);
char *mr_random_id(void);

/* The words of both lists, either of which may be NULL. mr_union() adds only those that are new. */
const char *const *mr_concat(const char *const *first, const char *const *second);
const char *const *mr_union(const char *const *first, const char *const *second);

#endif
