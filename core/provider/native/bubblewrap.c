/* The keeper inside bwrap. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/versioned_json.h"
#include "gateway/gateway.h"
#include "io/child.h"
#include "io/fd.h"
#include "keeper/keeper.h"
#include "provider/native/layers.h"
#include "provider/native/system_files.h"

#define MOORAGE_INSIDE "/opt/moorage"
#define AGENTS_INSIDE MOORAGE_INSIDE "/agents"
#define WORKSPACE_INSIDE "/workspace"
#define STATE_INSIDE "/var/lib/moorage"
#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum { DEFAULT_PROCESSES = 8192, DEFAULT_SHARED_MEMORY = 1 << 30 };

/* The members of an mr_box_order that a restart needs. Sandboxes of the first release have none. */
#define PATHS_FILE "paths.json"

typedef struct {
    const char *workspace, *folder;
} ordered_paths;

static const mr_field ordered_paths_fields[] = {
    MR_FIELD(ordered_paths, workspace, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(ordered_paths, folder, MR_STRING, MR_OPTIONAL, NULL),
    {0},
};
static const mr_type ordered_paths_type = MR_RECORD_TYPE(ordered_paths, ordered_paths_fields);

/* All that the sandbox can write to. The workspace is last, since it may lie in another. */
enum { OWN_FOLDER_COUNT = 5 };

typedef struct {
    const char *outside, *inside;
} own_folder;

typedef struct {
    mr_list *argv;
    const char *home; /* Moorage's, on the host */
    const moor_sandbox_spec *spec;
    ordered_paths paths;
    own_folder own[OWN_FOLDER_COUNT];
    bool as_root;
    bool shares_on_disk; /* /dev/shm is a folder there */
} bwrap_plan;

#define ADD(list, ...) mr_list_extend(list, MOOR_LIST(__VA_ARGS__))

/* Whether something else has that path inside, or a path below it. */
static bool is_taken_inside(const char *path)
{
    return mr_is_system_path(path) || mr_paths_overlap(path, MOORAGE_INSIDE) ||
           mr_paths_overlap(path, STATE_INSIDE) || mr_path_within(MR_HOME_INSIDE, path) ||
           mr_path_within("/tmp", path) || mr_path_within("/var/tmp", path);
}

static int lay_out_bubblewrap(const char *folder, const mr_box_order *order,
                              moor_sandbox_layout *layout)
{
    if (order->workspace && is_taken_inside(order->workspace))
        return mr_fail(MOOR_INVALID,
                       "workspace: the sandbox needs %s for something else; choose another path",
                       order->workspace);
    layout->workspace = order->workspace ? order->workspace : WORKSPACE_INSIDE;
    layout->home = MR_HOME_INSIDE;
    layout->state = STATE_INSIDE;
    layout->network = order->spec->network ? order->spec->network : MOOR_NETWORK_NONE;

    ordered_paths paths = {layout->workspace, order->folder};
    const char *text = mr_encode_stored(&ordered_paths_type, &paths);
    MR_TRY(mr_write_file(mr_format("%s/" PATHS_FILE, folder), mr_text(text), 0644));
    /* A host of the first release restarts it from these. */
    return mr_system_files_write_names(folder);
}

static int find_own_folders(bwrap_plan *plan, const char *folder)
{
    mr_bytes text;
    const char *file = mr_format("%s/" PATHS_FILE, folder);
    int code = mr_read_file(file, (size_t)16 * PATH_MAX, &text);
    if (code == MOOR_NOT_FOUND)
        plan->paths.workspace = WORKSPACE_INSIDE;
    else if (code || mr_decode_stored(&ordered_paths_type, text.data, &plan->paths))
        return mr_explain("%s", file);

    const own_folder own[OWN_FOLDER_COUNT] = {
        {"home", MR_HOME_INSIDE},
        {"tmp", "/tmp"},
        {"var-tmp", "/var/tmp"},
        {"state", STATE_INSIDE},
        {"workspace", plan->paths.workspace},
    };
    for (int i = 0; i < OWN_FOLDER_COUNT; i++)
        plan->own[i] = (own_folder){mr_format("%s/%s", folder, own[i].outside), own[i].inside};
    return mr_make_folders(mr_format("%s/var-tmp", folder));
}

/* Root hands the sandbox's folders to its user, if it has the power to; others stay themselves. */
static bool hand_over(const bwrap_plan *plan)
{
    if (geteuid() != 0 || prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) != 1)
        return false;
    for (int i = 0; i < OWN_FOLDER_COUNT; i++)
        if (lchown(plan->own[i].outside, MR_SANDBOX_UID, MR_SANDBOX_UID) < 0)
            return false;
    return true;
}

