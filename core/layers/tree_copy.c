/* Copying a tree's entries: the folders, then all else on several threads, then hard links. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/table.h"
#include "io/fd.h"
#include "io/pool.h"
#include "io/stream.h"
#include "layers/tree.h"

/* A thread takes a run of neighbours, since two that write in one folder wait for each other. */
enum { MOST_COPIERS = 8, ENTRIES_IN_RUN = 64, COPY_PIECE_SIZE = 8 << 20 };

typedef struct {
    mr_tree_entry *entry;
    const mr_tree_entry *original;
} hard_link;

typedef struct {
    const mr_tree *from, *to;
    struct stat owner;
    bool hands_over; /* the owner is not this process's user */
    mr_list *folders, *others, *links;
    atomic_size_t next;
    atomic_bool stopped;
} tree_copy;

typedef struct {
    tree_copy *copy;
    mr_tree_cursor from, to;
} tree_copier;

static tree_copier new_copier(tree_copy *copy)
{
    return (tree_copier){copy, mr_tree_cursor_new(copy->from->fd),
                         mr_tree_cursor_new(copy->to->fd)};
}

static int cannot_write(const tree_copy *copy, const mr_tree_entry *entry)
{
    return mr_fail_errno("cannot write %s/%s", copy->to->path, entry->path);
}

/* It may have gone, or become something else, since it was listed. */
static int cannot_read(const tree_copy *copy, mr_tree_entry *entry)
{
    entry->is_unsure = true;
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EINVAL || errno == ENXIO)
        return 0;
    return mr_fail_errno("cannot read %s/%s", copy->from->path, entry->path);
}

static bool finish_copy(const tree_copy *copy, int fd, const struct stat *status)
{
    mode_t mode = (status->st_mode & (ACCESSPERMS | S_ISVTX)) | S_IRUSR;
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, status->st_mtim};
    return (!copy->hands_over || fchown(fd, copy->owner.st_uid, copy->owner.st_gid) == 0) &&
           fchmod(fd, mode | (S_ISDIR(status->st_mode) ? S_IXUSR : 0)) == 0 &&
           futimens(fd, times) == 0;
}

/* It stops early if the file has shrunk. */
static bool copy_stretch(const tree_copy *copy, int from, int to, off_t size)
{
    for (ssize_t done = 1; size > 0 && done && !copy->stopped; size -= done) {
        size_t piece = (size_t)MR_MIN(size, COPY_PIECE_SIZE);
        if ((done = mr_copy_bytes(from, to, piece)) < 0)
            return false;
    }
    return true;
}

static bool copy_content(const tree_copy *copy, int from, int to, const struct stat *status)
{
    if (status->st_blocks * S_BLKSIZE >= status->st_size)
        return copy_stretch(copy, from, to, status->st_size);
    /* Its holes stay holes, or a sparse file could fill the disk. */
    for (off_t start, end = 0; !copy->stopped && (start = lseek(from, end, SEEK_DATA)) >= 0;) {
        end = lseek(from, start, SEEK_HOLE);
        if (end <= start || start >= status->st_size)
            break;
        if (lseek(from, start, SEEK_SET) < 0 || lseek(to, start, SEEK_SET) < 0 ||
            !copy_stretch(copy, from, to, end - start))
            return false;
    }
    return ftruncate(to, status->st_size) == 0;
}

/*
 * What is written through a mapping may not change a file's times. The kernel gives no lease on a
 * file that is open for writing. Breaking one sends a signal, so that is one which does nothing.
 */
