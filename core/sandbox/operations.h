/* The operations of bindings/api/sandbox.api, provider.api and hosted.api. */
#ifndef MR_SANDBOX_OPERATIONS_H
#define MR_SANDBOX_OPERATIONS_H

#include "sandbox/client.h"

int mr_client_register_provider(mr_client *client, const char *name, const moor_provider *methods);
int mr_client_sandboxes(mr_client *client, const moor_sandboxes_options *options,
                        moor_sandbox_info_callback each, void *payload);
int mr_sandbox_describe(mr_client *client, const moor_sandbox *self, moor_sandbox_info *out);
int mr_sandbox_destroy(mr_client *client, const moor_sandbox *self);
int mr_sandbox_forget(mr_client *client, const moor_sandbox *self);
int mr_sandbox_exec(mr_client *client, const moor_sandbox *self, const char *const *argv,
                    const moor_exec_options *options, moor_exec_result *out);

int mr_client_provider_calls(mr_client *client, const char *name,
                             moor_provider_call_info_callback each, void *payload);
int mr_sandbox_call_provider(mr_client *client, const moor_sandbox *self, const char *name,
                             const moor_call_provider_options *options, moor_provider_reply *out);
int mr_client_call_provider(mr_client *client, const char *provider, const char *name,
                            const moor_account_call_options *options, moor_provider_reply *out);
int mr_client_set_restart_hook(mr_client *client, const moor_restart_hook *hook);

#endif
