#include "provider/native/bwrap.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gateway/gateway.h"
#include "io/child.h"
#include "io/fd.h"
#include "keeper/keeper.h"
#include "provider/native/layers.h"
#include "provider/native/system_files.h"

enum { DEFAULT_PROCESSES = 8192, DEFAULT_SHARED_MEMORY = 1 << 30 };

bool mr_bwrap_path_is_taken(const char *path)
{
    return mr_is_system_path(path) || mr_paths_overlap(path, MR_MOORAGE_INSIDE) ||
           mr_paths_overlap(path, MR_STATE_INSIDE) || mr_path_within(MR_HOME_INSIDE, path) ||
           mr_path_within("/tmp", path) || mr_path_within("/var/tmp", path);
}

bool mr_bwrap_hand_over(const char *folder)
{
    return geteuid() == 0 && prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) == 1 &&
           lchown(folder, MR_SANDBOX_UID, MR_SANDBOX_UID) == 0;
}

void mr_bwrap_add_powers(const mr_bwrap *bwrap, const char *const *powers)
{
    MR_EACH (const char, power, powers)
        MR_ADD(bwrap->keeper->args, "--cap-add", power);
}

static void add_namespaces(const mr_bwrap *bwrap)
{
    const moor_sandbox_spec *spec = bwrap->keeper->spec;
    mr_list *argv = bwrap->keeper->args;
    const char *uid = mr_format("%d", spec->image ? 0 : MR_SANDBOX_UID);
    MR_ADD(argv, "--unshare-ipc", "--unshare-pid", "--unshare-uts", "--unshare-cgroup-try");
    MR_ADD(argv, "--hostname", MR_HOSTNAME, "--new-session", "--as-pid-1", "--cap-drop", "ALL");
    if (spec->network != MOOR_NETWORK_HOST)
        MR_ADD(argv, "--unshare-net");
    if (bwrap->as_root) {
        mr_bwrap_add_powers(bwrap,
                            MOOR_LIST("CAP_SETUID", "CAP_SETGID", "CAP_SETPCAP", "CAP_SYS_ADMIN"));
        return;
    }
    MR_ADD(argv, "--unshare-user", "--uid", uid, "--gid", uid);
    if (bwrap->keeper->overlays)
        mr_bwrap_add_powers(bwrap, MOOR_LIST("CAP_SETPCAP", "CAP_SYS_PTRACE", "CAP_SYS_CHROOT",
                                             "CAP_DAC_OVERRIDE"));
}

/* Container images keep the application in /usr/src. */
static const char *const *hidden_in_usr(const char *home)
{
    mr_list *hidden = mr_list_new();
    MR_EACH (const char, path,
             MOOR_LIST("/usr/src", mr_path_within(home, "/usr/src") ? NULL : home))
        if (mr_after(path, "/usr/") && access(path, F_OK) == 0)
            mr_list_add(hidden, path);
    return mr_items(hidden);
}

static void add_system(mr_list *argv, const char *const *hidden, bool as_root)
{
    MR_ADD(argv, "--ro-bind", "/usr", "/usr");
    MR_EACH (const char, path, MOOR_LIST("/bin", "/sbin", "/lib", "/lib32", "/lib64")) {
        char target[PATH_MAX];
        ssize_t size = readlink(path, target, sizeof target);
        if (size > 0)
            MR_ADD(argv, "--symlink", mr_memdup(target, (size_t)size), path);
        else
            MR_ADD(argv, "--ro-bind-try", path, path);
    }
    MR_EACH (const char, path, hidden)
        MR_ADD(argv, "--tmpfs", path);

    MR_ADD(argv, "--proc", "/proc", "--dev", "/dev");
    if (geteuid() == 0 && !as_root)
        MR_ADD(argv, "--remount-ro", "/proc"); /* its commands are still the machine's root */
}

/* Before 0.7 it has no --size. Looking for the word is far quicker than running it to ask. */
static bool can_bound_tmpfs(const char *bwrap)
{
    enum { LARGEST_BWRAP = 16 << 20 };
    MR_SCOPE;
    mr_bytes program;
    return !mr_read_file(bwrap, LARGEST_BWRAP, &program) &&
           memmem(program.data, program.size, "--size", strlen("--size"));
}

static int64_t shared_memory_size(const moor_sandbox_spec *spec)
{
    int64_t machine = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return spec->memory ? spec->memory : MR_MIN(DEFAULT_SHARED_MEMORY, machine / 4);
}

