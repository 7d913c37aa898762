/* The keeper inside bwrap. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/child.h"
#include "io/fd.h"
#include "keeper/keeper.h"
#include "provider/kept/kept.h"

#define AGENTS_INSIDE "/opt/moorage/agents"
#define WORKSPACE_INSIDE "/workspace"
#define HOME_INSIDE "/home/agent"
#define STATE_INSIDE "/var/lib/moorage"

/* All that the sandbox can write to. */
static const struct {
    const char *name, *inside;
} own_folders[] = {
    {"workspace", WORKSPACE_INSIDE},
    {"home", HOME_INSIDE},
    {"tmp", "/tmp"},
    {"state", STATE_INSIDE},
};

/* What programs need from /etc. The rest of it describes the host, and some is secret. */
static const char *const system_settings[] = {
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/os-release",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust",
    "/etc/ca-certificates",
    "/etc/protocols",
    "/etc/services",
    NULL,
};

#define ADD(list, ...) mr_list_extend(list, MOOR_LIST(__VA_ARGS__))

static int write_setting(const char *folder, const char *name, const char *text)
{
    return mr_write_file(mr_format("%s/%s", folder, name), mr_text(text), 0644);
}

static int lay_out_bubblewrap(const char *folder, const moor_sandbox_spec *spec,
                              moor_sandbox_layout *layout)
{
    layout->workspace = WORKSPACE_INSIDE;
    layout->home = HOME_INSIDE;
    layout->state = STATE_INSIDE;
    layout->network = spec->network ? spec->network : MOOR_NETWORK_NONE;

    const char *user = mr_format("root:x:0:0::/:/bin/sh\nagent:x:%d:%d::" HOME_INSIDE ":/bin/sh\n",
                                 MR_SANDBOX_UID, MR_SANDBOX_UID);
    MR_TRY(write_setting(folder, "passwd", user));
    MR_TRY(write_setting(folder, "group", mr_format("root:x:0:\nagent:x:%d:\n", MR_SANDBOX_UID)));
    return write_setting(folder, "hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n");
}

/* Root hands the sandbox's folders to its user, if it has the power to; others stay themselves. */
static bool hand_over(const char *folder)
{
    if (geteuid() != 0 || prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) != 1)
        return false;
    MR_EACH (const char, name, MR_KEPT_FOLDERS)
        if (lchown(mr_format("%s/%s", folder, name), MR_SANDBOX_UID, MR_SANDBOX_UID) < 0)
            return false;
    return true;
}

