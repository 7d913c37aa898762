/* Git repositories of the host, and asking git about them. */
#ifndef MR_SANDBOX_WORKSPACE_REPOSITORY_H
#define MR_SANDBOX_WORKSPACE_REPOSITORY_H

#include "io/stream.h"

/* Paths are absolute. */
typedef struct {
    const char *git_dir;
    const char *top;    /* of its work tree */
    const char *folder; /* where git runs: `top`, or a folder below it */
} mr_repository;

/* Whether it is the whole id of a git object. It may be NULL. */
bool mr_is_object_id(const char *text);

/* The repository whose top is `folder`, or NULL. */
int mr_repository_at(const char *folder, mr_repository **out);

/* An empty repository, kept under `home`, through which git can look at any folder, and which
 * takes files' bytes as they are. */
int mr_repository_blank(const char *home, const char *folder, mr_repository **out);

/* A git command. Only `args` must be given. */
typedef struct {
    const char *const *args;
    const char *const *env;
    mr_bytes input;
    int input_fd;
    mr_sink sink; /* takes what it prints, in place of `output` */
    bool *yes;    /* if given, exit code 1 means no and is no failure */

    /*
     * It runs as the user would run it, with their variables, filters and hooks, and so only in a
     * repository that git trusts. Any other command must run no program from the settings.
     */
    bool as_user;
} mr_git_command;

/* `output` may be NULL. */
int mr_repository_run(const mr_repository *repository, const mr_git_command *command,
                      mr_bytes *output);

/* The same for a command that takes no input. */
int mr_repository_ask(const mr_repository *repository, const char *const *args, mr_bytes *output,
                      bool *yes);

/* The one line that such a command prints; "" if it says no. */
int mr_repository_ask_line(const mr_repository *repository, const char *const *args,
                           const char **line);

/* The entries that it prints, each of which ends with a NUL. */
int mr_repository_list(const mr_repository *repository, const char *const *args, mr_list **out);

/* The id of the object that a name such as HEAD stands for, or "". */
int mr_repository_resolve(const mr_repository *repository, const char *name, const char **id);

/* The path that an option of rev-parse gives, or NULL. `name` is the option's value, or NULL. */
int mr_repository_ask_path(const mr_repository *repository, const char *option, const char *name,
                           const char **path);

/* Its settings and the user's, each as "name\nvalue". */
int mr_repository_settings(const mr_repository *repository, mr_list **out);

/* The names of the filters, such as Git LFS, that those settings define. */
mr_list *mr_filters_among(const mr_list *settings);

/* The tracked files that are stored through one of them, each followed by a NUL. */
int mr_repository_filtered_files(const mr_repository *repository, mr_bytes *out);

/* The same for the files that its index says to skip, as outside a sparse checkout. */
int mr_repository_skipped_files(const mr_repository *repository, mr_bytes *out);

#endif
