#include "provider/native/native.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/versioned_json.h"
#include "io/fd.h"
#include "io/pool.h"
#include "provider/native/gateway_link.h"
#include "provider/native/image_root.h"
#include "provider/native/keeper_start.h"
#include "provider/native/layers.h"
#include "provider/native/lifecycle.h"
#include "provider/native/site.h"

/* A connection that is used again saves the keeper a fork. Each costs it a process meanwhile. */
enum { IDLE_LINKS = 8, ID_SIZE = 64 };

typedef struct {
    int fd;
    char sandbox[ID_SIZE];
} idle_link;

typedef struct {
    mr_provider provider;
    const mr_isolation *isolation;
    const char *home;
    idle_link idle[IDLE_LINKS];
    unsigned next_idle;
} native_provider;

typedef struct {
    mr_keeper_link link;
    native_provider *provider;
    const char *sandbox;
} borrowed_link;

typedef struct {
    const native_provider *provider;
    const char *folder;
    const mr_box_order *box;
    moor_sandbox_layout *layout;
} folder_order;

static native_provider *as_native(mr_provider *provider)
{
    return MR_OWNER(provider, native_provider, provider);
}

/* The stored reference lets a host with another home reach it. */
static const char *folder_of(const mr_box *box)
{
    if (box->layout && box->layout->reference)
        return box->layout->reference;
    const char *home = box->site ? mr_native_site_home(box->site) : as_native(box->provider)->home;
    return mr_format("%s/sandboxes/%s", home, box->id);
}

static int native_locate(mr_provider *provider, const char *const *options, const char **site)
{
    (void)options;
    return mr_native_site(as_native(provider)->home, site);
}

static bool native_is_elsewhere(const mr_box *box)
{
    if (box->id && access(folder_of(box), F_OK) == 0)
        return false;
    return box->site && !mr_native_site_is_here(box->site);
}

static int fail_as_elsewhere(const mr_box *box)
{
    return mr_fail(MOOR_UNAVAILABLE,
                   "sandbox %s/%s is not on this machine, or is another user's: destroy it where "
                   "it was made, or forget it if %s is gone there for good",
                   box->provider->name, box->id, mr_native_site_home(box->site));
}

static idle_link *find_idle(native_provider *provider, const char *sandbox)
{
    for (idle_link *idle = provider->idle; idle < provider->idle + IDLE_LINKS; idle++) {
        if (idle->fd < 0 || !mr_equal(idle->sandbox, sandbox))
            continue;
        if (poll(&(struct pollfd){.fd = idle->fd, .events = POLLIN}, 1, 0) == 0)
            return idle;
        mr_close(&idle->fd); /* its worker has gone */
    }
    return NULL;
}

static int take_idle(native_provider *provider, const char *sandbox)
{
    idle_link *idle = find_idle(provider, sandbox);
    int fd = idle ? idle->fd : -1;
    if (idle)
        idle->fd = -1;
    return fd;
}

static void return_link(void *resource)
{
    borrowed_link *borrowed = resource;
    native_provider *provider = borrowed->provider;
    size_t size = strlen(borrowed->sandbox) + 1;
    if (!borrowed->link.reusable || size > ID_SIZE)
        return;
    idle_link *idle = &provider->idle[provider->next_idle++ % IDLE_LINKS];
    mr_close(&idle->fd);
    memcpy(idle->sandbox, borrowed->sandbox, size);
    idle->fd = *borrowed->link.fd;
    *borrowed->link.fd = -1;
}

static int native_status(const mr_box *box, mr_box_state *state)
{
    return mr_lifecycle_status(folder_of(box), state);
}

/* Starts a keeper if need be. `*lifecycle` is as it was before. */
static int ensure_keeper(const mr_box *box, mr_lifecycle *lifecycle)
{
    MR_SCOPE;
    const native_provider *provider = as_native(box->provider);
    mr_keeper_link link = {.fd = mr_own_fd(-1)};
    MR_TRY(mr_lifecycle_read(folder_of(box), lifecycle));
    MR_TRY(mr_keeper_dial(folder_of(box), MR_LIFECYCLE_SOCKET, link.fd));
    if (*link.fd >= 0)
        return 0;
    return mr_keeper_connect(provider->isolation, provider->home, folder_of(box), &link);
}

