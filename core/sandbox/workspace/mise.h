/* Tools' versions, through the sandbox's own mise. */
#ifndef MR_SANDBOX_WORKSPACE_MISE_H
#define MR_SANDBOX_WORKSPACE_MISE_H

#include "sandbox/client.h"

int mr_sandbox_mise_install(mr_client *client, const moor_sandbox *self, const char *name,
                            const moor_mise_install_options *options);
int mr_sandbox_mise_use(mr_client *client, const moor_sandbox *self, const char *name,
                        const moor_mise_use_options *options);
int mr_sandbox_mise_list(mr_client *client, const moor_sandbox *self, moor_mise_tool_callback each,
                         void *payload);

#endif
