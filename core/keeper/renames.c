/*
 * Looks at each rename in the sandbox before the kernel does. The call itself always stays the
 * program's own, so nothing here grants a right, and a wrong guess costs only an EXDEV.
 *
 * These are threads of the keeper and not processes, since no command can kill or stop the first
 * process of its namespace.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "keeper/overlay.h"
#include "keeper/seccomp.h"

/* From Linux 6.6: the caller and the listener hand one processor to each other. */
#define LISTENER_SET_FLAGS SECCOMP_IOW(4, __u64)
enum { LISTENER_WAKES_IN_STEP = 1 };

typedef struct {
    int parent;
    const char *name; /* in `path` */
    bool needs_copy;
    char path[PATH_MAX];
} renamed_entry;

typedef struct {
    uint64_t id;
    renamed_entry entries[2];
} waiting_rename;

static struct {
    int listener, proc;
    sem_t has_listener;
} renames;

static void answer_rename(uint64_t id, int problem)
{
    struct seccomp_notif_resp answer = {
        .id = id, .error = -problem, .flags = problem ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    while (ioctl(renames.listener, SECCOMP_IOCTL_NOTIF_SEND, &answer) < 0 && errno == EINTR)
        continue;
}

/* In pieces, since the memory may end right after it, and most are short. */
static bool read_callers_path(pid_t pid, uint64_t address, char path[PATH_MAX])
{
    enum { PIECE = 512 };
    for (size_t at = 0, size; at < PATH_MAX; at += size) {
        size = PIECE - (address + at) % PIECE;
        size = size < PATH_MAX - at ? size : PATH_MAX - at;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's */
        struct iovec here = {path + at, size}, there = {(void *)(uintptr_t)(address + at), size};
        if (process_vm_readv(pid, &here, 1, &there, 1, 0) != (ssize_t)size)
            return false;
        if (memchr(path + at, '\0', size))
            return true;
    }
    return false;
}

static int open_callers(pid_t pid, const char *link)
{
    char path[64];
    snprintf(path, sizeof path, "%d/%s", (int)pid, link);
    return openat(renames.proc, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* So that paths and links mean here what they do in a nested sandbox or a chroot. */
static void take_callers_root(pid_t pid)
{
    int root = open_callers(pid, "root");
    (void)!(fchdir(root) == 0 && chroot(".") == 0);
    close(root);
}

static int open_callers_folder(pid_t pid, int start, const char *path)
{
    static const char self[] = "/proc/self/";
    char link[32] = "cwd";
    if (strncmp(path, self, strlen(self)) == 0) {
        path += strlen(self);
        *link = '\0';
    } else if (*path == '/') {
        return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    } else if (start != AT_FDCWD) {
        snprintf(link, sizeof link, "fd/%d", start);
    }
    int from = open_callers(pid, link);
    if (from < 0 || !*path)
        return from;
    int folder = openat(from, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    close(from);
    return folder;
}

static bool find_renamed(pid_t pid, const mr_call_path *given, renamed_entry *entry)
{
    char *path = entry->path, above[PATH_MAX];
    if (!read_callers_path(pid, given->address, path))
        return false;
    for (size_t size = strlen(path); size && path[size - 1] == '/';)
        path[--size] = '\0';
    entry->name = basename(path);
    if (strcmp(entry->name, ".") == 0 || strcmp(entry->name, "..") == 0)
        return false;
    snprintf(above, sizeof above, "%.*s", (int)(entry->name - path), path);
    entry->parent = open_callers_folder(pid, given->start, above);
    return entry->parent >= 0;
}

static bool are_on_one_mount(const renamed_entry entries[2])
{
    struct statx from, to;
    return statx(entries[0].parent, "", AT_EMPTY_PATH, STATX_MNT_ID, &from) == 0 &&
           statx(entries[1].parent, "", AT_EMPTY_PATH, STATX_MNT_ID, &to) == 0 &&
           from.stx_mnt_id == to.stx_mnt_id;
}

/* Returns whether the call has to wait for a copy. */
static bool examine_rename(const struct seccomp_notif *notice, renamed_entry entries[2])
{
    pid_t pid = (pid_t)notice->pid;
    mr_rename_call call = mr_rename_call_read(&notice->data);
    take_callers_root(pid);
    if (!find_renamed(pid, &call.from, &entries[0]))
        return false;
    entries[0].needs_copy = mr_copy_up_may_be_needed(entries[0].parent, entries[0].name);
    if (!(entries[0].needs_copy || call.is_exchange) || !find_renamed(pid, &call.to, &entries[1]))
        return false;
    entries[1].needs_copy =
        call.is_exchange && mr_copy_up_may_be_needed(entries[1].parent, entries[1].name);
    return (entries[0].needs_copy || entries[1].needs_copy) && are_on_one_mount(entries);
}

static void release_rename(waiting_rename *waiting, int problem)
{
    answer_rename(waiting->id, problem);
    for (int i = 0; i < 2; i++)
        if (waiting->entries[i].parent >= 0)
            close(waiting->entries[i].parent);
    free(waiting);
}

static void *copy_and_release(void *arg)
{
    waiting_rename *waiting = arg;
    int problem = 0;
    for (int i = 0; i < 2 && !problem; i++)
        if (waiting->entries[i].needs_copy)
            problem = mr_copy_up(waiting->entries[i].parent, waiting->entries[i].name);
    release_rename(waiting, problem == ENOSPC || problem == EDQUOT ? problem : 0);
    return NULL;
}

static bool start_thread(void *(*run)(void *), void *arg)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run, arg);
    return !errno && pthread_detach(thread) == 0;
}

static void take_rename(const struct seccomp_notif *notice)
{
    waiting_rename *waiting = malloc(sizeof *waiting);
    if (!waiting) {
        answer_rename(notice->id, 0);
        return;
    }
    waiting->id = notice->id;
    waiting->entries[0].parent = waiting->entries[1].parent = -1;
    if (!examine_rename(notice, waiting->entries))
        release_rename(waiting, 0);
    else if (!start_thread(copy_and_release, waiting))
        copy_and_release(waiting); /* the sandbox has all the processes that it may */
}

static void *listen_for_renames(void *unused)
{
    while (sem_wait(&renames.has_listener) < 0)
        continue;
    if (renames.listener < 0)
        return unused;
    if (unshare(CLONE_FS) < 0)
        abort(); /* the whole keeper would take each caller's root */
    ioctl(renames.listener, LISTENER_SET_FLAGS, LISTENER_WAKES_IN_STEP);
    for (;;) {
        struct seccomp_notif notice = {0};
        if (ioctl(renames.listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) == 0)
            take_rename(&notice);
    }
}

/* The thread comes first, or its own renames would wait for it. */
bool mr_renames_watch(void)
{
    renames.proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (renames.proc < 0 || sem_init(&renames.has_listener, 0, 0) < 0 ||
        !start_thread(listen_for_renames, NULL))
        return false;
    renames.listener = mr_filter_renames();
    sem_post(&renames.has_listener);
    return renames.listener >= 0;
}
