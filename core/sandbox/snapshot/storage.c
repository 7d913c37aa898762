#include "sandbox/snapshot/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "io/fd.h"
#include "io/pool.h"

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

int mr_storage_new_file(const mr_storage *storage, const char *name, mr_atomic_file **out)
{
    return mr_atomic_file_new(storage_path(storage, name), out);
}

int mr_storage_keep(const mr_storage *storage, mr_atomic_file *file)
{
    if (storage->bucket)
        return mr_s3_put(storage->bucket, strrchr(file->path, '/') + 1, *file->fd);
    return mr_atomic_file_commit(file, true);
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

int mr_storage_list(const mr_storage *storage, mr_list *names)
{
    if (storage->bucket)
        return mr_s3_list(storage->bucket, names);
    DIR *folder = mr_open_folder(AT_FDCWD, storage_path(storage, "."));
    if (!folder)
        return mr_fail_errno("cannot list %s", storage->folder);
    for (const char *name; (name = mr_next_name(folder));)
        mr_list_add(names, mr_strdup(name));
    return 0;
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
