#include "sandbox/changes/branch.h"

#include <stdlib.h>
#include <unistd.h>

#include "io/fd.h"
#include "sandbox/changes/outward.h"
#include "sandbox/files/paths.h"

enum { MOST_NAMED_IN_SUBJECT = 3 };

int mr_branch_git(const mr_branch *making, mr_git_command command, const char **line)
{
    mr_bytes output;
    command.env = making->env;
    command.as_user = true;
    MR_TRY(mr_repository_run(making->repository, &command, &output));
    if (line)
        *line = mr_trim(output);
    return 0;
}

static int prepare_branch(mr_branch *making)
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
    if (MR_BRANCH_GIT(making, NULL, "var", "GIT_AUTHOR_IDENT"))
        mr_list_extend(env, MOOR_LIST("GIT_AUTHOR_NAME=Agent", "GIT_COMMITTER_NAME=Agent",
                                      "EMAIL=agent@moorage.invalid"));
    making->env = mr_items(env);
    return 0;
}

/* `others` has "COMMIT NAME" for each branch with commits of the agent's that HEAD lacks. */
static int choose_tip(mr_branch *making, const mr_list *others)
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
                       mr_name_some(left, MR_MOST_NAMED));
    if (left->count)
        mr_list_add(making->notes,
                    mr_format("The agent also has commits on %s. To bring one, give its name.",
                              mr_name_some(left, MR_MOST_NAMED)));
    return 0;
}

