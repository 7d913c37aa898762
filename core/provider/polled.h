/* Streams and tree kills for a provider that can only run a command to its end, by polling. */
#ifndef MR_PROVIDER_POLLED_H
#define MR_PROVIDER_POLLED_H

#include "provider/provider.h"

/* A provider in the current scope. `name` is copied, and `methods` must outlast it. */
mr_provider *mr_polled_provider(const char *name, const moor_provider *methods);

#endif
