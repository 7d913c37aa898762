/*
 * Every step starts from the descriptor of a folder, and none follows a link. A file is never
 * opened where it lies, only replaced, since it may be a hard link to one outside.
 */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "archive/tar.h"
#include "io/fd.h"
#include "io/pool.h"

/* The disk's work goes to the pool in batches, so that small files do not each pay for the trip. */
enum { BATCH_BYTES = 1 << 20, BATCH_STEPS = 256 };

enum { SMALLEST_HOLE = 64 << 10 };

/* A new entry if it has a name; otherwise more content, or with none the end of the file. */
typedef struct {
    mr_tar_entry entry;
    mr_bytes content;
} unpack_step;

typedef struct {
    const char *path;
    bool made_root;
    int *root, *parent, *file;
    mr_buf *parent_name, *file_name;
    mr_tar_entry file_entry;
    mr_tar_folders folders; /* whose modes and times are set last */

    mr_tar_reader *reader;
    const mr_unpack_rules *rules;
    bool in_file, ended;
    mr_list *steps;
} unpacking;

static int unpack_failed(const unpacking *self, const char *name)
{
    return mr_fail_errno("cannot write %s/%s", self->path, name);
}

/* Leaves in `*folder` the one that has the first `size` bytes of `name`, making those missing. */
static int walk_to_folder(const unpacking *self, const char *name, size_t size, int *folder)
{
    enum { FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };
    mr_close(folder);
    *folder = openat(*self->root, ".", FLAGS);
    MR_EACH (const char, part, mr_items(mr_split((mr_bytes){name, size}, '/'))) {
        int inner = openat(*folder, part, FLAGS);
        if (inner < 0 && errno == ENOENT && mkdirat(*folder, part, 0755) == 0)
            inner = openat(*folder, part, FLAGS);
        if (inner < 0 && errno == ENOTDIR)
            return mr_fail(MOOR_IO, "the archive's entry %.200s leads through a link or file",
                           name);
        if (inner < 0)
            return unpack_failed(self, name);
        mr_close(folder);
        *folder = inner;
    }
    return 0;
}

/* Neighbours share their folder. A folder goes only in favour of the entry with its name. */
static int enter_parent(unpacking *self, const char *name)
{
    size_t size = (size_t)(basename(name) - name);
    mr_buf *known = self->parent_name;
    if (*self->parent >= 0 && known->size == size && memcmp(known->data, name, size) == 0)
        return 0;
    mr_buf_set(known, (mr_bytes){name, size});
    return walk_to_folder(self, name, size, self->parent);
}

static int set_mode_and_time(int fd, const mr_tar_entry *entry)
{
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = entry->modified}};
    return fchmod(fd, entry->mode & ~(mode_t)S_IFMT) < 0 ? -1 : futimens(fd, times);
}

