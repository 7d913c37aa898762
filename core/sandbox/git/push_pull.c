/* Pushing and pulling a branch. */
#include "sandbox/git/transfer.h"

typedef struct {
    const char *remote, *url, *branch;
    mr_git git;
    mr_git_transfer *transfer;
    const char *ref;     /* the branch's full name */
    const char *address; /* what git is told: the URL, or the remote */
} branch_exchange;

static int begin_exchange(branch_exchange *exchange, const char *username, const char *token)
{
    MR_TRY(
        mr_git_transfer_begin(&exchange->git, exchange->url, username, token, &exchange->transfer));
    MR_TRY(mr_git_check_word(exchange->remote, "remote"));
    MR_TRY(mr_git_check_word(exchange->branch, "branch"));
    exchange->remote = exchange->remote ? exchange->remote : "origin";
    exchange->address = exchange->url ? exchange->url : exchange->remote;
    const char *head;
    MR_TRY(mr_git_ask(&exchange->git, MOOR_LIST("symbolic-ref", "--quiet", "HEAD"), &head));
    if (!exchange->branch && !(head && (exchange->branch = mr_after(head, "refs/heads/"))))
        return mr_fail(MOOR_INVALID, "branch: must be given, since none is checked out");

    /* These would make it a refspec of another meaning. Git refuses the other bad names. */
    if (strpbrk(exchange->branch, ":*"))
        return mr_fail(MOOR_INVALID, "branch: \"%.200s\" is not a branch's name", exchange->branch);
    exchange->ref = mr_format("refs/heads/%s", exchange->branch);
    return 0;
}

/* Git notes where a remote's branch stands only when it is told the remote by its name. */
static int note_remote_branch(const branch_exchange *exchange, const char *commit, bool *is_remote)
{
    const char *url;
    MR_TRY(mr_git_ask(&exchange->git,
                      MOOR_LIST("config", "--get", mr_format("remote.%s.url", exchange->remote)),
                      &url));
    *is_remote = url && (!exchange->url || mr_equal(url, exchange->url));
    if (!*is_remote || !exchange->url)
        return 0;
    const char *ref = mr_format("refs/remotes/%s/%s", exchange->remote, exchange->branch);
    return mr_git_run(&exchange->git, MOOR_LIST("update-ref", "--", ref, commit), NULL);
}

static int follow_remote_branch(const branch_exchange *exchange)
{
    const char *remote_key = mr_format("branch.%s.remote", exchange->branch), *followed;
    MR_TRY(mr_git_ask(&exchange->git, MOOR_LIST("config", "--get", remote_key), &followed));
    if (followed)
        return 0;
    MR_TRY(mr_git_run(&exchange->git, MOOR_LIST("config", remote_key, exchange->remote), NULL));
    const char *merge_key = mr_format("branch.%s.merge", exchange->branch);
    return mr_git_run(&exchange->git, MOOR_LIST("config", merge_key, exchange->ref), NULL);
}

int mr_sandbox_git_push(const mr_sandbox *sandbox, const moor_git_push_options *options)
{
    branch_exchange push = {
        options->remote, options->url, options->branch, {sandbox, options->cwd}};
    MR_SCOPE;
    MR_TRY(begin_exchange(&push, options->username, options->token));
    const char *commit;
    MR_TRY(mr_git_ask(&push.git, MOOR_LIST("rev-parse", "--quiet", "--verify", push.ref), &commit));
    if (!commit)
        return mr_fail(MOOR_NOT_FOUND, "there is no commit on a branch %.200s", push.branch);

    MR_TRY(mr_git_transfer_borrow(push.transfer));
    const char *refspec = mr_format("%s%s:%s", options->force ? "+" : "", push.ref, push.ref);
    MR_TRY(mr_git_transfer_run(push.transfer,
                               MOOR_LIST("push", "--quiet", "--", push.address, refspec), NULL));
    bool is_remote;
    MR_TRY(note_remote_branch(&push, commit, &is_remote));
    return is_remote ? follow_remote_branch(&push) : 0;
}

static int fetch_branch(const branch_exchange *pull, const char **commit)
{
    const mr_git_transfer *transfer = pull->transfer;
    mr_bytes fetched;
    MR_TRY(mr_git_transfer_borrow(transfer));
    MR_TRY(mr_git_transfer_run(
        transfer, MOOR_LIST("fetch", "--quiet", "--", pull->address, pull->ref), NULL));
    MR_TRY(
        mr_git_transfer_run(transfer, MOOR_LIST("rev-parse", "--verify", "FETCH_HEAD"), &fetched));
    *commit = mr_trim(fetched);
    bool is_remote;
    return note_remote_branch(pull, *commit, &is_remote);
}

int mr_sandbox_git_pull(const mr_sandbox *sandbox, const moor_git_pull_options *options)
{
    branch_exchange pull = {
        options->remote, options->url, options->branch, {sandbox, options->cwd}};
    MR_SCOPE;
    MR_TRY(begin_exchange(&pull, options->username, options->token));
    const char *commit;
    MR_TRY(fetch_branch(&pull, &commit));

    pull.git.author = options->author;
    if (options->rebase)
        return mr_git_run(&pull.git, MOOR_LIST("rebase", "--quiet", "--", commit), NULL);
    const char *message = mr_format("--message=Merge branch '%s' of %s", pull.branch, pull.address);
    return mr_git_run(&pull.git, MOOR_LIST("merge", "--no-edit", message, "--", commit), NULL);
}
