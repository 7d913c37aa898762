/*
 * Sandboxes share one copy of the host's settings, in the home's folder `system`. A copy is named
 * by what it was made from and never changes, so a change on the host leads to a new one. Each
 * keeper holds a shared lock on its own, and one that nobody holds goes when the next is made.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "io/fd.h"
#include "provider/native/system_files.h"

#define COPY_LOCK "lock"

enum { NEW_COPY_SECONDS = 60 }; /* its maker may have yet to lock it */

/* With the boot's id in the name, nothing has to be synced: no copy is used after a crash. */
static const char *name_copy(const mr_system_files *files)
{
    const char *stamp = mr_sha256(mr_buf_bytes(files->stamp));
    return mr_format("%.32s",
                     mr_sha256(mr_text(mr_format(MOOR_VERSION " %s %s", stamp, mr_boot_id()))));
}

/* The descriptor, for the current scope, or -1. Whoever removes a copy unlinks its lock first. */
static int lock_copy(const char *root, int flags, int how)
{
    int fd = *mr_own_fd(open(mr_format("%s/" COPY_LOCK, root), O_RDONLY | O_CLOEXEC | flags, 0600));
    struct stat file;
    return fd >= 0 && flock(fd, how | LOCK_NB) == 0 && fstat(fd, &file) == 0 && file.st_nlink ? fd
                                                                                              : -1;
}

static void remove_if_unused(const char *root)
{
    MR_SCOPE;
    struct stat folder;
    const char *lock = mr_format("%s/" COPY_LOCK, root);
    if (lstat(root, &folder) < 0 || labs(time(NULL) - folder.st_mtime) < NEW_COPY_SECONDS)
        return;
    if (lock_copy(root, 0, LOCK_EX) >= 0 ? unlink(lock) == 0
                                         : access(lock, F_OK) < 0 && errno == ENOENT)
        mr_remove_tree(root);
}

static int make_copy(const char *cache, const mr_system_files *files, const char **root, int *lock)
{
    MR_TRY(mr_make_folders(cache));
    DIR *copies = mr_open_folder(AT_FDCWD, mr_format("%s/.", cache));
    for (const char *name; copies && (name = mr_next_name(copies));)
        remove_if_unused(mr_format("%s/%s", cache, name));

    const char *temporary = mr_format("%s/%s", cache, mr_random_id());
    MR_TRY(mr_make_folders(temporary));
    if ((*lock = lock_copy(temporary, O_CREAT, LOCK_SH)) < 0)
        return mr_fail_errno("cannot lock %s", temporary);
    MR_TRY(mr_system_files_write(files, temporary));
    if (rename(temporary, *root) == 0)
        return 0;
    int first = lock_copy(*root, 0, LOCK_SH); /* another host's, unless that is being removed */
    if (first < 0) {
        *root = temporary;
        return 0;
    }
    *lock = first;
    return mr_remove_tree(temporary);
}

int mr_system_cache_hold(const char *home, const mr_system_files *files, const char **root,
                         int *lock)
{
    const char *cache = mr_format("%s/system", home);
    *root = mr_format("%s/%s", cache, name_copy(files));
    *lock = lock_copy(*root, 0, LOCK_SH);
    return *lock >= 0 ? 0 : make_copy(cache, files, root, lock);
}
