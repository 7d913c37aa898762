/* Sandboxes of Runtime Cloud. */
#ifndef MR_PROVIDER_RUNTIME_CLOUD_RUNTIME_H
#define MR_PROVIDER_RUNTIME_CLOUD_RUNTIME_H

#include "interface/provider.h"

/* For the current scope. */
mr_provider *mr_runtime_provider(void);

#endif