/* They last until the keeper has confined itself: see keeper/confine.c. */
static void add_powers(mr_list *argv, const char *const *powers)
{
    MR_EACH (const char, power, powers)
        ADD(argv, "--cap-add", power);
}

static void add_namespaces(mr_list *argv, const moor_sandbox_spec *spec, bool as_root)
{
    const char *uid = mr_format("%d", MR_SANDBOX_UID);
    ADD(argv, "--unshare-ipc", "--unshare-pid", "--unshare-uts", "--unshare-cgroup-try");
    ADD(argv, "--hostname", MR_HOSTNAME, "--new-session", "--as-pid-1", "--cap-drop", "ALL");
    if (spec->network != MOOR_NETWORK_HOST)
        ADD(argv, "--unshare-net");
    if (as_root)
        add_powers(argv, MOOR_LIST("CAP_SETUID", "CAP_SETGID", "CAP_SETPCAP", "CAP_SYS_ADMIN"));
    else
        ADD(argv, "--unshare-user", "--uid", uid, "--gid", uid);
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
    ADD(argv, "--ro-bind", "/usr", "/usr");
    MR_EACH (const char, path, MOOR_LIST("/bin", "/sbin", "/lib", "/lib32", "/lib64")) {
        char target[PATH_MAX];
        ssize_t size = readlink(path, target, sizeof target);
        if (size > 0)
            ADD(argv, "--symlink", mr_memdup(target, (size_t)size), path);
        else
            ADD(argv, "--ro-bind-try", path, path);
    }
    MR_EACH (const char, path, hidden)
        ADD(argv, "--tmpfs", path);

    ADD(argv, "--proc", "/proc", "--dev", "/dev");
    if (geteuid() == 0 && !as_root)
        ADD(argv, "--remount-ro", "/proc"); /* its commands are still the machine's root */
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

static int add_shared_memory(bwrap_plan *plan, const char *bwrap, const char *folder)
{
    plan->shares_on_disk = !can_bound_tmpfs(bwrap);
    if (!plan->shares_on_disk) {
        const char *size = mr_format("%" PRId64, shared_memory_size(plan->spec));
        ADD(plan->argv, "--perms", "1777", "--size", size, "--tmpfs", "/dev/shm");
        return 0;
    }
    const char *on_disk = mr_format("%s/shm", folder);
    MR_TRY(mr_remove_tree(on_disk));
    MR_TRY(mr_make_folders(on_disk));
    chmod(on_disk, 01777);
    ADD(plan->argv, "--bind", on_disk, "/dev/shm");
    return 0;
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

static bool has_mount_in(const moor_sandbox_spec *spec, const char *folder)
{
    MR_EACH (const moor_mount, mount, spec->mounts)
        if (mr_path_within(mount->path, folder))
            return true;
    return false;
}

/* bwrap has to make a place for a mount in /etc, so such a sandbox gets a copy of its own. */
static int add_etc(mr_keeper_plan *keeper, const mr_system_files *files)
{
    const char *root = keeper->folder;
    bool is_own = has_mount_in(keeper->spec, "/etc");
    if (is_own) {
        MR_TRY(mr_remove_tree(mr_format("%s/etc", root)));
        MR_TRY(mr_system_files_write(files, root));
    } else {
        MR_TRY(mr_system_cache_hold(keeper->home, files, &root, &keeper->held));
    }
    ADD(keeper->args, is_own ? "--bind" : "--ro-bind", mr_format("%s/etc", root), "/etc");
    return 0;
}

static int add_settings(mr_keeper_plan *keeper)
{
    mr_system_files files = mr_system_files_find();
    MR_TRY(add_etc(keeper, &files));
    MR_EACH (const char, path, mr_items(files.mounted))
        add_bind(keeper->args, "--ro-bind", path, path);
    MR_EACH (const char, path, mr_items(files.masked))
        ADD(keeper->args, "--dev-bind", "/dev/null", path);
    if (keeper->spec->network == MOOR_NETWORK_HOST)
        MR_EACH (const char, path, MOOR_LIST("/etc/hosts", "/etc/resolv.conf"))
            ADD(keeper->args, "--ro-bind-try", path, path);
    return 0;
}

/*
 * Makes the way to a mount point in one of the sandbox's own folders. If a keeper has run here
 * before, the sandbox may have left a link on that way, which bwrap would follow on the host.
 */
static int clear_way(const char *outside, const char *below, bool as_root)
{
    const char *path = outside;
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

/* The innermost of the sandbox's own folders that `path` lies below, or NULL. */
static const own_folder *own_folder_above(const bwrap_plan *plan, const char *path,
                                          const char **below)
{
    for (int i = OWN_FOLDER_COUNT; i--;)
        if ((*below = mr_after(path, mr_format("%s/", plan->own[i].inside))))
            return &plan->own[i];
    return NULL;
}

/* A layer may have a link there, which a place of the sandbox's own hides. */
static void make_mount_point(const char *source, const char *path, bool as_root)
{
    struct stat kind;
    bool is_file = stat(source, &kind) == 0 && !S_ISDIR(kind.st_mode);
    if ((is_file ? mknod(path, S_IFREG | 0644, 0) : mkdir(path, 0755)) == 0 && as_root)
        (void)!lchown(path, MR_SANDBOX_UID, MR_SANDBOX_UID);
}

static int add_mount(const bwrap_plan *plan, const char *how, const char *source, const char *path)
{
    const char *below;
    const own_folder *own = own_folder_above(plan, path, &below);
    if (own) {
        MR_TRY(clear_way(own->outside, below, plan->as_root));
        make_mount_point(source, mr_format("%s/%s", own->outside, below), plan->as_root);
    }
    add_bind(plan->argv, how, source, path);
    return 0;
}

static int add_given_mount(const bwrap_plan *plan, const moor_mount *mount)
{
    MR_EACH (const moor_mount, outer, plan->spec->mounts)
        if (outer->writable && mr_after(mount->path, mr_format("%s/", outer->path)))
            return mr_fail(MOOR_UNSUPPORTED, "mounts: %s is inside the writable mount %s",
                           mount->path, outer->path);
    return add_mount(plan, mount->writable ? "--bind" : "--ro-bind", mount->host, mount->path);
}

/*
 * What was built in the copied folder may name it, as a virtual environment does. So its path leads
 * to the workspace, unless something else has that path.
 */
static void link_copied_folder(const bwrap_plan *plan)
{
    const char *path = plan->paths.folder, *workspace = plan->paths.workspace, *below;
    if (!path || mr_paths_overlap(path, workspace))
        return;
    MR_EACH (const moor_mount, mount, plan->spec->mounts)
        if (mr_paths_overlap(path, mount->path))
            return;
    /* There the host's own folder would be seen, and no link can be made. */
    if (mr_after(path, "/usr/local/") && access(path, F_OK) == 0)
        ADD(plan->argv, "--bind", plan->own[OWN_FOLDER_COUNT - 1].outside, path);
    if (is_taken_inside(path))
        return;
    const own_folder *own = own_folder_above(plan, path, &below);
    if (!own) {
        add_parents(plan->argv, path);
        ADD(plan->argv, "--symlink", workspace, path);
    } else if (!clear_way(own->outside, below, plan->as_root)) {
        /* The link lasts there, and the sandbox may have put something else in its place. */
        (void)!symlink(workspace, mr_format("%s/%s", own->outside, below));
    }
}

static int add_folders(const bwrap_plan *plan)
{
    for (int i = 0; i < OWN_FOLDER_COUNT; i++)
        MR_TRY(add_mount(plan, "--bind", plan->own[i].outside, plan->own[i].inside));
    link_copied_folder(plan);

    /* The whole folder, since an agent may be installed after the sandbox has started. */
    const char *agents = mr_format("%s/agents", plan->home);
    MR_TRY(mr_make_folders(agents));
    chmod(agents, 0755);
    add_bind(plan->argv, "--ro-bind", agents, AGENTS_INSIDE);

    MR_EACH (const moor_mount, mount, plan->spec->mounts)
        MR_TRY(add_given_mount(plan, mount));
    return 0;
}

static bool is_under_a_mount(const moor_sandbox_spec *spec, const char *path)
{
    MR_EACH (const moor_mount, mount, spec->mounts)
        if (mr_path_within(path, mount->path))
            return true;
    return false;
}

static void add_watched_folders(const bwrap_plan *plan, const char *folder)
{
    for (int i = 0; i < OWN_FOLDER_COUNT; i++)
        ADD(plan->argv, plan->own[i].inside);
    if (plan->shares_on_disk)
        ADD(plan->argv, "/dev/shm");
    struct stat own, shared;
    MR_EACH (const moor_mount, mount, plan->spec->mounts)
        if (mount->writable && stat(folder, &own) == 0 && stat(mount->host, &shared) == 0 &&
            own.st_dev == shared.st_dev)
            ADD(plan->argv, mount->path);
}

static void add_keeper(mr_keeper_plan *keeper, bool as_root)
{
    /* The kernel lets the machine's root pass any RLIMIT_NPROC. */
    keeper->limits_processes = (as_root || geteuid() != 0) && mr_kernel_counts_by_namespace();
    keeper->default_processes = DEFAULT_PROCESSES;
    int64_t most = keeper->spec->max_processes ? keeper->spec->max_processes : DEFAULT_PROCESSES;
    ADD(keeper->args, "--", MR_KEEPER_PATH, "serve", as_root ? "--drop-root" : NULL);
    ADD(keeper->args, "--processes", mr_format("%" PRId64, most));
    if (keeper->overlays)
        ADD(keeper->args, "--overlays", mr_format("%d", keeper->overlays), "--note",
            STATE_INSIDE "/renaming");
    mr_native_variables(MR_HOME_INSIDE, SYSTEM_PATH, keeper->env);
    ADD(keeper->env, "USER=agent");
}

static int launch_bubblewrap(mr_keeper_plan *keeper)
{
    const char *home = keeper->home, *folder = keeper->folder;
    const moor_sandbox_spec *spec = keeper->spec;
    mr_list *argv = keeper->args;
    const char *bwrap = mr_which("bwrap");
    if (!bwrap)
        return mr_no_retry(mr_fail(MOOR_UNAVAILABLE,
                                   "bubblewrap cannot start a sandbox: bwrap is not on the PATH. "
                                   "Install it (sudo apt-get install bubblewrap)."));
    bwrap_plan plan = {argv, home, spec};
    MR_TRY(find_own_folders(&plan, folder));
    bool as_root = plan.as_root = hand_over(&plan);
    if (as_root) {
        ADD(argv, "--drop-root");
        MR_EACH (const moor_mount, mount, spec->mounts)
            ADD(argv, "--map-owner", mount->host);
    }

    MR_TRY(mr_overlays_plan(keeper));
    ADD(argv, "--", bwrap);
    add_namespaces(argv, spec, as_root);
    if (keeper->overlays && !as_root)
        add_powers(
            argv, MOOR_LIST("CAP_SETPCAP", "CAP_SYS_PTRACE", "CAP_SYS_CHROOT", "CAP_DAC_OVERRIDE"));
    const char *const *hidden = hidden_in_usr(home);
    add_system(argv, hidden, as_root);
    MR_TRY(add_shared_memory(&plan, bwrap, folder));
    MR_TRY(add_settings(keeper));
    MR_TRY(add_folders(&plan));
    MR_EACH (const char, path, hidden)
        if (!is_under_a_mount(spec, path))
            ADD(argv, "--remount-ro", path);
    if (has_mount_in(spec, "/etc") && !is_under_a_mount(spec, "/etc"))
        ADD(argv, "--remount-ro", "/etc");
    ADD(argv, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/");
    add_keeper(keeper, as_root);
    add_watched_folders(&plan, folder);
    return 0;
}

static bool setting_is(const char *path, char value)
{
    mr_bytes text;
    return mr_read_file(path, 64, &text) == 0 && text.data[0] == value;
}

#define WITHOUT_ISOLATION " The provider \"local\" needs none of this, but isolates nothing."

static const char *bubblewrap_remedy(const char *log)
{
    if (!strstr(log, "ermission") && !strstr(log, "not permitted") && !strstr(log, "namespace"))
        return "Check the mounts, and that bubblewrap is 0.6 or later.";
    if (setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", '1'))
        return "AppArmor keeps user namespaces from bwrap: load the profile bwrap-userns-restrict "
               "from the package apparmor-profiles, or run "
               "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0." WITHOUT_ISOLATION;
    if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", '0'))
        return "User namespaces are off: run "
               "sudo sysctl kernel.unprivileged_userns_clone=1." WITHOUT_ISOLATION;
    if (setting_is("/proc/sys/user/max_user_namespaces", '0'))
        return "User namespaces are off: run "
               "sudo sysctl user.max_user_namespaces=15000." WITHOUT_ISOLATION;
    return "It needs to create user namespaces. In a container, allow them with --security-opt "
           "seccomp=unconfined, apparmor=unconfined and systempaths=unconfined." WITHOUT_ISOLATION;
}

const mr_isolation mr_bubblewrap_isolation = {
    .name = "bubblewrap",
    .lay_out = lay_out_bubblewrap,
    .launch = launch_bubblewrap,
    .remedy = bubblewrap_remedy,
    .agents_folder = AGENTS_INSIDE,
};
