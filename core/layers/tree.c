/* Opening and listing a tree. */
#include "layers/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/fd.h"
#include "io/pool.h"
#include "io/task.h"

/* How far apart two changes must be to get different times, on a fine and a coarse file system. */
enum { FINE_TICK_MS = 12, COARSE_TICK_MS = 2000 };

/* Folders are read in rounds, each shared among some threads, so a listing can be cancelled. */
enum { LISTERS = 2, FOLDERS_IN_SHARE = 256 };

/* One thread's share of a round. */
typedef struct {
    const mr_tree *tree;
    mr_arena **arena; /* its own */
    void *const *folders;
    size_t count;
    mr_tree_cursor cursor;
    mr_list *entries;
} tree_listing;

const char *mr_file_stamp(const struct stat *status)
{
    return mr_format("%" PRIx64 ".%" PRIx64 ".%" PRIx64 ".%lx", (uint64_t)status->st_ino,
                     (uint64_t)status->st_size, (uint64_t)status->st_ctim.tv_sec,
                     (unsigned long)status->st_ctim.tv_nsec);
}

int64_t mr_file_settles(const struct stat *status)
{
    int64_t changed = status->st_ctim.tv_sec * 1000 + status->st_ctim.tv_nsec / 1000000;
    return changed + (status->st_ctim.tv_nsec ? FINE_TICK_MS : COARSE_TICK_MS);
}

int mr_await_settling(int64_t time)
{
    int64_t wait = MR_MIN(time - mr_wall_time(), COARSE_TICK_MS);
    return wait > 0 ? mr_sleep(wait) : 0;
}

mr_tree_cursor mr_tree_cursor_new(int top)
{
    return (mr_tree_cursor){top, mr_buf_new(), mr_own_fd(-1)};
}

static int move_cursor(mr_tree_cursor *cursor, const char *path, size_t size)
{
    MR_SCOPE;
    mr_close(cursor->parent);
    mr_buf_set(cursor->way, (mr_bytes){path, size});
    int parent = mr_open_parent(cursor->top, path, &(const char *){NULL});
    *cursor->parent = parent < 0 ? -1 : fcntl(parent, F_DUPFD_CLOEXEC, 0);
    return *cursor->parent < 0 ? errno : 0;
}

int mr_tree_parent(mr_tree_cursor *cursor, const char *path)
{
    size_t size = (size_t)(basename(path) - path);
    if (*cursor->parent < 0 || cursor->way->size != size ||
        memcmp(cursor->way->data, path, size) != 0)
        errno = move_cursor(cursor, path, size);
    return *cursor->parent;
}

static int relock_entries(void *arg)
{
    const mr_tree *tree = arg;
    mr_tree_cursor cursor = mr_tree_cursor_new(tree->fd);
    for (size_t i = tree->unlocked->count; i--;) {
        const mr_tree_entry *entry = tree->unlocked->items[i];
        fchmodat(mr_tree_parent(&cursor, entry->path), basename(entry->path),
                 entry->status.st_mode & ALLPERMS, AT_SYMLINK_NOFOLLOW);
    }
    return 0;
}

static void relock_tree(void *tree)
{
    if (((mr_tree *)tree)->unlocked->count)
        mr_scoped(relock_entries, tree);
}

mr_tree *mr_tree_at(int fd, const char *path)
{
    mr_tree *tree = MR_NEW(mr_tree);
    *tree = (mr_tree){path, fd, .unlocked = mr_list_new(), .arena = mr_scope_here()};
    mr_defer(relock_tree, tree);
    return tree;
}

int mr_tree_open(const char *parent, const char *name, mr_tree **out)
{
    const char *path = mr_format("%s/%s", parent, name);
    int fd = *mr_own_fd(open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0 && errno == ENOTDIR)
        return mr_fail(MOOR_NOT_FOUND, "%s is not a folder", path);
    if (fd < 0)
        return mr_fail_errno("cannot open %s", path);
    *out = mr_tree_at(fd, path);
    return 0;
}

static void unlock_entry(mr_tree *tree, mr_tree_cursor *cursor, const mr_tree_entry *entry)
{
    mode_t mode = entry->status.st_mode, needed = S_IRUSR | (S_ISDIR(mode) ? S_IXUSR : 0);
    if (!tree->is_live || (mode & needed) == needed || !(S_ISDIR(mode) || S_ISREG(mode)))
        return;
    int parent = mr_tree_parent(cursor, entry->path);
    MR_WITHIN(tree->arena);
    mr_tree_entry *locked = MR_NEW(mr_tree_entry);
    *locked = (mr_tree_entry){mr_strdup(entry->path), entry->status};
    mr_list_add(tree->unlocked, locked);
    fchmodat(parent, basename(entry->path), (mode & ALLPERMS) | needed, AT_SYMLINK_NOFOLLOW);
}

