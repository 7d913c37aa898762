/* The operations of bindings/api/git.api, and what they share. */
#ifndef MR_SANDBOX_GIT_GIT_H
#define MR_SANDBOX_GIT_GIT_H

#include "sandbox/secrets.h"

/* Git as the sandbox's user would run it: with their variables, settings and hooks. */
typedef struct {
    const mr_sandbox *sandbox;
    const char *cwd;
    const moor_git_author *author; /* may be NULL */
    mr_bytes input;
} mr_git;

/* Runs git with `args`. `output` may be NULL. */
int mr_git_run(const mr_git *git, const char *const *args, mr_bytes *output);

/* For a question that git answers with one line, or with exit code 1, which gives NULL. */
int mr_git_ask(const mr_git *git, const char *const *args, const char **answer);

/* Fails, with the code that fits what git said, unless it succeeded. */
int mr_git_conclude(const mr_sandbox *sandbox, const char *verb, const moor_exec_result *result,
                    mr_mask *mask);

/* Fails if git could take `word`, which may be NULL, for an option. */
int mr_git_check_word(const char *word, const char *field);

/* The same for a URL, which must also hold no credentials. */
int mr_git_check_url(const char *url);

/* Reads the commits that `git log` gives for `args` into a list of moor_git_commit. */
int mr_git_read_log(const mr_git *git, const char *const *args, mr_list **commits);

/* `args`, then paths that git takes as they are spelt. */
const char *const *mr_git_with_paths(mr_list *args, const char *const *paths);

#endif
