/* Bringing a folder of the host into a workspace. */
#ifndef MR_SANDBOX_WORKSPACE_COPY_H
#define MR_SANDBOX_WORKSPACE_COPY_H

#include "sandbox/sandbox.h"

/* Copies a folder into the empty workspace, less what git ignores and `include` does not name. */
int mr_copy_in(const mr_sandbox *sandbox, const char *path, const char *const *include,
               const mr_progress *progress);

#endif
