/*
 * Where a native sandbox is, for the hosts of other machines that share its store.
 *
 * A site is a home folder's path and a random id that is kept in that folder. A machine's own id
 * would not do: a container gets a new one each time, while its volume stays.
 */
#ifndef MR_PROVIDER_NATIVE_SITE_H
#define MR_PROVIDER_NATIVE_SITE_H

#include "interface/provider.h"

/* Gives the home an id if it has none. */
int mr_native_site(const char *home, const char **site);

const char *mr_native_site_home(const char *site);

/* Whether this host sees that very folder, so that a sandbox which is not in it is gone. */
bool mr_native_site_is_here(const char *site);

/* Notes in a sandbox's folder whose it is, for mr_native_list(). It blocks. */
int mr_native_mark(const char *folder, const mr_provider *provider, const char *owner);

/* A provider's `list`. */
int mr_native_list(mr_provider *provider, const char *site, const char *owner, mr_box_visitor visit,
                   void *arg);

#endif
