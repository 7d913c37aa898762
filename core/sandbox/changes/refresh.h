/* Merging a folder's edits into the workspace. */
#ifndef MR_SANDBOX_CHANGES_REFRESH_H
#define MR_SANDBOX_CHANGES_REFRESH_H

#include "sandbox/changes/baseline.h"
#include "sandbox/changes/changes.h"

typedef struct {
    const mr_baseline *baseline;
    const mr_folder *folder;
    const mr_listing *listing; /* with what is ignored, if anything is included */
    const char *const *include;
    mr_refresh_order order;
    bool is_mirror; /* it follows any branch, and leaves out what conflicts */
} mr_refresh;

/* With the lease held. */
int mr_refresh_run(const mr_refresh *refresh, moor_merge_result *out);

#endif
