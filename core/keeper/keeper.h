/*
 * The keeper supervises one sandbox on this machine, and outlives the host. It is a program of its
 * own, on libc alone, because it runs inside the sandbox and must start fast.
 *
 *   moorage-keeper launch [--cgroup PATH]... [--drop-root [--root-inside] [--map-owner PATH]...]
 *                         [--overlay FOLDER --work FOLDER [--lower FOLDER]...]...
 *                         (-- PROGRAM ARG... | FOLDER...)
 *       Leaves the host's care, then runs PROGRAM (which runs `serve`), or else serves.
 *   moorage-keeper serve [--drop-root] [--processes MOST] [--overlays COUNT --note PATH]
 *                        [--image FOLDER [--open-low-ports] --variables FILE
 *                         [--attach PATH --at PATH]... [--folder PATH]...] FOLDER...
 *       The folders are those that the sandbox writes to: see full_disk.h.
 *   moorage-keeper try --overlay FOLDER --work FOLDER --lower FOLDER
 *       Whether overlayfs can be had there. The lower folder has folder/file.
 *   moorage-keeper gateway FOLDER
 *       See gateway.h.
 */
#ifndef MR_KEEPER_KEEPER_H
#define MR_KEEPER_KEEPER_H

#include <stdbool.h>
#include <stdlib.h>
#include <sys/types.h>
#include <sys/utsname.h>

#define MR_KEEPER_NAME "moorage-keeper"
#define MR_KEEPER_SOCKET "keeper.sock"   /* in the sandbox's folder */
#define MR_KEEPER_PATH "/proc/self/fd/5" /* MR_KEEPER_IMAGE_FD */

/* From <linux/mount.h>, which older systems lack. */
enum { MR_TREE_CLONE = 1, MR_TREE_RECURSIVE = 0x8000, MR_MOVE_FROM_DESCRIPTOR = 4 };

/* Who commands run as in an isolated sandbox. */
enum { MR_SANDBOX_UID = 65532 };

/* What the keeper is started with. The sockets are listening, and have no name inside. */
enum {
    MR_KEEPER_REQUEST_FD = 3,   /* each connection gets a worker: see wire.h */
    MR_KEEPER_STOP_FD = 4,      /* a connection ends the sandbox, and is closed when that is done */
    MR_KEEPER_IMAGE_FD = 5,     /* the keeper's own program */
    MR_KEEPER_LOG_FD = 6,       /* for the reason why it could not start */
    MR_KEEPER_LIFECYCLE_FD = 7, /* each connection brings an order: see lifecycle.h */
    MR_KEEPER_LIFECYCLE_FILE_FD = 8,
    MR_KEEPER_RESERVE_FD = 9,      /* see disk_reserve.h */
    MR_KEEPER_HELD_FD = 10,        /* it only keeps this open, for the sake of a lock */
    MR_KEEPER_USERS_FD = 11,       /* from `launch --drop-root`, if it can: a user namespace */
    MR_KEEPER_FIRST_UPPER_FD = 12, /* from `launch`: the upper folder of each overlay */
};

/* Whether RLIMIT_NPROC counts a user's processes in each user namespace apart, as from Linux 5.14.
 */
static inline bool mr_kernel_counts_by_namespace(void)
{
    struct utsname system = {0};
    uname(&system);
    char *rest;
    long major = strtol(system.release, &rest, 10);
    return major > 5 || (major == 5 && strtol(rest + 1, NULL, 10) >= 14);
}

int mr_keeper_main(int argc, char **argv);

/* Whether a program was started as the keeper. bwrap cannot name it, so it goes by its path. */
bool mr_keeper_is_named(const char *argv0);

/*
 * For the host: a new descriptor of a program that runs mr_keeper_main() when it is named as the
 * keeper, or -1 with errno set. Each way of building the library supplies its own.
 */
int mr_keeper_image(void);

/* The parts of the program. */
int mr_keeper_launch(char **args);
int mr_keeper_serve(char **folders, int overlays);
void mr_keeper_work(int connection);

/* Each takes an option from the front of `*args`, if it is there. The second gives its value. */
bool mr_keeper_take_flag(char ***args, const char *name);
const char *mr_keeper_take_option(char ***args, const char *name);

/* Gives up, for good, what no command may have. Returns the other arguments, or NULL as below. */
char **mr_keeper_confine(char **args, int *overlays);

/* Makes that folder the root, by the options that follow `--image`. Or complains. */
bool mr_keeper_enter_image(const char *root, char ***args);

/* Writes to a file of /proc or /sys. These three return false, with errno set, if they fail. */
bool mr_keeper_tell_kernel(const char *path, const char *text);

/* Joins each leading `--cgroup PATH`, and returns what follows. Or complains, and returns NULL. */
char **mr_keeper_join_cgroups(char **args);

/* For a subreaper: kills all that descends from it. Stores the status of `child`, if it is one. */
void mr_keeper_kill_descendants(pid_t child, int *status);

/* Says on stderr that `what` failed, with errno's text, and returns 1. */
int mr_keeper_complain(const char *what);

#endif
