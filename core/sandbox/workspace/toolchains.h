/* The user's own toolchains, shared read-only at the paths that they have on the host. */
#ifndef MR_SANDBOX_WORKSPACE_TOOLCHAINS_H
#define MR_SANDBOX_WORKSPACE_TOOLCHAINS_H

#include "sandbox/sandbox.h"

typedef struct {
    mr_list *mounts;    /* of moor_mount */
    mr_list *variables; /* NAME=value */
    mr_list *programs;  /* folders for PATH */
} mr_toolchains;

int mr_toolchains_find(mr_toolchains **out);

/* Adds what they need to the variables in the record, which the caller then saves. */
int mr_toolchains_enable(const mr_toolchains *toolchains, mr_sandbox *sandbox);

#endif
