/* A pod for each sandbox, through the API server. */
#ifndef MR_PROVIDER_KUBERNETES_KUBERNETES_H
#define MR_PROVIDER_KUBERNETES_KUBERNETES_H

#include "interface/provider.h"

/* It belongs to the current scope. */
mr_provider *mr_kubernetes_provider(void);

#endif
