#include "base/glob.h"

#include <fnmatch.h>

enum { MAX_GLOBS = 1000, MAX_GLOB_SIZE = 1000 };

static int add_glob(mr_list *globs, const char *glob)
{
    if (globs->count == MAX_GLOBS || strlen(glob) > MAX_GLOB_SIZE)
        return mr_fail(MOOR_LIMIT, "globs: there may be %d, of %d bytes each", MAX_GLOBS,
                       MAX_GLOB_SIZE);
    const char *close = strchr(glob, '}');
    const char *open = close ? memrchr(glob, '{', (size_t)(close - glob)) : NULL;
    if (open) {
        const char *choices = mr_format("%.*s,", (int)(close - open - 1), open + 1);
        MR_EACH (const char, choice, mr_items(mr_split(mr_text(choices), ',')))
            MR_TRY(add_glob(globs,
                            mr_format("%.*s%s%s", (int)(open - glob), glob, choice, close + 1)));
        return 0;
    }
    mr_list *given = mr_split(mr_text(glob), '/'), *parts = mr_list_new();
    if (given->count == 1)
        mr_list_add(parts, "**");
    MR_EACH (const char, part, mr_items(given))
        if (*part && !mr_equal(part, "."))
            mr_list_add(parts, part);
    mr_list_add(globs, mr_items(parts));
    return 0;
}

int mr_globs_parse(const char *const *globs, mr_globs *out)
{
    *out = (mr_globs){mr_list_new(), mr_list_new()};
    MR_EACH (const char, glob, globs)
        MR_TRY(*glob == '!' ? add_glob(out->unwanted, glob + 1) : add_glob(out->wanted, glob));
    return 0;
}

/* After a mismatch only the last `**` need take more, so the time is at worst a product. */
static bool glob_matches(const char *const *glob, const char *const *path)
{
    const char *const *after_stars = NULL, *const *retry = NULL;
    while (*glob) {
        if (mr_equal(*glob, "**")) {
            after_stars = ++glob;
            retry = path;
        } else if (*path && fnmatch(*glob, *path, 0) == 0) {
            glob++, path++;
        } else if (retry && *retry) {
            glob = after_stars;
            path = ++retry;
        } else {
            return false;
        }
    }
    return true;
}

static bool any_glob_matches(const mr_list *globs, const char *const *path)
{
    for (size_t i = 0; i < globs->count; i++)
        if (glob_matches(globs->items[i], path))
            return true;
    return false;
}

bool mr_globs_match(const mr_globs *globs, const char *path)
{
    MR_SCOPE;
    const char *const *parts = mr_items(mr_split(mr_text(path), '/'));
    return (!globs->wanted->count || any_glob_matches(globs->wanted, parts)) &&
           !any_glob_matches(globs->unwanted, parts);
}
