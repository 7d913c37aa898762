#include "provider/native/site.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/fd.h"
#include "io/pool.h"

#define SITE_ID_FILE "site-id"
#define OWNER_FILE "owner"

/* NULL if there is none to be read. */
static const char *read_line_of(const char *folder, const char *name)
{
    mr_bytes text;
    if (mr_read_file(mr_format("%s/%s", folder, name), NAME_MAX, &text) || !text.size)
        return NULL;
    return mr_trim(text);
}

static const char *site_at(const char *home)
{
    const char *id = read_line_of(home, SITE_ID_FILE);
    if (!id || access(mr_format("%s/sandboxes", home), R_OK | X_OK) < 0)
        return NULL;
    return mr_format("%s %s", id, home);
}

/* The lock keeps hosts that start together from each writing an id. */
static int make_site(void *home)
{
    MR_SCOPE;
    const char *path = mr_format("%s/" SITE_ID_FILE, (char *)home);
    const char *id = mr_format("%s\n", mr_random_id());
    MR_TRY(mr_make_folders(mr_format("%s/sandboxes", (char *)home)));
    int fd = *mr_own_fd(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    struct stat file;
    if (fd < 0 || flock(fd, LOCK_EX) < 0)
        return mr_fail_errno("cannot write %s", path);
    bool failed =
        fstat(fd, &file) < 0 || (!file.st_size && (write(fd, id, strlen(id)) < 0 || fsync(fd) < 0));
    int code = failed ? mr_fail_errno("cannot write %s", path) : 0;
    flock(fd, LOCK_UN); /* a child that was forked meanwhile would keep it */
    return code;
}

int mr_native_site(const char *home, const char **site)
{
    if ((*site = site_at(home)))
        return 0;
    MR_TRY(mr_offload(make_site, (void *)home));
    *site = site_at(home);
    return *site ? 0 : mr_fail_errno("cannot read %s/" SITE_ID_FILE " or its sandboxes", home);
}

const char *mr_native_site_home(const char *site)
{
    return strchrnul(site, '/');
}

bool mr_native_site_is_here(const char *site)
{
    return mr_equal(site, site_at(mr_native_site_home(site)));
}

/* It has the folder's name, so that a copy which somebody put aside is not taken for an orphan. */
static const char *owner_mark(const char *folder, const mr_provider *provider, const char *owner)
{
    return mr_format("%s%s %s", provider->name, strrchr(folder, '/'), owner);
}

int mr_native_mark(const char *folder, const mr_provider *provider, const char *owner)
{
    return mr_write_file(mr_format("%s/" OWNER_FILE, folder),
                         mr_text(owner_mark(folder, provider, owner)), 0600);
}

int mr_native_list(mr_provider *provider, const char *site, const char *owner, mr_box_visitor visit,
                   void *arg)
{
    MR_SCOPE;
    const char *path = mr_format("%s/sandboxes/.", mr_native_site_home(site));
    if (!mr_native_site_is_here(site))
        return mr_fail(MOOR_UNAVAILABLE, "%s is on another machine", mr_native_site_home(site));
    DIR *sandboxes = mr_open_folder(AT_FDCWD, path);
    if (!sandboxes)
        return mr_fail_errno("cannot list %s", path);
    for (const char *id; (id = mr_next_name(sandboxes));) {
        MR_SCOPE;
        const char *folder = mr_format("%s/%s", path, id);
        if (mr_equal(read_line_of(folder, OWNER_FILE), owner_mark(folder, provider, owner)))
            MR_TRY(visit(&(mr_box){provider, id, MR_NEW(moor_sandbox_layout), .site = site}, arg));
    }
    return 0;
}
