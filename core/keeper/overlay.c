/* Mounting a sandbox's layers under its folders. bwrap can do that itself only from 0.11 on. */
#include "keeper/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "keeper/keeper.h"
#include "keeper/seccomp.h"

enum { MOUNT_OPTIONS_SIZE = 4096, FOLDER_FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

static bool keep_own_ids(uid_t user, gid_t group)
{
    char users[64], groups[64];
    snprintf(users, sizeof users, "%u %u 1\n", user, user);
    snprintf(groups, sizeof groups, "%u %u 1\n", group, group);
    return mr_keeper_tell_kernel("/proc/self/setgroups", "deny") &&
           mr_keeper_tell_kernel("/proc/self/uid_map", users) &&
           mr_keeper_tell_kernel("/proc/self/gid_map", groups);
}

bool mr_keeper_own_mounts(void)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    if (unshare(CLONE_NEWNS) < 0 &&
        (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 || !keep_own_ids(user, group)))
        return false;
    return mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

/*
 * Each folder is named by its descriptor, from /proc/self/fd. So no path needs escaping, hundreds
 * fit in the options, and the sandbox cannot read the host's paths in its table of mounts.
 */
static bool mount_overlay(const char *upper, char ***args, const char *more_options)
{
    const char *work = mr_keeper_take_option(args, "--work");
    int top = open(upper, FOLDER_FLAGS), scratch = work ? open(work, FOLDER_FLAGS) : -1;
    if (top < 0 || scratch < 0 || chdir("/proc/self/fd") < 0)
        return false;
    char options[MOUNT_OPTIONS_SIZE], target[16];
    int size = snprintf(options, sizeof options, "%suserxattr,index=off,upperdir=%d,workdir=%d",
                        more_options, top, scratch);
    const char *separator = ",lowerdir=";
    for (const char *path; (path = mr_keeper_take_option(args, "--lower")); separator = ":") {
        int lower = open(path, FOLDER_FLAGS);
        if (lower < 0 || size > MOUNT_OPTIONS_SIZE - 32)
            return false;
        size += snprintf(options + size, sizeof options - (size_t)size, "%s%d", separator, lower);
    }
    snprintf(target, sizeof target, "%d", top);
    return mount("overlay", target, "overlay", MS_NOSUID | MS_NODEV, options) == 0 &&
           chdir("/") == 0;
}

/* As a mount of its own, so that ".." leads nowhere from it. */
static bool keep_upper_open(const char *upper, int fd)
{
    int tree = (int)syscall(SYS_open_tree, AT_FDCWD, upper, MR_TREE_CLONE | AT_SYMLINK_NOFOLLOW);
    return tree == fd || (tree >= 0 && dup2(tree, fd) == fd && close(tree) == 0);
}

bool mr_is_on_overlay(const char *path)
{
    struct statfs system;
    return statfs(path, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

bool mr_keeper_mount_layers(char ***args)
{
    const char *upper = mr_keeper_take_option(args, "--overlay");
    if (upper && !mr_keeper_own_mounts())
        return false;
    for (int fd = MR_KEEPER_FIRST_UPPER_FD; upper; upper = mr_keeper_take_option(args, "--overlay"))
        if (!keep_upper_open(upper, fd++) || !mount_overlay(upper, args, ""))
            return false;
    return true;
}

/* Some file systems can be mounted so, and yet hold no whiteout or opaque folder. */
static bool try_replacing_folder(const char *upper)
{
    return chdir(upper) == 0 && chmod("folder/file", 0644) == 0 && unlink("folder/file") == 0 &&
           rmdir("folder") == 0 && mkdir("folder", 0700) == 0 && access("folder/file", F_OK) < 0;
}

/* There can be only one listener above a process, and Yama can bar all reading of its memory. */
static bool can_watch_renames(void)
{
    char scope = 0;
    int yama = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    if (yama >= 0 && read(yama, &scope, 1) == 1 && scope == '3') {
        errno = EPERM;
        return false;
    }
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && mr_filter_renames() >= 0;
}

int mr_keeper_try_overlay(char **args)
{
    const char *upper = mr_keeper_take_option(&args, "--overlay");
    if (!mr_keeper_own_mounts())
        return mr_keeper_complain("cannot make a mount namespace");
    /* Unless it is volatile, the end of an overlay syncs the whole file system under it. */
    if (!upper || !mount_overlay(upper, &args, "volatile,"))
        return mr_keeper_complain("cannot mount overlayfs");
    if (!try_replacing_folder(upper))
        return mr_keeper_complain("cannot change files in overlayfs");
    return can_watch_renames() ? 0 : mr_keeper_complain("cannot watch renames in overlayfs");
}