/* mr_format() would take a good part of a listing's time. */
static const char *path_below(const char *above, const char *name)
{
    char *path = mr_alloc_raw(strlen(above) + strlen(name) + sizeof "/");
    stpcpy(stpcpy(stpcpy(path, above), "/"), name);
    return path;
}

static int add_tree_entry(tree_listing *listing, DIR *folder, const char *above, const char *name)
{
    MR_WITHIN(listing->arena);
    mr_tree_entry *entry = MR_NEW(mr_tree_entry);
    const struct stat *status = &entry->status;
    entry->path = above ? path_below(above, name) : mr_strdup(name);
    if (fstatat(dirfd(folder), name, &entry->status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT
                   ? 0
                   : mr_fail_errno("cannot read %s/%s", listing->tree->path, entry->path);
    bool is_device = S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode);
    if (is_device && !(listing->tree->is_layer && mr_is_whiteout(status)))
        return 0;
    mr_list_add(listing->entries, entry);
    return 0;
}

static size_t depth_of(const char *path)
{
    size_t depth = 1;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

/* `entry` is NULL for the top. */
static int read_tree_folder(tree_listing *listing, mr_tree_entry *entry)
{
    MR_SCOPE;
    const char *path = entry ? entry->path : ".";
    if (depth_of(path) >= MR_TREE_DEPTH_MAX)
        return mr_fail(MOOR_LIMIT, "%s has folders more than %d deep", listing->tree->path,
                       MR_TREE_DEPTH_MAX);
    int parent = mr_tree_parent(&listing->cursor, path);
    DIR *folder = parent < 0 ? NULL : mr_open_folder(parent, basename(path));
    if (!folder)
        return entry && (errno == ENOENT || errno == ENOTDIR)
                   ? 0
                   : mr_fail_errno("cannot read %s/%s", listing->tree->path, path);
    char mark = 0;
    if (entry && listing->tree->is_layer)
        entry->is_opaque =
            fgetxattr(dirfd(folder), MR_OPAQUE_ATTRIBUTE, &mark, 1) == 1 && mark == 'y';
    for (const char *name; (name = mr_next_name(folder));)
        MR_TRY(add_tree_entry(listing, folder, entry ? path : NULL, name));
    return 0;
}

static int read_tree_folders(void *arg)
{
    tree_listing *listing = arg;
    MR_SCOPE;
    listing->cursor = mr_tree_cursor_new(listing->tree->fd);
    {
        MR_WITHIN(listing->arena);
        listing->entries = mr_list_new();
    }
    for (size_t i = 0; i < listing->count; i++)
        MR_TRY(read_tree_folder(listing, listing->folders[i]));
    return 0;
}

static int offload_listing(void *listing)
{
    return mr_offload(read_tree_folders, listing);
}

/* Reads the folders from `*next` on, and adds what they hold in the order that one thread would. */
static int list_tree_round(mr_tree *tree, mr_arena **arenas, mr_list *folders, size_t *next,
                           mr_list *entries)
{
    tree_listing listings[LISTERS];
    mr_task *tasks[LISTERS];
    MR_SCOPE;
    size_t share = MR_MIN((folders->count - *next + LISTERS - 1) / LISTERS, FOLDERS_IN_SHARE);
    size_t used = 0;
    for (; used < LISTERS && *next < folders->count; used++) {
        size_t count = MR_MIN(share, folders->count - *next);
        listings[used] = (tree_listing){tree, &arenas[used], folders->items + *next, count};
        tasks[used] = mr_task_fork(offload_listing, &listings[used]);
        *next += count;
    }
    for (size_t i = 0; i < used; i++)
        MR_TRY(mr_task_join(tasks[i]));
    mr_tree_cursor cursor = mr_tree_cursor_new(tree->fd);
    for (size_t i = 0; i < used; i++)
        MR_EACH (const mr_tree_entry, entry, mr_items(listings[i].entries)) {
            unlock_entry(tree, &cursor, entry);
            mr_list_add(entries, entry);
            if (S_ISDIR(entry->status.st_mode))
                mr_list_add(folders, entry);
        }
    return 0;
}

static void free_listed(void *arenas)
{
    for (int i = 0; i < LISTERS; i++)
        mr_arena_free(((mr_arena **)arenas)[i]);
}

int mr_tree_list(mr_tree *tree, mr_list **out)
{
    mr_arena **arenas = (mr_arena **)mr_alloc(LISTERS * sizeof(void *));
    mr_defer(free_listed, (void *)arenas);
    mr_list *entries = *out = mr_list_new();
    MR_SCOPE;
    mr_list *folders = mr_list_new();
    mr_list_add(folders, NULL); /* the top */
    for (size_t next = 0; next < folders->count;)
        MR_TRY(list_tree_round(tree, arenas, folders, &next, entries));
    return 0;
}
