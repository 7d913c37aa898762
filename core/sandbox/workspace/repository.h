/* Git repositories of the host: asking about them, and packing their history. */
#ifndef MR_SANDBOX_WORKSPACE_REPOSITORY_H
#define MR_SANDBOX_WORKSPACE_REPOSITORY_H

#include "io/archive.h"

/* Paths are absolute. */
typedef struct {
    const char *git_dir;
    const char *top;    /* of its work tree */
    const char *folder; /* where git runs: `top`, or a folder below it */
} mr_repository;

/* The repository whose top is `folder`, or NULL. */
int mr_repository_at(const char *folder, mr_repository **out);

/* An empty repository, kept under `home`, through which git can look at any folder. */
int mr_repository_blank(const char *home, const char *folder, mr_repository **out);

/* Runs a git command that only reads. If `yes` is given, exit code 1 means no and is no failure. */
int mr_repository_ask(const mr_repository *repository, const char *const *args, mr_bytes *output,
                      bool *yes);

/* Adds a repository that stands alone, as the folder `name`, without hooks or credentials. */
int mr_repository_pack(const mr_repository *repository, const char *name, mr_archive *archive);

#endif
