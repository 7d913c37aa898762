#include "sandbox/snapshot/shelf.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "io/fd.h"
#include "io/pool.h"

static const char *shelf_place(const mr_host *host)
{
    return host->snapshots ? host->snapshots : mr_format("%s/snapshots", host->home);
}

const char *mr_shelf_folder(const mr_host *host)
{
    return mr_after(shelf_place(host), "s3://") ? host->home : shelf_place(host);
}

int mr_shelf_open(const mr_host *host, mr_shelf *out)
{
    const char *place = shelf_place(host);
    *out = (mr_shelf){mr_shelf_folder(host)};
    if (mr_after(place, "s3://")) {
        out->bucket = MR_NEW(mr_bucket);
        return mr_bucket_open(mr_after(place, "s3://"), out->bucket);
    }
    if (strstr(place, "://"))
        return mr_fail(MOOR_INVALID, "snapshots: must be a folder or s3://BUCKET/PREFIX");
    return mr_make_folders(place);
}

static const char *shelf_path(const mr_shelf *shelf, const char *name)
{
    return mr_format("%s/%s", shelf->folder, name);
}

int mr_shelf_draft(const mr_shelf *shelf, const char *name, mr_draft **out)
{
    return mr_draft_new(shelf_path(shelf, name), out);
}

int mr_shelf_keep(const mr_shelf *shelf, mr_draft *draft)
{
    if (shelf->bucket)
        return mr_bucket_put(shelf->bucket, strrchr(draft->path, '/') + 1, *draft->fd);
    return mr_draft_keep(draft, true);
}

int mr_shelf_get(const mr_shelf *shelf, const char *name, int *fd)
{
    if (!shelf->bucket) {
        *fd = *mr_own_fd(open(shelf_path(shelf, name), O_RDONLY | O_CLOEXEC));
        return *fd < 0 ? mr_fail_errno("cannot read %s", shelf_path(shelf, name)) : 0;
    }
    mr_draft *copy;
    MR_TRY(mr_shelf_draft(shelf, name, &copy));
    MR_TRY(mr_bucket_get(shelf->bucket, name, mr_file_sink(*copy->fd)));
    *fd = *copy->fd;
    lseek(*fd, 0, SEEK_SET);
    return 0;
}

int mr_shelf_list(const mr_shelf *shelf, mr_list *names)
{
    if (shelf->bucket)
        return mr_bucket_list(shelf->bucket, names);
    DIR *folder = mr_open_folder(AT_FDCWD, shelf_path(shelf, "."));
    if (!folder)
        return mr_fail_errno("cannot list %s", shelf->folder);
    for (const char *name; (name = mr_next_name(folder));)
        mr_list_add(names, mr_strdup(name));
    return 0;
}

static int unlink_shelved(void *path)
{
    return unlink(path) < 0 && errno != ENOENT ? mr_fail_errno("cannot delete %s", (char *)path)
                                               : 0;
}

int mr_shelf_delete(const mr_shelf *shelf, const char *name)
{
    if (shelf->bucket)
        return mr_bucket_delete(shelf->bucket, name);
    return mr_offload(unlink_shelved, (void *)shelf_path(shelf, name));
}
