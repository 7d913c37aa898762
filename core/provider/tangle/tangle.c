/* Making, copying and destroying Tangle's sandboxes. */
#include "base/json_write.h"
#include "provider/cloud/marked.h"
#include "provider/providers.h"
#include "provider/tangle/json_object.h"
#include "provider/tangle/service_calls.h"

#define DEFAULT_URL "https://sandbox.tangle.tools"
#define SANDBOXES_PATH "/v1/sandboxes"
#define FIRST_SANDBOXES SANDBOXES_PATH "?limit=100"

enum { CREATE_WORK_MS = 150000, VISIBLE_WITHIN_MS = 120000, VISIBLE_PAUSE_MS = 500 };

static const mr_paging sandbox_pages = {"sandboxes", "offset", .size = 100};

static const char *const number_options[] = {"max_lifetime", "idle_timeout", "disk_gb", NULL};

static int check_tangle_options(const mr_provider *provider, const char *const *options)
{
    MR_TRY(mr_check_provider_options(provider, options,
                                     MOOR_LIST("url", "api_key", "direct", "backend",
                                               "max_lifetime", "idle_timeout", "disk_gb")));
    const char *direct = mr_map_get(options, "direct");
    if (direct && !mr_contains(MOOR_LIST("true", "false"), direct))
        return mr_fail(MOOR_INVALID, "provider_options: direct must be true or false");
    MR_EACH (const char, name, number_options) {
        const char *value = mr_map_get(options, name);
        if (value && (*value < '1' || value[strspn(value, "0123456789")]))
            return mr_fail(MOOR_INVALID, "provider_options: %s must be a whole number above 0",
                           name);
    }
    return 0;
}

static int tangle_locate(mr_provider *provider, const char *const *options, const char **site)
{
    MR_TRY(check_tangle_options(provider, options));
    const char *url = mr_map_get(options, "url");
    url = url ? url : mr_getenv("TANGLE_SANDBOX_BASE_URL");
    MR_TRY(mr_service_url("provider_options: url", url ? url : DEFAULT_URL, site));
    return mr_cloud_take_key(provider, *site, options);
}

/* Tangle has no idempotency key, so there may be several. */
static mr_marked sandboxes_named_for(const mr_box *box)
{
    return (mr_marked){SANDBOXES_PATH, FIRST_SANDBOXES, &sandbox_pages,
                       "sandbox.id",   "name",          mr_cloud_name(box->id)};
}

/* Its listing has no filter. */
static const char *tangle_owned_by(const char *owner)
{
    (void)owner;
    return FIRST_SANDBOXES;
}

/* A snapshot's reference is the id of its sandbox, a space, and its own. */
static const char *sandbox_of_snapshot(const char *reference, const char **snapshot)
{
    size_t size = strcspn(reference, " ");
    *snapshot = mr_trim(mr_text(reference + size));
    return mr_memdup(reference, size);
}

static const char *quoted_or_null(const char *text)
{
    return mr_json_format("%s", text);
}

static mr_members describe_wanted(const mr_box *box, const mr_box_order *order)
{
    const moor_sandbox_spec *spec = order->spec;
    mr_members wanted = mr_members_new(), resources = mr_members_new();
    mr_members_set(wanted, "name", quoted_or_null(mr_cloud_name(box->id)));
    mr_members_set(
        wanted, "metadata",
        mr_json_format("{%s:%s,%s:%s}", MR_ID_LABEL, box->id, MR_OWNER_LABEL, order->owner));
    if (spec->cpus > 0)
        mr_members_set(resources, "cpuCores", mr_json_format("%f", spec->cpus));
    if (spec->memory)
        mr_members_set(resources, "memoryMB", mr_json_format("%d", spec->memory >> 20));
    mr_members_set(resources, "diskGB", mr_map_get(spec->options, "disk_gb"));
    mr_members_set(wanted, "resources", mr_members_text(resources));
    return wanted;
}

static int order_sandbox(const mr_box *box, const mr_box_order *order, const char **id)
{
    const char *const *options = order->spec->options;
    const char *backend = mr_map_get(options, "backend"), *snapshot = NULL;
    const char *source = order->snapshot ? sandbox_of_snapshot(order->snapshot, &snapshot) : NULL;
    mr_members wanted = describe_wanted(box, order);
    mr_members_set(wanted, "environment", quoted_or_null(order->spec->image));
    if (mr_cloud_network(order) != MOOR_NETWORK_HOST)
        mr_members_set(wanted, "egressPolicy", MR_TANGLE_BLOCKED);
    mr_members_set(wanted, "backend", backend ? mr_json_format("{'type':%s}", backend) : NULL);
    mr_members_set(wanted, "maxLifetimeSeconds", mr_map_get(options, "max_lifetime"));
    mr_members_set(wanted, "idleTimeoutSeconds", mr_map_get(options, "idle_timeout"));
    mr_members_set(wanted, "fromSnapshot", quoted_or_null(snapshot));
    mr_members_set(wanted, "fromSandboxId", quoted_or_null(source));
    mr_service_request request = {"POST", SANDBOXES_PATH, mr_members_text(wanted),
                                  .work_ms = CREATE_WORK_MS};
    return mr_marked_make(box, sandboxes_named_for(box), &request, id);
}

