#include "sandbox/git/transfer.h"

#include "base/base64.h"
#include "io/task.h"

/* The host chose these, and the remote may be out of reach without them. */
static const char *const route_variables[] = {
    "http_proxy", "https_proxy", "HTTPS_PROXY",    "all_proxy",      "ALL_PROXY",
    "no_proxy",   "NO_PROXY",    "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", NULL,
};

static int remove_git_scratch(void *arg)
{
    const mr_git_transfer *transfer = arg;
    mr_script script = {"removing a scratch repository", "rm -rf \"$1\"",
                        MOOR_LIST(transfer->scratch)};
    return mr_sandbox_script(transfer->git.sandbox, &script, NULL);
}

static void end_git_transfer(void *transfer)
{
    mr_clean_up(remove_git_scratch, transfer);
}

int mr_git_transfer_begin(const mr_git *git, const char *url, const char *username,
                          const char *token, mr_git_transfer **out)
{
    MR_TRY(mr_git_check_url(url));
    if (token && !url)
        return mr_fail(MOOR_INVALID,
                       "token: give the url that it is for, since the sandbox can point the "
                       "repository's remotes anywhere");
    if (token && !mr_after(url, "https://") && !mr_after(url, "http://"))
        return mr_fail(MOOR_INVALID, "token: is for an https:// or http:// url");

    mr_git_transfer *transfer = *out = MR_NEW(mr_git_transfer);
    transfer->git = *git;
    transfer->scratch = mr_sandbox_state(git->sandbox, mr_format("git-%s", mr_random_id()));
    if (token) {
        transfer->token = mr_trim(mr_text(token));
        const char *user = username ? username : "x-access-token";
        transfer->credentials = mr_base64(mr_text(mr_format("%s:%s", user, transfer->token)));
    }
    mr_defer(end_git_transfer, transfer);
    return 0;
}

int mr_git_transfer_borrow(const mr_git_transfer *transfer)
{
    if (!transfer->token)
        return 0;
    const mr_sandbox *sandbox = transfer->git.sandbox;
    mr_script script = {"preparing the transfer", mr_sh_git_borrow,
                        MOOR_LIST(transfer->scratch, mr_sandbox_path(sandbox, transfer->git.cwd))};
    return mr_sandbox_script(sandbox, &script, NULL);
}

/* Not even the sandbox's PATH is used: it may lead to folders that the sandbox can write to. */
static int run_authenticated(const mr_git_transfer *transfer, const char *const *args,
                             moor_exec_result *result)
{
    const mr_sandbox *sandbox = transfer->git.sandbox;
    mr_list *argv = mr_list_new(), *env = mr_list_new();
    mr_list_extend(argv, mr_script_argv(&(mr_script){.text = mr_sh_git_authenticated}));
    if (!mr_equal(*args, "clone"))
        mr_list_add(argv, mr_format("--git-dir=%s", transfer->scratch));
    mr_list_extend(argv, args);
    MR_EACH (const char, entry, sandbox->record.env)
        if (mr_contains(route_variables, mr_map_name(entry)))
            mr_list_add(env, entry);
    const char *line = mr_format("%s\n", transfer->credentials);
    moor_exec_options options = {.input = line, .input_size = strlen(line)};
    return mr_sandbox_run_bare(sandbox, (mr_command){mr_items(argv), "/", mr_items(env)}, &options,
                               result);
}

int mr_git_transfer_run(const mr_git_transfer *transfer, const char *const *args, mr_bytes *output)
{
    if (!transfer->token)
        return mr_git_run(&transfer->git, args, output);
    moor_exec_result result;
    MR_TRY(run_authenticated(transfer, args, &result));
    if (output)
        *output = (mr_bytes){result.out, result.out_size};
    mr_mask *mask = mr_mask_new(MOOR_LIST(mr_format("token=%s", transfer->token),
                                          mr_format("credentials=%s", transfer->credentials)));
    return mr_git_conclude(transfer->git.sandbox, *args, &result, mask);
}
