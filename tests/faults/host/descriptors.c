/* The descriptors that the core and SQLite ask for: refused in a shortage. */
#include <dirent.h>
#include <errno.h>
#include <sqlite3.h>
#include <sys/socket.h>
#include <unistd.h>

#include "faults.h"

static int none_left(void)
{
    errno = EMFILE;
    return -1;
}

#define UNLESS_REFUSED(call) (is_refused(DESCRIPTORS) ? none_left() : (call))

/* A mode that the caller did not pass is not used either. */
WRAP(int, open, const char *path, int flags, int mode)
{
    return UNLESS_REFUSED(real_open(path, flags, mode));
}

WRAP(int, openat, int folder, const char *path, int flags, int mode)
{
    return UNLESS_REFUSED(real_openat(folder, path, flags, mode));
}

WRAP(int, socket, int domain, int type, int protocol)
{
    return UNLESS_REFUSED(real_socket(domain, type, protocol));
}

WRAP(int, pipe2, int *ends, int flags)
{
    return UNLESS_REFUSED(real_pipe2(ends, flags));
}

WRAP(int, eventfd, unsigned count, int flags)
{
    return UNLESS_REFUSED(real_eventfd(count, flags));
}

WRAP(int, epoll_create1, int flags)
{
    return UNLESS_REFUSED(real_epoll_create1(flags));
}

WRAP(int, inotify_init1, int flags)
{
    return UNLESS_REFUSED(real_inotify_init1(flags));
}

WRAP(int, memfd_create, const char *name, unsigned flags)
{
    return UNLESS_REFUSED(real_memfd_create(name, flags));
}

/* The kernel delivers the message, and drops the descriptors that there is no room for. */
WRAP(ssize_t, recvmsg, int socket, struct msghdr *message, int flags)
{
    struct msghdr look = {.msg_iov = message->msg_iov, .msg_iovlen = message->msg_iovlen};
    ssize_t size = real_recvmsg(socket, &look, flags | MSG_PEEK);
    if (size < 0)
        return size;
    if (look.msg_flags & MSG_CTRUNC && is_refused(DESCRIPTORS))
        message->msg_controllen = 0;
    return real_recvmsg(socket, message, flags);
}

/* SQLite tries again, only for reading, and a new file's absence would then hide the cause. */
static int open_for_sqlite(const char *path, int flags, int mode)
{
    static _Thread_local bool was_refused;
    bool refused = is_refused(DESCRIPTORS) || (was_refused && access(path, F_OK) < 0);
    was_refused = refused && !was_refused;
    return refused ? none_left() : real_open(path, flags, mode);
}

void watch_descriptors(void)
{
    sqlite3_vfs *files = sqlite3_vfs_find(NULL);
    files->xSetSystemCall(files, "open", (sqlite3_syscall_ptr)open_for_sqlite);
}

long descriptors_held(void)
{
    long count = 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return -1;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}
