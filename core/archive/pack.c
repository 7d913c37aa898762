#include "archive/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <time.h>
#include <unistd.h>

#include "archive/tar.h"
#include "io/fd.h"
#include "io/pool.h"

enum { READ_SIZE = 64 << 10 };

struct mr_archive {
    mr_arena **arena;
    mr_tar_writer *writer;
    mr_list *items;
    size_t next;
    mr_list *locked; /* folders to name again at the end, with their own permissions */
    bool locking, ended;
    int64_t progress;

    const mr_archive_item *item; /* the one being written */
    int *file;
    int64_t left; /* of its bytes */

    mr_buf *piece; /* what the writer has given since the last read */
    char input[READ_SIZE];
};

int mr_archive_new(mr_archive **out)
{
    mr_archive *archive = *out = MR_NEW(mr_archive);
    archive->arena = mr_scope_here();
    archive->items = mr_list_new();
    archive->locked = mr_list_new();
    archive->file = mr_own_fd(-1);
    archive->piece = mr_buf_new();
    return mr_tar_writer_new(mr_buf_sink(archive->piece), false, &archive->writer);
}

void mr_archive_add(mr_archive *archive, const mr_archive_item *item)
{
    MR_WITHIN(archive->arena);
    mr_archive_item *copy = MR_NEW(mr_archive_item);
    *copy = *item;
    mr_list_add(archive->items, copy);
}

static int write_tar_header(mr_archive *archive, const struct stat *status, const char *target)
{
    /* BusyBox cannot fill a folder that its owner may not write to. */
    mode_t needed = S_ISDIR(status->st_mode) && !archive->locking ? S_IRWXU : 0;
    if (archive->item->exact && (needed & ~status->st_mode))
        mr_list_add(archive->locked, archive->item);
    archive->left = S_ISREG(status->st_mode) ? status->st_size : 0;
    mode_t mode = (status->st_mode & (S_IFMT | ACCESSPERMS)) | needed;
    mr_tar_entry entry = {archive->item->name, target, mode, archive->left, status->st_mtime};
    return mr_tar_begin(archive->writer, &entry);
}

/* After a failed system call. An item that is not there is no failure. */
static int item_failed(const mr_archive_item *item)
{
    if (errno == ENOENT || errno == ENOTDIR)
        return 0;
    return mr_fail_errno("cannot read %s/%s", item->root, item->path);
}

static int add_folder_contents(mr_archive *archive, int parent, const char *leaf)
{
    const mr_archive_item *item = archive->item;
    DIR *folder = mr_open_folder(parent, leaf);
    if (!folder)
        return item_failed(item);
    for (const char *name; (name = mr_next_name(folder));) {
        MR_WITHIN(archive->arena);
        mr_archive_add(archive, &(mr_archive_item){.name = mr_format("%s/%s", item->name, name),
                                                   .root = item->root,
                                                   .path = mr_format("%s/%s", item->path, name),
                                                   .whole = true,
                                                   .exact = item->exact});
    }
    return 0;
}

static int begin_item(mr_archive *archive, const mr_archive_item *item)
{
    MR_SCOPE;
    mr_close(archive->file);
    archive->item = item;
    struct stat status = {.st_mode = S_IFREG | (mode_t)(item->mode ? item->mode : 0644),
                          .st_size = (off_t)item->content.size,
                          .st_mtime = time(NULL)};
    if (!item->root)
        return write_tar_header(archive, &status, NULL);

    const char *leaf = NULL;
    int root = *mr_own_fd(open(item->root, O_PATH | O_DIRECTORY | O_CLOEXEC));
    int parent = root < 0 ? -1 : mr_open_parent(root, item->path, &leaf);
    if (parent < 0 || fstatat(parent, leaf, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return item_failed(item);
    char *target = NULL;
    switch (status.st_mode & S_IFMT) {
    case S_IFREG:
        *archive->file = openat(parent, leaf, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (*archive->file < 0 || fstat(*archive->file, &status) < 0)
            return item_failed(item);
        break;
    case S_IFLNK:
        target = mr_alloc(PATH_MAX + 1);
        if (readlinkat(parent, leaf, target, PATH_MAX) < 0)
            return item_failed(item);
        break;
    case S_IFDIR:
        if (item->whole && !archive->locking)
            MR_TRY(add_folder_contents(archive, parent, leaf));
        break;
    default:
        return 0;
    }
    return write_tar_header(archive, &status, target);
}

static int continue_item(mr_archive *archive)
{
    const mr_archive_item *item = archive->item;
    ssize_t size = (ssize_t)MR_MIN(archive->left, READ_SIZE);
    const char *data = archive->input;
    if (item->root)
        size = read(*archive->file, archive->input, (size_t)size);
    else
        data = item->content.data + (item->content.size - (size_t)archive->left);
    if (size < 0)
        return mr_fail_errno("cannot read %s/%s", item->root, item->path);
    if (size == 0)
        return mr_fail(MOOR_IO, "%s/%s shrank while it was being read", item->root, item->path);
    archive->left -= size;
    archive->progress += size;
    return mr_tar_write(archive->writer, (mr_bytes){data, (size_t)size});
}

static int fill_piece(void *arg)
{
    mr_archive *archive = arg;
    mr_buf_resize(archive->piece, 0);
    while (!archive->piece->size && !archive->ended) {
        if (archive->left) {
            MR_TRY(continue_item(archive));
        } else if (archive->next < archive->items->count) {
            MR_TRY(begin_item(archive, archive->items->items[archive->next++]));
        } else if (archive->locked->count) {
            archive->locking = true;
            MR_TRY(begin_item(archive, archive->locked->items[--archive->locked->count]));
        } else {
            archive->ended = true;
            MR_TRY(mr_tar_end(archive->writer));
        }
    }
    return 0;
}

static int read_archive(void *self, mr_bytes *piece)
{
    mr_archive *archive = self;
    MR_TRY(mr_offload(fill_piece, archive));
    *piece = mr_buf_bytes(archive->piece);
    return 0;
}

mr_source mr_archive_source(mr_archive *archive)
{
    return (mr_source){read_archive, archive};
}

int64_t mr_archive_progress(const mr_archive *archive)
{
    return archive->progress;
}
