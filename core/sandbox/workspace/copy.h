/* Bringing a folder of the host into a workspace, and remembering what it held. */
#ifndef MR_SANDBOX_WORKSPACE_COPY_H
#define MR_SANDBOX_WORKSPACE_COPY_H

#include "sandbox/sandbox.h"

/* Fails unless `folder` can be copied, so that no sandbox is made in vain. */
int mr_copy_check(const char *folder);

/* Copies `folder`, less what git ignores, into the empty workspace. */
int mr_copy_in(const mr_sandbox *sandbox, const char *folder);

/*
 * Notes that the workspace is a copy, and the folder's place in its repository: "" or "src/lib/".
 * Patches name files from the top, since `git apply` silently skips any others. `ignored` has the
 * rules of the folders above it.
 */
int mr_diff_note_origin(const mr_sandbox *sandbox, const char *prefix, mr_bytes ignored);

/* The folder in the sandbox that remembers the copy. */
const char *mr_diff_baseline(const mr_sandbox *sandbox);

/*
 * Records these paths, or with NULL the whole workspace, as what mr_sandbox_diff() compares with.
 * Without git it does nothing.
 */
int mr_diff_mark(const mr_sandbox *sandbox, const char *const *paths);

#endif
