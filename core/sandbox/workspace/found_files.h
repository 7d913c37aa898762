/* The files that a new sandbox finds in its workspace, which are nobody's change. */
#ifndef MR_SANDBOX_WORKSPACE_FOUND_FILES_H
#define MR_SANDBOX_WORKSPACE_FOUND_FILES_H

#include "sandbox/sandbox.h"

/* Makes them its baseline. The sandboxes of one image share that, where layers can be kept. */
int mr_workspace_adopt(const mr_sandbox *sandbox);

#endif
