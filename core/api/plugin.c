#include "api/plugin.h"

/* How every plug-in's table begins. */
typedef struct {
    size_t struct_size;
    void *self;
} plugin_table;

typedef struct {
    moor_client *client;
    const mr_interface *interface;
    const plugin_table *table; /* the host's */
    bool narrow;
} host_plugin;

static const plugin_table *relay_table(const mr_call *call, const mr_interface *interface,
                                       const plugin_table *table)
{
    MR_WITHIN(&call->client->plugins);
    host_plugin *plugin = MR_NEW(host_plugin);
    *plugin =
        (host_plugin){call->client, interface, mr_copy(interface->table, table), call->narrow};

    plugin_table *relays = mr_copy(interface->table, table);
    relays->self = plugin;
    for (const mr_method *method = interface->methods; method->name; method++)
        if (MR_MEMBER(mr_function, table, method))
            MR_MEMBER(mr_function, relays, method) = method->relay;
    return relays;
}

void mr_call_relay_plugins(mr_call *call)
{
    for (const mr_field *field = call->operation->arguments.fields; field->name; field++) {
        for (const mr_interface *interface = mr_interfaces; interface->table; interface++) {
            if (field->type != interface->table || mr_field_is_unset(field, call->args))
                continue;
            const plugin_table **member = &MR_MEMBER(const plugin_table *, call->args, field);
            *member = relay_table(call, interface, *member);
        }
    }
}

static int refuse_result(const mr_method *method)
{
    mr_failed()->code = MOOR_PLUGIN;
    return mr_explain("the result of the plug-in's %s", method->name);
}

int mr_plugin_call(void *self, int index, const void *args, void *result)
{
    const host_plugin *plugin = self;
    const mr_method *method = &plugin->interface->methods[index];
    mr_message *message = mr_message_new(plugin->client, NULL, MOOR_MESSAGE_PLUGIN, plugin->narrow);
    message->public.id = (uintptr_t)plugin->table->self;
    message->public.name = method->name;
    message->method = method;
    message->table = plugin->table;
    MR_TRY(mr_message_exchange(message, method->args, args));

    if (!plugin->narrow) {
        if (message->error)
            return mr_fail_with(message->error);
        if (result)
            memcpy(result, message->reply, method->result->size);
        return 0;
    }
    const mr_json *json = NULL;
    MR_TRY(mr_message_read_reply(message, &json));
    if (!result)
        return 0;
    void *decoded = mr_alloc(method->result->size);
    if (mr_decode(method->result, json, message->reply_bytes, decoded))
        return refuse_result(method);
    mr_copy_into(method->result, result, decoded);
    return 0;
}

static int invoke_method(mr_message *message)
{
    const mr_method *method = message->method;
    void *result = method->result ? mr_alloc(method->result->size) : NULL;
    if (result)
        memcpy(result, &method->result->size, sizeof(size_t));

    int code = method->invoke(message->table, message->items->items[0], result);
    if (code && !mr_failed()->code)
        return moor_plugin_fail(code, mr_format("the plug-in's %s failed", method->name));
    if (code)
        return mr_failed()->code;
    if (result && mr_import(method->result, result))
        return refuse_result(method);
    MR_WITHIN(&message->arena);
    message->reply = result ? mr_copy(method->result, result) : NULL;
    return 0;
}

static int serve_method(void *arg)
{
    mr_message *message = arg;
    if (invoke_method(message)) {
        moor_error view = mr_failure_view(mr_failed());
        MR_WITHIN(&message->arena);
        message->error = mr_copy(&mr_error_type, &view);
    }
    return 0;
}

void mr_plugin_serve(mr_message *message)
{
    static const moor_error no_memory = {.code = MOOR_NO_MEMORY, .message = "out of memory"};
    if (mr_enter(serve_method, message, NULL))
        message->error = &no_memory;
    mr_message_return(message);
}

typedef struct {
    size_t size;
    void *memory;
} plugin_allocation;

static int allocate_for_plugin(void *arg)
{
    plugin_allocation *wanted = arg;
    wanted->memory = mr_alloc(wanted->size);
    return 0;
}

void *moor_plugin_alloc(size_t size)
{
    plugin_allocation wanted = {size, NULL};
    if (mr_context_current())
        mr_protect(allocate_for_plugin, &wanted);
    return wanted.memory;
}

int moor_plugin_fail(int code, const char *message)
{
    if (!mr_enum_name(&mr_error_code_type, code))
        code = MOOR_PLUGIN;
    return mr_context_current() ? mr_fail(code, "%s", message ? message : "it failed") : code;
}
