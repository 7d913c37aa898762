/* The user's own toolchains, shared read-only at the paths that they have on the host. */
#ifndef MR_SANDBOX_WORKSPACE_TOOLCHAINS_H
#define MR_SANDBOX_WORKSPACE_TOOLCHAINS_H

#include "sandbox/sandbox.h"

typedef struct {
    mr_list *mounts;    /* of moor_mount */
    mr_list *variables; /* NAME=value */
    mr_list *programs;  /* folders for PATH */
    mr_list *venvs;     /* of mr_venv */
    const char *folder; /* that is copied, or NULL */
} mr_toolchains;

/* What `toolchains` asks for, and what an environment in `include` needs. NULL if nothing. */
int mr_toolchains_find(const mr_provider *provider, const moor_sandbox_options *options,
                       mr_toolchains **out);

/* Has `host` mounted at `path`, unless it is missing or another mount brings that path. */
void mr_toolchains_share(mr_toolchains *toolchains, const char *host, const char *path);

/* Adds what they need to the variables in the record, which the caller then saves. */
int mr_toolchains_enable(const mr_toolchains *toolchains, mr_sandbox *sandbox);

/* For a sandbox that exists: activates an environment that it is about to be given by `include`. */
int mr_toolchains_include(const mr_sandbox *sandbox, const char *folder,
                          const char *const *include);

#endif
