#include "io/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#include "io/pool.h"

#define DRAFT_PREFIX ".moorage-"

bool mr_is_draft_name(const char *name)
{
    const char *id = mr_after(name, DRAFT_PREFIX);
    return id && *id && !id[strspn(id, "0123456789abcdef")];
}

static void discard_draft(void *resource)
{
    const mr_atomic_file *draft = resource;
    if (draft->named)
        unlink(draft->temporary);
}

int mr_atomic_file_new(const char *path, mr_atomic_file **out)
{
    const char *folder = dirname(mr_strdup(path));
    mr_atomic_file *draft = *out = MR_NEW(mr_atomic_file);
    *draft = (mr_atomic_file){mr_own_fd(-1), path,
                              mr_format("%s/" DRAFT_PREFIX "%s", folder, mr_random_id())};
    mr_defer(discard_draft, draft);
    *draft->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (*draft->fd < 0 && errno == EOPNOTSUPP) { /* NFS, for one, has no files without names */
        *draft->fd = open(draft->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
        draft->named = *draft->fd >= 0;
    }
    return *draft->fd < 0 ? mr_fail_errno("cannot write %s", path) : 0;
}

static int name_draft(void *arg)
{
    mr_atomic_file *draft = arg;
    const char *unnamed = mr_format("/proc/self/fd/%d", *draft->fd);
    if ((draft->synced && fsync(*draft->fd) < 0) ||
        (!draft->named && linkat(AT_FDCWD, unnamed, AT_FDCWD, draft->temporary, AT_SYMLINK_FOLLOW)))
        return mr_fail_errno("cannot write %s", draft->path);
    draft->named = rename(draft->temporary, draft->path) < 0;
    return draft->named ? mr_fail_errno("cannot write %s", draft->path) : 0;
}

int mr_atomic_file_commit(mr_atomic_file *draft, bool sync)
{
    draft->synced = sync;
    return mr_offload(name_draft, draft);
}
