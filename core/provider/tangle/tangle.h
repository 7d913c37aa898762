/* Tangle's hosted sandboxes. */
#ifndef MR_PROVIDER_TANGLE_TANGLE_H
#define MR_PROVIDER_TANGLE_TANGLE_H

#include "interface/provider.h"

mr_provider *mr_tangle_provider(void);

#endif
