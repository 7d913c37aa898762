/* A sandbox's accounts, and working as one of them. A NULL `user` is the sandbox's own. */
#ifndef MR_SANDBOX_USERS_H
#define MR_SANDBOX_USERS_H

#include "sandbox/sandbox.h"

/* Makes `*argv` run as the user. MOOR_UNSUPPORTED if the sandbox has no way to. */
int mr_command_as(const mr_sandbox *sandbox, const char *user, const char *const **argv);

#endif
