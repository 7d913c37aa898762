/* A clone is made in a scratch folder, and is checked out in its own without the token. */
#include "sandbox/git/transfer.h"
#include "sandbox/workspace/repository.h"

static const char *depth_option(const moor_git_clone_options *options)
{
    return options->depth ? mr_format("--depth=%d", (int)options->depth) : NULL;
}

/* `git clone` takes only names, and a shallow one may lack the commit. */
static int detach_clone(const mr_git_transfer *transfer, const moor_git_clone_options *options)
{
    mr_git_transfer inside = *transfer;
    inside.git.cwd = transfer->scratch;
    const char *const *args = mr_concat(MOOR_LIST("fetch", "--quiet", depth_option(options)),
                                        MOOR_LIST("--", "origin", options->ref));
    MR_TRY(mr_git_transfer_run(&inside, args, NULL));
    return mr_git_run(&inside.git, MOOR_LIST("update-ref", "--no-deref", "HEAD", options->ref),
                      NULL);
}

static int download_clone(const mr_git_transfer *outer, const char *url,
                          const moor_git_clone_options *options, mr_git_transfer *clone)
{
    mr_list *args = mr_list_new();
    mr_list_extend(args, MOOR_LIST("clone", "--quiet", "--no-checkout",
                                   "--template=", "--origin=origin", depth_option(options)));
    if (options->ref && !mr_is_object_id(options->ref))
        mr_list_add(args, mr_format("--branch=%s", options->ref));
    mr_list_extend(args, MOOR_LIST("--", url, outer->scratch));
    MR_TRY(mr_git_transfer_run(outer, mr_items(args), NULL));
    *clone = *outer;
    clone->scratch = mr_format("%s/.git", outer->scratch);
    return mr_is_object_id(options->ref) ? detach_clone(clone, options) : 0;
}

int mr_sandbox_git_clone(const mr_sandbox *sandbox, const char *url,
                         const moor_git_clone_options *options)
{
    MR_TRY(mr_git_check_word(options->ref, "ref"));
    if (options->depth < 0 || options->depth > INT32_MAX)
        return mr_fail(MOOR_INVALID, "depth: must be from 0 to %d", INT32_MAX);
    MR_SCOPE;
    mr_git_transfer *transfer, clone;
    MR_TRY(mr_git_transfer_begin(&(mr_git){sandbox}, url, options->username, options->token,
                                 &transfer));
    MR_TRY(download_clone(transfer, url, options, &clone));

    const char *subpath = options->subpath ? options->subpath : "";
    mr_script script = {.text = mr_sh_git_check_out,
                        MOOR_LIST(mr_sandbox_path(sandbox, options->cwd), clone.scratch,
                                  subpath + strspn(subpath, "/"))};
    moor_exec_result result;
    MR_TRY(mr_sandbox_run(sandbox, mr_script_argv(&script), &(moor_exec_options){0}, &result));
    return mr_git_conclude(sandbox, "clone", &result, mr_mask_new(NULL));
}
