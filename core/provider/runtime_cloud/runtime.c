/* Making, copying and destroying Runtime Cloud's sandboxes. */
#include <stdlib.h>

#include "base/json_write.h"
#include "io/task.h"
#include "provider/cloud/marked.h"
#include "provider/providers.h"
#include "provider/runtime_cloud/api.h"

enum {
    RUNTIME_IDLE_SECONDS = 300,
    FEWEST_IDLE_SECONDS = 60,
    MOST_IDLE_SECONDS = 86400,
    GIBIBYTE = 1 << 30,
    SNAPSHOT_POLL_MS = 200,
    LONGEST_SNAPSHOT_MS = 600000,
};

static int runtime_locate(mr_provider *provider, const char *const *options, const char **site)
{
    MR_TRY(mr_check_provider_options(
        provider, options, MOOR_LIST("api_key", "url", "disk_gb", "max_cost", "secrets")));
    const char *url = mr_map_get(options, "url");
    url = url ? url : mr_getenv("RUNTIME_API_URL");
    MR_TRY(mr_service_url("url", url ? url : "https://api.withruntime.com", site));
    return mr_cloud_take_key(provider, *site, options);
}

/* The members that a create and a fork share. */
static int add_identity(const mr_box *box, const mr_box_order *order, mr_list *members)
{
    const moor_sandbox_spec *spec = order->spec;
    double idle = spec->idle_pause || spec->ttl ? spec->idle_pause : RUNTIME_IDLE_SECONDS;
    if (idle && (idle < FEWEST_IDLE_SECONDS || idle > MOST_IDLE_SECONDS))
        return mr_fail(MOOR_UNSUPPORTED, "idle_pause: Runtime Cloud takes from %d to %d seconds",
                       FEWEST_IDLE_SECONDS, MOST_IDLE_SECONDS);
    mr_list_add(members, mr_json_format("'name':%s,'labels':{%s:%s,%s:%s},'idlePauseSeconds':%d",
                                        mr_cloud_name(box->id), MR_ID_LABEL, box->id,
                                        MR_OWNER_LABEL, order->owner, (int64_t)idle));
    if (spec->ttl)
        mr_list_add(members, mr_json_format("'deleteAfterSeconds':%d",
                                            ((int64_t)(spec->ttl * 1000) + 999) / 1000));
    /* Without a list, it would get all of the project's. */
    const mr_list *secrets = mr_split(mr_text(mr_map_get(spec->options, "secrets")), ',');
    mr_list_add(members, mr_json_format("'secrets':%j", mr_json_strings(mr_items(secrets))));
    return 0;
}

static int add_sizes(const moor_sandbox_spec *spec, mr_list *members)
{
    int64_t cpus = (int64_t)spec->cpus;
    if ((double)cpus != spec->cpus)
        return mr_fail(MOOR_UNSUPPORTED, "cpus: Runtime Cloud takes a whole number");
    if (spec->memory && spec->memory < GIBIBYTE)
        return mr_fail(MOOR_UNSUPPORTED, "memory: Runtime Cloud takes at least 1 GiB");
    const char *disk = mr_map_get(spec->options, "disk_gb");
    char *end = NULL;
    int64_t disk_size = disk ? strtol(disk, &end, 10) : 0;
    if (disk && (*end || disk_size < 1))
        return mr_fail(MOOR_INVALID, "disk_gb: must be a whole number, of at least 1");

    if (cpus)
        mr_list_add(members, mr_json_format("'vcpu':%d", cpus));
    if (spec->memory)
        mr_list_add(members, mr_json_format("'memoryGB':%f", (double)spec->memory / GIBIBYTE));
    if (disk)
        mr_list_add(members, mr_json_format("'diskGB':%d", disk_size));
    return 0;
}

static void add_if_given(mr_list *members, const char *name, const char *text)
{
    if (text)
        mr_list_add(members, mr_json_format("%s:%s", name, text));
}

static const char *first_rules(const mr_box_order *order)
{
    return mr_cloud_network(order) == MOOR_NETWORK_HOST ? "{}" : "{\"allowOutbound\":[]}";
}

static int plan_request(const mr_box *box, const mr_box_order *order, mr_service_request *request)
{
    mr_list *members = mr_list_new();
    MR_TRY(add_identity(box, order, members));
    if (order->source) {
        MR_TRY(mr_runtime_resume(order->source));
    } else {
        MR_TRY(add_sizes(order->spec, members));
        add_if_given(members, "image", order->spec->image);
        add_if_given(members, "from", order->snapshot);
        add_if_given(members, "maxCost", mr_map_get(order->spec->options, "max_cost"));
        mr_list_add(members, mr_json_format("'autoWake':false,'network':%j", first_rules(order)));
    }
    const char *path = order->source ? mr_runtime_path(order->source, ":fork") : "/v2/sandboxes";
    *request = mr_runtime_change(path, mr_json_object(members));
    return 0;
}