static void add_namespaces(mr_list *argv, const moor_sandbox_spec *spec, bool as_root)
{
    const char *uid = mr_format("%d", MR_SANDBOX_UID);
    ADD(argv, "--unshare-ipc", "--unshare-pid", "--unshare-uts", "--unshare-cgroup-try");
    ADD(argv, "--hostname", "sandbox", "--new-session", "--as-pid-1", "--cap-drop", "ALL");
    if (spec->network != MOOR_NETWORK_HOST)
        ADD(argv, "--unshare-net");
    if (as_root)
        ADD(argv, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_SETPCAP");
    else
        ADD(argv, "--unshare-user", "--uid", uid, "--gid", uid);
}

static void add_system(mr_list *argv, const char *home, bool as_root)
{
    ADD(argv, "--ro-bind", "/usr", "/usr");
    MR_EACH (const char, path, MOOR_LIST("/bin", "/sbin", "/lib", "/lib32", "/lib64")) {
        char target[PATH_MAX];
        ssize_t size = readlink(path, target, sizeof target);
        if (size > 0)
            ADD(argv, "--symlink", mr_memdup(target, (size_t)size), path);
        else
            ADD(argv, "--ro-bind-try", path, path);
    }
    /* Container images keep the application in /usr/src. */
    MR_EACH (const char, path, MOOR_LIST(home, "/usr/src"))
        if (mr_after(path, "/usr/") && access(path, F_OK) == 0)
            ADD(argv, "--tmpfs", path, "--remount-ro", path);

    ADD(argv, "--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm");
    if (geteuid() == 0 && !as_root)
        ADD(argv, "--remount-ro", "/proc"); /* its commands are still the machine's root */
}

/* bwrap would make the missing parents for their owner alone. */
static void add_parents(mr_list *argv, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        ADD(argv, "--dir", mr_memdup(path, (size_t)(slash - path)));
}

static void add_bind(mr_list *argv, const char *how, const char *source, const char *path)
{
    add_parents(argv, path);
    ADD(argv, how, source, path);
}

/* bwrap reads the whole table of mounts for each that it makes, so a file is cheaper to copy. */
static void add_setting(mr_list *argv, mr_list *opened, const char *source, const char *path)
{
    struct stat file;
    if (stat(source, &file) < 0)
        return;
    if (!S_ISREG(file.st_mode) || !(file.st_mode & S_IROTH)) {
        add_bind(argv, "--ro-bind", source, path);
        return;
    }
    add_parents(argv, path);
    const char *fd = mr_format("%zu", MR_KEEPER_FIRST_OPENED_FD + opened->count);
    ADD(argv, "--perms", "0644", "--file", fd, path);
    mr_list_add(opened, source);
}

static void add_settings(mr_list *argv, mr_list *opened, const char *folder,
                         const moor_sandbox_spec *spec)
{
    MR_EACH (const char, path, system_settings)
        add_setting(argv, opened, path, path);
    add_setting(argv, opened, mr_format("%s/passwd", folder), "/etc/passwd");
    add_setting(argv, opened, mr_format("%s/group", folder), "/etc/group");
    if (spec->network != MOOR_NETWORK_HOST)
        add_setting(argv, opened, mr_format("%s/hosts", folder), "/etc/hosts");
    else
        MR_EACH (const char, path, MOOR_LIST("/etc/hosts", "/etc/resolv.conf"))
            ADD(argv, "--ro-bind-try", path, path);
}

/*
 * Makes the way to a mount point in one of the sandbox's own folders. If a keeper has run here
 * before, the sandbox may have left a link on that way, which bwrap would follow on the host.
 */
static int clear_way(const char *own_folder, const char *below, bool as_root)
{
    const char *path = own_folder;
    mr_list *names = mr_split(mr_text(below), '/');
    for (size_t i = 0; i < names->count; i++) {
        path = mr_format("%s/%s", path, (const char *)names->items[i]);
        struct stat entry;
        if (lstat(path, &entry) == 0 && S_ISLNK(entry.st_mode))
            return mr_fail(MOOR_CONFLICT, "cannot mount at %s: it leads through a link", below);
        if (i + 1 < names->count && mkdir(path, 0755) == 0 && as_root &&
            lchown(path, MR_SANDBOX_UID, MR_SANDBOX_UID) < 0)
            return mr_fail_errno("cannot hand over %s", path);
    }
    return 0;
}

static int add_mount(mr_list *argv, const char *folder, const moor_sandbox_spec *spec,
                     const moor_mount *mount, bool as_root)
{
    for (size_t i = 0; i < MR_COUNT(own_folders); i++) {
        const char *below = mr_after(mount->path, mr_format("%s/", own_folders[i].inside));
        if (below)
            MR_TRY(clear_way(mr_format("%s/%s", folder, own_folders[i].name), below, as_root));
    }
    MR_EACH (const moor_mount, outer, spec->mounts)
        if (outer->writable && mr_after(mount->path, mr_format("%s/", outer->path)))
            return mr_fail(MOOR_UNSUPPORTED, "mounts: %s is inside the writable mount %s",
                           mount->path, outer->path);
    add_bind(argv, mount->writable ? "--bind" : "--ro-bind", mount->host, mount->path);
    return 0;
}

static int add_folders(mr_list *argv, const char *home, const char *folder,
                       const moor_sandbox_spec *spec, bool as_root)
{
    for (size_t i = 0; i < MR_COUNT(own_folders); i++)
        add_bind(argv, "--bind", mr_format("%s/%s", folder, own_folders[i].name),
                 own_folders[i].inside);

    /* The whole folder, since an agent may be installed after the sandbox has started. */
    const char *agents = mr_format("%s/agents", home);
    MR_TRY(mr_make_folders(agents));
    chmod(agents, 0755);
    add_bind(argv, "--ro-bind", agents, AGENTS_INSIDE);

    MR_EACH (const moor_mount, mount, spec->mounts)
        MR_TRY(add_mount(argv, folder, spec, mount, as_root));
    ADD(argv, "--remount-ro", "/");
    return 0;
}

static int launch_bubblewrap(const char *home, const char *folder, const moor_sandbox_spec *spec,
                             mr_list *argv, mr_list *env)
{
    const char *bwrap = mr_which("bwrap");
    if (!bwrap) {
        mr_fail(MOOR_UNAVAILABLE,
                "bubblewrap cannot start a sandbox: bwrap is not on the PATH. "
                "Install it (sudo apt-get install bubblewrap).");
        mr_failed()->retryable = false;
        return MOOR_UNAVAILABLE;
    }
    bool as_root = hand_over(folder);
    if (as_root)
        MR_EACH (const moor_mount, mount, spec->mounts)
            ADD(argv, "--map-owner", mount->host);
    mr_list *settings = mr_list_new(), *opened = mr_list_new();
    add_settings(settings, opened, folder, spec);
    MR_EACH (const char, path, mr_items(opened))
        ADD(argv, "--open", path);
    ADD(argv, "--", bwrap);
    add_namespaces(argv, spec, as_root);
    add_system(argv, home, as_root);
    mr_list_extend(argv, mr_items(settings));
    MR_TRY(add_folders(argv, home, folder, spec, as_root));

    ADD(argv, "--chdir", "/", "--", MR_KEEPER_PATH, "serve", as_root ? "--drop-root" : NULL);
    ADD(env, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    ADD(env, "HOME=" HOME_INSIDE, "USER=agent", "LANG=C.UTF-8");
    return 0;
}

static bool setting_is(const char *path, char value)
{
    mr_bytes text;
    return mr_read_file(path, 64, &text) == 0 && text.data[0] == value;
}

#define WITHOUT_WALLS " The provider \"local\" needs none of this, but isolates nothing."

static const char *bubblewrap_remedy(const char *log)
{
    if (!strstr(log, "ermission") && !strstr(log, "not permitted") && !strstr(log, "namespace"))
        return "Check the mounts, and that bubblewrap is 0.6 or later.";
    if (setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", '1'))
        return "AppArmor keeps user namespaces from bwrap: load the profile bwrap-userns-restrict "
               "from the package apparmor-profiles, or run "
               "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0." WITHOUT_WALLS;
    if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", '0'))
        return "User namespaces are off: run "
               "sudo sysctl kernel.unprivileged_userns_clone=1." WITHOUT_WALLS;
    if (setting_is("/proc/sys/user/max_user_namespaces", '0'))
        return "User namespaces are off: run "
               "sudo sysctl user.max_user_namespaces=15000." WITHOUT_WALLS;
    return "It needs to create user namespaces. In a container, allow them with --security-opt "
           "seccomp=unconfined, apparmor=unconfined and systempaths=unconfined." WITHOUT_WALLS;
}

const mr_walls mr_bubblewrap_walls = {
    .name = "bubblewrap",
    .lay_out = lay_out_bubblewrap,
    .launch = launch_bubblewrap,
    .remedy = bubblewrap_remedy,
    .agents_folder = AGENTS_INSIDE,
};
