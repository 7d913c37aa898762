/* Sandboxes as folders on any machine that runs a sandbox-agent server. */
#ifndef MR_PROVIDER_SANDBOX_AGENT_SANDBOX_AGENT_H
#define MR_PROVIDER_SANDBOX_AGENT_SANDBOX_AGENT_H

#include "interface/provider.h"

#define MR_SANDBOX_AGENT "sandbox-agent"

mr_provider *mr_sandbox_agent_provider(void);

/* The hook must last as long as the provider. */
void mr_sandbox_agent_set_hook(mr_provider *provider, const moor_restart_hook *hook);

#endif