static int order_keeper(const mr_box *box, mr_lifecycle_order order)
{
    mr_lifecycle lifecycle;
    MR_TRY(ensure_keeper(box, &lifecycle));
    return mr_lifecycle_send(folder_of(box), order);
}

static int native_pause(const mr_box *box)
{
    return order_keeper(box, (mr_lifecycle_order){MR_LIFECYCLE_PAUSE});
}

static int native_end_processes(const mr_box *box)
{
    return order_keeper(box, (mr_lifecycle_order){MR_LIFECYCLE_END_COMMANDS});
}

static bool may_sleep(const mr_lifecycle *lifecycle)
{
    return lifecycle->pause || lifecycle->idle_pause;
}

static int native_resume(const mr_box *box)
{
    mr_lifecycle lifecycle;
    MR_TRY(ensure_keeper(box, &lifecycle));
    return may_sleep(&lifecycle)
               ? mr_lifecycle_send(folder_of(box), (mr_lifecycle_order){MR_LIFECYCLE_RESUME})
               : 0;
}

/* An idle worker dies with its keeper, so it vouches for that without waking it. */
static int native_wake(const mr_box *box)
{
    mr_lifecycle lifecycle;
    MR_TRY(mr_lifecycle_read(folder_of(box), &lifecycle));
    bool is_awake = !may_sleep(&lifecycle) && find_idle(as_native(box->provider), box->id);
    return is_awake ? 0 : native_resume(box);
}

static int native_extend(const mr_box *box, int64_t expires)
{
    return order_keeper(box, (mr_lifecycle_order){MR_LIFECYCLE_EXTEND, .expires = expires});
}

static int native_touch(const mr_box *box)
{
    return mr_lifecycle_send(folder_of(box), (mr_lifecycle_order){MR_LIFECYCLE_TOUCH});
}

/* For the current scope. Workers are never paused, so a passive call needs no waking. */
static int borrow_link(const mr_box *box, mr_keeper_link **out)
{
    native_provider *provider = as_native(box->provider);
    mr_lifecycle lifecycle;
    MR_TRY(mr_lifecycle_read(folder_of(box), &lifecycle));
    if (may_sleep(&lifecycle) && !box->passive)
        MR_TRY(native_resume(box));

    borrowed_link *borrowed = MR_NEW(borrowed_link);
    *borrowed = (borrowed_link){
        {.fd = mr_own_fd(-1), .folder = folder_of(box)}, provider, mr_strdup(box->id)};
    mr_defer(return_link, borrowed);
    *out = &borrowed->link;
    *borrowed->link.fd = take_idle(provider, box->id);
    if (*borrowed->link.fd >= 0)
        return 0;
    return mr_keeper_connect(provider->isolation, provider->home, folder_of(box), &borrowed->link);
}

static int native_spawn(const mr_box *box, const mr_command *command, mr_process **out)
{
    mr_keeper_link *link;
    MR_TRY(borrow_link(box, &link));
    return mr_keeper_spawn(link, mr_gateway_command(folder_of(box), command), out);
}

static int native_open(const mr_box *box, const char *path, int flags, int **fd)
{
    *fd = mr_own_fd(-1);
    MR_SCOPE;
    mr_keeper_link *link;
    MR_TRY(borrow_link(box, &link));
    return mr_keeper_open(link, path, flags, *fd);
}

/* No keeper resolves the path from inside, and the sandbox made it. So no link is followed. */
static int native_open_offline(const mr_box *box, const char *path, mr_source *out)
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

static int native_run_builtin(const mr_box *box, const char *const *argv, mr_bytes input,
                              moor_exec_result *result)
{
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    mr_keeper_link *link;
    MR_TRY(borrow_link(box, &link));
    MR_WITHIN(result_scope);
    return mr_keeper_run_builtin(link, argv, input, result);
}

int mr_native_start(const mr_box *box)
{
    return ensure_keeper(box, &(mr_lifecycle){0});
}

void mr_native_variables(const char *home, const char *path, mr_list *env)
{
    mr_list *folders = mr_list_new();
    mr_home_installs(home, folders, env);
    mr_list_add(env, mr_format("PATH=%s:%s", mr_join(mr_items(folders), ":"), path));
    mr_list_add(env, mr_format("HOME=%s", home));
    mr_list_add(env, "LANG=C.UTF-8");
}

