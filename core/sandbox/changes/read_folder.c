/* Reading the folder's side of a merge. No link is followed. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "io/fd.h"
#include "io/pool.h"
#include "sandbox/changes/comparison.h"

enum { DISK_READ_SIZE = 256 << 10, CACHED_FILE_MAX = 256 << 20 };

typedef struct {
    mr_comparison *comparison;
    const mr_list *files;
    mr_buf *paths; /* of those that git can hash */
} disk_survey;

const char *mr_disk_cache(const mr_sandbox *sandbox, const char *name)
{
    return mr_format("%s/mirrors/%s/%s", sandbox->client->home, sandbox->box.id, name);
}

int mr_disk_read_cache(const mr_sandbox *sandbox, const char *name, mr_bytes *out)
{
    const char *path = mr_disk_cache(sandbox, name);
    *out = (mr_bytes){"", 0};
    return access(path, F_OK) < 0 ? 0 : mr_read_file(path, CACHED_FILE_MAX, out);
}

static int remove_cache(void *path)
{
    return mr_remove_tree(path);
}

int mr_disk_remove_cache(const mr_sandbox *sandbox, const char *name)
{
    char *path = mr_strdup(mr_disk_cache(sandbox, name));
    return access(path, F_OK) < 0 ? 0 : mr_offload(remove_cache, path);
}

int mr_disk_note_unsure(const mr_sandbox *sandbox)
{
    MR_TRY(mr_make_folders(mr_disk_cache(sandbox, "")));
    return mr_write_file(mr_disk_cache(sandbox, "unsure"), (mr_bytes){0}, 0600);
}

/* `status` is left zeroed if there is nothing there. */
static int stat_or_zero(mr_folder_walk *walk, const char *path, struct stat *status)
{
    if (mr_folder_walk_stat(walk, path, status))
        return 0;
    *status = (struct stat){0};
    if (errno == ENOENT || errno == ENOTDIR)
        return 0;
    return mr_fail_errno("cannot read %s", path);
}

static bool is_occupied(const struct stat *status)
{
    return status->st_mode && !S_ISDIR(status->st_mode);
}

/* Until it has been hashed it equals no other version, and nor does a socket or the like ever. */
static mr_version unread_version(const struct stat *status)
{
    mode_t mode = status->st_mode & S_IFMT;
    if (S_ISREG(mode))
        mode |= status->st_mode & S_IXUSR ? 0755 : 0644;
    return is_occupied(status) ? (mr_version){mode, "unread"} : (mr_version){0};
}

static int stat_files(void *arg)
{
    const disk_survey *survey = arg;
    mr_folder_walk *walk = mr_folder_walk_new(survey->comparison->folder);
    MR_EACH (mr_file, file, mr_items(survey->files)) {
        struct stat status;
        MR_TRY(stat_or_zero(walk, file->path, &status));
        file->now[MR_FOLDER] = unread_version(&status);
        file->stamp = is_occupied(&status) ? mr_file_stamp(&status) : NULL;
        if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))
            mr_buf_add(survey->paths, file->path, strlen(file->path) + 1);
    }
    return 0;
}

/* An index of git's remembers the ids, so that only the files that have changed are read. */
static int hash_files(const mr_comparison *comparison, mr_bytes paths, mr_bytes *entries)
{
    const mr_sandbox *sandbox = comparison->baseline.sandbox;
    const char *index = mr_disk_cache(sandbox, "files");
    MR_TRY(mr_make_folders(mr_disk_cache(sandbox, "")));
    unlink(mr_format("%s.lock", index)); /* a killed host's, since this one has the lease */
    mr_git_command command = {
        MOOR_LIST("update-index", "-z", "--add", "--remove", "--replace", "--info-only", "--stdin"),
        MOOR_LIST(mr_format("GIT_INDEX_FILE=%s", index), "GIT_CONFIG_NOSYSTEM=1",
                  "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_PARAMETERS='core.protectNTFS=no'"),
        paths};
    MR_TRY(mr_repository_run(comparison->folder->blank, &command, NULL));
    return mr_repository_run(comparison->folder->blank,
                             &(mr_git_command){MOOR_LIST("ls-files", "-z", "--stage"), command.env},
                             entries);
}

int mr_disk_look(mr_comparison *comparison, const mr_list *files)
{
    enum { ID_START = sizeof "100644", ID_LENGTH = 40 };
    disk_survey survey = {comparison, files, mr_buf_new()};
    MR_TRY(mr_offload(stat_files, &survey));
    mr_bytes entries = {"", 0};
    if (survey.paths->size)
        MR_TRY(hash_files(comparison, mr_buf_bytes(survey.paths), &entries));
    for (const char *entry; *(entry = mr_next_field(&entries));) {
        mr_file *file = mr_table_get(comparison->by_path, strchrnul(entry, '\t') + 1);
        mr_version *now = file && file->stamp ? &file->now[MR_FOLDER] : NULL;
        if (now && (S_ISREG(now->mode) || S_ISLNK(now->mode)))
            now->id = mr_memdup(entry + ID_START, ID_LENGTH);
    }
    return 0;
}

/*
 * Only what the folder's own git lists is read, whatever the sandbox says that its base has. A file
 * that git has come to ignore stays as it was.
 */
