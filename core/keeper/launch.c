/* What the keeper does outside the sandbox, before it serves. */
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keeper/keeper.h"
#include "keeper/overlay.h"

enum { ATTRIBUTE_IDMAP = 0x100000, ID_MAP_SIZE = 64 };

bool mr_keeper_tell_kernel(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool written = write(fd, text, strlen(text)) >= 0;
    close(fd);
    return written;
}

static bool write_id_map(pid_t pid, const char *file, const char *map)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, file);
    return mr_keeper_tell_kernel(path, map);
}

/* A new user namespace with these maps, or -1. */
static int make_user_namespace(const char *users, const char *groups)
{
    pid_t holder = fork();
    if (holder == 0) {
        if (unshare(CLONE_NEWUSER) == 0)
            raise(SIGSTOP);
        _exit(1);
    }
    int status = 0;
    if (holder < 0 || waitpid(holder, &status, WUNTRACED) < 0 || !WIFSTOPPED(status))
        return -1;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/user", (int)holder);
    bool mapped = write_id_map(holder, "uid_map", users) && write_id_map(holder, "gid_map", groups);
    int fd = mapped ? open(path, O_RDONLY) : -1;
    kill(holder, SIGKILL);
    waitpid(holder, NULL, 0);
    return fd;
}

/* A user namespace in which the owner of a file is the sandbox's user, or -1. */
static int owner_namespace(const struct stat *file)
{
    char users[ID_MAP_SIZE], groups[ID_MAP_SIZE];
    snprintf(users, sizeof users, "%u %d 1\n", file->st_uid, MR_SANDBOX_UID);
    snprintf(groups, sizeof groups, "%u %d 1\n", file->st_gid, MR_SANDBOX_UID);
    return make_user_namespace(users, groups);
}

/*
 * Covers `path` with a view in which its owner's files are the sandbox's user's, so that what root
 * shares works as what any other user shares. Where the file system cannot, its modes apply.
 */
static void map_owner(const char *path)
{
    struct stat file;
    int users = stat(path, &file) == 0 ? owner_namespace(&file) : -1;
    if (users < 0)
        return;
    uint64_t attributes[] = {ATTRIBUTE_IDMAP, 0, 0, (uint64_t)users};
    int tree =
        (int)syscall(SYS_open_tree, AT_FDCWD, path, MR_TREE_CLONE | MR_TREE_RECURSIVE | O_CLOEXEC);
    if (tree >= 0) {
        if (syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH, attributes, sizeof attributes) == 0)
            syscall(SYS_move_mount, tree, "", AT_FDCWD, path, MR_MOVE_FROM_DESCRIPTOR);
        close(tree);
    }
    close(users);
}

/* Makes what the keeper needs in order to become the sandbox's user, and can no longer make then.
 */
static bool prepare_to_drop_root(char ***args)
{
    char ids[ID_MAP_SIZE];
    if (mr_keeper_take_flag(args, "--root-inside"))
        snprintf(ids, sizeof ids, "0 %d 1\n", MR_SANDBOX_UID);
    else
        snprintf(ids, sizeof ids, "0 0 1\n%d %d 1\n", MR_SANDBOX_UID, MR_SANDBOX_UID);
    int users = make_user_namespace(ids, ids);
    if (users >= 0 && users != MR_KEEPER_USERS_FD) {
        dup2(users, MR_KEEPER_USERS_FD);
        close(users);
    }

    const char *path = mr_keeper_take_option(args, "--map-owner");
    if (path && !mr_keeper_own_mounts())
        return false;
    for (; path; path = mr_keeper_take_option(args, "--map-owner"))
        map_owner(path);
    return true;
}

char **mr_keeper_join_cgroups(char **args)
{
    for (const char *cgroup; (cgroup = mr_keeper_take_option(&args, "--cgroup"));) {
        char members[PATH_MAX];
        snprintf(members, sizeof members, "%s/cgroup.procs", cgroup);
        if (!mr_keeper_tell_kernel(members, "0")) {
            mr_keeper_complain(cgroup);
            return NULL;
        }
    }
    return args;
}

int mr_keeper_launch(char **args)
{
    dup2(MR_KEEPER_LOG_FD, STDOUT_FILENO);
    dup2(MR_KEEPER_LOG_FD, STDERR_FILENO);
    close(MR_KEEPER_LOG_FD);

    /* The host waits for this process, and so is left with no child. */
    pid_t daemon_pid = fork();
    if (daemon_pid != 0)
        return daemon_pid < 0 ? mr_keeper_complain("fork") : 0;
    setsid();

    if (!(args = mr_keeper_join_cgroups(args)))
        return 1;
    if (mr_keeper_take_flag(&args, "--drop-root") && !prepare_to_drop_root(&args))
        return mr_keeper_complain("cannot make a mount namespace");
    if (!mr_keeper_mount_layers(&args))
        return mr_keeper_complain("cannot mount the sandbox's layers");
    if (!mr_keeper_take_flag(&args, "--"))
        return mr_keeper_serve(args, 0);

    /* When memory runs out, an isolated sandbox goes before anything else, largest first. */
    mr_keeper_tell_kernel("/proc/self/oom_score_adj", "1000");
    execv(args[0], args);
    return mr_keeper_complain(args[0]);
}
