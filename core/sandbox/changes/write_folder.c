/*
 * Writing a merge into the folder. No link is followed, and each file changes at once, so a merge
 * that is cut short can be made again.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/fd.h"
#include "io/pool.h"
#include "sandbox/changes/comparison.h"
#include "sandbox/files/paths.h"

/* Always the same, so that making a merge again clears away what a killed host left. */
#define PENDING_NAME ".moorage-0"

enum { DELETED_KEPT_DAYS = 30 };

typedef struct {
    const mr_comparison *comparison;
    const char *root;
    int root_fd;
    const mr_file *file;
    mr_version version;
} file_writing;

static int write_failed(const file_writing *writing)
{
    return mr_fail_errno("cannot write %s/%s", writing->root, writing->file->path);
}

/* Root must not leave its own files in another user's folder. */
static int give_to_owner(int parent, const char *name)
{
    struct stat status;
    if (geteuid() != 0)
        return 0;
    return fstat(parent, &status) ||
           fchownat(parent, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
}

static int make_parents(int root, const char *path, const char **leaf)
{
    int parent = mr_open_parent(root, path, leaf);
    if (parent >= 0 || errno != ENOENT)
        return parent;
    const char *name;
    parent = make_parents(root, mr_memdup(path, (size_t)(strrchr(path, '/') - path)), &name);
    if (parent < 0 || mkdirat(parent, name, 0777) < 0)
        return -1;
    give_to_owner(parent, name);
    return mr_open_parent(root, path, leaf);
}

/* It fails at the first file. */
static int remove_empty_folders(int parent, const char *name)
{
    MR_SCOPE;
    DIR *folder = mr_open_folder(parent, name);
    for (const char *inner; folder && (inner = mr_next_name(folder));)
        if (remove_empty_folders(dirfd(folder), inner) < 0)
            return -1;
    return unlinkat(parent, name, AT_REMOVEDIR);
}

/* A file keeps its permissions, apart from a change to whether it is a program. */
static mode_t kept_permissions(mode_t old, mode_t wanted)
{
    if (!((old ^ wanted) & S_IXUSR))
        return old & ACCESSPERMS;
    return (old & DEFFILEMODE) | (wanted & S_IXUSR ? S_IXUSR | (old & 0044) >> 2 : 0);
}

static int write_pending(const file_writing *writing, int parent, const struct stat *old)
{
    const mr_blob *blob = mr_comparison_blob(writing->comparison, writing->version);
    mode_t mode = writing->version.mode;
    if (S_ISLNK(mode)) {
        mr_bytes target;
        MR_TRY(mr_blob_read(blob, PATH_MAX, &target));
        return symlinkat(target.data, parent, PENDING_NAME) ? write_failed(writing) : 0;
    }
    int fd = *mr_own_fd(openat(parent, PENDING_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                               mode & S_IXUSR ? ACCESSPERMS : DEFFILEMODE));
    if (fd < 0)
        return write_failed(writing);
    if (S_ISREG(old->st_mode))
        fchmod(fd, kept_permissions(old->st_mode, mode)); /* not every file system has them */
    return mr_blob_write(blob, fd) ? mr_explain("%s/%s", writing->root, writing->file->path) : 0;
}

static int put_file(void *arg)
{
    const file_writing *writing = arg;
    const mr_folder *folder = writing->comparison->folder;
    MR_SCOPE;
    const char *leaf;
    int parent = make_parents(writing->root_fd, writing->file->path, &leaf);
    if (parent < 0)
        return write_failed(writing);
    struct stat old = {0};
    fstatat(parent, leaf, &old, AT_SYMLINK_NOFOLLOW);
    unlinkat(parent, PENDING_NAME, 0);
    int code = write_pending(writing, parent, &old);
    give_to_owner(parent, PENDING_NAME);
    if (!code && writing->root_fd == folder->fd)
        code = mr_disk_check_unchanged(folder, writing->file);
    if (!code && ((S_ISDIR(old.st_mode) && remove_empty_folders(parent, leaf) < 0) ||
                  renameat(parent, PENDING_NAME, parent, leaf) < 0))
        code = write_failed(writing);
    if (code)
        unlinkat(parent, PENDING_NAME, 0);
    return code;
}

/* As in git, folders go with their last file. */
static int delete_file(void *arg)
{
    const file_writing *writing = arg;
    MR_SCOPE;
    MR_TRY(mr_disk_check_unchanged(writing->comparison->folder, writing->file));
    char *path = mr_strdup(writing->file->path);
    const char *leaf;
    int parent = mr_open_parent(writing->root_fd, path, &leaf);
    if (parent < 0 || unlinkat(parent, leaf, 0) < 0)
        return write_failed(writing);
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        parent = mr_open_parent(writing->root_fd, path, &leaf);
        if (parent < 0 || unlinkat(parent, leaf, AT_REMOVEDIR) < 0)
            break;
    }
    return 0;
}

