/* The points at which the host can be made to die: around all that it does to store or sandbox. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "faults.h"
#include "io/child.h"
#include "provider/native/keeper_link.h"
#include "store/store.h"

static atomic_long points_left;

void die_at(long point)
{
    points_left = point;
}

static void pass(const char *when, const char *what)
{
    if (--points_left == 0) {
        fprintf(stderr, "died %s %s\n", when, what);
        kill(getpid(), SIGKILL);
    }
}

static int after(const char *what, int code)
{
    pass("after", what);
    return code;
}

#define AROUND(what, call) (pass("before", what), after(what, call))

WRAP(int, mr_store_commit, mr_store *store, const moor_commit *commit)
{
    return AROUND("a commit", real_mr_store_commit(store, commit));
}

WRAP(int, mr_keeper_spawn, mr_keeper_link *link, const mr_command *command, mr_process **out)
{
    return AROUND("a command", real_mr_keeper_spawn(link, command, out));
}

WRAP(int, mr_child_start, const mr_child *child, mr_process **out)
{
    return AROUND("starting a child", real_mr_child_start(child, out));
}

WRAP(int, mr_write_file, const char *path, mr_bytes content, int mode)
{
    return AROUND("writing a file", real_mr_write_file(path, content, mode));
}

WRAP(int, mr_remove_tree, const char *path)
{
    return AROUND("removing a folder", real_mr_remove_tree(path));
}

/* Each write is short, so that the host can also die in the middle of a message. */
WRAP(ssize_t, pwrite, int fd, const void *data, size_t size, off_t offset)
{
    enum { PIECE = 64 };
    return AROUND("a write to the inbox",
                  (int)real_pwrite(fd, data, MR_MIN(size, (size_t)PIECE), offset));
}
