/* What the files that make a copy share. copy.c takes the steps. */
#ifndef MR_SANDBOX_WORKSPACE_COPY_H
#define MR_SANDBOX_WORKSPACE_COPY_H

#include "sandbox/secrets.h"
#include "sandbox/workspace/history.h"

/* A file, link or folder that the copy is to have. */
typedef struct {
    mr_tree_entry entry;
    const char *stamp;
    bool is_sent;       /* or else the sandbox has it from the cache */
    bool is_in_history; /* its bytes are those of a blob in the repository that comes with it */
} mr_copied;

/* What a sandbox from the cache has. */
typedef struct {
    int64_t generation;
    const char *shape, *digest; /* of its histories */
    mr_list *tips;              /* a text for each history */
    mr_bytes entries;
} mr_copy_note;

typedef struct {
    const mr_sandbox *sandbox;
    mr_folder *folder;
    mr_listing listing;
    const char *branch, *head;
    mr_list *entries;   /* of mr_copied, each after its folder */
    mr_table *by_path;  /* the same */
    mr_list *histories; /* of mr_git_history, for each of the listing's checkouts */

    int *workspace;         /* open, if the host can write to it directly; or else NULL */
    const char *cache_name; /* or NULL, if it cannot be kept */
    mr_copy_note *cached;   /* or NULL, if the sandbox starts with nothing */

    /* What the sandbox lacks. */
    bool sends_histories;
    mr_list *stale;       /* paths that it must lose, or at which something else is to be */
    mr_list *gone;        /* those of them that were files or links, and are so no more */
    bool drops_own_bytes; /* one of them had content that no history has */
    bool drops_own_file;  /* and is among those that are gone */
    mr_list **verbatim;   /* for each history that is sent, as from mr_git_history_verbatim() */
} mr_folder_copy;

static inline bool mr_copied_is_folder(const mr_copied *copied)
{
    return S_ISDIR(copied->entry.status.st_mode);
}

/* copy_files.c */

/* Makes the entries from the listing. */
int mr_copy_find_entries(mr_folder_copy *copy);

/* Opens the workspace, if it is on this machine and holds nothing but what the cache gave it. */
int mr_copy_open_workspace(mr_folder_copy *copy);

/* These two need that. */
int mr_copy_remove_stale(const mr_folder_copy *copy);
int mr_copy_write_files(const mr_folder_copy *copy);

/* copy_cache.c */

/* Gives the sandbox an earlier copy of the folder, if there is one. */
int mr_copy_take(mr_folder_copy *copy);

/*
 * Says what must be sent, and stages the histories in the folder `scratch` if they must. It takes
 * that copy away again if it has what the folder has no more.
 */
int mr_copy_plan(mr_folder_copy *copy, const char *scratch);

bool mr_copy_is_worth_keeping(const mr_folder_copy *copy);

/* It keeps nothing if a file that is new to the cache holds one of these secrets. */
int mr_copy_keep(const mr_folder_copy *copy, const mr_mask *mask);

/* copy_record.c */

/* Fills in `verbatim`. */
int mr_copy_find_verbatim(const mr_folder_copy *copy);

/* Once the files are there, adds each history's index, and gives one for the baseline or none. */
int mr_copy_add_indexes(const mr_folder_copy *copy, mr_archive *archive, mr_bytes *baseline_index);

/* Makes the files both bases. */
int mr_copy_record(const mr_folder_copy *copy, mr_bytes baseline_index);

#endif
