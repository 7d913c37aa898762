/*
 * Listing and copying the files below a folder of the host. A running sandbox may own that folder,
 * so every step starts from a descriptor, and none follows a link.
 */
#ifndef MR_LAYERS_TREE_H
#define MR_LAYERS_TREE_H

#include <stdbool.h>
#include <sys/stat.h>

#include "base/text.h"

/* How overlayfs marks a folder that hides all that the layers below have at its path. */
#define MR_OPAQUE_ATTRIBUTE "user.overlay.opaque"

enum { MR_TREE_DEPTH_MAX = 2048 };

typedef struct {
    const char *path; /* from the top, without a final slash */
    struct stat status;
    bool is_opaque;
    bool is_unsure; /* once copied: its copy may differ from it, even if its stamp stays */
} mr_tree_entry;

/* How overlayfs marks a name that the layers below have, and this one has deleted. */
static inline bool mr_is_whiteout(const struct stat *status)
{
    return S_ISCHR(status->st_mode) && !status->st_rdev;
}

/* An open tree. It belongs to the current scope, whose end puts back any permissions. */
typedef struct {
    const char *path; /* for messages */
    int fd;
    bool is_layer;     /* its whiteouts and opaque folders count */
    bool is_live;      /* a sandbox's: what its owner may not read is made readable meanwhile */
    mr_list *unlocked; /* of mr_tree_entry */
    mr_arena **arena;
} mr_tree;

/* MOOR_NOT_FOUND unless `name`, in the folder `parent`, is a folder. */
int mr_tree_open(const char *parent, const char *name, mr_tree **out);

/* One that is open already, which the caller goes on owning. */
mr_tree *mr_tree_at(int fd, const char *path);

/* For a task. Gives mr_tree_entry, each after its folder. Devices are passed over. */
int mr_tree_list(mr_tree *tree, mr_list **out);

/*
 * For a task. Copies those entries, on several threads, sharing blocks where the file system can.
 * Each comes after its folder, unless `to` has that already; folders apart, none may be there yet.
 * The copies belong to the owner of `to`, who may read them. An entry that has gone is passed over.
 */
int mr_tree_copy(const mr_tree *from, const mr_list *entries, const mr_tree *to);

/* For a task. Makes `to` what it would be with `layer` mounted over it. */
int mr_tree_apply(mr_tree *layer, const mr_tree *to);

/* For the three above: the way to one entry after another, of which neighbours share a folder. */
typedef struct {
    int top;
    mr_buf *way; /* to `parent`, with a final slash */
    int *parent;
} mr_tree_cursor;

mr_tree_cursor mr_tree_cursor_new(int top);

/* The folder that holds `path`, until the next call; or -1, with errno set. */
int mr_tree_parent(mr_tree_cursor *cursor, const char *path);

/* Text that changes whenever the file does, from the time that mr_file_settles() gives. */
const char *mr_file_stamp(const struct stat *status);

/* As mr_wall_time(). Until then, a second change could get the same stamp as the last. */
int64_t mr_file_settles(const struct stat *status);

/* For a task. Waits until then, unless that is so far off that the clock must have been changed. */
int mr_await_settling(int64_t time);

#endif
