#include "sandbox/snapshot/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/fd.h"
#include "io/pool.h"

enum { LONGEST_HOLD_MS = 24 * 3600 * 1000 };

static const char *storage_place(const mr_client *client)
{
    return client->snapshots ? client->snapshots : mr_format("%s/snapshots", client->home);
}

const char *mr_storage_folder(const mr_client *client)
{
    return mr_after(storage_place(client), "s3://") ? client->home : storage_place(client);
}

int mr_storage_open(const mr_client *client, mr_storage *out)
{
    const char *place = storage_place(client);
    *out = (mr_storage){mr_storage_folder(client)};
    if (mr_after(place, "s3://")) {
        out->bucket = MR_NEW(mr_s3);
        return mr_s3_open(mr_after(place, "s3://"), out->bucket);
    }
    if (strstr(place, "://"))
        return mr_fail(MOOR_INVALID, "snapshots: must be a folder or s3://BUCKET/PREFIX");
    return mr_make_folders(place);
}

static const char *storage_path(const mr_storage *storage, const char *name)
{
    return mr_format("%s/%s", storage->folder, name);
}

/* Drafts are all in the top folder, where the reaper looks for them. */
int mr_storage_new_file(const mr_storage *storage, const char *name, mr_atomic_file **out)
{
    MR_TRY(mr_atomic_file_new(storage_path(storage, basename(name)), out));
    (*out)->path = storage_path(storage, name);
    return 0;
}

static int keep_in_storage(const mr_storage *storage, mr_atomic_file *file, bool sync)
{
    const char *name = file->path + strlen(storage->folder) + 1, *slash = strchr(name, '/');
    if (storage->bucket)
        return mr_s3_put(storage->bucket, name, *file->fd);
    if (slash)
        MR_TRY(mr_make_folders(mr_memdup(file->path, (size_t)(slash - file->path))));
    return mr_atomic_file_commit(file, sync);
}

int mr_storage_keep(const mr_storage *storage, mr_atomic_file *file)
{
    return keep_in_storage(storage, file, true);
}

int mr_storage_write(const mr_storage *storage, const char *name, mr_bytes content)
{
    MR_SCOPE;
    mr_atomic_file *file;
    MR_TRY(mr_storage_new_file(storage, name, &file));
    MR_TRY(mr_pour(mr_bytes_source(content), mr_file_sink(*file->fd)));
    return mr_storage_keep(storage, file);
}

int mr_storage_get(const mr_storage *storage, const char *name, int *fd)
{
    if (!storage->bucket) {
        *fd = *mr_own_fd(open(storage_path(storage, name), O_RDONLY | O_CLOEXEC));
        return *fd < 0 ? mr_fail_errno("cannot read %s", storage_path(storage, name)) : 0;
    }
    mr_atomic_file *copy;
    MR_TRY(mr_storage_new_file(storage, name, &copy));
    MR_TRY(mr_s3_get(storage->bucket, name, mr_file_sink(*copy->fd)));
    *fd = *copy->fd;
    lseek(*fd, 0, SEEK_SET);
    return 0;
}

int mr_storage_pour(const mr_storage *storage, const char *name, mr_sink sink)
{
    MR_SCOPE;
    int fd;
    if (storage->bucket)
        return mr_s3_get(storage->bucket, name, sink);
    MR_TRY(mr_storage_get(storage, name, &fd));
    return mr_pour(mr_file_source(fd, INT64_MAX), sink);
}

typedef struct {
    const char *name;
    mr_buf *content;
    size_t limit;
} stored_file;

static int add_stored_bytes(void *self, mr_bytes piece)
{
    const stored_file *file = self;
    if (piece.size > file->limit - file->content->size)
        return mr_fail(MOOR_STORE, "%s is damaged: it is too large", file->name);
    mr_buf_add(file->content, piece.data, piece.size);
    return 0;
}

int mr_storage_read(const mr_storage *storage, const char *name, size_t limit, mr_bytes *out)
{
    stored_file file = {name, mr_buf_new(), limit};
    MR_TRY(mr_storage_pour(storage, name, (mr_sink){add_stored_bytes, &file}));
    *out = mr_buf_bytes(file.content);
    return 0;
}

int mr_storage_has(const mr_storage *storage, const char *name, bool *out)
{
    MR_SCOPE;
    int fd, code = mr_storage_get(storage, name, &fd);
    *out = !code;
    return code == MOOR_NOT_FOUND ? 0 : code;
}

typedef struct {
    const char *folder, *start;
    mr_list *names;
} storage_listing;

static int list_storage_folder(void *arg)
{
    const storage_listing *listing = arg;
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    DIR *folder = mr_open_folder(AT_FDCWD, listing->folder);
    if (!folder)
        return errno == ENOENT ? 0 : mr_fail_errno("cannot list %s", listing->folder);
    MR_WITHIN(result_scope);
    for (const char *name; (name = mr_next_name(folder));)
        if (mr_after(name, listing->start))
            mr_list_add(listing->names, mr_strdup(name));
    return 0;
}

int mr_storage_list(const mr_storage *storage, const char *start, mr_list *names)
{
    if (storage->bucket)
        return mr_s3_list(storage->bucket, start, names);
    const char *last = basename(start);
    const char *folder = storage_path(storage, mr_format("%.*s.", (int)(last - start), start));
    return mr_offload(list_storage_folder, &(storage_listing){folder, last, names});
}

static int unlink_shelved(void *path)
{
    return unlink(path) < 0 && errno != ENOENT ? mr_fail_errno("cannot delete %s", (char *)path)
                                               : 0;
}

int mr_storage_delete(const mr_storage *storage, const char *name)
{
    if (storage->bucket)
        return mr_s3_delete(storage->bucket, name);
    return mr_offload(unlink_shelved, (void *)storage_path(storage, name));
}

int mr_storage_hold(const mr_storage *storage, const char *name)
{
    mr_atomic_file *file;
    MR_TRY(mr_storage_new_file(storage, name, &file));
    flock(*file->fd, LOCK_EX | LOCK_NB);
    MR_TRY(mr_write(*file->fd, mr_text(mr_format("%" PRId64 "\n", mr_wall_time()))));
    return keep_in_storage(storage, file, false);
}

int mr_storage_is_held(const mr_storage *storage, const char *name, bool *out)
{
    MR_SCOPE;
    int fd, code = mr_storage_get(storage, name, &fd);
    *out = false;
    if (code)
        return code == MOOR_NOT_FOUND ? 0 : code;
    if (!storage->bucket && flock(fd, LOCK_SH | LOCK_NB) == 0)
        return 0;
    char since[32] = "";
    *out = (!storage->bucket && errno == EWOULDBLOCK) ||
           (read(fd, since, sizeof since - 1) > 0 &&
            strtoll(since, NULL, 10) > mr_wall_time() - LONGEST_HOLD_MS);
    return 0;
}