static int make_folder(void *arg)
{
    const folder_order *order = arg;
    MR_EACH (const char, name, MR_NATIVE_FOLDERS)
        MR_TRY(mr_make_folders(mr_format("%s/%s", order->folder, name)));
    MR_TRY(mr_native_mark(order->folder, &order->provider->provider, order->box->owner));
    MR_TRY(order->provider->isolation->lay_out(order->folder, order->box, order->layout));
    order->layout->reference = order->folder;
    MR_TRY(mr_lifecycle_create(order->folder, order->box->spec));
    const char *spec = mr_encode_stored(&mr_sandbox_spec_type, order->box->spec);
    if (order->box->source || order->box->may_take_layers || order->box->spec->image)
        spec = mr_format(MR_LAYERED_SPEC "%s", spec + 1);
    return mr_write_file(mr_format("%s/" MR_SPEC_FILE, order->folder), mr_text(spec), 0600);
}

static int native_create(const mr_box *box, const mr_box_order *order, moor_sandbox_layout *layout)
{
    bool takes_images = box->provider->honours & MR_HONOURS_IMAGE;
    MR_TRY(mr_check_provider_options(box->provider, order->spec->options,
                                     takes_images ? MOOR_LIST("pull") : NULL));
    folder_order folder = {as_native(box->provider), folder_of(box), order, layout};
    MR_TRY(mr_offload(make_folder, &folder));
    const char *source = order->source ? folder_of(order->source) : NULL;
    if (order->spec->image)
        MR_TRY(mr_image_root_create(folder.folder, source, order, layout));
    else if (source)
        MR_TRY(mr_native_fork(folder.folder, source, order->tenant));
    MR_SCOPE;
    mr_keeper_link *link;
    return order->may_take_layers ? 0 : borrow_link(box, &link);
}

static int native_destroy(const mr_box *box)
{
    const char *folder = folder_of(box);
    if (native_is_elsewhere(box))
        return fail_as_elsewhere(box);
    MR_TRY(mr_keeper_stop(as_native(box->provider)->isolation, folder));
    for (int fd; (fd = take_idle(as_native(box->provider), box->id)) >= 0;)
        mr_close(&fd);
    return mr_native_discard(folder);
}

static void close_idle(void *provider)
{
    for (int i = 0; i < IDLE_LINKS; i++)
        mr_close(&((native_provider *)provider)->idle[i].fd);
}

mr_provider *mr_native_provider(const mr_isolation *isolation, const char *home)
{
    native_provider *native = MR_NEW(native_provider);
    native->isolation = isolation;
    native->home = home;
    native->provider = (mr_provider){
        .name = isolation->name,
        .locate = native_locate,
        .is_elsewhere = native_is_elsewhere,
        .create = native_create,
        .destroy = native_destroy,
        .list = mr_native_list,
        .spawn = native_spawn,
        .run_builtin = native_run_builtin,
        .open = native_open,
        .open_offline = native_open_offline,
        .status = native_status,
        .pause = native_pause,
        .resume = native_resume,
        .wake = native_wake,
        .extend = native_extend,
        .touch = native_touch,
        .end_processes = native_end_processes,
        .honours = MR_HONOURS_TTL | MR_HONOURS_PAUSE_ON_EXPIRY | MR_HONOURS_IDLE_PAUSE |
                   MR_HONOURS_MEMORY | MR_HONOURS_MAX_PROCESSES | MR_HONOURS_CPUS |
                   (isolation == &mr_bubblewrap_isolation ? MR_HONOURS_IMAGE : 0),
        .ports = &mr_gateway_ports,
        .filter = isolation == &mr_bubblewrap_isolation ? &mr_gateway_filter : NULL,
        .layers = isolation == &mr_bubblewrap_isolation ? &mr_native_layers : NULL,
        .links_folder = isolation == &mr_bubblewrap_isolation,
        .has_terminals = true,
        .agents_folder =
            isolation->agents_folder ? isolation->agents_folder : mr_format("%s/agents", home),
    };
    for (int i = 0; i < IDLE_LINKS; i++)
        native->idle[i].fd = -1;
    mr_defer(close_idle, native);
    return &native->provider;
}
