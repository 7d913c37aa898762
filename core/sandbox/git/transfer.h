/*
 * Talking to a remote repository. Without a token that is the user's own git. With one, git runs in
 * a scratch repository of Moorage's, so that it reads no setting and runs no hook that the sandbox
 * could have written.
 */
#ifndef MR_SANDBOX_GIT_TRANSFER_H
#define MR_SANDBOX_GIT_TRANSFER_H

#include "sandbox/git/git.h"

typedef struct {
    mr_git git;
    const char *scratch;     /* a path for a repository, which is removed when the scope ends */
    const char *token;       /* or NULL */
    const char *credentials; /* the token as HTTP sends it */
} mr_git_transfer;

/* In the current scope. Any of the three strings may be NULL. */
int mr_git_transfer_begin(const mr_git *git, const char *url, const char *username,
                          const char *token, mr_git_transfer **out);

/* If there is a token, makes the scratch repository a view of the user's objects and branches. */
int mr_git_transfer_borrow(const mr_git_transfer *transfer);

/* Runs git with the token, or as the user if there is none. `output` may be NULL. */
int mr_git_transfer_run(const mr_git_transfer *transfer, const char *const *args, mr_bytes *output);

#endif
