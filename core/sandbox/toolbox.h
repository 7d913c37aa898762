/* The ready-made tools of bindings/api/toolbox.api. */
#ifndef MR_SANDBOX_TOOLBOX_H
#define MR_SANDBOX_TOOLBOX_H

#include "sandbox/sandbox.h"

bool mr_toolbox_has(const char *name);
int mr_toolbox_check_limit(int64_t max_output);

int mr_sandbox_tool_definitions(mr_client *client, const moor_sandbox *self,
                                moor_tool_definition_callback each, void *payload);
int mr_sandbox_call_tool(mr_client *client, const moor_sandbox *self, const char *name,
                         const moor_call_tool_options *options, moor_tool_output *out);

#endif
