/* What the keeper does outside the sandbox, before it serves. */
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keeper/keeper.h"

/* From <linux/mount.h>, which cannot be included beside <sys/mount.h> on every glibc. */
enum { TREE_CLONE = 1, TREE_RECURSIVE = 0x8000, FROM_EMPTY_PATH = 4, ATTRIBUTE_IDMAP = 0x100000 };

static void write_id_map(pid_t pid, const char *file, unsigned owner)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, file);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    dprintf(fd, "%u %d 1\n", owner, MR_SANDBOX_UID);
    close(fd);
}

/* A user namespace in which the owner of a file is the sandbox's user, or -1. */
static int owner_namespace(const struct stat *file)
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
    write_id_map(holder, "uid_map", file->st_uid);
    write_id_map(holder, "gid_map", file->st_gid);

    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/user", (int)holder);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    kill(holder, SIGKILL);
    waitpid(holder, NULL, 0);
    return fd;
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
    int tree = (int)syscall(SYS_open_tree, AT_FDCWD, path, TREE_CLONE | TREE_RECURSIVE | O_CLOEXEC);
    if (tree >= 0) {
        if (syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH, attributes, sizeof attributes) == 0)
            syscall(SYS_move_mount, tree, "", AT_FDCWD, path, FROM_EMPTY_PATH);
        close(tree);
    }
    close(users);
}

static bool join_cgroup(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/cgroup.procs", folder);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, "0", 1) == 1 && close(fd) == 0;
}

static bool open_as(const char *path, int wanted)
{
    int fd = open(path, O_RDONLY);
    return fd >= 0 && (fd == wanted || (dup2(fd, wanted) >= 0 && close(fd) == 0));
}

static bool is_option(char **args, const char *name)
{
    return args[0] && args[1] && strcmp(args[0], name) == 0;
}

char **mr_keeper_join_cgroups(char **args)
{
    for (; is_option(args, "--cgroup"); args += 2) {
        if (!join_cgroup(args[1])) {
            mr_keeper_complain(args[1]);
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
    if (is_option(args, "--map-owner") &&
        (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0))
        return mr_keeper_complain("cannot make a mount namespace");
    for (; is_option(args, "--map-owner"); args += 2)
        map_owner(args[1]);
    for (int fd = MR_KEEPER_FIRST_OPENED_FD; is_option(args, "--open"); args += 2)
        if (!open_as(args[1], fd++))
            return mr_keeper_complain(args[1]);
    if (!is_option(args, "--"))
        return mr_keeper_serve(false);
    execv(args[1], args + 1);
    return mr_keeper_complain(args[1]);
}