static bool is_open_for_writing(int fd)
{
    fcntl(fd, F_SETSIG, SIGURG);
    if (fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

static int copy_file(const tree_copy *copy, int from_folder, int to_folder, mr_tree_entry *entry)
{
    MR_SCOPE;
    const char *name = basename(entry->path);
    struct stat status;
    int from =
        *mr_own_fd(openat(from_folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (from < 0 || fstat(from, &status) < 0)
        return cannot_read(copy, entry);
    entry->is_unsure = status.st_ino != entry->status.st_ino || !S_ISREG(status.st_mode) ||
                       (copy->from->is_live && is_open_for_writing(from));
    if (!S_ISREG(status.st_mode))
        return 0;
    int to = *mr_own_fd(openat(to_folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (to < 0 || !copy_content(copy, from, to, &status) || !finish_copy(copy, to, &status))
        return cannot_write(copy, entry);
    entry->is_unsure |= fstat(from, &status) < 0 ||
                        status.st_ctim.tv_sec != entry->status.st_ctim.tv_sec ||
                        status.st_ctim.tv_nsec != entry->status.st_ctim.tv_nsec;
    return 0;
}

/* A link, a FIFO, a socket or a whiteout. */
static int copy_node(const tree_copy *copy, int from_folder, int to_folder, mr_tree_entry *entry)
{
    const char *name = basename(entry->path);
    mode_t mode = entry->status.st_mode & (S_IFMT | ACCESSPERMS);
    char target[PATH_MAX + 1] = "";
    if (S_ISLNK(mode) && readlinkat(from_folder, name, target, PATH_MAX) < 0)
        return cannot_read(copy, entry);
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, entry->status.st_mtim};
    if ((S_ISLNK(mode) ? symlinkat(target, to_folder, name) : mknodat(to_folder, name, mode, 0)) ||
        (copy->hands_over && fchownat(to_folder, name, copy->owner.st_uid, copy->owner.st_gid,
                                      AT_SYMLINK_NOFOLLOW) < 0) ||
        utimensat(to_folder, name, times, AT_SYMLINK_NOFOLLOW) < 0)
        return cannot_write(copy, entry);
    return 0;
}

static int copy_entry(tree_copier *copier, mr_tree_entry *entry)
{
    const tree_copy *copy = copier->copy;
    bool is_read = S_ISREG(entry->status.st_mode) || S_ISLNK(entry->status.st_mode);
    int from = is_read ? mr_tree_parent(&copier->from, entry->path) : -1;
    if (is_read && from < 0)
        return cannot_read(copy, entry);
    int to = mr_tree_parent(&copier->to, entry->path);
    if (to < 0)
        return cannot_write(copy, entry);
    return S_ISREG(entry->status.st_mode) ? copy_file(copy, from, to, entry)
                                          : copy_node(copy, from, to, entry);
}

static int copy_runs(void *arg)
{
    tree_copy *copy = arg;
    tree_copier copier = new_copier(copy);
    size_t count = copy->others->count;
    for (size_t at; (at = atomic_fetch_add(&copy->next, ENTRIES_IN_RUN)) < count;)
        for (size_t end = MR_MIN(at + ENTRIES_IN_RUN, count); at < end && !copy->stopped; at++)
            MR_TRY(copy_entry(&copier, copy->others->items[at]));
    return 0;
}

static int make_copied_folders(void *arg)
{
    tree_copy *copy = arg;
    MR_SCOPE;
    mr_tree_cursor cursor = mr_tree_cursor_new(copy->to->fd);
    for (size_t i = 0; i < copy->folders->count && !copy->stopped; i++) {
        const mr_tree_entry *entry = copy->folders->items[i];
        const char *name = basename(entry->path);
        int parent = mr_tree_parent(&cursor, entry->path);
        if (parent < 0 ||
            (mkdirat(parent, name, S_IRWXU) < 0 &&
             (errno != EEXIST || fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW))))
            return cannot_write(copy, entry);
    }
    return 0;
}

static int make_hard_link(tree_copier *copier, const hard_link *link)
{
    MR_SCOPE;
    const char *name, *path = link->entry->path;
    int original = mr_open_parent(copier->to.top, link->original->path, &name);
    link->entry->is_unsure = link->original->is_unsure;
    if (linkat(original, name, mr_tree_parent(&copier->to, path), basename(path), 0) == 0)
        return 0;
    return copy_entry(copier, link->entry); /* the first had gone, or has all the links it can */
}

static int finish_tree_copy(void *arg)
{
    tree_copy *copy = arg;
    MR_SCOPE;
    tree_copier copier = new_copier(copy);
    for (size_t i = 0; i < copy->links->count && !copy->stopped; i++)
        MR_TRY(make_hard_link(&copier, copy->links->items[i]));
    for (size_t i = copy->folders->count; i-- && !copy->stopped;) {
        MR_SCOPE;
        const mr_tree_entry *entry = copy->folders->items[i];
        int fd = *mr_own_fd(openat(mr_tree_parent(&copier.to, entry->path), basename(entry->path),
                                   O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
        if (fd < 0 || (entry->is_opaque && fsetxattr(fd, MR_OPAQUE_ATTRIBUTE, "y", 1, 0) < 0) ||
            !finish_copy(copy, fd, &entry->status))
            return cannot_write(copy, entry);
    }
    return 0;
}

typedef struct {
    mr_job job;
    tree_copy *copy;
} copy_stage;

static int offload_stage(void *arg)
{
    const copy_stage *stage = arg;
    int code = mr_offload(stage->job, stage->copy);
    if (code)
        stage->copy->stopped = true;
    return code;
}

/* In tasks of their own, so that this one can tell them to stop when it is cancelled. */
static int run_copy_stage(tree_copy *copy, mr_job job, size_t threads)
{
    copy_stage stage = {job, copy};
    MR_SCOPE;
    mr_task *tasks[MOST_COPIERS];
    for (size_t i = 0; i < threads; i++)
        tasks[i] = mr_task_fork(offload_stage, &stage);
    int code = 0;
    for (size_t i = 0; i < threads && !code; i++)
        code = mr_task_join(tasks[i]);
    if (code)
        copy->stopped = true;
    return code;
}

static void sort_by_kind(tree_copy *copy, const mr_list *entries)
{
    mr_table *originals = mr_table_new();
    MR_EACH (mr_tree_entry, entry, mr_items(entries)) {
        const struct stat *status = &entry->status;
        const char *inode = NULL;
        const mr_tree_entry *original = NULL;
        if (S_ISREG(status->st_mode) && status->st_nlink > 1) {
            inode = mr_format("%jx %jx", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
            original = mr_table_get(originals, inode);
        }
        if (original) {
            hard_link *link = MR_NEW(hard_link);
            *link = (hard_link){entry, original};
            mr_list_add(copy->links, link);
            continue;
        }
        if (inode)
            mr_table_set(originals, inode, entry);
        mr_list_add(S_ISDIR(status->st_mode) ? copy->folders : copy->others, entry);
    }
}

int mr_tree_copy(const mr_tree *from, const mr_list *entries, const mr_tree *to)
{
    MR_SCOPE;
    tree_copy copy = {from, to, .folders = mr_list_new(), .others = mr_list_new(),
                      .links = mr_list_new()};
    if (fstat(to->fd, &copy.owner) < 0)
        return mr_fail_errno("cannot write %s", to->path);
    copy.hands_over = geteuid() == 0 && copy.owner.st_uid != 0;
    sort_by_kind(&copy, entries);
    size_t cores = (size_t)MR_MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    size_t threads = MR_MIN(MR_MIN(cores, MOST_COPIERS), 1 + entries->count / ENTRIES_IN_RUN);
    MR_TRY(run_copy_stage(&copy, make_copied_folders, 1));
    MR_TRY(run_copy_stage(&copy, copy_runs, threads));
    return run_copy_stage(&copy, finish_tree_copy, 1);
}

typedef struct {
    const mr_tree *to;
    const mr_list *entries;
} layer_application;

/* Only a folder that is not opaque merges with what is there, and only if that is a folder too. */
static int remove_hidden(void *arg)
{
    const layer_application *application = arg;
    mr_tree_cursor cursor = mr_tree_cursor_new(application->to->fd);
    MR_EACH (const mr_tree_entry, entry, mr_items(application->entries)) {
        MR_SCOPE;
        struct stat below;
        const char *name = basename(entry->path);
        int parent = mr_tree_parent(&cursor, entry->path);
        if (parent < 0 || fstatat(parent, name, &below, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (S_ISDIR(below.st_mode) && S_ISDIR(entry->status.st_mode) && !entry->is_opaque)
            fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
        else
            MR_TRY(mr_remove_tree(mr_format("/proc/self/fd/%d/%s", parent, name)));
    }
    return 0;
}

int mr_tree_apply(mr_tree *layer, const mr_tree *to)
{
    MR_SCOPE;
    mr_list *entries, *visible = mr_list_new();
    layer->is_layer = true;
    MR_TRY(mr_tree_list(layer, &entries));
    MR_TRY(mr_offload(remove_hidden, &(layer_application){to, entries}));
    MR_EACH (mr_tree_entry, entry, mr_items(entries)) {
        entry->is_opaque = false;
        if (!mr_is_whiteout(&entry->status))
            mr_list_add(visible, entry);
    }
    return mr_tree_copy(layer, visible, to);
}
