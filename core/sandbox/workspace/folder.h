/* A folder of the host as git sees it: which files count, and which it ignores. */
#ifndef MR_SANDBOX_WORKSPACE_FOLDER_H
#define MR_SANDBOX_WORKSPACE_FOLDER_H

#include <sys/stat.h>

#include "base/table.h"
#include "layers/tree.h"
#include "sandbox/client.h"
#include "sandbox/workspace/repository.h"

typedef struct {
    const char *path; /* with no link in it */
    int fd;
    const char *home;          /* Moorage's own, from `path`, if it lies below that; or NULL */
    const char *prefix;        /* its place in its repository: "" or "src/lib/" */
    mr_repository *repository; /* the nearest at or above it, or NULL */
    mr_repository *blank;
    mr_repository
        *rules; /* says what is ignored: that, or if it ignores the whole, the blank one */
} mr_folder;

/* A repository at or below the folder. */
typedef struct {
    const char *prefix; /* leads to it from the folder: "" or "vendor/lib/" */
    const mr_repository *repository;
} mr_checkout;

typedef struct {
    mr_tree_entry entry;
    const char *stamp;
} mr_listed;

/* Paths start at the folder. */
typedef struct {
    mr_list *files;      /* and links, that git tracks or does not ignore and that are there */
    mr_table *untracked; /* those of them that git does not track */
    mr_list *checkouts;  /* of mr_checkout */

    /*
     * A folder ends with a slash. One that no rule names, but that holds only ignored files, is
     * followed by those.
     */
    mr_list *ignored;
    const char *stamp; /* changes whenever one of `files` does */
    mr_list *statuses; /* of mr_listed: `files`, as they were found */
} mr_listing;

/* Fails unless `path` can be copied, so that no sandbox is made in vain. */
int mr_folder_check(const char *path);

/* For the current scope. */
int mr_folder_open(const mr_client *client, const char *path, mr_folder **out);

int mr_folder_list(const mr_folder *folder, mr_listing *out);

/* Whether a path is in Moorage's home, which has other sandboxes and their secrets. */
bool mr_folder_is_home(const mr_folder *folder, const char *path);

/* It blocks, and follows no link. False if there is nothing there. */
bool mr_folder_stat(const mr_folder *folder, const char *path, struct stat *status);

/* The same for many paths, of which neighbours share a folder. This one leaves errno set. */
typedef struct mr_folder_walk mr_folder_walk;
mr_folder_walk *mr_folder_walk_new(const mr_folder *folder);
bool mr_folder_walk_stat(mr_folder_walk *walk, const char *path, struct stat *status);

/* It blocks. Adds the names in a folder below it, each after `path` and a slash. */
int mr_folder_read(const mr_folder *folder, const char *path, mr_list *paths);

/* The folders on the way to a file, outermost first: "a" and "a/b" for "a/b/c". */
const char *const *mr_folders_above(const char *path);

/* Its branch, or HEAD if it is on none, and its commit. Each is "" if there is no such thing. */
int mr_folder_head(const mr_folder *folder, const char **branch, const char **commit);

/*
 * An old commit, by which to know its repository again, or NULL. It is not the first, which would
 * take a walk of the whole history.
 */
int mr_folder_old_commit(const mr_folder *folder, const char **commit);

/* Whether its repository surely is another than the one that had `commit`, which may be NULL. */
int mr_folder_lacks(const mr_folder *folder, const char *commit, bool *lacks);

#endif
