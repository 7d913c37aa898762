/* Tools' versions, through the sandbox's own mise. */
#ifndef MR_SANDBOX_WORKSPACE_MISE_H
#define MR_SANDBOX_WORKSPACE_MISE_H

#include "sandbox/host.h"

int mr_sandbox_install_tool(mr_host *host, const moor_sandbox *self, const char *name,
                            const moor_install_tool_options *options);
int mr_sandbox_use_tool(mr_host *host, const moor_sandbox *self, const char *name,
                        const moor_use_tool_options *options);
int mr_sandbox_tools(mr_host *host, const moor_sandbox *self, moor_tool_version_callback each,
                     void *payload);

#endif
