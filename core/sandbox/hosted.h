/* The operations of bindings/api/hosted.api. */
#ifndef MR_SANDBOX_HOSTED_H
#define MR_SANDBOX_HOSTED_H

#include "sandbox/sandbox.h"

int mr_client_provider_calls(mr_host *host, const char *name, moor_provider_call_info_callback each,
                             void *payload);
int mr_sandbox_call_provider(mr_host *host, const moor_sandbox *self, const char *name,
                             const moor_call_provider_options *options, moor_provider_reply *out);
int mr_client_call_provider(mr_host *host, const char *provider, const char *name,
                            const moor_account_call_options *options, moor_provider_reply *out);
int mr_client_set_restart_hook(mr_host *host, const moor_restart_hook *hook);

#endif
