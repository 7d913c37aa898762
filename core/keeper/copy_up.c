/*
 * Replacing a folder of an overlay by one that is wholly in the upper layer.
 *
 * First every file is copied up where it is, which is slow but changes nothing. Then, from the
 * deepest folder on, the entries of each are moved to a new one, which takes its place. That is
 * done in a scratch folder beside the topmost:
 *
 *   new/     the new folder
 *   for      a link to the old one, so that the next keeper can put its entries back
 *   NUMBER   the copy of the file that has this inode, and several names, in a lower layer
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "keeper/overlay.h"

#define SCRATCH_NAME ".moorage-renaming"

enum { REFILL_ATTEMPTS = 8, OPEN_FOLDERS_IN_SEARCH = 32 };

typedef struct {
    int scratch;
    char way[PATH_MAX]; /* from there to the folder in hand */
} folder_copy;

typedef int (*entry_step)(folder_copy *copy, int folder, const char *name);

static struct {
    int note_folder;
    const char *note;
    pthread_mutex_t whole_copy, one_folder;
    bool is_held;
} copying = {.whole_copy = PTHREAD_MUTEX_INITIALIZER, .one_folder = PTHREAD_MUTEX_INITIALIZER};

static int problem_of(int result)
{
    return result < 0 ? errno : 0;
}

static int open_below(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Stops at the first errno. An entry that has gone meanwhile is passed over. */
static int for_entries(folder_copy *copy, int parent, const char *name, entry_step step)
{
    int fd = open_below(parent, name), problem = 0;
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        problem = errno;
        close(fd);
        return problem;
    }
    for (const struct dirent *entry; !problem && (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            problem = step(copy, fd, entry->d_name);
        problem = problem == ENOENT ? 0 : problem;
    }
    closedir(folder);
    return problem;
}

/* Any change copies an entry up. This one leaves it as it was. */
static int touch_entry(int parent, const char *name, const struct stat *status)
{
    const struct timespec times[] = {status->st_atim, {.tv_nsec = UTIME_OMIT}};
    return problem_of(utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW));
}

static void restore_times(int folder, const struct stat *status)
{
    utimensat(folder, ".", (const struct timespec[]){status->st_atim, status->st_mtim}, 0);
}

/* overlayfs would give each name a copy of its own. */
static int copy_up_linked(const folder_copy *copy, int folder, const char *name, ino_t inode)
{
    char first[32];
    struct stat around;
    snprintf(first, sizeof first, "%ju", (uintmax_t)inode);
    if (linkat(folder, name, copy->scratch, first, 0) == 0)
        return 0;
    if (errno != EEXIST || fstat(folder, &around) < 0 ||
        linkat(copy->scratch, first, copy->scratch, "link", 0) < 0 ||
        renameat(copy->scratch, "link", folder, name) < 0)
        return errno;
    unlinkat(copy->scratch, "link", 0); /* it is left if the two were one file already */
    restore_times(folder, &around);
    return 0;
}

/* The scratch folder is not empty, so this renames nothing. */
static bool is_in_lower_layer(const folder_copy *copy, int parent, const char *name)
{
    return renameat(parent, name, copy->scratch, "../" SCRATCH_NAME) < 0 && errno == EXDEV;
}

static int copy_up_entry(folder_copy *copy, int parent, const char *name)
{
    struct stat status;
    struct statx place;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        statx(parent, name, AT_SYMLINK_NOFOLLOW, 0, &place) < 0)
        return errno;
    if (status.st_uid != geteuid() || (place.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return EXDEV;
    if (S_ISDIR(status.st_mode))
        return is_in_lower_layer(copy, parent, name)
                   ? for_entries(copy, parent, name, copy_up_entry)
                   : 0;
    return status.st_nlink > 1 ? copy_up_linked(copy, parent, name, status.st_ino)
                               : touch_entry(parent, name, &status);
}

static int move_to_new(folder_copy *copy, int folder, const char *name)
{
    char path[NAME_MAX + sizeof "new/"];
    snprintf(path, sizeof path, "new/%s", name);
    return problem_of(renameat(folder, name, copy->scratch, path));
}

static int move_back(folder_copy *copy, int folder, const char *name)
{
    char path[NAME_MAX + sizeof "for/"];
    snprintf(path, sizeof path, "for/%s", name);
    renameat2(folder, name, copy->scratch, path, RENAME_NOREPLACE);
    return 0;
}

static int remove_scratch_file(folder_copy *copy, int folder, const char *name)
{
    (void)copy;
    unlinkat(folder, name, 0);
    return 0;
}

/* If an entry cannot be put back, it stays where it is. */
static void clear_scratch(int parent)
{
    folder_copy copy = {.scratch = open_below(parent, SCRATCH_NAME)};
    if (copy.scratch < 0)
        return;
    for_entries(&copy, copy.scratch, "new", move_back);
    if (unlinkat(copy.scratch, "new", AT_REMOVEDIR) == 0 || errno == ENOENT)
        for_entries(&copy, copy.scratch, ".", remove_scratch_file);
    close(copy.scratch);
    unlinkat(parent, SCRATCH_NAME, AT_REMOVEDIR);
}

static void copy_attributes(int from, int to)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    fremovexattr(to, "system.posix_acl_access"); /* which it may have inherited */
    fremovexattr(to, "system.posix_acl_default");
    ssize_t end = flistxattr(from, names, sizeof names);
    for (ssize_t at = 0; at < end; at += (ssize_t)strlen(names + at) + 1) {
        ssize_t size = fgetxattr(from, names + at, value, sizeof value);
        if (size >= 0)
            fsetxattr(to, names + at, value, (size_t)size, 0);
    }
}