/* So that a merge which cannot be written does not begin. */
static int check_writable(void *arg)
{
    const mr_comparison *comparison = arg;
    const mr_folder *folder = comparison->folder;
    MR_EACH (const mr_file, file, mr_items(comparison->changed)) {
        if (!mr_is_written(comparison, file))
            continue;
        MR_SCOPE;
        char *path = mr_strdup(file->path);
        const char *leaf;
        int parent;
        while ((parent = mr_open_parent(folder->fd, path, &leaf)) < 0 && errno != ENAMETOOLONG)
            *strrchr(path, '/') = '\0';
        if (parent < 0 || faccessat(parent, ".", W_OK, AT_EACCESS) < 0)
            return mr_fail_errno("cannot write %s/%s", folder->path, file->path);
    }
    return 0;
}

/* In this order a file that moves is never missing from both places, unless it is in the way. */
typedef enum { CLEARING_THE_WAY, ADDING, REPLACING, DELETING, WRITE_STEP_COUNT } write_step;

/* Whether a file that is to be written lies above or below this one. */
static bool is_in_the_way(const mr_comparison *comparison, const mr_table *folders,
                          const char *path)
{
    MR_SCOPE;
    MR_EACH (const char, folder, mr_folders_above(path)) {
        const mr_file *above = mr_table_get(comparison->by_path, folder);
        if (above && above->merged.mode)
            return true;
    }
    return mr_table_get(folders, path);
}

static void plan_writes(const mr_comparison *comparison, mr_list *steps[WRITE_STEP_COUNT])
{
    mr_table *folders = mr_table_new();
    for (int i = 0; i < WRITE_STEP_COUNT; i++)
        steps[i] = mr_list_new();
    MR_EACH (mr_file, file, mr_items(comparison->changed)) {
        if (!mr_is_written(comparison, file) || !file->merged.mode)
            continue;
        mr_list_add(steps[file->now[MR_FOLDER].mode ? REPLACING : ADDING], file);
        MR_SCOPE;
        MR_EACH (const char, folder, mr_folders_above(file->path))
            mr_table_set(folders, folder, file);
    }
    MR_EACH (const mr_file, file, mr_items(comparison->changed))
        if (mr_is_written(comparison, file) && !file->merged.mode)
            mr_list_add(
                steps[is_in_the_way(comparison, folders, file->path) ? CLEARING_THE_WAY : DELETING],
                file);
}

/* Notes the ids that the repository has, of these files as they are and as they are to be. */
static int find_in_repository(const mr_comparison *comparison, const mr_list *files,
                              mr_table *found)
{
    mr_buf *ids = mr_buf_new();
    MR_EACH (const mr_file, file, mr_items(files)) {
        mr_buf_printf(ids, "%s\n", file->now[MR_FOLDER].id);
        if (file->merged.mode)
            mr_buf_printf(ids, "%s\n", file->merged.id);
    }
    mr_bytes answers;
    mr_git_command check = {MOOR_LIST("cat-file", "--batch-check"), .input = mr_buf_bytes(ids)};
    /* In a partial clone, git fails on what it would have to fetch. */
    if (!files->count || mr_repository_run(comparison->folder->rules, &check, &answers))
        return mr_task_check();
    MR_EACH (char, answer, mr_items(mr_split(answers, '\n')))
        if (strstr(answer, " blob "))
            mr_table_set(found, mr_memdup(answer, strcspn(answer, " ")), answer);
    return 0;
}

