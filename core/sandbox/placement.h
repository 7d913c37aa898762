/* The paths that a new sandbox is given: its mounts and its workspace. */
#ifndef MR_SANDBOX_PLACEMENT_H
#define MR_SANDBOX_PLACEMENT_H

#include "sandbox/sandbox.h"

/* MOOR_INVALID unless it is an absolute path below /, with no `.` or `..`. `*out` has no final /.
 */
int mr_place_check(const char *field, const char *path, const char **out);

/* The same mounts, each with both of its paths in their one spelling. */
int mr_mounts_resolve(const moor_mount *const *mounts, const moor_mount *const **out);

/* Whether a path in the sandbox, which may be NULL, lies in one of them. */
bool mr_is_mounted(const moor_mount *const *mounts, const char *path);

/* Whether one of its mounts is the workspace, or lies above or below that. */
bool mr_has_mount_at_workspace(const mr_sandbox *sandbox);

/* Whether its machine's files are other sandboxes' too. */
bool mr_sandbox_shares_files(const mr_sandbox *sandbox);

/*
 * Makes `path` the workspace of a new sandbox, unless its provider has seen to that. The caller
 * saves the record. `will_fill` says that another tree is about to be unpacked there.
 */
int mr_workspace_place(mr_sandbox *sandbox, const char *path, bool will_fill);

#endif
