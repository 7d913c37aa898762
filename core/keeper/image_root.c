/*
 * Moving into an image.
 *
 * An image's loader and libraries are untrusted, and may not suit this program. So bwrap starts it
 * on the host's, with the image and all that belongs over it mounted to one side, and it changes
 * its root itself. No path in the image is followed before that, so no link there leads outside.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "keeper/keeper.h"

enum { MOVE_THROUGH_LINK = 0x10 }; /* from <linux/mount.h> */

/* apt checks that it has become its own user, which here it can only pretend. */
#define APT_SETTINGS "/etc/apt/apt.conf.d/00moorage"
#define APT_STAYS_ROOT "APT::Sandbox::User \"root\";\n"

typedef struct {
    const char *path;
    int tree;
    bool is_folder;
} attachment;

/* Only now, since variables such as LD_PRELOAD must not reach the keeper's own loader. */
static bool take_variables(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char *entry = NULL;
    for (size_t size = 0; getdelim(&entry, &size, '\0', file) > 0 && putenv(entry) == 0; size = 0)
        entry = NULL; /* the environment has it */
    free(entry);
    bool is_whole = feof(file);
    return fclose(file) == 0 && is_whole;
}

static bool detach_copy(const char *source, const char *path, attachment *out)
{
    struct stat status;
    int flags = MR_TREE_CLONE | MR_TREE_RECURSIVE | O_CLOEXEC;
    *out = (attachment){path, (int)syscall(SYS_open_tree, AT_FDCWD, source, flags)};
    out->is_folder = fstat(out->tree, &status) == 0 && S_ISDIR(status.st_mode);
    return out->tree >= 0;
}

/* A file covers a link, as /etc/resolv.conf often is, and does not follow it. */
static bool attach(const attachment *mount, bool may_follow)
{
    int flags = MR_MOVE_FROM_DESCRIPTOR | (mount->is_folder && may_follow ? MOVE_THROUGH_LINK : 0);
    if (syscall(SYS_move_mount, mount->tree, "", AT_FDCWD, mount->path, flags) == 0)
        return close(mount->tree) == 0;
    fprintf(stderr, MR_KEEPER_NAME ": the image has no place for %s: %s\n", mount->path,
            strerror(errno));
    return false;
}

/* What fails here shows when the place is used. */
static void make_place(const char *path, bool is_folder, mode_t mode)
{
    char above[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(above, sizeof above, "%.*s", (int)(slash - path), path);
        mkdir(above, 0755);
    }
    (void)(is_folder ? mkdir(path, mode) : mknod(path, S_IFREG | (mode & DEFFILEMODE), 0));
}

static void furnish_image(char ***args)
{
    make_place("/tmp", true, 01777);
    make_place("/var/tmp", true, 01777);
    for (const char *path; (path = mr_keeper_take_option(args, "--folder"));)
        make_place(path, true, 0755);
    int settings = open(APT_SETTINGS, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (settings < 0)
        return;
    (void)!write(settings, APT_STAYS_ROOT, strlen(APT_STAYS_ROOT));
    close(settings);
}

static bool change_root(const char *root)
{
    return chdir(root) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
           umount2(".", MNT_DETACH) == 0 && chdir("/") == 0;
}

/*
 * Every place is made before anything is attached, so that none is made in a folder of the host's.
 * /proc comes last, since its links lead to what the keeper has open.
 */
static bool move_in(const char *root, char ***args, attachment *mounts)
{
    size_t count = 0;
    bool is_open = true;
    for (const char *from; is_open && (from = mr_keeper_take_option(args, "--attach"));)
        is_open = detach_copy(from, mr_keeper_take_option(args, "--at"), &mounts[count++]);
    if (!is_open || !detach_copy("/proc", "/proc", &mounts[count++]) || !change_root(root))
        return !mr_keeper_complain("cannot enter the image");
    umask(0);
    furnish_image(args);
    for (size_t i = 0; i < count; i++)
        make_place(mounts[i].path, mounts[i].is_folder, 0755);
    for (size_t i = 0; i < count; i++)
        if (!attach(&mounts[i], i + 1 < count))
            return false;
    return access("/bin/sh", F_OK) == 0 || !mr_keeper_complain("the image has no /bin/sh");
}

bool mr_keeper_enter_image(const char *root, char ***args)
{
    const char *variables = mr_keeper_take_option(args, "--variables");
    if (!variables || !take_variables(variables))
        return !mr_keeper_complain("cannot read the image's variables");
    size_t most = 0;
    while ((*args)[most])
        most++;
    attachment *mounts = calloc(most + 1, sizeof *mounts);
    bool is_inside = mounts && move_in(root, args, mounts);
    free(mounts);
    return is_inside;
}
