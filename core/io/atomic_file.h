/* A file of the host that appears whole or not at all, and leaves nothing if the host dies. */
#ifndef MR_IO_ATOMIC_FILE_H
#define MR_IO_ATOMIC_FILE_H

#include "base/text.h"

typedef struct {
    int *fd; /* to read and write; for its owner only */
    const char *path, *temporary;
    bool named, synced;
} mr_atomic_file;

/* In the current scope, whose end discards it. The folder of `path` must exist. */
int mr_atomic_file_new(const char *path, mr_atomic_file **out);

/* For a task. Puts it at its path, in place of what was there; with `sync`, on the disk too. */
int mr_atomic_file_commit(mr_atomic_file *draft, bool sync);

/* A draft has a name for a moment, or all along on a file system such as NFS. */
bool mr_is_draft_name(const char *name);

#endif
