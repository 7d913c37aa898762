/* Globs, as people write them for search tools. */
#ifndef MR_BASE_GLOB_H
#define MR_BASE_GLOB_H

#include "base/text.h"

/* A path must match one glob, if there are any, and none of those that start with `!`. */
typedef struct {
    mr_list *wanted, *unwanted; /* each a list of the parts between slashes */
} mr_globs;

/*
 * They have `*`, `?`, `[...]`, `{a,b}`, and `**` for any number of folders. One without a slash
 * matches at any depth, and one that matches a folder matches all in it. MOOR_LIMIT past 1,000.
 */
int mr_globs_parse(const char *const *globs, mr_globs *out);
bool mr_globs_match(const mr_globs *globs, const char *path);

#endif
