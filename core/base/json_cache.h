/*
 * A stream of messages has few shapes. A text that differs from an earlier one only in its string
 * values gets that one's tree, with the new strings, at a fraction of the cost of parsing it.
 */
#ifndef MR_BASE_JSON_CACHE_H
#define MR_BASE_JSON_CACHE_H

#include "base/json.h"

typedef struct {
    mr_arena **scope; /* where it keeps its trees; with NULL it keeps none */
    int count;
    struct mr_json_shape *shapes;
} mr_json_cache;

/* As mr_json_parse, but the tree is good only until the cache is used again. */
int mr_json_parse_cached(mr_json_cache *cache, mr_bytes text, const mr_json **out);

#endif
