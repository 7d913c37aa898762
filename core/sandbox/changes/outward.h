/* What the ways out of a sandbox share: a patch, a merge into the folder, and a branch. */
#ifndef MR_SANDBOX_CHANGES_OUTWARD_H
#define MR_SANDBOX_CHANGES_OUTWARD_H

#include "sandbox/changes/comparison.h"
#include "sandbox/mask.h"

/* diff.c */

/* The workspace's changes, restated against the folder's base. `folder` may be NULL. */
int mr_outward_compare(const mr_baseline *baseline, const mr_folder *folder, mr_comparison **out);

/* Those that are not held. */
int mr_outward_patch(const mr_comparison *comparison, bool with_patch, moor_diff *out);

/* Where no file has changed: says so if the agent's work is on another branch, or stashed. */
int mr_outward_note_commits(const mr_comparison *comparison, const char *const **notes);

/* apply.c */

/* Goes on from mr_outward_compare(), until all that is left is to decide and to write. */
int mr_outward_merge(mr_comparison *comparison);
int mr_outward_guard(mr_comparison *comparison);

/* Writes what is not held, and moves the bases. */
int mr_outward_write(mr_comparison *comparison, const mr_baseline_facts *known, mr_list *notes);

/* secrets.c: `*notes` names the changed files that hold a secret. It fills in `mask`. */
int mr_outward_note_secrets(mr_comparison *comparison, mr_mask *mask, const char *const **notes);

/* A path as a list of changed files has it. */
const char *mr_outward_shown_path(const mr_mask *mask, const char *path);

/* Adds a note if the agent's commits up to `tip` hold one, even in a file that has since changed.
 */
int mr_outward_note_committed_secret(const mr_baseline *baseline, const char *tip, mr_list *notes);

#endif
