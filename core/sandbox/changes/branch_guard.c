/*
 * Checking a branch out has the same hazards as a merge, and git overwrites an ignored file
 * unasked. Pushing it also publishes whatever any of its commits has held.
 */
#include <stdlib.h>

#include "sandbox/changes/branch.h"

/* Takes a record of git's raw output: ":MODE MODE ID ID STATUS". */
static mr_version version_after(const char *record)
{
    const char *const *fields = mr_items(mr_split(mr_text(record), ' '));
    return (mr_version){(mode_t)strtoul(fields[1], NULL, 8), fields[3]};
}

/* Only a few files' content matters to a guard. */
static int add_to_guard(const mr_branch *making, mr_comparison *checkout, const char *path,
                        mr_version version)
{
    if (version.mode && !S_ISREG(version.mode) && !S_ISLNK(version.mode))
        return 0;
    if (version.mode && mr_guard_reads(path, version)) {
        mr_bytes content;
        MR_TRY(mr_repository_ask(making->repository, MOOR_LIST("cat-file", "blob", version.id),
                                 &content, NULL));
        MR_TRY(mr_comparison_keep(checkout, content, &version.id));
    }
    mr_file *file = mr_comparison_file(checkout, path);
    *file = (mr_file){path, .now[MR_FOLDER] = {S_IFREG, "unread"}, .is_changed = true,
                      .merged = version};
    mr_list_add(checkout->changed, file);
    return 0;
}

static int new_checkout(const mr_branch *making, mr_comparison **out)
{
    return mr_comparison_new(&making->comparison->baseline, making->comparison->folder,
                             MR_WORKSPACE, out);
}

/* Adds to `checkout` the hazards among the files that one commit adds and a later one removes. */
static int guard_history(const mr_branch *making, const char *commit, mr_comparison *checkout)
{
    mr_git_command additions = {MOOR_LIST("diff-tree", "-r", "-z", "--root", "--no-commit-id",
                                          "--diff-filter=A", "--stdin")};
    mr_bytes changes;
    mr_comparison *history;
    MR_TRY(new_checkout(making, &history));
    MR_TRY(mr_repository_ask(making->repository,
                             MOOR_LIST("rev-list", commit, "--not", "--all", "--"),
                             &additions.input, NULL));
    MR_TRY(mr_repository_run(making->repository, &additions, &changes));
    for (const char *record; *(record = mr_next_field(&changes));) {
        const char *path = mr_next_field(&changes);
        if (!mr_table_get(checkout->by_path, path) && !mr_table_get(history->by_path, path) &&
            !mr_guard_reads(path, version_after(record)))
            MR_TRY(add_to_guard(making, history, path, version_after(record)));
    }
    if (history->changed->count)
        MR_TRY(mr_guard_folder(history));
    MR_EACH (mr_file, file, mr_items(history->changed)) {
        if (!file->hazard)
            continue;
        file->hazard = mr_format("is in one of the agent's commits, and %s", file->hazard);
        mr_list_add(checkout->changed, file);
    }
    return 0;
}

int mr_branch_review(const mr_branch *making, const char *start, const char *commit, mr_list *files)
{
    mr_bytes changes;
    mr_comparison *checkout;
    MR_TRY(new_checkout(making, &checkout));
    MR_TRY(mr_repository_ask(making->repository,
                             MOOR_LIST("diff-tree", "-r", "-z", "--relative", "--no-commit-id",
                                       *start ? start : "--root", commit),
                             &changes, NULL));
    for (const char *record; *(record = mr_next_field(&changes));) {
        const char *path = mr_next_field(&changes), status = record[strlen(record) - 1];
        mr_list_add(files, mr_merged_file(path, status != 'A', status != 'D'));
        MR_TRY(add_to_guard(making, checkout, path, version_after(record)));
    }
    MR_TRY(mr_guard_folder(checkout));
    if (making->has_commits)
        MR_TRY(guard_history(making, commit, checkout));
    const char *hazards = mr_guard_explain(checkout);
    if (hazards && !making->force)
        return mr_fail(MOOR_CONFLICT, "no branch was made. %s Use --force to make it all the same.",
                       hazards);
    if (hazards)
        mr_list_add(making->notes, hazards);
    return 0;
}
