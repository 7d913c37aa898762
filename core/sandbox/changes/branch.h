/*
 * The agent's work as a branch of the folder's repository. This alone writes there: objects, which
 * git checks and the user's own filters clean, and one ref.
 */
#ifndef MR_SANDBOX_CHANGES_BRANCH_H
#define MR_SANDBOX_CHANGES_BRANCH_H

#include "sandbox/changes/comparison.h"

typedef struct {
    mr_comparison *comparison;
    const mr_repository *repository;
    const char *name;
    bool force;
    mr_list *notes;
    const char *const *env; /* an index of its own, and perhaps a name to commit under */

    const char *head;       /* the commit that the workspace has checked out, or "" */
    const char *tip;        /* the one that the branch is to have: that, or another branch's */
    bool has_commits;       /* of the agent's */
    bool is_partial;        /* some changes stay behind, so the workspace has not all come out */
    mr_comparison *files;   /* the folder's base, with the workspace's changes */
    const char *files_tree; /* its id */
    mr_table *authored;     /* the paths that the agent has ever changed */
    mr_list *uncommitted;   /* the paths at which that may differ from `head` */
} mr_branch;

int mr_outward_branch(mr_comparison *comparison, const mr_baseline_facts *known,
                      const moor_apply_changes_options *options, mr_list *notes,
                      moor_merge_result *out);

/* Runs git as the user, on the branch's own index. `line` may be NULL. */
int mr_branch_git(const mr_branch *making, mr_git_command command, const char **line);
#define MR_BRANCH_GIT(making, line, ...)                                                           \
    mr_branch_git(making, (mr_git_command){MOOR_LIST(__VA_ARGS__)}, line)

/* uncommitted.c */
int mr_branch_write_tree(mr_branch *making, const char **tree);

/* branch_guard.c: refuses what is hazardous, and adds what `commit` changes since `start` to
 * `files`. */
int mr_branch_review(const mr_branch *making, const char *start, const char *commit,
                     mr_list *files);

#endif
