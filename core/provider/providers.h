/* Makes each provider, for the current scope. Those of this machine are in native/native.h. */
#ifndef MR_PROVIDER_PROVIDERS_H
#define MR_PROVIDER_PROVIDERS_H

#include "interface/provider.h"

#define MR_SANDBOX_AGENT "sandbox-agent"

mr_provider *mr_docker_provider(void);
mr_provider *mr_kubernetes_provider(void);
mr_provider *mr_e2b_provider(void);
mr_provider *mr_runtime_provider(void);
mr_provider *mr_tangle_provider(void);
mr_provider *mr_sandbox_agent_provider(void);

/* The sockets of its shared connections go in `home`. */
mr_provider *mr_ssh_provider(const char *home);

/* A provider in the current scope. `name` is copied, and `methods` must outlast it. */
mr_provider *mr_plugin_provider(const char *name, const moor_provider *methods);

/* The hook must last as long as the provider. */
void mr_sandbox_agent_set_hook(mr_provider *provider, const moor_restart_hook *hook);

#endif
