/* JSON trees, in the current scope. Every accessor takes NULL, so lookups can be chained. */
#ifndef MR_BASE_JSON_H
#define MR_BASE_JSON_H

#include "base/text.h"

/* A value takes 64 bytes in a tree, and as few as two in text. */
enum { MR_JSON_MAX_DEPTH = 100, MR_JSON_MAX_VALUES = 2000000 };

typedef enum {
    MR_JSON_NULL,
    MR_JSON_FALSE,
    MR_JSON_TRUE,
    MR_JSON_NUMBER,
    MR_JSON_STRING,
    MR_JSON_ARRAY,
    MR_JSON_OBJECT,
} mr_json_kind;

typedef struct mr_json {
    mr_json_kind kind;
    mr_bytes key;  /* in an object */
    mr_bytes text; /* of a string, or of a number as it was written; followed by a NUL */
    struct mr_json *first, *next;
} mr_json;

/*
 * Fails with MOOR_INVALID, or MOOR_LIMIT past those; `*out` is then the part that could be
 * read, or NULL. Invalid UTF-8 and lone surrogates become U+FFFD.
 */
int mr_json_parse(mr_bytes text, const mr_json **out);

/* A member of an object. Of duplicates the last counts, as in JavaScript. */
const mr_json *mr_json_get(const mr_json *object, const char *key);

/* A member by a path such as "params.update.content". */
const mr_json *mr_json_at(const mr_json *object, const char *path);

static inline bool mr_json_is(const mr_json *value, mr_json_kind kind)
{
    return value && value->kind == kind;
}

/* These give NULL or 0 for a value of another kind. */
const char *mr_json_string(const mr_json *value);
int64_t mr_json_int(const mr_json *value);
double mr_json_float(const mr_json *value);

/* Whether it is a whole number that fits, which is then stored. */
bool mr_json_to_int(const mr_json *value, int64_t *out);

#define MR_JSON_EACH(item, container)                                                              \
    for (const mr_json *item = mr_json_first(container); item; (item) = (item)->next)

static inline const mr_json *mr_json_first(const mr_json *container)
{
    return container ? container->first : NULL;
}

#endif