/*
 * The files whose content would then be neither in the repository nor elsewhere. Some of them are
 * `undone`: deleted, or taken back to a committed version, as by a stash in the sandbox.
 */
static int find_only_copies(const mr_comparison *comparison, mr_list *const *steps, mr_list *files,
                            mr_list *undone)
{
    mr_table *survivors = mr_table_new(), *committed = mr_table_new();
    mr_list *going = mr_list_new();
    MR_EACH (mr_file, file, mr_items(comparison->changed))
        if (!file->held && file->merged.mode)
            mr_table_set(survivors, file->merged.id, file);
    mr_list_extend(going, mr_items(steps[CLEARING_THE_WAY]));
    for (write_step step = REPLACING; step <= DELETING; step++)
        MR_EACH (const mr_file, file, mr_items(steps[step]))
            if (!mr_table_get(survivors, file->now[MR_FOLDER].id))
                mr_list_add(going, file);
    MR_TRY(find_in_repository(comparison, going, committed));
    MR_EACH (const mr_file, file, mr_items(going)) {
        if (mr_table_get(committed, file->now[MR_FOLDER].id))
            continue;
        mr_list_add(files, file);
        if (file->merged.mode ? mr_table_get(committed, file->merged.id) != NULL : !file->has_moved)
            mr_list_add(undone, file->path);
    }
    return 0;
}

static int forget_old_deletions(void *path)
{
    MR_SCOPE;
    DIR *folder = mr_open_folder(AT_FDCWD, path);
    for (const char *name; folder && (name = mr_next_name(folder));) {
        struct stat status;
        if (fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            time(NULL) - status.st_mtime > (time_t)DELETED_KEPT_DAYS * 24 * 60 * 60)
            MR_TRY(mr_remove_tree(mr_format("%s/%s", (const char *)path, name)));
    }
    return 0;
}

static int keep_only_copies(mr_comparison *comparison, mr_list *const *steps, mr_list *notes)
{
    mr_list *files = mr_list_new(), *names = mr_list_new();
    MR_TRY(find_only_copies(comparison, steps, files, names));
    if (!files->count)
        return 0;
    char now[MR_TIME_TEXT_SIZE];
    mr_time_format(mr_wall_time(), now);
    char *all = mr_format("%s/deleted", comparison->baseline.sandbox->client->home);
    file_writing writing = {comparison, mr_format("%s/%.10s-%.8s", all, now, mr_random_id())};
    MR_TRY(mr_offload(forget_old_deletions, all));
    MR_TRY(mr_make_folders(writing.root));
    if ((writing.root_fd = *mr_own_fd(open(writing.root, O_DIRECTORY | O_CLOEXEC))) < 0)
        return mr_fail_errno("cannot open %s", writing.root);
    MR_EACH (const mr_file, file, mr_items(files)) {
        writing.file = file;
        writing.version = file->now[MR_FOLDER];
        MR_TRY(mr_disk_fetch(comparison, file));
        MR_TRY(mr_offload(put_file, &writing));
    }
    if (names->count)
        mr_list_add(
            notes,
            mr_format("Git has no copy of %s as you had it, so one is kept for %d days in %s.",
                      mr_name_some(names, MR_MOST_NAMED), DELETED_KEPT_DAYS,
                      mr_name_escape(writing.root)));
    return 0;
}

int mr_write_merged(mr_comparison *comparison, mr_list *notes)
{
    mr_list *steps[WRITE_STEP_COUNT];
    plan_writes(comparison, steps);
    MR_TRY(mr_offload(check_writable, comparison));
    MR_TRY(keep_only_copies(comparison, steps, notes));
    file_writing writing = {comparison, comparison->folder->path, comparison->folder->fd};
    for (write_step step = 0; step < WRITE_STEP_COUNT; step++) {
        MR_EACH (const mr_file, file, mr_items(steps[step])) {
            writing.file = file;
            writing.version = file->merged;
            MR_TRY(mr_task_check());
            MR_TRY(mr_offload(file->merged.mode ? put_file : delete_file, &writing));
        }
    }
    return 0;
}
