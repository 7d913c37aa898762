/*
 * Git's index, in the formats of gitformat-index(5). Git reads a file again unless its entry has
 * the file's inode, owner and times, and it has no command that sets those without reading.
 */
#ifndef MR_SANDBOX_WORKSPACE_GIT_INDEX_H
#define MR_SANDBOX_WORKSPACE_GIT_INDEX_H

#include <sys/stat.h>

#include "base/text.h"

typedef struct {
    const char *path;
    char *record; /* in the index's bytes */
} mr_index_entry;

typedef struct {
    mr_buf *bytes; /* empty if there is no index */
    struct timespec written;
    mr_list *entries;    /* of mr_index_entry; none unless it `is_understood` */
    mr_list *extensions; /* of mr_bytes: those that hold for a copy too */
    size_t entries_end;
    bool is_understood; /* it is whole, and not split, and has SHA-1 ids */
} mr_git_index;

/* It blocks. */
int mr_index_read(const char *path, bool has_sha1_ids, mr_git_index *out);

/* It changes with what is staged, but not when git only notes the files' times. */
const char *mr_index_digest(const mr_git_index *index);

/* In hexadecimal. */
const char *mr_index_id(const mr_index_entry *entry);

/* Whether git made the entry's blob from the regular file that has this status, as that is now. */
bool mr_index_vouches(const mr_git_index *index, const mr_index_entry *entry,
                      const struct stat *status);

/* Says that the file with this status has the entry's content. */
void mr_index_restamp(mr_index_entry *entry, const struct stat *status);

/* With what has been restamped, and without the caches that describe the host's folder. */
mr_bytes mr_index_bytes(const mr_git_index *index);

/* A regular file that has the content of an entry of some other index. */
typedef struct {
    const char *path;
    const mr_index_entry *like;
    const struct stat *status;
} mr_index_file;

/* A new index of such files. It sorts the list. */
mr_bytes mr_index_of(mr_list *files);

#endif
