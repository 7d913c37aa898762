/* Moorage's own files in a sandbox whose keeper has ended. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "provider/native/native.h"

/* No keeper resolves the path from inside, and the sandbox made it. So no link is followed. */
int mr_native_open_offline(const mr_box *box, const char *path, mr_source *out)
{
    const char *below = mr_after(path, box->layout->state);
    if (!below || *below != '/' || !box->layout->reference)
        return mr_fail(MOOR_NOT_FOUND, "%s is not among Moorage's own files", path);

    int *fd = mr_own_fd(open(box->layout->reference, O_PATH | O_DIRECTORY | O_CLOEXEC));
    int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    MR_EACH (const char, name, mr_items(mr_split(mr_text(mr_format("state%s", below)), '/')))
        if (*fd >= 0)
            fd = mr_own_fd(openat(*fd, name, flags));
    struct stat file;
    if (*fd < 0 && errno != ENOENT)
        return mr_fail_errno("cannot open %s", path);
    if (*fd < 0 || fstat(*fd, &file) < 0 || !S_ISREG(file.st_mode))
        return mr_fail(MOOR_NOT_FOUND, "the sandbox left no file %s", path);
    *out = mr_file_source(*fd, file.st_size);
    return 0;
}
