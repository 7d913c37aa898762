/*
 * Sandboxes share one copy of the host's settings, in the home's folder `system`. A copy is named
 * by what it was made from and never changes, so a change on the host leads to a new one. Each
 * keeper holds a shared lock on its own, and one that nobody holds is removed when the next is
 * made.
 */
#ifndef MR_PROVIDER_NATIVE_SYSTEM_CACHE_H
#define MR_PROVIDER_NATIVE_SYSTEM_CACHE_H

#include "provider/native/system_files.h"

/* `*root`/etc stays for as long as `*lock`, which is the current scope's, is open anywhere. It
 * blocks. */
int mr_system_cache_hold(const char *home, const mr_system_files *files, const char **root,
                         int *lock);

#endif
