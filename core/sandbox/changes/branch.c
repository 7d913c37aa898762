/*
 * The agent's work as a branch of the folder's repository. This alone writes there: objects, which
 * git checks and the user's own filters clean, and one ref.
 */
#include <stdlib.h>
#include <unistd.h>

#include "io/fd.h"
#include "sandbox/changes/outward.h"
#include "sandbox/changes/scripts_gen.h"
#include "sandbox/files/script.h"

enum { MOST_NAMED_ON_BRANCH = 5 };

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
    mr_list *uncommitted;   /* the paths at which that may differ from `head` */
} branch_making;

/* `line` may be NULL. */
static int git_as_user(const branch_making *making, mr_git_command command, const char **line)
{
    mr_bytes output;
    command.env = making->env;
    command.as_user = true;
    MR_TRY(mr_repository_run(making->repository, &command, &output));
    if (line)
        *line = mr_trim(output);
    return 0;
}

#define GIT(making, line, ...) git_as_user(making, (mr_git_command){MOOR_LIST(__VA_ARGS__)}, line)

static int resolve_name(const branch_making *making, const char *name, const char **id)
{
    return mr_repository_ask_line(making->repository,
                                  MOOR_LIST("rev-parse", "-q", "--verify", name), id);
}

static int prepare_branch(branch_making *making)
{
    const mr_folder *folder = making->comparison->folder;
    if (folder->rules == folder->blank)
        return mr_fail(MOOR_INVALID, "branch: %s is not in a git repository", folder->path);
    bool is_valid;
    MR_TRY(mr_repository_ask(
        folder->rules, MOOR_LIST("check-ref-format", mr_format("refs/heads/%s", making->name)),
        NULL, &is_valid));
    if (!is_valid || *making->name == '-' || mr_equal(making->name, "HEAD"))
        return mr_fail(MOOR_INVALID, "branch: git does not allow the name \"%.200s\"",
                       making->name);

    const mr_sandbox *sandbox = making->comparison->baseline.sandbox;
    const char *index = mr_disk_cache(sandbox, "branch");
    MR_TRY(mr_make_folders(mr_disk_cache(sandbox, "")));
    unlink(mr_format("%s.lock", index));
    mr_list *env = mr_list_new();
    mr_list_add(env, mr_format("GIT_INDEX_FILE=%s", index));
    if (GIT(making, NULL, "var", "GIT_AUTHOR_IDENT"))
        mr_list_extend(env, MOOR_LIST("GIT_AUTHOR_NAME=Agent", "GIT_COMMITTER_NAME=Agent",
                                      "EMAIL=agent@moorage.invalid"));
    making->env = mr_items(env);
    return 0;
}

/* `others` has "COMMIT NAME" for each branch with commits of the agent's that HEAD lacks. */
static int choose_tip(branch_making *making, const mr_list *others)
{
    mr_list *left = mr_list_new();
    bool is_obvious = others->count == 1 && !making->has_commits;
    making->tip = making->head;
    MR_EACH (char, other, mr_items(others)) {
        const char *name = strchrnul(other, ' '), *tip = mr_memdup(other, (size_t)(name - other));
        name += *name != '\0';
        if (!mr_is_object_id(tip) || (!is_obvious && !mr_equal(name, making->name))) {
            mr_list_add(left, name);
            continue;
        }
        making->tip = tip;
        making->has_commits = true;
    }
    if (left->count && !making->has_commits)
        return mr_fail(MOOR_CONFLICT,
                       "the agent has committed on several branches: %s. Give one of those names",
                       mr_name_some(left, MOST_NAMED_ON_BRANCH));
    if (left->count)
        mr_list_add(making->notes,
                    mr_format("The agent also has commits on %s. To bring one, give its name.",
                              mr_name_some(left, MOST_NAMED_ON_BRANCH)));
    return 0;
}

static int survey_project(branch_making *making, const char *start)
{
    mr_comparison *comparison = making->comparison;
    mr_parcel *parcel;
    mr_bytes output = {0};
    mr_script script = {"reading the agent's commits", SH_BRANCH,
                        MOOR_LIST(comparison->trees[MR_FOLDER])};
    MR_TRY(mr_comparison_pack(comparison, &parcel));
    MR_TRY(mr_parcel_send(parcel, &script, &output));
    making->files_tree = mr_next_field(&output);
    making->head = mr_next_field(&output);
    making->has_commits = *mr_next_field(&output);
    mr_list *others = mr_list_new();
    for (const char *other; *(other = mr_next_field(&output));)
        mr_list_add(others, other);
    MR_TRY(mr_comparison_new(&comparison->baseline, NULL, MR_WORKSPACE, &making->files));
    MR_TRY(mr_comparison_take_tree(making->files, &output));
    making->uncommitted = mr_split(output, '\0');

    /* A repository that the agent started in a copied subfolder is no part of the user's. */
    if (mr_is_object_id(making->head) && !*comparison->folder->prefix)
        return choose_tip(making, others);
    making->head = making->tip = start;
    making->has_commits = false;
    return 0;
}

/* No filter runs in the sandbox, so new content that the agent has committed is as it lay on disk.
 */
