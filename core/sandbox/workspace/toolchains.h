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

/* venv.c: Python's virtual environments, and conda's. */

typedef struct {
    const char *variable;  /* VIRTUAL_ENV or CONDA_PREFIX */
    const char *path;      /* on the host */
    const char *in_folder; /* what follows the copied folder's path in that, or NULL */
    const char *mounted;   /* where one in that folder is mounted, or NULL if `include` brings it */
} mr_venv;

/* Adds those that `toolchains` or `include` ask for, with what they need from the host. */
int mr_venvs_find(mr_toolchains *toolchains, const moor_sandbox_options *options);

/* Its path in the sandbox. */
const char *mr_venv_path(const mr_venv *venv, const mr_sandbox *sandbox);

/* After the copy: puts those that it left out in their places. `toolchains` may be NULL. */
int mr_venvs_place(const mr_toolchains *toolchains, const mr_sandbox *sandbox);

#endif
