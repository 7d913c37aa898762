/* The tree of a branch: the agent's last commit, with what is not committed in the sandbox. */
#include "sandbox/changes/branch.h"
#include "sandbox/files/paths.h"

/* A change inside a submodule would need a commit of its own, in another repository. */
static int leave_out_submodules(mr_branch *making)
{
    mr_bytes entries;
    mr_list *submodules = mr_list_new(), *kept = mr_list_new(), *left = mr_list_new();
    MR_TRY(mr_repository_run(making->repository,
                             &(mr_git_command){MOOR_LIST("ls-files", "-z", "--stage"), making->env},
                             &entries));
    for (const char *entry; *(entry = mr_next_field(&entries));)
        if (mr_after(entry, "160000 "))
            mr_list_add(submodules, mr_format("%s/", strchr(entry, '\t') + 1));
    mr_table *seen = mr_table_new();
    MR_EACH (char, path, mr_items(making->uncommitted)) {
        bool is_inside = false;
        MR_EACH (const char, submodule, mr_items(submodules))
            is_inside |= mr_after(path, submodule) != NULL;
        bool is_listed = !*path || path[strlen(path) - 1] == '/' || mr_table_get(seen, path);
        mr_table_set(seen, path, path);
        if (!is_listed && !is_inside)
            mr_list_add(kept, path);
        else if (!is_listed && mr_table_get(making->authored, path))
            mr_list_add(left, path);
    }
    making->uncommitted = kept;
    if (!left->count)
        return 0;
    const char *reason =
        mr_format("A branch cannot hold the changes to %s, which are in a submodule.",
                  mr_name_some(left, MR_MOST_NAMED));
    mr_list_add(making->notes, reason);
    MR_EACH (const char, path, mr_items(left)) {
        const mr_file *file = mr_table_get(making->comparison->by_path, path);
        making->is_partial |= file && file->is_changed;
    }
    if (!making->is_partial || making->force)
        return 0;
    return mr_fail(
        MOOR_CONFLICT,
        "no branch was made. %s Apply them to the folder first, or leave them out with --force",
        reason);
}

/* The user's own attributes choose the filter, since the agent may have edited the sandbox's. */
static int store_file(const mr_branch *making, const char *path, mr_version version, mr_buf *list)
{
    MR_SCOPE;
    const char *whole = mr_format("%s%s", making->comparison->folder->prefix, path);
    if (version.mode) {
        mr_spool *content;
        MR_TRY(mr_spool_new(making->comparison->baseline.sandbox->client->home, &content));
        MR_TRY(mr_blob_write(mr_comparison_blob(making->comparison, version), content->fd));
        const char *how = S_ISLNK(version.mode) ? "--no-filters" : mr_format("--path=%s", whole);
        mr_git_command hash = {MOOR_LIST("hash-object", "-w", "--stdin", how),
                               .input_fd = mr_spool_rewind(content)};
        MR_TRY(mr_branch_git(making, hash, &version.id));
    }
    mr_buf_printf(list, "%o %s\t%s%c", (unsigned)version.mode,
                  version.mode ? version.id : making->head, whole, 0);
    return 0;
}

/*
 * The user's own loose files went in with the copy, but a branch is the next thing to be pushed.
 * Those that git skips are outside a sparse checkout, or are private settings marked so.
 */
static int leave_out_users_files(mr_branch *making)
{
    const mr_repository *repository = making->repository;
    mr_bytes index_names, head_names, skipped_names;
    const char *const *list = MOOR_LIST("ls-files", "-z");
    MR_TRY(mr_repository_ask(repository, list, &index_names, NULL));
    MR_TRY(mr_repository_run(repository, &(mr_git_command){list, making->env}, &head_names));
    MR_TRY(mr_repository_skipped_files(repository, &skipped_names));
    mr_table *in_index = mr_next_names(&index_names), *in_head = mr_next_names(&head_names);
    mr_table *skipped = mr_next_names(&skipped_names);

    mr_list *kept = mr_list_new(), *left = mr_list_new();
    MR_EACH (const char, path, mr_items(making->uncommitted)) {
        bool is_tracked = mr_table_get(in_index, path) || mr_table_get(in_head, path);
        if (mr_table_get(making->authored, path) || (is_tracked && !mr_table_get(skipped, path)))
            mr_list_add(kept, path);
        else if (!is_tracked && mr_table_get(making->files->by_path, path))
            mr_list_add(left, path);
    }
    making->uncommitted = kept;
    if (left->count)
        mr_list_add(making->notes,
                    mr_format("Left out, since they are yours and git does not track them: %s. To "
                              "have one on the branch, `git add` it first.",
                              mr_name_some(left, MR_MOST_NAMED)));
    return 0;
}

/* The tree of `head` with what is not committed. */
static int write_uncommitted(mr_branch *making, const char **tree)
{
    MR_TRY(MR_BRANCH_GIT(making, NULL, "read-tree", *making->head ? making->head : "--empty"));
    MR_TRY(leave_out_submodules(making));
    MR_TRY(leave_out_users_files(making));
    mr_list *versions = mr_list_new();
    MR_EACH (const char, path, mr_items(making->uncommitted))
        mr_list_add(versions, &mr_comparison_file(making->files, path)->now[MR_FOLDER]);
    MR_TRY(mr_comparison_fetch(making->comparison, versions));
    mr_buf *list = mr_buf_new();
    for (size_t i = 0; i < versions->count; i++) {
        const mr_version *version = versions->items[i];
        if (version->mode || *making->head)
            MR_TRY(store_file(making, making->uncommitted->items[i], *version, list));
    }
    mr_git_command update = {MOOR_LIST("update-index", "-z", "--index-info"),
                             .input = mr_buf_bytes(list)};
    MR_TRY(mr_branch_git(making, update, NULL));
    return MR_BRANCH_GIT(making, tree, "write-tree");
}

/* The agent has checked out another branch than the one with its commits. */
static int move_uncommitted(const mr_branch *making, const char **tree)
{
    mr_git_command apply = {MOOR_LIST("apply", "--cached", "--3way", "--whitespace=nowarn")};
    MR_TRY(mr_repository_ask(making->repository,
                             MOOR_LIST("diff-tree", "-r", "--binary", making->head, *tree),
                             &apply.input, NULL));
    MR_TRY(MR_BRANCH_GIT(making, NULL, "read-tree", making->tip));
    if (apply.input.size && mr_branch_git(making, apply, NULL) == MOOR_COMMAND) {
        mr_explain(
            "no branch was made, since what the agent left uncommitted conflicts with its commits "
            "on a branch that it has not checked out");
        return mr_failed()->code = MOOR_CONFLICT;
    }
    return MR_BRANCH_GIT(making, tree, "write-tree");
}

int mr_branch_write_tree(mr_branch *making, const char **tree)
{
    MR_TRY(write_uncommitted(making, tree));
    return making->tip == making->head ? 0 : move_uncommitted(making, tree);
}
