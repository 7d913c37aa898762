/* Sandboxes that are folders on a machine which the user's `ssh` reaches. */
#ifndef MR_PROVIDER_SSH_SSH_H
#define MR_PROVIDER_SSH_SSH_H

#include "interface/provider.h"

/* In the current scope. The sockets of its shared connections go in `home`. */
mr_provider *mr_ssh_provider(const char *home);

#endif
