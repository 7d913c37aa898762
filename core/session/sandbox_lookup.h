/* The names that stand for a sandbox: its id, a session's id, or the start of its id. */
#ifndef MR_SESSION_SANDBOX_LOOKUP_H
#define MR_SESSION_SANDBOX_LOOKUP_H

#include "sandbox/sandbox.h"

/* Gives an id, which for a session or a whole id may be that of a sandbox that is gone. */
int mr_sandbox_name_resolve(mr_client *client, const char *name, const char **id);

#endif
