/* From the values in a request to those of the C API. */
#include <pthread.h>
#include <sodium.h>

#include "base/clock.h"
#include "plugins.h"
#include "runner.h"

const mr_json *argument(const call *c, size_t index)
{
    const mr_json *value = mr_json_first(mr_json_get(c->request, "arguments"));
    while (value && index--)
        value = value->next;
    return value;
}

const mr_json *option(const call *c, const char *name)
{
    return mr_json_get(mr_json_get(c->request, "options"), name);
}

const mr_json *unmarked(const mr_json *value)
{
    return mr_json_get(value, "value");
}

double deadline(const call *c)
{
    return mr_json_float(mr_json_get(c->request, "deadline"));
}

mr_bytes to_text(const mr_json *value)
{
    return value ? value->text : (mr_bytes){0};
}

mr_bytes to_bytes(const mr_json *value)
{
    if (!value)
        return (mr_bytes){0};
    mr_bytes hex = to_text(unmarked(value));
    char *data = mr_alloc(hex.size / 2 + 1);
    sodium_hex2bin((unsigned char *)data, hex.size / 2, hex.data, hex.size, NULL, NULL, NULL);
    return (mr_bytes){data, hex.size / 2};
}

int64_t to_time(const mr_json *value)
{
    int64_t time = 0;
    return value && mr_time_parse(mr_json_string(unmarked(value)), &time) ? time : 0;
}

int to_enum(const mr_type *type, const mr_json *value)
{
    return mr_enum_value(type, mr_json_string(unmarked(value)));
}

const void *to_map(const mr_json *value)
{
    mr_list *entries = mr_list_new();
    MR_JSON_EACH (entry, unmarked(value))
        mr_list_add(entries, mr_format("%s=%s", entry->key.data, mr_json_string(entry)));
    return value ? mr_items(entries) : NULL;
}

const void *to_string(const mr_json *value)
{
    return mr_json_string(value);
}

const void *to_list(const void *(*to_item)(const mr_json *), const mr_json *value)
{
    mr_list *items = mr_list_new();
    MR_JSON_EACH (item, value)
        mr_list_add(items, to_item(item));
    return value ? mr_items(items) : NULL;
}

/* A copy that lasts as long as the process, as a plug-in must outlast its client. */
static void *keep(const void *data, size_t size)
{
    static mr_arena *kept;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    void *copy;
    pthread_mutex_lock(&mutex);
    {
        MR_WITHIN(&kept);
        copy = mr_memdup(data, size);
    }
    pthread_mutex_unlock(&mutex);
    return copy;
}

const void *to_provider(const mr_json *value)
{
    if (!value)
        return NULL;
    mr_bytes root = to_text(unmarked(value));
    moor_provider provider = folder_provider(keep(root.data, root.size));
    return keep(&provider, sizeof provider);
}

static int echo_call(void *self, const moor_tool_request *request, moor_tool_result *result)
{
    (void)self;
    result->text = request->arguments;
    return strstr(request->arguments, "fail") ? moor_plugin_fail(MOOR_PLUGIN, "told to fail") : 0;
}

const void *to_tool(const mr_json *value)
{
    static const moor_tool echo = {sizeof echo, NULL, echo_call};
    return value ? &echo : NULL;
}

/* A runner has no descriptors to serve on, so no scenario has a use for one. */
const void *to_session_maker(const mr_json *value)
{
    (void)value;
    return NULL;
}

static int note_outage(void *path, const moor_outage *outage)
{
    FILE *file = fopen(path, "w");
    return file && fputs(outage->url, file) >= 0 && fclose(file) == 0 ? 0 : MOOR_PLUGIN;
}

const void *to_restart_hook(const mr_json *value)
{
    if (!value)
        return NULL;
    const char *path = mr_format("%s/restarted", to_text(unmarked(value)).data);
    moor_restart_hook hook = {sizeof hook, (void *)keep(path, strlen(path)), note_outage};
    return keep(&hook, sizeof hook);
}

const void *to_store_driver(const mr_json *value)
{
    moor_store_driver driver;
    return value && table_store_open(":memory:", &driver) ? keep(&driver, sizeof driver) : NULL;
}
