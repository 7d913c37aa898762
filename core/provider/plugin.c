/* A provider of the host's own, which can only run a command to its end. */
#include "base/table.h"
#include "io/task.h"
#include "provider/providers.h"
#include "provider/remote/round_trip.h"

typedef struct {
    mr_remote remote;
    const moor_provider *methods;
    mr_table *connections; /* by sandbox id */
    mr_signal connected;
} plugin_provider;

/* Their addresses are the values in `connections`. */
static char connection_pending, connection_made, creation_unanswered;

static plugin_provider *plugin_of(const mr_box *box)
{
    return MR_OWNER(box->provider, plugin_provider, remote.provider);
}

static moor_sandbox_ref ref_of(const mr_box *box)
{
    return (moor_sandbox_ref){.struct_size = sizeof(moor_sandbox_ref),
                              .id = box->id,
                              .reference = box->layout ? box->layout->reference : NULL};
}

/* Says whether the sandbox can be used without a call of `connect`. */
static void set_connected(const mr_box *box, bool connected)
{
    plugin_provider *plugin = plugin_of(box);
    if (!connected)
        mr_table_remove(plugin->connections, box->id);
    else if (plugin->methods->connect)
        mr_table_set(plugin->connections, box->id, &connection_made);
    mr_signal_raise(&plugin->connected);
}

static int call_connect(void *box)
{
    const moor_provider *methods = plugin_of(box)->methods;
    moor_sandbox_ref ref = ref_of(box);
    return methods->connect(methods->self, &ref);
}

static int connect_once(const mr_box *box)
{
    plugin_provider *plugin = plugin_of(box);
    while (mr_table_get(plugin->connections, box->id) == &connection_pending)
        MR_TRY(mr_signal_wait(&plugin->connected, MR_NEVER));
    if (!plugin->methods->connect || mr_table_get(plugin->connections, box->id))
        return 0;
    mr_table_set(plugin->connections, box->id, &connection_pending);
    int code = mr_scoped(call_connect, (void *)box);
    set_connected(box, code == 0);
    return code;
}

static int plugin_run(const mr_box *box, const char *const *argv, mr_bytes input,
                      moor_exec_result *result)
{
    MR_TRY(connect_once(box));
    const moor_provider *methods = plugin_of(box)->methods;
    moor_sandbox_ref ref = ref_of(box);
    const moor_command *command = MOOR_INIT(moor_command, .sandbox = &ref, .argv = argv,
                                            .input = input.data, .input_size = input.size);
    moor_command_result ended = {.struct_size = sizeof ended};
    MR_TRY(methods->run(methods->self, command, &ended));
    *result = (moor_exec_result){
        .exit_code = ended.exit_code,
        .out = ended.out,
        .out_size = ended.out_size,
        .err = mr_memdup(ended.err, ended.err_size),
        .err_size = ended.err_size,
    };
    return 0;
}

static int check_layout_folder(const char *field, const char *path)
{
    if (path && path[0] == '/')
        return 0;
    return mr_fail(MOOR_PLUGIN, "the layout's %s must be an absolute path, not \"%s\"", field,
                   path ? path : "");
}

typedef struct {
    const mr_box *box;
    const moor_sandbox_spec *spec;
    moor_sandbox_layout *layout;
} create_call;

static int check_layout(void *arg)
{
    const mr_box *box = ((create_call *)arg)->box;
    const moor_sandbox_spec *spec = ((create_call *)arg)->spec;
    const moor_sandbox_layout *layout = box->layout;
    MR_TRY(check_layout_folder("workspace", layout->workspace));
    MR_TRY(check_layout_folder("home", layout->home));
    MR_TRY(check_layout_folder("state", layout->state));
    if (spec->network && layout->network && layout->network != spec->network)
        return mr_fail(MOOR_UNSUPPORTED, "the layout's network is not the one that was asked for");

    set_connected(box, true);
    mr_script probe = {"its first command", mr_sh_remote_probe,
                       MOOR_LIST(layout->workspace, layout->home, layout->state)};
    return mr_remote_ask(box, &probe, NULL);
}

static int plugin_destroy(const mr_box *box)
{
    const moor_provider *methods = plugin_of(box)->methods;
    moor_sandbox_ref ref = ref_of(box);
    int code = methods->destroy(methods->self, &ref);
    /* The sandbox may yet appear, so its record must stay for the reaper. */
    if (mr_table_get(plugin_of(box)->connections, box->id) == &creation_unanswered)
        return mr_fail(MOOR_UNAVAILABLE, "the plug-in's create has not returned");
    if (code && code != MOOR_NOT_FOUND)
        return code;
    set_connected(box, false);
    return 0;
}

static int destroy_unusable(void *box)
{
    return plugin_destroy(box);
}

static int call_create(void *arg)
{
    const create_call *call = arg;
    plugin_provider *plugin = plugin_of(call->box);
    mr_table_set(plugin->connections, call->box->id, &creation_unanswered);
    int code = plugin->methods->create(plugin->methods->self, call->spec, call->layout);
    if (!code || (code != MOOR_CLOSED && !mr_task_check()))
        mr_table_remove(plugin->connections, call->box->id);
    return code;
}

/* The method cannot be interrupted, so a call that is cancelled meanwhile destroys its work. */
static int plugin_create(const mr_box *box, const mr_box_order *order, moor_sandbox_layout *layout)
{
    if (mr_see_through(call_create, &(create_call){box, order->spec, layout})) {
        MR_TRY(mr_task_check()); /* why the call gave up comes before how the wait for it ended */
        return mr_failed()->code;
    }
    mr_box made = {box->provider, box->id, layout};
    int stopped = mr_task_check();
    if (!stopped && mr_scoped(check_layout, &(create_call){&made, order->spec}) == 0)
        return 0;
    /* Nobody else will learn its reference. */
    mr_clean_up(destroy_unusable, &made);
    if (stopped)
        return stopped;
    return mr_explain("cannot use the sandbox that provider %s made", box->provider->name);
}

mr_provider *mr_plugin_provider(const char *name, const moor_provider *methods)
{
    plugin_provider *plugin = MR_NEW(plugin_provider);
    plugin->remote = (mr_remote){
        {.name = mr_strdup(name), .create = plugin_create, .destroy = plugin_destroy},
        .run = plugin_run,
    };
    mr_remote_init(&plugin->remote);
    plugin->methods = methods;
    plugin->connections = mr_table_new();
    return &plugin->remote.provider;
}
