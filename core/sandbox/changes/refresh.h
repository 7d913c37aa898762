/* Merging a folder's edits into the workspace. */
#ifndef MR_SANDBOX_CHANGES_REFRESH_H
#define MR_SANDBOX_CHANGES_REFRESH_H

#include "sandbox/changes/changes.h"
#include "sandbox/changes/comparison.h"

typedef struct {
    const mr_baseline *baseline;
    const mr_folder *folder;
    const char *const *include;
    mr_refresh_order order;
    bool is_mirror;     /* it follows any branch, and leaves out what conflicts */
    mr_listing listing; /* is filled in */
} mr_refresh;

/* With the lease held. */
int mr_refresh_run(mr_refresh *refresh, moor_merge_result *out);

/* send_commits.c: adds what the folder's repositories have gained, for the sandbox's to follow. */
int mr_refresh_add_commits(const mr_comparison *comparison, const mr_listing *listing,
                           const mr_baseline_facts *known, const mr_baseline_facts *now,
                           mr_parcel *parcel);

#endif