static int refuse_unfiltered(const branch_making *making)
{
    mr_list *filters, *paths = mr_list_new();
    MR_TRY(mr_repository_filters(making->repository, &filters));
    if (!filters->count)
        return 0;
    mr_git_command check = {MOOR_LIST("check-attr", "-z", "--stdin", "filter")};
    mr_script script = {"reading the agent's commits", SH_COMMITS,
                        MOOR_LIST(making->tip, making->head, "paths")};
    mr_bytes answers;
    MR_TRY(mr_baseline_run(&making->comparison->baseline, &script, &check.input));
    MR_TRY(mr_repository_run(making->repository, &check, &answers));
    for (const char *path; *(path = mr_next_field(&answers));) {
        mr_next_field(&answers);
        if (mr_contains(mr_items(filters), mr_next_field(&answers)))
            mr_list_add(paths, path);
    }
    if (!paths->count)
        return 0;
    return mr_fail(MOOR_CONFLICT,
                   "no branch was made, since the agent has committed %s without your filter. Have "
                   "it undo that commit, or apply the files and commit them yourself",
                   mr_name_some(paths, MOST_NAMED_ON_BRANCH));
}

static int import_commits(const branch_making *making)
{
    MR_SCOPE;
    const mr_baseline *baseline = &making->comparison->baseline;
    mr_spool *pack;
    mr_script script = {"packing the agent's commits", SH_COMMITS,
                        MOOR_LIST(making->tip, making->head, "pack")};
    MR_TRY(refuse_unfiltered(making));
    MR_TRY(mr_spool_new(baseline->sandbox->host->home, &pack));
    MR_TRY(mr_baseline_pour(baseline, &script, mr_spool_sink(pack)));
    mr_git_command import = {MOOR_LIST("index-pack", "--stdin", "--strict"),
                             .input_fd = mr_spool_rewind(pack)};
    return git_as_user(making, import, NULL);
}

/* A change inside a submodule would need a commit of its own, in another repository. */
static int leave_out_submodules(branch_making *making)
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
        if (*path && path[strlen(path) - 1] != '/' && !mr_table_get(seen, path))
            mr_list_add(is_inside ? left : kept, path);
        mr_table_set(seen, path, path);
    }
    making->uncommitted = kept;
    if (!left->count)
        return 0;
    const char *reason =
        mr_format("A branch cannot hold the changes to %s, which are in a submodule.",
                  mr_name_some(left, MOST_NAMED_ON_BRANCH));
    mr_list_add(making->notes, reason);
    making->is_partial = true;
    return making->force ? 0
                         : mr_fail(MOOR_CONFLICT,
                                   "no branch was made. %s Apply them to the folder, or leave them "
                                   "out with --force",
                                   reason);
}

/* The user's own attributes choose the filter, since the agent may have edited the sandbox's. */
static int store_file(const branch_making *making, const char *path, mr_version version,
                      mr_buf *list)
{
    MR_SCOPE;
    const char *whole = mr_format("%s%s", making->comparison->folder->prefix, path);
    if (version.mode) {
        mr_spool *content;
        MR_TRY(mr_spool_new(making->comparison->baseline.sandbox->host->home, &content));
        MR_TRY(mr_blob_write(mr_comparison_blob(making->comparison, version), content->fd));
        const char *how = S_ISLNK(version.mode) ? "--no-filters" : mr_format("--path=%s", whole);
        mr_git_command hash = {MOOR_LIST("hash-object", "-w", "--stdin", how),
                               .input_fd = mr_spool_rewind(content)};
        MR_TRY(git_as_user(making, hash, &version.id));
    }
    mr_buf_printf(list, "%o %s\t%s%c", (unsigned)version.mode,
                  version.mode ? version.id : making->head, whole, 0);
    return 0;
}

/* The tree of `head` with what is not committed. */
static int write_uncommitted(branch_making *making, const char **tree)
{
    MR_TRY(GIT(making, NULL, "read-tree", *making->head ? making->head : "--empty"));
    MR_TRY(leave_out_submodules(making));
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
    MR_TRY(git_as_user(making, update, NULL));
    return GIT(making, tree, "write-tree");
}

/* The agent has checked out another branch than the one with its commits. */
static int move_uncommitted(const branch_making *making, const char **tree)
{
    mr_git_command apply = {MOOR_LIST("apply", "--cached", "--3way", "--whitespace=nowarn")};
    MR_TRY(mr_repository_ask(making->repository,
                             MOOR_LIST("diff-tree", "-r", "--binary", making->head, *tree),
                             &apply.input, NULL));
    MR_TRY(GIT(making, NULL, "read-tree", making->tip));
    if (apply.input.size && git_as_user(making, apply, NULL) == MOOR_COMMAND) {
        mr_explain(
            "no branch was made, since what the agent left uncommitted conflicts with its commits "
            "on a branch that it has not checked out");
        return mr_failed()->code = MOOR_CONFLICT;
    }
    return GIT(making, tree, "write-tree");
}

