#include "base/json_cache.h"

#include "base/json_write.h"

enum { MOST_SHAPES = 16, LONGEST_SHAPE = 2048 };

/* A text is fixed parts, with the contents of a string value between each two. */
typedef struct shape_part {
    mr_bytes fixed;
    mr_json *string; /* the one that follows, or NULL at the end */
    struct shape_part *next;
} shape_part;

typedef struct mr_json_shape {
    const mr_json *tree;
    shape_part first;
    struct mr_json_shape *next;
} json_shape;

/* Points the tree's strings into the text as it goes. One with an escape does not fit. */
static bool fits_shape(const json_shape *shape, const char *rest, const char *end)
{
    for (const shape_part *part = &shape->first; part; part = part->next) {
        if ((size_t)(end - rest) < part->fixed.size ||
            memcmp(rest, part->fixed.data, part->fixed.size) != 0)
            return false;
        rest += part->fixed.size;
        if (part->string) {
            size_t size = mr_json_plain_length((mr_bytes){rest, (size_t)(end - rest)});
            part->string->text = (mr_bytes){rest, size};
            rest += size;
        }
    }
    return rest == end;
}

/* Moves `*at` past the next string of a valid text, and returns where its contents start. */
static const char *pass_string(const char **at)
{
    const char *start = strchr(*at, '"') + 1, *end = start;
    while (*end != '"')
        end += *end == '\\' ? 2 : 1;
    *at = end + 1;
    return start;
}

/* Walks the tree and its text together. Each string value ends the last part, and starts another.
 */
static shape_part *add_parts(shape_part *last, const mr_json *value, const char **at)
{
    if (value->key.data)
        pass_string(at);
    if (value->kind == MR_JSON_STRING) {
        last->fixed.size = (size_t)(pass_string(at) - last->fixed.data);
        last->string = (mr_json *)value;
        last = last->next = MR_NEW(shape_part);
        last->fixed.data = *at - 1;
    }
    MR_JSON_EACH (member, value)
        last = add_parts(last, member, at);
    return last;
}

static int add_shape(mr_json_cache *cache, mr_bytes text, const mr_json **out)
{
    MR_WITHIN(cache->scope);
    cache->count++;
    MR_TRY(mr_json_parse(text, out));
    const char *copy = mr_memdup(text.data, text.size), *at = copy;
    json_shape *shape = MR_NEW(json_shape);
    *shape = (json_shape){*out, {{copy}}, cache->shapes};
    shape_part *last = add_parts(&shape->first, *out, &at);
    last->fixed.size = (size_t)(copy + text.size - last->fixed.data);
    cache->shapes = shape;
    return 0;
}

int mr_json_parse_cached(mr_json_cache *cache, mr_bytes text, const mr_json **out)
{
    if (!cache->scope || text.size > LONGEST_SHAPE)
        return mr_json_parse(text, out);
    char *copy = mr_memdup(text.data, text.size);
    for (const json_shape *shape = cache->shapes; shape; shape = shape->next) {
        if (!fits_shape(shape, copy, copy + text.size))
            continue;
        for (const shape_part *part = &shape->first; part->string; part = part->next)
            copy[part->string->text.data + part->string->text.size - copy] = '\0';
        *out = shape->tree;
        return 0;
    }
    return cache->count < MOST_SHAPES ? add_shape(cache, text, out) : mr_json_parse(text, out);
}
