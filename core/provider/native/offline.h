/* Moorage's own files in a sandbox whose keeper has ended. */
#ifndef MR_PROVIDER_NATIVE_OFFLINE_H
#define MR_PROVIDER_NATIVE_OFFLINE_H

#include "interface/provider.h"

/* As `open_offline` in provider.h. */
int mr_native_open_offline(const mr_box *box, const char *path, mr_source *out);

#endif
