/* Changes between a workspace and a folder of the host, in and out. docs/changes.md has the rules.
 */
#ifndef MR_SANDBOX_CHANGES_CHANGES_H
#define MR_SANDBOX_CHANGES_CHANGES_H

#include "sandbox/sandbox.h"

/* Results are in the current scope, which also holds the lease of any that merges. */

int mr_changes_diff(const mr_sandbox *sandbox, bool with_patch, moor_diff *out);
int mr_changes_apply(const mr_sandbox *sandbox, const moor_apply_changes_options *options,
                     moor_merge_result *out);

typedef struct {
    bool force;
    mr_job may_write; /* is asked before the workspace is changed, and may fail the call */
    void *arg;
} mr_refresh_order;

int mr_changes_refresh(const mr_sandbox *sandbox, const mr_refresh_order *order,
                       moor_merge_result *out);

/*
 * Once a patch has been shown or a merge cut short, the folder may have changes that its base
 * lacks. That is best noted before the agent goes on, while those files are still alike.
 */
bool mr_changes_are_unsure(mr_client *client, const char *sandbox_id);
int mr_changes_catch_up(const mr_sandbox *sandbox);

/* MOOR_CONFLICT if removing the sandbox would lose work that has never come out. */
int mr_changes_check_taken(const mr_sandbox *sandbox);

/* An editor's project, and its copy. */
typedef struct {
    const mr_sandbox *sandbox;
    const char *folder, *inside;
} mr_mirror;

/*
 * Applies what it can; with `both_ways`, then refreshes. Where edits clash the folder's win, and
 * the agent's are saved there as a patch. `notes` gets what the user must be told.
 */
int mr_changes_mirror(const mr_mirror *mirror, bool both_ways, mr_list *notes);

#endif