static int make_new_like(const folder_copy *copy, int parent, const char *name, mode_t mode)
{
    if (symlinkat(copy->way, copy->scratch, "next") < 0 ||
        renameat(copy->scratch, "next", copy->scratch, "for") < 0 ||
        mkdirat(copy->scratch, "new", S_IRWXU) < 0)
        return errno;
    int old = open_below(parent, name), made = open_below(copy->scratch, "new");
    copy_attributes(old, made);
    int problem = problem_of(fchmod(made, mode & ALLPERMS));
    close(old);
    close(made);
    return problem;
}

/* A program may add entries meanwhile. */
static int swap_for_new(folder_copy *copy, int parent, const char *name)
{
    int problem = ENOTEMPTY;
    pthread_mutex_lock(&copying.one_folder);
    for (int attempt = 0; problem == ENOTEMPTY && attempt < REFILL_ATTEMPTS; attempt++) {
        problem = for_entries(copy, parent, name, move_to_new);
        problem = problem ? problem : problem_of(renameat(copy->scratch, "new", parent, name));
    }
    if (problem)
        for_entries(copy, copy->scratch, "new", move_back);
    pthread_mutex_unlock(&copying.one_folder);
    return problem;
}

static int replace_folder(folder_copy *copy, int parent, const char *name)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno;
    if (!S_ISDIR(status.st_mode) || !is_in_lower_layer(copy, parent, name))
        return 0;
    size_t above = strlen(copy->way), room = sizeof copy->way - above;
    if ((size_t)snprintf(copy->way + above, room, "/%s", name) >= room)
        return ENAMETOOLONG;
    int problem = for_entries(copy, parent, name, replace_folder);
    problem = problem ? problem : make_new_like(copy, parent, name, status.st_mode);
    problem = problem ? problem : swap_for_new(copy, parent, name);
    copy->way[above] = '\0';
    const struct timespec times[] = {status.st_atim, status.st_mtim};
    utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW);
    return problem;
}

static int copy_up_in_scratch(int parent, const char *name)
{
    if (mkdirat(parent, SCRATCH_NAME, S_IRWXU) < 0)
        return errno;
    folder_copy copy = {open_below(parent, SCRATCH_NAME), ".."};
    int problem = problem_of(symlinkat(name, copy.scratch, "for"));
    problem = problem ? problem : copy_up_entry(&copy, parent, name);
    problem = problem ? problem : replace_folder(&copy, parent, name);
    close(copy.scratch);
    return problem;
}

int mr_copy_up(int parent, const char *name)
{
    struct stat around;
    if (fstat(parent, &around) < 0 || around.st_uid != geteuid())
        return EXDEV;
    pthread_mutex_lock(&copying.whole_copy);
    mknodat(copying.note_folder, copying.note, S_IFREG | S_IRUSR, 0);
    clear_scratch(parent); /* a fork may have got one from its source */
    int problem = copy_up_in_scratch(parent, name);
    clear_scratch(parent);
    restore_times(parent, &around);
    unlinkat(copying.note_folder, copying.note, 0);
    pthread_mutex_unlock(&copying.whole_copy);
    return problem;
}

/* Once it is copied up, a folder that a lower layer has too is said to have one link. */
bool mr_copy_up_may_be_needed(int parent, const char *name)
{
    struct stat status;
    struct statfs system;
    return fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == geteuid() && fstatfs(parent, &system) == 0 &&
           system.f_type == OVERLAYFS_SUPER_MAGIC && !touch_entry(parent, name, &status) &&
           fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_nlink == 1;
}

void mr_copy_up_hold(bool on)
{
    if (on != copying.is_held)
        (on ? pthread_mutex_lock : pthread_mutex_unlock)(&copying.one_folder);
    copying.is_held = on;
}

static int clear_if_scratch(const char *path, const struct stat *status, int kind, struct FTW *at)
{
    (void)status;
    if (kind != FTW_D || strcmp(path + at->base, SCRATCH_NAME) != 0)
        return FTW_CONTINUE;
    char above[PATH_MAX];
    snprintf(above, sizeof above, "%.*s", at->base, path);
    int parent = open_below(AT_FDCWD, above);
    clear_scratch(parent);
    close(parent);
    return FTW_STOP; /* there is only one at a time */
}

void mr_copy_up_begin(const char *note, char **folders)
{
    char above[PATH_MAX];
    copying.note = basename(note);
    snprintf(above, sizeof above, "%.*s", (int)(copying.note - note), note);
    copying.note_folder = open_below(AT_FDCWD, above);
    if (access(note, F_OK) < 0)
        return;
    for (; *folders; folders++)
        if (mr_is_on_overlay(*folders))
            nftw(*folders, clear_if_scratch, OPEN_FOLDERS_IN_SEARCH,
                 FTW_PHYS | FTW_MOUNT | FTW_ACTIONRETVAL);
    unlink(note);
}
