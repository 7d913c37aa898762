#include "io/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    mr_action action;
    mr_task *task;
} poll_waker;

static void wake_poller(mr_action *action)
{
    mr_task_wake(MR_OWNER(action, poll_waker, action)->task);
}

int mr_poll(struct pollfd *fds, size_t count, int64_t until)
{
    /* Even when something is ready the others get a turn, or endless output would starve them. */
    if (poll(fds, count, 0) > 0)
        return mr_yield();

    poll_waker waker = {.action.run = wake_poller, .task = mr_task_current()};
    mr_watch watches[MR_POLL_MAX];
    size_t started = 0;
    int code = 0;
    for (size_t i = 0; i < count && !code; i++) {
        if (fds[i].fd < 0)
            continue;
        watches[started] = (mr_watch){&waker.action, fds[i].fd, fds[i].events, NULL};
        if (mr_watch_start(&watches[started]))
            started++;
        else
            code = mr_fail_errno("cannot wait for a descriptor");
    }
    if (!code)
        code = mr_wait(until);
    while (started)
        mr_watch_stop(&watches[--started]);
    mr_unlink(&waker.action.link);
    poll(fds, count, 0);
    return code;
}

int mr_read(int fd, void *buffer, size_t capacity, size_t *size)
{
    for (;;) {
        struct pollfd readable = {.fd = fd, .events = POLLIN};
        MR_TRY(mr_poll(&readable, 1, MR_NEVER));
        if (!readable.revents)
            continue;
        ssize_t got = read(fd, buffer, capacity);
        if (got >= 0) {
            *size = (size_t)got;
            return 0;
        }
        if (errno != EAGAIN)
            return mr_fail_errno("cannot read");
    }
}

int mr_write(int fd, mr_bytes data)
{
    while (data.size) {
        ssize_t put = write(fd, data.data, data.size);
        if (put >= 0)
            data = (mr_bytes){data.data + put, data.size - (size_t)put};
        else if (errno == EAGAIN)
            MR_TRY(mr_poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, MR_NEVER));
        else if (errno == EPIPE || errno == ECONNRESET)
            return mr_fail(MOOR_CLOSED, "the reader has gone");
        else
            return mr_fail_errno("cannot write");
    }
    return 0;
}

int mr_pipe(int *ends[2], int ours)
{
    int fds[2];
    ends[0] = mr_own_fd(-1);
    ends[1] = mr_own_fd(-1);
    if (pipe2(fds, O_CLOEXEC) < 0)
        return mr_fail_errno("cannot make a pipe");
    *ends[0] = fds[0];
    *ends[1] = fds[1];
    fcntl(fds[ours], F_SETFL, O_NONBLOCK);
    return 0;
}

int mr_read_file(const char *path, size_t limit, mr_bytes *out)
{
    enum { STEP = 4096 };
    mr_buf *content = mr_buf_new();
    MR_SCOPE;
    int fd = *mr_own_fd(open(path, O_RDONLY | O_CLOEXEC));
    if (fd < 0)
        return mr_fail_errno("cannot open %s", path);
    for (ssize_t got; (got = read(fd, mr_buf_reserve(content, STEP), STEP));) {
        if (got < 0)
            return mr_fail_errno("cannot read %s", path);
        mr_buf_resize(content, content->size + (size_t)got);
        if (content->size > limit)
            return mr_fail(MOOR_LIMIT, "%s is larger than %zu bytes", path, limit);
    }
    *out = mr_buf_bytes(content);
    return 0;
}

int mr_write_file(const char *path, mr_bytes content, int mode)
{
    MR_SCOPE;
    int fd = *mr_own_fd(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (fd < 0 || fchmod(fd, (mode_t)mode) < 0)
        return mr_fail_errno("cannot create %s", path);
    return mr_write(fd, content) ? mr_explain("%s", path) : 0;
}

int mr_make_folders(const char *path)
{
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return 0;
    const char *slash = strrchr(path, '/');
    if (errno == ENOENT && slash && slash != path) {
        MR_TRY(mr_make_folders(mr_memdup(path, (size_t)(slash - path))));
        if (mkdir(path, 0700) == 0 || errno == EEXIST)
            return 0;
    }
    return mr_fail_errno("cannot create the folder %s", path);
}

const char *mr_boot_id(void)
{
    mr_bytes id = {"", 0};
    mr_read_file("/proc/sys/kernel/random/boot_id", 64, &id);
    return mr_trim(id);
}

char *mr_real_path(const char *path)
{
    char real[PATH_MAX];
    return path && realpath(path, real) ? mr_strdup(real) : NULL;
}

static void close_folder(void *folder)
{
    closedir(folder);
}

DIR *mr_open_folder(int parent, const char *name)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (folder)
        mr_defer(close_folder, folder);
    else if (fd >= 0)
        close(fd);
    return folder;
}

int mr_open_parent(int root, const char *path, const char **leaf)
{
    int *opened = mr_own_fd(-1), folder = root;
    *leaf = path;
    for (const char *slash; (slash = strchr(*leaf, '/')); *leaf = slash + 1) {
        const char *name = mr_memdup(*leaf, (size_t)(slash - *leaf));
        folder = openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (folder < 0)
            return -1;
        mr_close(opened);
        *opened = folder;
    }
    return folder;
}

const char *mr_next_name(DIR *folder)
{
    for (struct dirent *entry; (entry = readdir(folder));)
        if (!mr_equal(entry->d_name, ".") && !mr_equal(entry->d_name, ".."))
            return entry->d_name;
    return NULL;
}

bool mr_is_empty_folder(int fd)
{
    MR_SCOPE;
    DIR *folder = mr_open_folder(fd, ".");
    return folder && !mr_next_name(folder);
}

/* Tries to remove an entry that may be a file or an empty folder; a full one is unlocked. */
static bool remove_entry(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR)
        return false;
    fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

/*
 * Empties a folder by moving its full folders up into `top`, so that nothing recurses. Only those
 * that an overlay has from a layer cannot be moved, and are emptied where they are.
 */
static int flatten(int top, int parent, const char *child)
{
    MR_SCOPE;
    DIR *folder = mr_open_folder(parent, child);
    if (!folder)
        return mr_fail_errno("cannot open %s", child);
    for (const char *name; (name = mr_next_name(folder));) {
        if (remove_entry(dirfd(folder), name) ||
            (errno == ENOTEMPTY && renameat(dirfd(folder), name, top, mr_random_id()) == 0))
            continue;
        if (errno != EXDEV)
            return mr_fail_errno("cannot remove %s", name);
        MR_TRY(flatten(top, dirfd(folder), name));
        if (!remove_entry(dirfd(folder), name))
            return mr_fail_errno("cannot remove %s", name);
    }
    return 0;
}

int mr_remove_tree(const char *path)
{
    while (!remove_entry(AT_FDCWD, path)) {
        MR_SCOPE;
        DIR *top = errno == ENOTEMPTY ? mr_open_folder(AT_FDCWD, path) : NULL;
        if (!top)
            return mr_fail_errno("cannot remove %s", path);
        for (const char *name; (name = mr_next_name(top));)
            if (!remove_entry(dirfd(top), name) && flatten(dirfd(top), dirfd(top), name))
                return mr_explain("cannot remove %s", path);
    }
    return 0;
}