static int survey_project(mr_branch *making, const char *start)
{
    mr_comparison *comparison = making->comparison;
    mr_parcel *parcel;
    mr_bytes output = {0};
    mr_script script = {"reading the agent's commits", mr_sh_changes_branch,
                        MOOR_LIST(comparison->trees[MR_FOLDER])};
    MR_TRY(mr_comparison_pack(comparison, &parcel));
    MR_TRY(mr_parcel_send(parcel, &script, &output));
    making->files_tree = mr_next_field(&output);
    making->head = mr_next_field(&output);
    making->has_commits = *mr_next_field(&output);
    mr_list *others = mr_list_new();
    for (const char *other; *(other = mr_next_field(&output));)
        mr_list_add(others, other);
    making->authored = mr_next_names(&output);
    MR_EACH (mr_file, file, mr_items(comparison->changed))
        mr_table_set(making->authored, file->path, file);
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

/* No filter runs in the sandbox, so what the agent has committed is as it lay on disk. */
static int refuse_unfiltered(const mr_branch *making)
{
    mr_list *settings;
    MR_TRY(mr_repository_settings(making->repository, &settings));
    mr_list *filters = mr_filters_among(settings), *paths = mr_list_new();
    if (!filters->count)
        return 0;
    mr_git_command check = {MOOR_LIST("check-attr", "-z", "--stdin", "filter")};
    mr_script script = {"reading the agent's commits", mr_sh_changes_commits,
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
                   mr_name_some(paths, MR_MOST_NAMED));
}

static int import_commits(const mr_branch *making)
{
    MR_SCOPE;
    const mr_baseline *baseline = &making->comparison->baseline;
    mr_spool *pack;
    mr_script script = {"packing the agent's commits", mr_sh_changes_commits,
                        MOOR_LIST(making->tip, making->head, "pack")};
    MR_TRY(refuse_unfiltered(making));
    MR_TRY(mr_spool_new(baseline->sandbox->client->home, &pack));
    MR_TRY(mr_baseline_pour(baseline, &script, mr_spool_sink(pack)));
    mr_git_command import = {MOOR_LIST("index-pack", "--stdin", "--strict"),
                             .input_fd = mr_spool_rewind(pack)};
    return mr_branch_git(making, import, NULL);
}

/* The user may have amended a commit away since the last refresh, perhaps for what was in it. */
static int refuse_dropped(const mr_branch *making, const mr_baseline_facts *known)
{
    mr_bytes own = {"", 0}, unknown;
    mr_list *args = mr_list_new();
    mr_list_extend(args, MOOR_LIST("rev-list", making->tip, "--not", "--exclude=refs/stash"));
    /* A branch that came from this sandbox is no sign that the user still wants a commit. */
    MR_EACH (const char, made, mr_items(known->branches))
        mr_list_add(args, mr_format("--exclude=refs/heads/%.*s", (int)strcspn(made, " "), made));
    mr_list_extend(args, MOOR_LIST("--all", "--"));
    mr_script script = {"reading the agent's commits", mr_sh_changes_commits,
                        MOOR_LIST(making->tip, making->head, "ids")};
    if (making->has_commits)
        MR_TRY(mr_baseline_run(&making->comparison->baseline, &script, &own));
    MR_TRY(mr_repository_ask(making->repository, mr_items(args), &unknown, NULL));
    mr_table *agents = mr_table_new();
    MR_EACH (char, commit, mr_items(mr_split(own, '\n')))
        mr_table_set(agents, commit, commit);
    MR_EACH (const char, commit, mr_items(mr_split(unknown, '\n')))
        if (!mr_table_get(agents, commit))
            return mr_fail(
                MOOR_CONFLICT,
                "no branch was made, since it would bring back the commit %.12s, which your "
                "repository has dropped. `moorage refresh` moves the agent's work onto your "
                "present history; --force keeps the old one",
                commit);
    return 0;
}

/* Not the prompt, which was not written to be published. */
static int describe_tree(const mr_branch *making, const char *parent, const char *tree,
                         const char **message)
{
    mr_bytes paths;
    MR_TRY(mr_repository_ask(making->repository,
                             *parent
                                 ? MOOR_LIST("diff-tree", "-r", "-z", "--name-only", parent, tree)
                                 : MOOR_LIST("ls-tree", "-r", "-z", "--name-only", tree),
                             &paths, NULL));
    mr_list *names = mr_list_new();
    MR_EACH (const char, path, mr_items(mr_split(paths, '\0')))
        mr_list_add(names, basename(path));
    *message = mr_format("Update %s",
                         names->count ? mr_name_some(names, MOST_NAMED_IN_SUBJECT) : "nothing");
    return 0;
}

/* Unless `parent`, which may be "", has that tree already. `message` may be NULL. */
static int commit_tree(const mr_branch *making, const char *parent, const char *tree,
                       const char *message, const char **commit)
{
    const char *parents_tree = "";
    if (*parent)
        MR_TRY(mr_repository_resolve(making->repository, mr_format("%s^{tree}", parent),
                                     &parents_tree));
    *commit = parent;
    if (mr_equal(parents_tree, tree))
        return 0;
    if (!message)
        MR_TRY(describe_tree(making, parent, tree, &message));
    return MR_BRANCH_GIT(making, commit, "commit-tree", "-m", message, tree, *parent ? "-p" : NULL,
                         parent);
}

/*
 * A branch that came from this sandbox, and that nobody has moved, grows for as long as the agent's
 * commits are the same, and is otherwise made again. Any other is the user's.
 */
static int choose_parent(const mr_branch *making, const mr_baseline_facts *known, const char *tree,
                         const char *existing, const char **parent)
{
    const char *ours = mr_format("%s %s ", making->name, existing), *its_tree, *its_parent;
    bool is_ours = false;
    *parent = making->tip;
    MR_EACH (const char, made, mr_items(known->branches)) {
        is_ours |= mr_after(made, ours) != NULL;
        *parent = mr_equal(mr_after(made, ours), making->tip) ? existing : *parent;
    }
    if (!*existing || is_ours)
        return 0;
    /* A host may have died before it could note the branch. */
    MR_TRY(mr_repository_resolve(making->repository, mr_format("%s^{tree}", existing), &its_tree));
    MR_TRY(mr_repository_resolve(making->repository, mr_format("%s^", existing), &its_parent));
    if (mr_equal(its_tree, tree) && mr_contains(MOOR_LIST(existing, its_parent), making->tip))
        *parent = existing;
    else if (!making->force)
        return mr_fail(
            MOOR_CONFLICT,
            "there is already a branch %s. Give another name, or replace it with --force",
            making->name);
    return 0;
}

static int move_branch(const mr_branch *making, const char *existing, const char *commit)
{
    const char *place;
    if (mr_equal(existing, commit))
        return 0;
    MR_TRY(MR_BRANCH_GIT(making, &place, "for-each-ref", "--format=%(worktreepath)",
                         mr_format("refs/heads/%s", making->name)));
    if (*existing && *place)
        return mr_fail(MOOR_CONFLICT,
                       "the branch %s is checked out in %s, so it cannot be moved. Apply the "
                       "changes to its files without --branch, or give another name",
                       making->name, place);
    return MR_BRANCH_GIT(making, NULL, "branch", *existing ? "--force" : "--no-track", making->name,
                         commit);
}

static int note_branch(const mr_branch *making, const char *commit)
{
    const mr_comparison *comparison = making->comparison;
    const char *offer =
        mr_join(MOOR_LIST(commit, comparison->trees[MR_FOLDER], comparison->trees[MR_WORKSPACE],
                          making->files_tree, comparison->tree_now),
                " ");
    bool is_exact = !making->is_partial && making->tip == making->head;
    mr_script note = {"noting what has come out", mr_sh_changes_taken,
                      MOOR_LIST(making->is_partial ? "" : comparison->tree_now, making->tip,
                                mr_format("%s %s %s", making->name, commit, making->tip),
                                is_exact ? offer : NULL)};
    return mr_baseline_run(&comparison->baseline, &note, NULL);
}

int mr_outward_branch(mr_comparison *comparison, const mr_baseline_facts *known,
                      const moor_apply_changes_options *options, mr_list *notes,
                      moor_merge_result *out)
{
    mr_branch making = {comparison, comparison->folder->repository, options->branch, options->force,
                        notes};
    const char *start = "", *tree = NULL, *existing, *parent, *commit, *count;
    mr_list *files = mr_list_new();
    MR_TRY(prepare_branch(&making));
    if (*known->head)
        MR_TRY(mr_repository_resolve(making.repository, mr_format("%s^{commit}", known->head),
                                     &start));
    if (!*start)
        MR_TRY(mr_repository_resolve(making.repository, "HEAD", &start));
    MR_TRY(survey_project(&making, start));
    if (making.has_commits) {
        MR_TRY(import_commits(&making));
        MR_TRY(mr_outward_note_committed_secret(&comparison->baseline, making.tip, making.notes));
    }
    if (*making.tip && !making.force)
        MR_TRY(refuse_dropped(&making, known));
    MR_TRY(mr_branch_write_tree(&making, &tree));

    MR_TRY(mr_repository_resolve(making.repository, mr_format("refs/heads/%s", making.name),
                                 &existing));
    MR_TRY(choose_parent(&making, known, tree, existing, &parent));
    MR_TRY(commit_tree(&making, parent, tree, options->message, &commit));
    MR_TRY(mr_branch_review(&making, start, commit, files));
    MR_TRY(move_branch(&making, existing, commit));
    MR_TRY(MR_BRANCH_GIT(&making, &count, "rev-list", "--count", commit, *start ? "--not" : NULL,
                         start));
    out->files = mr_items(files);
    out->commits = strtoll(count, NULL, 10);
    out->branch = making.name;
    return note_branch(&making, commit);
}