static int tangle_create(const mr_box *box, const mr_box_order *order, moor_sandbox_layout *layout)
{
    const char *id = NULL;
    MR_TRY(mr_cloud_check(box, order));
    MR_TRY(order_sandbox(box, order, &id));

    bool direct = mr_equal(mr_map_get(order->spec->options, "direct"), "true");
    layout->reference = mr_format("%s%s", direct ? MR_TANGLE_DIRECT : "", id);
    mr_box made = *box;
    made.layout = layout;
    MR_TRY(mr_tangle_start(&made));
    if (mr_cloud_network(order) != MOOR_NETWORK_HOST)
        MR_TRY(mr_tangle_filter.allow(&made, NULL));
    return mr_cloud_finish(box, order, layout);
}

/* Its name also finds a double that came late. */
static int tangle_destroy(const mr_box *box)
{
    MR_SCOPE;
    bool is_known = box->layout && box->layout->reference;
    if (is_known)
        MR_TRY(mr_cloud_delete(box, SANDBOXES_PATH, mr_tangle_id(box)));
    MR_TRY(mr_cloud_settle(box));
    mr_list *ids = mr_list_new();
    int code = mr_marked_find(box, sandboxes_named_for(box), ids);
    MR_EACH (const char, id, mr_items(ids))
        MR_TRY(mr_cloud_delete(box, SANDBOXES_PATH, id));
    return is_known ? 0 : code;
}

static int tangle_status(const mr_box *box, mr_box_state *state)
{
    MR_SCOPE;
    return mr_tangle_look(box, state, NULL);
}

/* A snapshot can be used only once it is listed. */
static int take_snapshot(const mr_box *box, const char *id, const char **reference)
{
    static const mr_paging one_page = {"snapshots"};
    const char *path = mr_tangle_path(box, "/snapshots"), *made = NULL;
    mr_marked tagged = {path, path, &one_page, "snapshotId", "tags", mr_cloud_name(id)};
    mr_service_request request = {"POST", path, mr_json_format("{'tags':[%s]}", tagged.mark),
                                  .work_ms = MR_TANGLE_SLOW_MS};
    MR_TRY(mr_tangle_start(box));
    MR_TRY(mr_marked_make(box, tagged, &request, &made));
    *reference = mr_format("%s %s", mr_tangle_id(box), made);
    for (int64_t due = mr_now() + VISIBLE_WITHIN_MS; mr_now() < due;) {
        MR_SCOPE;
        mr_list *listed = mr_list_new();
        if (!mr_marked_find(box, tagged, listed) && listed->count)
            return 0;
        MR_TRY(mr_sleep(VISIBLE_PAUSE_MS));
    }
    return mr_fail(MOOR_UNAVAILABLE, "Tangle never listed the snapshot %s", made);
}

static int remove_snapshot(mr_provider *provider, const char *site, const char *reference)
{
    MR_SCOPE;
    const char *snapshot = NULL, *sandbox = sandbox_of_snapshot(reference, &snapshot);
    const char *path = mr_format(SANDBOXES_PATH "/%s/snapshots", mr_url_escape(sandbox));
    return mr_cloud_delete(&(mr_box){provider, .site = site}, path, snapshot);
}

static const char *const tangle_lasting_options[] = {"direct",       "backend", "max_lifetime",
                                                     "idle_timeout", "disk_gb", NULL};

mr_provider *mr_tangle_provider(void)
{
    static const mr_snapshot_methods snapshots = {take_snapshot, remove_snapshot};
    static const mr_provider methods = {
        .name = "tangle",
        .locate = tangle_locate,
        .lasting_options = tangle_lasting_options,
        .create = tangle_create,
        .destroy = tangle_destroy,
        .status = tangle_status,
        .honours = MR_HONOURS_IMAGE | MR_HONOURS_MEMORY | MR_HONOURS_CPUS,
        .snapshots = &snapshots,
        .ports = &mr_tangle_ports,
        .filter = &mr_tangle_filter,
        .calls = &mr_tangle_calls,
    };
    static const mr_cloud_api api = {
        .key_variable = "TANGLE_API_KEY",
        .site_variables = "$TANGLE_SANDBOX_BASE_URL",
        .commands = &mr_tangle_commands,
        .sandboxes = {tangle_owned_by, &sandbox_pages, "metadata", "id"},
    };
    return mr_cloud_new(&methods, &api);
}
