/*
 * Files that git ignores, and that a copy brings all the same. They travel one way: the folder's
 * version replaces the sandbox's whenever it has changed, and none is ever part of a diff.
 */
#ifndef MR_SANDBOX_WORKSPACE_INCLUDES_H
#define MR_SANDBOX_WORKSPACE_INCLUDES_H

#include "base/glob.h"
#include "sandbox/changes/baseline.h"

/* Makes the sandbox's included files those that `include` names in the host's folder. */
int mr_includes_bring(const mr_sandbox *sandbox, const char *folder, const char *const *include,
                      const mr_progress *progress);

/* The same in two steps, for a caller that has a listing. */
typedef struct {
    const mr_folder *folder;
    const mr_listing *listing;
    mr_globs globs;
    mr_buf *list;
    mr_list *tops;      /* those that are not inside another */
    const char *digest; /* as the baseline has it once they have been sent; "" if there are none */
} mr_included;

int mr_includes_find(const mr_folder *folder, const mr_listing *listing, const char *const *include,
                     mr_included *out);
int mr_includes_send(const mr_baseline *baseline, const mr_included *included, bool has_some);

/* Says what is left out, and not `provided` some other way, and which of the globs bring nothing.
 */
int mr_includes_report(const mr_included *included, const char *const *include,
                       const char *const *provided, const mr_progress *progress);

#endif
