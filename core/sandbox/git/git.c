/* Running git in a sandbox, and the operations that change a repository from within. */
#include "sandbox/git/git.h"
#include "sandbox/files/paths.h"

#include <strings.h>

enum { GIT_MISSING = 127 };

/* Git's exit codes do not tell these apart. */
static const struct {
    const char *words;
    int code;
} git_complaints[] = {
    {"could not read Username", MOOR_DENIED},
    {"Authentication failed", MOOR_DENIED},
    {"returned error: 403", MOOR_DENIED},
    {"Could not resolve", MOOR_UNAVAILABLE},
    {"Failed to connect", MOOR_UNAVAILABLE},
    {"[rejected]", MOOR_CONFLICT},
    {"CONFLICT (", MOOR_CONFLICT},
    {"unmerged files", MOOR_CONFLICT},
    {"would be overwritten", MOOR_CONFLICT},
    {"already exists", MOOR_CONFLICT},
    {"nothing to commit", MOOR_CONFLICT},
    {"added to commit", MOOR_CONFLICT},
    {"not a git repository", MOOR_NOT_FOUND},
    {"did not match any", MOOR_NOT_FOUND},
    {"bad revision", MOOR_NOT_FOUND},
    {"invalid reference", MOOR_NOT_FOUND},
    {"couldn't find remote ref", MOOR_NOT_FOUND},
    {"not found in upstream", MOOR_NOT_FOUND},
    {"' not found", MOOR_NOT_FOUND},
};

int mr_git_conclude(const mr_sandbox *sandbox, const char *verb, const moor_exec_result *result,
                    mr_mask *mask)
{
    if (result->exit_code == 0)
        return 0;
    if (result->exit_code == GIT_MISSING)
        return mr_fail(MOOR_UNSUPPORTED, "git %s needs git in the sandbox, and %s has none", verb,
                       sandbox->id);
    MR_TRY(mr_mask_load(mask, sandbox));
    mr_buf *both = mr_buf_new();
    mr_buf_add(both, result->out, result->out_size);
    mr_buf_add(both, result->err, result->err_size);
    mr_bytes said = mr_mask_text(mask, mr_buf_bytes(both));

    moor_exec_result masked = {
        .exit_code = result->exit_code, .err = said.data, .err_size = said.size};
    mr_expect_success(&masked, mr_format("git %s", verb));
    for (size_t i = 0; i < MR_COUNT(git_complaints); i++)
        if (strstr(said.data, git_complaints[i].words))
            return mr_failed()->code = git_complaints[i].code;
    return MOOR_COMMAND;
}

static const char *const *git_variables(const mr_git *git)
{
    /* Without isolation, a repository of the host's may lie above the workspace. */
    const char *ceiling = mr_sandbox_path(git->sandbox, "..");
    mr_list *env = mr_list_new();
    mr_list_extend(env, MOOR_LIST("LANGUAGE=en", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0",
                                  mr_format("GIT_CEILING_DIRECTORIES=%s", ceiling)));
    if (git->author) {
        MR_EACH (const char, role, MOOR_LIST("AUTHOR", "COMMITTER")) {
            mr_list_add(env, mr_format("GIT_%s_NAME=%s", role, git->author->name));
            mr_list_add(env, mr_format("GIT_%s_EMAIL=%s", role, git->author->email));
        }
    }
    return mr_items(env);
}

static int run_users_git(const mr_git *git, const char *const *args, moor_exec_result *result)
{
    moor_exec_options options = {.cwd = git->cwd,
                                 .env = git_variables(git),
                                 .input = git->input.data,
                                 .input_size = git->input.size};
    return mr_sandbox_run(git->sandbox, mr_concat(MOOR_LIST("git"), args), &options, result);
}

int mr_git_run(const mr_git *git, const char *const *args, mr_bytes *output)
{
    moor_exec_result result;
    MR_TRY(run_users_git(git, args, &result));
    if (output)
        *output = (mr_bytes){result.out, result.out_size};
    return mr_git_conclude(git->sandbox, *args, &result, mr_mask_new(NULL));
}

int mr_git_ask(const mr_git *git, const char *const *args, const char **answer)
{
    moor_exec_result result;
    MR_TRY(run_users_git(git, args, &result));
    *answer = result.exit_code ? NULL : mr_trim((mr_bytes){result.out, result.out_size});
    if (result.exit_code == 1)
        return 0;
    return mr_git_conclude(git->sandbox, *args, &result, mr_mask_new(NULL));
}

int mr_git_check_word(const char *word, const char *field)
{
    if (word && (!*word || *word == '-'))
        return mr_fail(MOOR_INVALID, "%s: must not be empty or start with a dash", field);
    return 0;
}

int mr_git_check_url(const char *url)
{
    const char *host = url && strncasecmp(url, "http", 4) == 0 ? strstr(url, "://") : NULL;
    if (host && memchr(host + 3, '@', strcspn(host + 3, "/")))
        return mr_fail(MOOR_INVALID, "url: must hold no credentials; give a token beside it");
    return mr_git_check_word(url, "url");
}

const char *const *mr_git_with_paths(mr_list *args, const char *const *paths)
{
    mr_list_add(args, "--");
    MR_EACH (const char, path, paths)
        mr_list_add(args, mr_format(":(literal)%s", mr_name_unescape(path)));
    return mr_items(args);
}

int mr_sandbox_git_add(const mr_sandbox *sandbox, const moor_git_add_options *options)
{
    if (mr_contains(options->paths, ""))
        return mr_fail(MOOR_INVALID, "paths: a path is empty");
    mr_git git = {sandbox, options->cwd};
    mr_list *args = mr_list_new();
    mr_list_extend(args, MOOR_LIST("add", "--all"));
    return mr_git_run(&git, mr_git_with_paths(args, options->paths), NULL);
}

int mr_sandbox_git_commit(const mr_sandbox *sandbox, const char *message,
                          const moor_git_commit_options *options, moor_git_commit *out)
{
    if (!*mr_trim(mr_text(message)))
        return mr_fail(MOOR_INVALID, "message: must not be empty");
    mr_git git = {sandbox, options->cwd};
    mr_git writer = {git.sandbox, git.cwd, options->author, mr_text(message)};
    MR_TRY(mr_git_run(&writer,
                      MOOR_LIST("commit", "--quiet", "--cleanup=whitespace", "--file=-",
                                options->allow_empty ? "--allow-empty" : NULL),
                      NULL));
    mr_list *commits;
    MR_TRY(mr_git_read_log(&git, MOOR_LIST("--max-count=1", "HEAD", "--"), &commits));
    if (commits->count == 0)
        return mr_fail(MOOR_COMMAND, "git log does not show the new commit");
    *out = *(const moor_git_commit *)commits->items[0];
    return 0;
}

int mr_sandbox_git_checkout(const mr_sandbox *sandbox, const char *ref,
                            const moor_git_checkout_options *options)
{
    MR_TRY(mr_git_check_word(ref, "ref"));
    mr_git git = {sandbox, options->cwd};
    if (options->create)
        return mr_git_run(&git, MOOR_LIST("checkout", "--quiet", "-b", ref), NULL);
    return mr_git_run(&git, MOOR_LIST("checkout", "--quiet", ref, "--"), NULL);
}
