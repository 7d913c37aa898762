/* The keeper's half of this is keeper/image_root.c. */
#include "provider/native/image_root.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/versioned_json.h"
#include "image/image.h"
#include "io/fd.h"
#include "io/pool.h"
#include "keeper/keeper.h"
#include "provider/native/layers.h"

/* In the sandbox's folder. A fork gets its source's, since a name may by then mean another image.
 */
#define IMAGE_SETTINGS_FILE "image.json"

#define STAGED_ROOT "/mnt/root"
#define STAGED_VARIABLES "/mnt/variables"

enum { LARGEST_IMAGE_SETTINGS = 16 << 20 };

typedef struct {
    const char *workspace, *home;
    const char *const *env;
} image_settings;

static const mr_field image_settings_fields[] = {
    MR_FIELD(image_settings, workspace, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(image_settings, home, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(image_settings, env, MR_MAP, MR_REQUIRED, NULL),
    {0},
};
static const mr_type image_settings_type = MR_RECORD_TYPE(image_settings, image_settings_fields);

typedef struct {
    const char *folder, *source;
    image_settings settings;
    bool as_root;
} new_image_root;

static int read_image_settings(const char *folder, image_settings *out)
{
    mr_bytes text;
    const char *file = mr_format("%s/" IMAGE_SETTINGS_FILE, folder);
    if (mr_read_file(file, LARGEST_IMAGE_SETTINGS, &text) ||
        mr_decode_stored(&image_settings_type, text.data, out))
        return mr_explain("%s", file);
    return 0;
}

static bool is_mounted_over_image(const char *path)
{
    MR_EACH (const char, own,
             MOOR_LIST("/proc", "/dev", "/etc/hosts", MR_MOORAGE_INSIDE, MR_STATE_INSIDE))
        if (mr_paths_overlap(path, own))
            return true;
    return false;
}

/* A folder that the image names, without a final slash. NULL if it cannot be the sandbox's own. */
static const char *usable_folder(const char *path)
{
    mr_list *names = mr_split(mr_text(path && *path == '/' ? path + 1 : ""), '/');
    MR_EACH (const char, odd, MOOR_LIST("", ".", ".."))
        if (mr_contains(mr_items(names), odd))
            return NULL;
    path = mr_format("/%s", mr_join(mr_items(names), "/"));
    return names->count && !is_mounted_over_image(path) ? path : NULL;
}

/* A copied folder is not mixed with the image's files unless the user says so. */
static const char *choose_workspace(const mr_box_order *order, const char *working,
                                    const char *home)
{
    if (order->workspace)
        return order->workspace;
    if (!working || order->folder || mr_bwrap_path_is_taken(working) ||
        mr_path_within(home, working))
        return MR_DEFAULT_WORKSPACE;
    return working;
}

static image_settings settings_from(const mr_image_config *config, const mr_box_order *order)
{
    const char *home = usable_folder(mr_map_get(config->env, "HOME"));
    home = home ? home : "/root";
    mr_list *env = mr_list_new();
    MR_EACH (const char, entry, config->env)
        if (*entry != '=' && strchr(entry, '=') && !mr_after(entry, "HOME="))
            mr_list_add(env, entry);
    if (!mr_map_get(mr_items(env), "PATH"))
        mr_list_add(env, "PATH=" MR_SYSTEM_PATH);
    mr_list_add(env, mr_format("HOME=%s", home));
    return (image_settings){choose_workspace(order, usable_folder(config->working_folder), home),
                            home, mr_items(env)};
}

static int report_pull(const void *progress, const char *message)
{
    return mr_report(progress, "pull", message);
}

static int provide_image(new_image_root *root, const mr_box_order *order)
{
    mr_layers layers = mr_native_layers_of(root->folder, order->tenant);
    int code = mr_overlays_check(layers.folder);
    if (code && code != MOOR_UNSUPPORTED)
        return code;
    mr_image_order image = {
        .reference = order->spec->image,
        .pull = mr_map_get(order->spec->options, "pull"),
        .owner = root->as_root ? MR_SANDBOX_UID : (uid_t)-1,
        .group = root->as_root ? MR_SANDBOX_UID : (gid_t)-1,
        .has_overlays = !code,
        .report = report_pull,
        .payload = &order->progress,
    };
    mr_image_config config;
    MR_TRY(mr_image_provide(&layers, &image, &config));
    root->settings = settings_from(&config, order);
    return mr_trash_empty(layers.home); /* a pull trims the cache */
}

/* The kernel's own files are those of the machine's root, under whatever id that has here. */
static bool is_machines_root(void)
{
    struct stat settings;
    return stat("/proc/sys", &settings) == 0 && settings.st_uid == geteuid();
}

static int begin_image_root(void *arg)
{
    new_image_root *root = arg;
    const char *top = mr_format("%s/root", root->folder);
    MR_TRY(mr_make_folders(top));
    chmod(top, 0755);
    root->as_root =
        mr_bwrap_hand_over(top) && mr_bwrap_hand_over(mr_format("%s/state", root->folder));
    if (!root->as_root && is_machines_root())
        return mr_fail(MOOR_UNSUPPORTED,
                       "image: without CAP_SYS_ADMIN, root cannot make the image's root another "
                       "user than itself; run this as an ordinary user");
    return root->source ? read_image_settings(root->source, &root->settings) : 0;
}

static int finish_image_root(void *arg)
{
    const new_image_root *root = arg;
    const char *text = mr_encode_stored(&image_settings_type, &root->settings);
    return mr_write_file(mr_format("%s/" IMAGE_SETTINGS_FILE, root->folder), mr_text(text), 0600);
}

int mr_image_root_create(const char *folder, const char *source, const mr_box_order *order,
                         moor_sandbox_layout *layout)
{
    if (order->workspace && is_mounted_over_image(order->workspace))
        return mr_fail(MOOR_INVALID,
                       "workspace: the sandbox needs %s for something else; choose another path",
                       order->workspace);
    new_image_root root = {folder, source};
    MR_TRY(mr_offload(begin_image_root, &root));
    MR_TRY(source ? mr_native_fork(folder, source, order->tenant) : provide_image(&root, order));
    layout->workspace = root.settings.workspace;
    layout->home = root.settings.home;
    return mr_offload(finish_image_root, &root);
}

/* bwrap mounts it to one side, and the keeper moves it to `path` in the image. */
static void stage_mount(mr_list *argv, mr_list *moves, const char *how, const char *source,
                        const char *path)
{
    const char *staged = mr_format("/mnt/%zu", moves->count);
    MR_ADD(argv, how, source, staged);
    MR_ADD(moves, "--attach", staged, "--at", path);
}

static int stage_network_files(const mr_keeper_plan *keeper, mr_list *moves)
{
    const char *no_servers = mr_format("%s/resolv.conf", keeper->folder);
    MR_TRY(mr_write_file(no_servers, mr_text(""), 0644));
    MR_EACH (const char, path, MOOR_LIST("/etc/hosts", "/etc/resolv.conf")) {
        bool is_shared = keeper->spec->network == MOOR_NETWORK_HOST && access(path, R_OK) == 0;
        const char *own = mr_format("%s/%s", keeper->folder, basename(path));
        stage_mount(keeper->args, moves, "--ro-bind", is_shared ? path : own, path);
    }
    return 0;
}

static int stage_mounts(const mr_bwrap *bwrap, mr_list *moves)
{
    const mr_keeper_plan *keeper = bwrap->keeper;
    const char *agents, *how = NULL;
    MR_ADD(moves, "--attach", "/dev", "--at", "/dev");
    MR_TRY(stage_network_files(keeper, moves));
    stage_mount(keeper->args, moves, "--bind", mr_format("%s/state", keeper->folder),
                MR_STATE_INSIDE);
    MR_TRY(mr_bwrap_agents(bwrap, &agents));
    stage_mount(keeper->args, moves, "--ro-bind", agents, MR_AGENTS_INSIDE);
    MR_EACH (const moor_mount, mount, keeper->spec->mounts) {
        MR_TRY(mr_bwrap_bind_option(bwrap, mount, &how));
        stage_mount(keeper->args, moves, how, mount->host, mount->path);
    }
    return 0;
}

/* In a file, since an image's variables may hold a login, and any user can read a command line. */
static int stage_variables(const mr_keeper_plan *keeper, const char *const *env)
{
    const char *path = mr_format("%s/variables", keeper->folder);
    mr_buf *entries = mr_buf_new();
    MR_EACH (const char, entry, env)
        mr_buf_add(entries, entry, strlen(entry) + 1);
    MR_ADD(keeper->args, "--ro-bind", path, STAGED_VARIABLES);
    return mr_write_file(path, mr_buf_bytes(entries), 0600);
}

int mr_image_root_launch(mr_keeper_plan *keeper)
{
    image_settings settings = {0};
    mr_list *argv = keeper->args, *moves = mr_list_new();
    const char *root = mr_format("%s/root", keeper->folder);
    bool has_own_network = keeper->spec->network != MOOR_NETWORK_HOST;
    MR_TRY(read_image_settings(keeper->folder, &settings));
    mr_bwrap bwrap = {keeper, mr_bwrap_hand_over(root)};
    MR_TRY(mr_bwrap_begin(&bwrap));
    mr_bwrap_add_powers(&bwrap,
                        MOOR_LIST("CAP_SYS_ADMIN", "CAP_SETPCAP", "CAP_SETFCAP", "CAP_DAC_OVERRIDE",
                                  has_own_network ? "CAP_NET_ADMIN" : NULL));
    /* A Go host is its own keeper, and may need any library of the host's. */
    MR_EACH (const char, path, MOOR_LIST("/etc/ld.so.cache", "/etc/alternatives"))
        MR_ADD(argv, "--ro-bind-try", path, path);
    MR_ADD(argv, "--bind", root, STAGED_ROOT);
    MR_TRY(stage_variables(keeper, settings.env));
    MR_TRY(stage_mounts(&bwrap, moves));
    mr_bwrap_add_keeper(&bwrap);
    MR_ADD(argv, "--image", STAGED_ROOT, has_own_network ? "--open-low-ports" : NULL);
    MR_ADD(argv, "--variables", STAGED_VARIABLES);
    mr_list_extend(argv, mr_items(moves));
    MR_ADD(argv, "--folder", settings.home, "--folder", settings.workspace);
    mr_bwrap_add_watched(&bwrap, MOOR_LIST("/", MR_STATE_INSIDE));
    return 0;
}