static int add_shared_memory(mr_bwrap *bwrap, const char *program)
{
    const mr_keeper_plan *keeper = bwrap->keeper;
    bwrap->shares_on_disk = !can_bound_tmpfs(program);
    if (!bwrap->shares_on_disk) {
        const char *size = mr_format("%" PRId64, shared_memory_size(keeper->spec));
        MR_ADD(keeper->args, "--perms", "1777", "--size", size, "--tmpfs", "/dev/shm");
        return 0;
    }
    const char *on_disk = mr_format("%s/shm", keeper->folder);
    MR_TRY(mr_remove_tree(on_disk));
    MR_TRY(mr_make_folders(on_disk));
    chmod(on_disk, 01777);
    MR_ADD(keeper->args, "--bind", on_disk, "/dev/shm");
    return 0;
}

int mr_bwrap_begin(mr_bwrap *bwrap)
{
    mr_keeper_plan *keeper = bwrap->keeper;
    const char *program = mr_which("bwrap");
    if (!program)
        return mr_no_retry(mr_fail(MOOR_UNAVAILABLE,
                                   "bubblewrap cannot start a sandbox: bwrap is not on the PATH. "
                                   "Install it (sudo apt-get install bubblewrap)."));
    if (bwrap->as_root) {
        MR_ADD(keeper->args, "--drop-root", keeper->spec->image ? "--root-inside" : NULL);
        MR_EACH (const moor_mount, mount, keeper->spec->mounts)
            MR_ADD(keeper->args, "--map-owner", mount->host);
    }
    MR_TRY(mr_overlays_plan(keeper));
    MR_ADD(keeper->args, "--", program);
    add_namespaces(bwrap);
    bwrap->hidden = keeper->spec->image ? NULL : hidden_in_usr(keeper->home);
    add_system(keeper->args, bwrap->hidden, bwrap->as_root);
    return add_shared_memory(bwrap, program);
}

int mr_bwrap_agents(const mr_bwrap *bwrap, const char **folder)
{
    *folder = mr_format("%s/agents", bwrap->keeper->home);
    MR_TRY(mr_make_folders(*folder));
    chmod(*folder, 0755);
    return 0;
}

int mr_bwrap_bind_option(const mr_bwrap *bwrap, const moor_mount *mount, const char **out)
{
    MR_EACH (const moor_mount, outer, bwrap->keeper->spec->mounts)
        if (outer->writable && mr_after(mount->path, mr_format("%s/", outer->path)))
            return mr_fail(MOOR_UNSUPPORTED, "mounts: %s is inside the writable mount %s",
                           mount->path, outer->path);
    *out = mount->writable ? "--bind" : "--ro-bind";
    return 0;
}

void mr_bwrap_add_keeper(const mr_bwrap *bwrap)
{
    mr_keeper_plan *keeper = bwrap->keeper;
    /* The kernel lets the machine's root pass any RLIMIT_NPROC. */
    keeper->limits_processes =
        (bwrap->as_root || geteuid() != 0) && mr_kernel_counts_by_namespace();
    keeper->default_processes = DEFAULT_PROCESSES;
    int64_t most = keeper->spec->max_processes ? keeper->spec->max_processes : DEFAULT_PROCESSES;
    MR_ADD(keeper->args, "--remount-ro", "/dev", "--chdir", "/");
    MR_ADD(keeper->args, "--", MR_KEEPER_PATH, "serve", bwrap->as_root ? "--drop-root" : NULL);
    MR_ADD(keeper->args, "--processes", mr_format("%" PRId64, most));
    if (keeper->overlays)
        MR_ADD(keeper->args, "--overlays", mr_format("%d", keeper->overlays), "--note",
               MR_STATE_INSIDE "/renaming");
}

void mr_bwrap_add_watched(const mr_bwrap *bwrap, const char *const *own)
{
    const mr_keeper_plan *keeper = bwrap->keeper;
    mr_list_extend(keeper->args, own);
    if (bwrap->shares_on_disk)
        MR_ADD(keeper->args, "/dev/shm");
    struct stat folder, shared;
    MR_EACH (const moor_mount, mount, keeper->spec->mounts)
        if (mount->writable && stat(keeper->folder, &folder) == 0 &&
            stat(mount->host, &shared) == 0 && folder.st_dev == shared.st_dev)
            MR_ADD(keeper->args, mount->path);
}
