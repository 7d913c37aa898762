/* Descriptors and files of the host. */
#ifndef MR_IO_FD_H
#define MR_IO_FD_H

#include <dirent.h>
#include <poll.h>

#include "base/text.h"
#include "io/task.h"

enum { MR_POLL_MAX = 4 };

/* As poll(), for a task. It may return with nothing ready. Negative descriptors are ignored. */
int mr_poll(struct pollfd *fds, size_t count, int64_t until);

/* Waits for some bytes; 0 of them is the end. The descriptor need not be non-blocking. */
int mr_read(int fd, void *buffer, size_t capacity, size_t *size);

/* Writes everything to a non-blocking descriptor. MOOR_CLOSED if nobody reads any more. */
int mr_write(int fd, mr_bytes data);

/* A pipe that belongs to the current scope, whose end `ours` (0 or 1) does not block. */
int mr_pipe(int *ends[2], int ours);

/* These block, so unless the work is tiny they are for mr_offload(). */
int mr_read_file(const char *path, size_t limit, mr_bytes *out);
int mr_write_file(const char *path, mr_bytes content, int mode);
int mr_make_folders(const char *path); /* for their owner only */

/* It differs after each restart of the machine, before which unsynced files may have been lost. */
const char *mr_boot_id(void);

/* With its links resolved. NULL if there is no such thing, or `path` is NULL. */
char *mr_real_path(const char *path);

/* For the current scope; NULL, with errno set, if it cannot be read or is a link. */
DIR *mr_open_folder(int parent, const char *name);

/*
 * The folder that holds `path`, from the open folder `root`, for the current scope. No link is
 * followed. It is -1, with errno set, if it is missing or lies behind a link.
 */
int mr_open_parent(int root, const char *path, const char **leaf);

/* Its next entry apart from . and .., or NULL. */
const char *mr_next_name(DIR *folder);

/* Of an open folder. False if it cannot be read. */
bool mr_is_empty_folder(int fd);

/* Follows no link, whatever the tree holds and however deep it is. A missing tree is no error. */
int mr_remove_tree(const char *path);

#endif
