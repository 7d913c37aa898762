/* Moorage's own files in a sandbox whose keeper has ended. */
#ifndef MR_PROVIDER_KEPT_REMAINS_H
#define MR_PROVIDER_KEPT_REMAINS_H

#include "provider/provider.h"

/* As `open_remains` in provider.h. */
int mr_kept_open_remains(const mr_box *box, const char *path, mr_source *out);

#endif