static int is_ancestor(const branch_making *making, const char *older, const char *newer, bool *yes)
{
    *yes = !*older;
    if (!*older || !*newer)
        return 0;
    return mr_repository_ask(making->repository,
                             MOOR_LIST("merge-base", "--is-ancestor", older, newer), NULL, yes);
}

/* A commit with this tree that has both `tip` and `earlier`, which may be "", in its history. */
static int commit_tree(const branch_making *making, const char *earlier, const char *tree,
                       const char **commit)
{
    bool has_tip, has_earlier;
    MR_TRY(is_ancestor(making, making->tip, earlier, &has_tip));
    MR_TRY(is_ancestor(making, earlier, making->tip, &has_earlier));
    const char *parent = has_earlier ? making->tip : earlier, *parents_tree = "";
    bool is_merge = !has_tip && !has_earlier;
    if (*parent && !is_merge)
        MR_TRY(resolve_name(making, mr_format("%s^{tree}", parent), &parents_tree));
    *commit = parent;
    if (mr_equal(parents_tree, tree))
        return 0;
    return GIT(making, commit, "commit-tree", "-m", "Add what the agent left uncommitted", tree,
               *parent ? "-p" : NULL, parent, is_merge ? "-p" : NULL, making->tip);
}

/* One that came from this sandbox, and that nobody has moved, grows. Any other is the user's. */
static int find_earlier(const branch_making *making, const mr_recollection *known, const char *tree,
                        const char **earlier)
{
    const char *ref = mr_format("refs/heads/%s", making->name), *its_tree;
    MR_TRY(resolve_name(making, ref, earlier));
    if (!**earlier ||
        mr_contains(mr_items(known->branches), mr_format("%s %s", *earlier, making->name)))
        return 0;
    bool has_tip;
    MR_TRY(resolve_name(making, mr_format("%s^{tree}", ref), &its_tree));
    MR_TRY(is_ancestor(making, making->tip, *earlier, &has_tip));
    if (has_tip && mr_equal(its_tree, tree))
        return 0;
    *earlier = "";
    return making->force
               ? 0
               : mr_fail(
                     MOOR_CONFLICT,
                     "there is already a branch %s. Give another name, or replace it with --force",
                     making->name);
}

static int describe_branch(const branch_making *making, const char *start, const char *commit,
                           moor_merge_result *out)
{
    const char *count;
    mr_bytes changes;
    MR_TRY(GIT(making, &count, "rev-list", "--count", commit, *start ? "--not" : NULL, start));
    MR_TRY(mr_repository_ask(making->repository,
                             MOOR_LIST("diff-tree", "-r", "-z", "--name-status", "--relative",
                                       "--no-commit-id", *start ? start : "--root", commit),
                             &changes, NULL));
    mr_list *files = mr_list_new();
    for (const char *status; *(status = mr_next_field(&changes));)
        mr_list_add(files, mr_file_change(mr_next_field(&changes), *status != 'A', *status != 'D'));
    out->files = mr_items(files);
    out->commits = strtoll(count, NULL, 10);
    out->branch = making->name;
    out->notes = mr_items(making->notes);
    return 0;
}

static int note_branch(const branch_making *making, const char *commit)
{
    const mr_comparison *comparison = making->comparison;
    const char *offer =
        mr_join(MOOR_LIST(commit, comparison->trees[MR_FOLDER], comparison->trees[MR_WORKSPACE],
                          making->files_tree, comparison->tree_now),
                " ");
    bool is_exact = !making->is_partial && making->tip == making->head;
    mr_script note = {"noting what has come out", SH_TAKEN,
                      MOOR_LIST(making->is_partial ? "" : comparison->tree_now, making->tip,
                                mr_format("%s %s", commit, making->name), is_exact ? offer : NULL)};
    return mr_baseline_run(&comparison->baseline, &note, NULL);
}

int mr_outward_branch(mr_comparison *comparison, const mr_recollection *known,
                      const moor_apply_changes_options *options, moor_merge_result *out)
{
    branch_making making = {comparison, comparison->folder->repository, options->branch,
                            options->force, mr_list_new()};
    const char *start = "", *tree = NULL, *earlier, *commit, *now;
    MR_TRY(prepare_branch(&making));
    if (*known->head)
        MR_TRY(resolve_name(&making, mr_format("%s^{commit}", known->head), &start));
    if (!*start)
        MR_TRY(resolve_name(&making, "HEAD", &start));
    MR_TRY(survey_project(&making, start));
    if (making.has_commits)
        MR_TRY(import_commits(&making));
    MR_TRY(write_uncommitted(&making, &tree));
    if (making.tip != making.head)
        MR_TRY(move_uncommitted(&making, &tree));
    MR_TRY(find_earlier(&making, known, tree, &earlier));
    MR_TRY(commit_tree(&making, earlier, tree, &commit));
    MR_TRY(resolve_name(&making, mr_format("refs/heads/%s", making.name), &now));
    if (!mr_equal(now, commit)) /* git refuses to move one that is checked out */
        MR_TRY(GIT(&making, NULL, "branch", *now ? "--force" : "--no-track", making.name, commit));
    MR_TRY(describe_branch(&making, start, commit, out));
    return note_branch(&making, commit);
}
