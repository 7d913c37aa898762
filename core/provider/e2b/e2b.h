/* Sandboxes of E2B. */
#ifndef MR_PROVIDER_E2B_E2B_H
#define MR_PROVIDER_E2B_E2B_H

#include "interface/provider.h"

/* For the current scope. */
mr_provider *mr_e2b_provider(void);

#endif
