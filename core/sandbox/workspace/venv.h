/* Python's virtual environments, and conda's, in a sandbox that sees the host's system. */
#ifndef MR_SANDBOX_WORKSPACE_VENV_H
#define MR_SANDBOX_WORKSPACE_VENV_H

#include "sandbox/workspace/toolchains.h"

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
