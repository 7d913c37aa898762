/* Keeping a folder of the host and its copy in a sandbox in step, where it cannot be mounted. */
#ifndef MR_SANDBOX_WORKSPACE_MIRROR_H
#define MR_SANDBOX_WORKSPACE_MIRROR_H

#include "sandbox/sandbox.h"

typedef struct {
    const mr_sandbox *sandbox; /* it has one such copy at most */
    const char *folder, *inside;
    const char *conflicts; /* set to the name of a patch in `folder`, of edits that did not apply */
} mr_mirror;

/*
 * Brings the copy's changes to the folder; with `both_ways`, then makes the copy like the folder.
 * What git ignores stays where it is. Before the first time both ways, nothing counts as a change.
 */
int mr_mirror_sync(mr_mirror *mirror, bool both_ways);

/* Removes what the host remembers of the sandbox's copy. */
int mr_mirror_forget(const mr_sandbox *sandbox);

#endif