static int find_deletions(void *arg)
{
    mr_comparison *comparison = arg;
    MR_EACH (mr_file, file, mr_items(comparison->files)) {
        struct stat status;
        if (!file->stamp &&
            (!mr_folder_stat(comparison->folder, file->path, &status) || S_ISDIR(status.st_mode)))
            file->now[MR_FOLDER] = (mr_version){0};
    }
    return 0;
}

int mr_disk_compare(const mr_baseline *baseline, const mr_folder *folder, const mr_listing *listing,
                    mr_comparison **out)
{
    mr_bytes base = {0};
    mr_list *listed = mr_list_new();
    MR_TRY(mr_comparison_new(baseline, folder, MR_FOLDER, out));
    MR_TRY(mr_baseline_run(baseline, &(mr_script){"finding the folder's edits", mr_sh_changes_list},
                           &base));
    MR_TRY(mr_comparison_take_tree(*out, &base));
    MR_EACH (const char, path, mr_items(listing->files))
        mr_list_add(listed, mr_comparison_file(*out, path));
    MR_TRY(mr_disk_look(*out, listed));
    MR_TRY(mr_offload(find_deletions, *out));
    mr_comparison_find_changes(*out);
    return 0;
}

/* A folder is added to `folders`, if that is given. */
static int note_neighbour(mr_comparison *comparison, mr_folder_walk *walk, const char *path,
                          mr_list *folders)
{
    struct stat status;
    MR_TRY(stat_or_zero(walk, path, &status));
    if (S_ISDIR(status.st_mode) && folders)
        mr_list_add(folders, path);
    if (!is_occupied(&status))
        return 0;
    mr_file *file = mr_comparison_file(comparison, path);
    if (!file->stamp)
        file->now[MR_FOLDER] = unread_version(&status);
    return 0;
}

static int survey_neighbours(void *arg)
{
    mr_comparison *comparison = arg;
    mr_table *seen = mr_table_new();
    mr_list *folders = mr_list_new();
    mr_folder_walk *walk = mr_folder_walk_new(comparison->folder);
    MR_EACH (mr_file, file, mr_items(comparison->changed)) {
        if (file->stamp || !file->carried.mode)
            continue;
        MR_TRY(note_neighbour(comparison, walk, file->path, folders));
        MR_EACH (const char, above, mr_folders_above(file->path)) {
            if (!mr_table_get(seen, above))
                MR_TRY(note_neighbour(comparison, walk, above, NULL));
            mr_table_set(seen, above, file);
        }
    }
    for (size_t i = 0; i < folders->count; i++) {
        mr_list *below = mr_list_new();
        MR_TRY(mr_folder_read(comparison->folder, folders->items[i], below));
        MR_EACH (const char, path, mr_items(below))
            MR_TRY(note_neighbour(comparison, walk, path, folders));
    }
    return 0;
}

int mr_disk_look_around(mr_comparison *comparison)
{
    MR_TRY(mr_disk_look(comparison, comparison->changed));
    return mr_offload(survey_neighbours, comparison);
}

int mr_disk_check_unchanged(const mr_folder *folder, const mr_file *file)
{
    MR_SCOPE;
    struct stat status;
    MR_TRY(stat_or_zero(mr_folder_walk_new(folder), file->path, &status));
    if (mr_equal(file->stamp, is_occupied(&status) ? mr_file_stamp(&status) : NULL))
        return 0;
    return mr_fail(MOOR_CONFLICT, "%s/%s changed during the merge; try again", folder->path,
                   file->path);
}

typedef struct {
    mr_comparison *comparison;
    const mr_file *file;
} disk_reading;

static int spool_file(void *arg)
{
    const disk_reading *reading = arg;
    const mr_folder *folder = reading->comparison->folder;
    MR_SCOPE;
    const char *leaf, *path = reading->file->path;
    int parent = mr_open_parent(folder->fd, path, &leaf);
    char *buffer = mr_alloc_raw(DISK_READ_SIZE);
    ssize_t size;
    if (S_ISLNK(reading->file->now[MR_FOLDER].mode)) {
        if ((size = readlinkat(parent, leaf, buffer, PATH_MAX)) > 0)
            MR_TRY(mr_spool_write(reading->comparison->spool, (mr_bytes){buffer, (size_t)size}));
    } else {
        int fd = *mr_own_fd(openat(parent, leaf, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
        while ((size = fd < 0 ? -1 : read(fd, buffer, DISK_READ_SIZE)) > 0)
            MR_TRY(mr_spool_write(reading->comparison->spool, (mr_bytes){buffer, (size_t)size}));
    }
    if (size < 0)
        return mr_fail_errno("cannot read %s/%s", folder->path, path);
    return mr_disk_check_unchanged(folder, reading->file);
}

int mr_disk_fetch(mr_comparison *comparison, const mr_file *file)
{
    mr_version version = file->now[MR_FOLDER];
    if (!version.mode || mr_comparison_blob(comparison, version))
        return 0;
    if (!mr_is_object_id(version.id))
        return mr_fail(MOOR_IO, "git cannot read %s/%s", comparison->folder->path, file->path);
    int64_t start = comparison->spool->size;
    MR_TRY(mr_task_check());
    MR_TRY(mr_offload(spool_file, &(disk_reading){comparison, file}));
    mr_blob *blob = mr_spool_since(comparison->spool, start);
    mr_table_set(comparison->blobs, version.id, blob);
    mr_table_set(comparison->fresh, version.id, blob);
    return 0;
}
