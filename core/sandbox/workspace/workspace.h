/* Filling a workspace, step by step. */
#ifndef MR_SANDBOX_WORKSPACE_WORKSPACE_H
#define MR_SANDBOX_WORKSPACE_WORKSPACE_H

#include "sandbox/secrets.h"
#include "sandbox/workspace/toolchains.h"

typedef struct {
    const mr_sandbox *sandbox;
    mr_progress progress;
    const char *copy; /* or NULL */
    const char *const *include;
    mr_toolchains *toolchains; /* or NULL */
    const moor_manifest *manifest;
    const char *const *setup; /* run after the manifest's */
    const char *const *secrets;
    const mr_mask *mask;
} mr_workspace;

/* Whether there is any step to take. */
bool mr_workspace_has_steps(const mr_workspace *workspace);

/* The first step, if there is a folder to copy. */
int mr_workspace_copy(const mr_workspace *workspace);

/* All the others, but for the manifest's variables, which the sandbox must have by now. */
int mr_workspace_fill(const mr_workspace *workspace);

/* copy.c: copies a folder of the host in, less what git ignores and `include` does not name. */
int mr_copy_in(const mr_workspace *workspace, const void *path);

#endif
