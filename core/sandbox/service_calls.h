/* The operations of bindings/api/hosted.api. */
#ifndef MR_SANDBOX_SERVICE_CALLS_H
#define MR_SANDBOX_SERVICE_CALLS_H

#include "sandbox/sandbox.h"

int mr_client_provider_calls(mr_client *client, const char *name,
                             moor_provider_call_info_callback each, void *payload);
int mr_sandbox_call_provider(mr_client *client, const moor_sandbox *self, const char *name,
                             const moor_call_provider_options *options, moor_provider_reply *out);
int mr_client_call_provider(mr_client *client, const char *provider, const char *name,
                            const moor_account_call_options *options, moor_provider_reply *out);
int mr_client_set_restart_hook(mr_client *client, const moor_restart_hook *hook);

#endif
