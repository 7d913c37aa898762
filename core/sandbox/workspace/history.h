/*
 * A repository of the host, as a copy brings it: one that stands alone, without hooks or
 * credentials. Its object store also has stashes, and whatever was ever staged or amended away, so
 * only what the refs and the index reach is packed.
 */
#ifndef MR_SANDBOX_WORKSPACE_HISTORY_H
#define MR_SANDBOX_WORKSPACE_HISTORY_H

#include "archive/pack.h"
#include "sandbox/workspace/folder.h"
#include "sandbox/workspace/git_index.h"

typedef struct {
    const mr_checkout *checkout;
    mr_list *items; /* of mr_archive_item: its git folder, but for the objects and the index */
    mr_git_index index;
    mr_bytes filtered;  /* as from mr_repository_filtered_files() */
    const char *digest; /* of those three */
    const char *shape;  /* while this stays, the same ids lead to the same objects */
    mr_buf *tips;       /* ids that lead to all its objects, each on a line */
    const char *head;   /* one of them, whose tree has most of what the index has; or "" */
    bool is_partial;

    /* From mr_git_history_stage() on. */
    const char *store, *objects; /* a scratch folder, and the repository's own objects */

    /* From mr_git_history_pack() on. */
    mr_list *packs; /* their names, as in pack-NAME.idx */
    int64_t packed_size;
} mr_git_history;

/* history.c: reads all of it that is small. */
int mr_git_history_read(const mr_checkout *checkout, mr_git_history **out);

/* A path in its git folder, from the copied folder. */
const char *mr_git_history_path(const mr_git_history *history, const char *name);

/* history_objects.c */

/* Adds what is staged to its tips. The caller removes the folder `store` in the end. */
int mr_git_history_stage(mr_git_history *history, const char *store);

/* Whether it still has everything that some earlier tips led to. */
int mr_git_history_extends(const mr_git_history *history, mr_bytes tips, bool *yes);

/* Adds the items, and a pack of the objects that `known` tips do not lead to. */
int mr_git_history_pack(mr_git_history *history, mr_bytes known, mr_archive *archive);

/*
 * Of some mr_index_file that its index vouches for, gives those whose bytes are their blob's, which
 * a conversion may have made otherwise.
 */
int mr_git_history_verbatim(const mr_git_history *history, const mr_folder *folder,
                            const mr_list *files, mr_list *verbatim);

#endif