static int runtime_create(const mr_box *box, const mr_box_order *order, moor_sandbox_layout *layout)
{
    mr_service_request request = {0};
    MR_TRY(mr_cloud_check(box, order));
    MR_TRY(plan_request(box, order, &request));
    const mr_json *reply = NULL;
    MR_TRY(mr_cloud_call(box, &request, &reply));

    const mr_json *sandbox = order->source ? mr_json_first(mr_json_get(reply, "sandboxes")) : reply;
    layout->reference = mr_json_string(mr_json_get(sandbox, "id"));
    if (!layout->reference)
        return mr_fail(MOOR_UNAVAILABLE, "Runtime Cloud did not name the sandbox");
    mr_box made = *box;
    made.layout = layout;
    MR_TRY(mr_runtime_await(&made));
    if (order->source)
        MR_TRY(mr_runtime_set_rules(&made, first_rules(order)));
    return mr_cloud_finish(box, order, layout);
}

static int runtime_destroy(const mr_box *box)
{
    if (box->layout)
        return mr_cloud_delete(box, "/v2/sandboxes", box->layout->reference);
    MR_TRY(mr_cloud_settle(box));
    const char *name = mr_cloud_name(box->id);
    const char *listing = mr_format("/v2/sandboxes?name=%s", mr_url_escape(name));
    mr_marked named = {"/v2/sandboxes", listing, &mr_runtime_paging, "id", "name", name};
    return mr_marked_delete(box, named, NULL);
}

static const char *runtime_owned_by(const char *owner)
{
    return mr_format("/v2/sandboxes?label=%s",
                     mr_url_escape(mr_format(MR_OWNER_LABEL ":%s", owner)));
}

static int runtime_remove_snapshot(mr_provider *provider, const char *site, const char *reference)
{
    return mr_cloud_delete(&(mr_box){provider, .site = site}, "/v2/snapshots", reference);
}

static int await_snapshot(const mr_box *box, const char *reference)
{
    mr_service_request look = {.path = mr_format("/v2/snapshots/%s", mr_url_escape(reference))};
    for (int64_t due = mr_now() + LONGEST_SNAPSHOT_MS; mr_now() < due;) {
        MR_SCOPE;
        const mr_json *snapshot = NULL;
        MR_TRY(mr_cloud_call(box, &look, &snapshot));
        const char *state = mr_json_string(mr_json_get(snapshot, "state"));
        if (mr_equal(state, "ready"))
            return 0;
        if (!mr_equal(state, "making"))
            break;
        MR_TRY(mr_sleep(SNAPSHOT_POLL_MS));
    }
    MR_TRY(mr_cloud_delete(box, "/v2/snapshots", reference));
    return mr_fail(MOOR_UNAVAILABLE, "Runtime Cloud could not make the snapshot");
}

static int runtime_take_snapshot(const mr_box *box, const char *id, const char **reference)
{
    mr_service_request request = mr_runtime_change(
        mr_runtime_path(box, ":snapshot"), mr_json_format("{'name':%s}", mr_cloud_name(id)));
    const mr_json *snapshot = NULL;
    MR_TRY(mr_runtime_resume(box));
    MR_TRY(mr_cloud_call(box, &request, &snapshot));
    *reference = mr_json_string(mr_json_get(snapshot, "id"));
    return *reference ? await_snapshot(box, *reference)
                      : mr_fail(MOOR_UNAVAILABLE, "Runtime Cloud did not name the snapshot");
}

static int runtime_stay_awake(const mr_box *box, int64_t seconds)
{
    int64_t idle = MR_MIN(seconds + RUNTIME_IDLE_SECONDS, MOST_IDLE_SECONDS);
    mr_service_request request = mr_runtime_change(mr_runtime_path(box, ":update"),
                                                   mr_json_format("{'idlePauseSeconds':%d}", idle));
    return mr_cloud_call(box, &request, NULL);
}

static const char *const runtime_lasting_options[] = {"disk_gb", "max_cost", "secrets", NULL};

mr_provider *mr_runtime_provider(void)
{
    static const mr_snapshot_methods snapshots = {runtime_take_snapshot, runtime_remove_snapshot};
    static const mr_provider methods = {
        .name = "runtime",
        .locate = runtime_locate,
        .lasting_options = runtime_lasting_options,
        .create = runtime_create,
        .destroy = runtime_destroy,
        .status = mr_runtime_status,
        .pause = mr_runtime_pause,
        .resume = mr_runtime_resume,
        .extend = mr_runtime_extend,
        .touch = mr_runtime_touch,
        .honours = MR_HONOURS_IMAGE | MR_HONOURS_TTL | MR_HONOURS_IDLE_PAUSE | MR_HONOURS_MEMORY |
                   MR_HONOURS_CPUS,
        .default_idle_pause = RUNTIME_IDLE_SECONDS,
        .stay_awake = runtime_stay_awake,
        .snapshots = &snapshots,
        .ports = &mr_runtime_ports,
        .filter = &mr_runtime_filter,
        .forks = true,
    };
    static const char *const version[] = {"Runtime-Version: 2026-10-27", NULL};
    static const mr_cloud_api api = {
        .key_variable = "RUNTIME_API_KEY",
        .site_variables = "$RUNTIME_API_URL",
        .commands = &mr_runtime_commands,
        .service = {.headers = version, .fails_late = true},
        .sandboxes = {runtime_owned_by, &mr_runtime_paging, "labels", "id"},
    };
    return mr_cloud_new(&methods, &api);
}
