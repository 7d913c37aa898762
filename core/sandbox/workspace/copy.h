/* Bringing a folder of the host into a workspace. */
#ifndef MR_SANDBOX_WORKSPACE_COPY_H
#define MR_SANDBOX_WORKSPACE_COPY_H

#include "sandbox/workspace/workspace.h"

/* Copies `copy` into the empty workspace, less what git ignores and `include` does not name. */
int mr_copy_in(const mr_workspace *workspace);

#endif
