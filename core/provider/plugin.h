/* A provider of the host's own, which can only run a command to its end. */
#ifndef MR_PROVIDER_PLUGIN_H
#define MR_PROVIDER_PLUGIN_H

#include "interface/provider.h"

/* A provider in the current scope. `name` is copied, and `methods` must outlast it. */
mr_provider *mr_plugin_provider(const char *name, const moor_provider *methods);

#endif
