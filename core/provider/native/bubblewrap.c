/* The keeper inside bwrap, on the host's system unless it has an image. */
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/versioned_json.h"
#include "io/fd.h"
#include "keeper/keeper.h"
#include "provider/native/image_root.h"
#include "provider/native/system_files.h"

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
    mr_bwrap bwrap;
    mr_list *argv;
    const moor_sandbox_spec *spec;
    ordered_paths paths;
    own_folder own[OWN_FOLDER_COUNT];
} bwrap_plan;

static int lay_out_bubblewrap(const char *folder, const mr_box_order *order,
                              moor_sandbox_layout *layout)
{
    if (order->workspace && !order->spec->image && mr_bwrap_path_is_taken(order->workspace))
        return mr_fail(MOOR_INVALID,
                       "workspace: the sandbox needs %s for something else; choose another path",
                       order->workspace);
    layout->workspace = order->workspace ? order->workspace : MR_DEFAULT_WORKSPACE;
    layout->home = MR_HOME_INSIDE;
    layout->state = MR_STATE_INSIDE;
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
        plan->paths.workspace = MR_DEFAULT_WORKSPACE;
    else if (code || mr_decode_stored(&ordered_paths_type, text.data, &plan->paths))
        return mr_explain("%s", file);

    const own_folder own[OWN_FOLDER_COUNT] = {
        {"home", MR_HOME_INSIDE},
        {"tmp", "/tmp"},
        {"var-tmp", "/var/tmp"},
        {"state", MR_STATE_INSIDE},
        {"workspace", plan->paths.workspace},
    };
    for (int i = 0; i < OWN_FOLDER_COUNT; i++)
        plan->own[i] = (own_folder){mr_format("%s/%s", folder, own[i].outside), own[i].inside};
    return mr_make_folders(mr_format("%s/var-tmp", folder));
}

/* bwrap would make the missing parents for their owner alone. */
static void add_parents(mr_list *argv, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        MR_ADD(argv, "--dir", mr_memdup(path, (size_t)(slash - path)));
}

static void add_bind(mr_list *argv, const char *how, const char *source, const char *path)
{
    add_parents(argv, path);
    MR_ADD(argv, how, source, path);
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
    MR_ADD(keeper->args, is_own ? "--bind" : "--ro-bind", mr_format("%s/etc", root), "/etc");
    return 0;
}

static int add_settings(mr_keeper_plan *keeper)
{
    mr_system_files files = mr_system_files_find();
    MR_TRY(add_etc(keeper, &files));
    MR_EACH (const char, path, mr_items(files.mounted))
        add_bind(keeper->args, "--ro-bind", path, path);
    MR_EACH (const char, path, mr_items(files.masked))
        MR_ADD(keeper->args, "--dev-bind", "/dev/null", path);
    if (keeper->spec->network == MOOR_NETWORK_HOST)
        MR_EACH (const char, path, MOOR_LIST("/etc/hosts", "/etc/resolv.conf"))
            MR_ADD(keeper->args, "--ro-bind-try", path, path);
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
        MR_TRY(clear_way(own->outside, below, plan->bwrap.as_root));
        make_mount_point(source, mr_format("%s/%s", own->outside, below), plan->bwrap.as_root);
    }
    add_bind(plan->argv, how, source, path);
    return 0;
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
        MR_ADD(plan->argv, "--bind", plan->own[OWN_FOLDER_COUNT - 1].outside, path);
    if (mr_bwrap_path_is_taken(path))
        return;
    const own_folder *own = own_folder_above(plan, path, &below);
    if (!own) {
        add_parents(plan->argv, path);
        MR_ADD(plan->argv, "--symlink", workspace, path);
    } else if (!clear_way(own->outside, below, plan->bwrap.as_root)) {
        /* The link lasts there, and the sandbox may have put something else in its place. */
        (void)!symlink(workspace, mr_format("%s/%s", own->outside, below));
    }
}

static int add_folders(const bwrap_plan *plan)
{
    for (int i = 0; i < OWN_FOLDER_COUNT; i++)
        MR_TRY(add_mount(plan, "--bind", plan->own[i].outside, plan->own[i].inside));
    link_copied_folder(plan);

    const char *agents, *how = NULL;
    MR_TRY(mr_bwrap_agents(&plan->bwrap, &agents));
    add_bind(plan->argv, "--ro-bind", agents, MR_AGENTS_INSIDE);

    MR_EACH (const moor_mount, mount, plan->spec->mounts) {
        MR_TRY(mr_bwrap_bind_option(&plan->bwrap, mount, &how));
        MR_TRY(add_mount(plan, how, mount->host, mount->path));
    }
    return 0;
}

static bool is_under_a_mount(const moor_sandbox_spec *spec, const char *path)
{
    MR_EACH (const moor_mount, mount, spec->mounts)
        if (mr_path_within(path, mount->path))
            return true;
    return false;
}

static int launch_on_hosts_system(mr_keeper_plan *keeper)
{
    const moor_sandbox_spec *spec = keeper->spec;
    mr_list *argv = keeper->args, *own = mr_list_new();
    bwrap_plan plan = {{keeper, true}, argv, spec};
    MR_TRY(find_own_folders(&plan, keeper->folder));
    for (int i = 0; i < OWN_FOLDER_COUNT; i++) {
        plan.bwrap.as_root = plan.bwrap.as_root && mr_bwrap_hand_over(plan.own[i].outside);
        mr_list_add(own, plan.own[i].inside);
    }
    MR_TRY(mr_bwrap_begin(&plan.bwrap));
    MR_TRY(add_settings(keeper));
    MR_TRY(add_folders(&plan));
    MR_EACH (const char, path, plan.bwrap.hidden)
        if (!is_under_a_mount(spec, path))
            MR_ADD(argv, "--remount-ro", path);
    if (has_mount_in(spec, "/etc") && !is_under_a_mount(spec, "/etc"))
        MR_ADD(argv, "--remount-ro", "/etc");
    MR_ADD(argv, "--remount-ro", "/");
    mr_bwrap_add_keeper(&plan.bwrap);
    mr_bwrap_add_watched(&plan.bwrap, mr_items(own));
    mr_native_variables(MR_HOME_INSIDE, MR_SYSTEM_PATH, keeper->env);
    MR_ADD(keeper->env, "USER=agent");
    return 0;
}

static int launch_bubblewrap(mr_keeper_plan *keeper)
{
    return keeper->spec->image ? mr_image_root_launch(keeper) : launch_on_hosts_system(keeper);
}

static bool setting_is(const char *path, char value)
{
    mr_bytes text;
    return mr_read_file(path, 64, &text) == 0 && text.data[0] == value;
}

#define WITHOUT_ISOLATION " The provider \"local\" needs none of this, but isolates nothing."

static const char *bubblewrap_remedy(const char *log)
{
    if (strstr(log, "the image has no"))
        return "An image needs a POSIX shell and the usual utilities, and must leave /proc, "
               "/dev, " MR_STATE_INSIDE " and the mounts' paths free.";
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
    .agents_folder = MR_AGENTS_INSIDE,
};