static int unpack_folder(unpacking *self, const mr_tar_entry *entry)
{
    const char *leaf = basename(entry->name);
    struct stat status;
    if (*leaf && fstatat(*self->parent, leaf, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISDIR(status.st_mode)) {
        if ((status.st_mode & S_IRWXU) != S_IRWXU)
            fchmodat(*self->parent, leaf, S_IRWXU, AT_SYMLINK_NOFOLLOW);
    } else if (*leaf) {
        unlinkat(*self->parent, leaf, 0);
        if (mkdirat(*self->parent, leaf, S_IRWXU) < 0)
            return unpack_failed(self, entry->name);
    } else if (!self->made_root) {
        return 0;
    }
    return mr_tar_folders_add(&self->folders, entry);
}

static int unpack_hard_link(const unpacking *self, const mr_tar_entry *entry)
{
    int *folder = mr_own_fd(-1);
    const char *leaf = basename(entry->target);
    MR_TRY(walk_to_folder(self, entry->target, (size_t)(leaf - entry->target), folder));
    if (linkat(*folder, leaf, *self->parent, basename(entry->name), 0) < 0)
        return unpack_failed(self, entry->name);
    return 0;
}

static int set_owner(const unpacking *self, const mr_tar_entry *entry)
{
    if (self->rules->sets_owners && fchownat(*self->parent, basename(entry->name), entry->owner,
                                             entry->group, AT_SYMLINK_NOFOLLOW) < 0)
        return unpack_failed(self, entry->name);
    return 0;
}

static int unpack_entry(unpacking *self, mr_tar_entry *entry)
{
    if (self->rules->prepare)
        MR_TRY(self->rules->prepare(self->rules->self, entry));
    if (!entry->name) {
        mr_close(self->parent);
        return 0;
    }
    MR_TRY(enter_parent(self, entry->name));
    if (S_ISDIR(entry->mode))
        return unpack_folder(self, entry);
    const char *leaf = basename(entry->name);
    if (unlinkat(*self->parent, leaf, 0) < 0 && errno != ENOENT)
        return unpack_failed(self, entry->name);
    if (S_ISLNK(entry->mode))
        return symlinkat(entry->target, *self->parent, leaf) ? unpack_failed(self, entry->name)
                                                             : set_owner(self, entry);
    if (entry->target)
        return unpack_hard_link(self, entry);
    self->file_entry = *entry;
    mr_buf_set(self->file_name, mr_text(entry->name));
    *self->file = openat(*self->parent, leaf, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return *self->file < 0 ? unpack_failed(self, entry->name) : set_owner(self, entry);
}

static bool skip_as_hole(int fd, mr_bytes content)
{
    if (content.size < SMALLEST_HOLE || *content.data ||
        memcmp(content.data, content.data + 1, content.size - 1) != 0)
        return false;
    off_t end = lseek(fd, 0, SEEK_CUR) + (off_t)content.size;
    return ftruncate(fd, end) == 0 && lseek(fd, end, SEEK_SET) == end;
}

static int unpack_content(unpacking *self, mr_bytes content)
{
    if (*self->file < 0) /* its entry was passed over */
        return 0;
    if (self->rules->makes_holes && skip_as_hole(*self->file, content))
        return 0;
    if (content.size)
        return mr_write(*self->file, content)
                   ? mr_explain("%s/%s", self->path, self->file_name->data)
                   : 0;
    if (set_mode_and_time(*self->file, &self->file_entry) < 0)
        return unpack_failed(self, self->file_name->data);
    mr_close(self->file);
    return 0;
}

static int unpack_batch(void *arg)
{
    unpacking *self = arg;
    MR_EACH (unpack_step, step, mr_items(self->steps)) {
        MR_SCOPE;
        MR_TRY(step->entry.name ? unpack_entry(self, &step->entry)
                                : unpack_content(self, step->content));
    }
    return 0;
}

static int read_unpack_step(unpacking *self, unpack_step *step)
{
    if (!self->in_file) {
        MR_TRY(mr_tar_next(self->reader, &step->entry));
        self->ended = !step->entry.name;
        self->in_file = step->entry.name && S_ISREG(step->entry.mode) && !step->entry.target;
        return 0;
    }
    mr_source content = mr_tar_content(self->reader);
    MR_TRY(content.read(content.self, &step->content));
    step->content.data = mr_memdup(step->content.data, step->content.size);
    self->in_file = step->content.size > 0;
    return self->rules->observer.write(self->rules->observer.self, step->content);
}

static int gather_unpack_batch(unpacking *self)
{
    self->steps = mr_list_new();
    for (size_t size = 0; size < BATCH_BYTES && self->steps->count < BATCH_STEPS;) {
        unpack_step *step = MR_NEW(unpack_step);
        MR_TRY(read_unpack_step(self, step));
        if (self->ended)
            break;
        mr_list_add(self->steps, step);
        size += step->content.size;
    }
    return mr_task_check();
}

/* A link here may have come from an earlier archive. */
static int open_unpack_root(void *arg)
{
    unpacking *self = arg;
    struct stat status;
    if (lstat(self->path, &status) == 0 && S_ISLNK(status.st_mode))
        return mr_fail(MOOR_INVALID, "%s is a link; to write where it leads, end it with a slash",
                       self->path);
    self->made_root = mkdir(self->path, 0777) == 0;
    if (self->made_root || errno == EEXIST)
        *self->root = open(self->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return *self->root < 0 ? mr_fail_errno("cannot use the folder %s", self->path) : 0;
}

static int finish_folders(void *arg)
{
    unpacking *self = arg;
    for (size_t i = self->folders.entries->count; i--;) {
        MR_SCOPE;
        const mr_tar_entry *entry = self->folders.entries->items[i];
        MR_TRY(enter_parent(self, entry->name));
        DIR *folder = mr_open_folder(*self->parent, *entry->name ? basename(entry->name) : ".");
        if (!folder || set_mode_and_time(dirfd(folder), entry) < 0)
            return unpack_failed(self, entry->name);
    }
    return 0;
}

int mr_tar_unpack(mr_tar_reader *reader, const char *folder, mr_sink observer)
{
    return mr_tar_unpack_by(reader, folder, &(mr_unpack_rules){observer});
}

int mr_tar_unpack_by(mr_tar_reader *reader, const char *folder, const mr_unpack_rules *rules)
{
    MR_SCOPE;
    unpacking self = {
        .path = folder,
        .root = mr_own_fd(-1),
        .parent = mr_own_fd(-1),
        .file = mr_own_fd(-1),
        .parent_name = mr_buf_new(),
        .file_name = mr_buf_new(),
        .folders = {mr_scope_here(), mr_list_new()},
        .reader = reader,
        .rules = rules,
    };
    MR_TRY(mr_offload(open_unpack_root, &self));
    while (!self.ended) {
        MR_SCOPE;
        MR_TRY(gather_unpack_batch(&self));
        MR_TRY(mr_offload(unpack_batch, &self));
    }
    return mr_offload(finish_folders, &self);
}
