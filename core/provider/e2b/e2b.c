/* Making, copying and destroying E2B's sandboxes. */
#include "provider/e2b/e2b.h"

#include "base/json_write.h"
#include "provider/cloud/marked.h"
#include "provider/providers.h"

enum { E2B_IDLE_SECONDS = 900 };

static const mr_paging e2b_paging = {.parameter = "nextToken", .header = "X-Next-Token"};

static const char *e2b_setting(const char *const *options, const char *name, const char *variable)
{
    const char *given = mr_map_get(options, name);
    return given ? given : mr_getenv(variable);
}

static int e2b_locate(mr_provider *provider, const char *const *options, const char **site)
{
    MR_TRY(mr_check_provider_options(
        provider, options, MOOR_LIST("api_key", "domain", "url", "sandbox_url", "public_ports")));
    const char *public_ports = mr_map_get(options, "public_ports");
    if (public_ports && !mr_contains(MOOR_LIST("true", "false"), public_ports))
        return mr_fail(MOOR_INVALID, "public_ports: must be true or false");
    const char *domain = e2b_setting(options, "domain", "E2B_DOMAIN");
    domain = domain ? domain : "e2b.app";
    if (!*domain || domain[strspn(domain, "abcdefghijklmnopqrstuvwxyz0123456789.-")])
        return mr_fail(MOOR_INVALID, "domain: must be a name in lower case, such as e2b.app");

    const char *api = e2b_setting(options, "url", "E2B_API_URL");
    const char *gateway = e2b_setting(options, "sandbox_url", "E2B_SANDBOX_URL");
    MR_TRY(mr_service_url("url", api ? api : mr_format("https://api.%s", domain), &api));
    if (gateway)
        MR_TRY(mr_service_url("sandbox_url", gateway, &gateway));
    *site = mr_join(MOOR_LIST(api, domain, gateway), " ");
    return mr_cloud_take_key(provider, *site, options);
}

static int e2b_remove_snapshot(mr_provider *provider, const char *site, const char *reference)
{
    return mr_cloud_delete(&(mr_box){provider, .site = site}, "/templates", reference);
}

/* A second snapshot of one name takes the place of the first, so it is safe to ask again. */
static int e2b_take_snapshot(const mr_box *box, const char *id, const char **reference)
{
    MR_TRY(mr_e2b_resume(box));
    const mr_json *reply = NULL;
    mr_service_request request = {"POST", mr_e2b_path(box, "/snapshots"),
                                  mr_json_format("{'name':%s}", mr_cloud_name(id)),
                                  .repeatable = true, .work_ms = MR_E2B_WORK_MS};
    MR_TRY(mr_cloud_call(box, &request, &reply));
    *reference = mr_json_string(mr_json_get(reply, "snapshotID"));
    return *reference ? 0 : mr_fail(MOOR_UNAVAILABLE, "E2B did not name the snapshot");
}

/* Paused ones too. The filter is itself a query, sent as one value. */
static const char *labelled(const char *label, const char *value)
{
    const char *filter = mr_url_escape(mr_format("%s=%s", label, mr_url_escape(value)));
    return mr_format("/v2/sandboxes?state=running%%2Cpaused&metadata=%s", filter);
}

static const char *e2b_owned_by(const char *owner)
{
    return labelled(MR_OWNER_LABEL, owner);
}

/* There may be several, since older servers ignore the key that makes a request safe to repeat. */
static mr_marked made_for(const mr_box *box)
{
    return (mr_marked){"/sandboxes", labelled(MR_ID_LABEL, box->id), &e2b_paging,
                       "sandboxID",  "metadata." MR_ID_LABEL,        box->id};
}

static const char *describe_order(const mr_box *box, const mr_box_order *order,
                                  const char *template, bool public_ports)
{
    const moor_sandbox_spec *spec = order->spec;
    double period = spec->ttl ? spec->ttl : spec->idle_pause ? spec->idle_pause : E2B_IDLE_SECONDS;
    int64_t seconds = ((int64_t)(period * 1000) + 999) / 1000;
    const char *metadata =
        mr_json_format("{%s:%s,%s:%s,%s:'%d'}", MR_ID_LABEL, box->id, MR_OWNER_LABEL, order->owner,
                       spec->ttl ? MR_E2B_TTL_LABEL : MR_E2B_IDLE_LABEL, seconds);
    const char *network = mr_json_format(
        "{'allowPublicTraffic':%j,'denyOut':[%j]}", public_ports ? "true" : "false",
        mr_cloud_network(order) == MOOR_NETWORK_HOST ? "" : "\"" MR_E2B_EVERYWHERE "\"");
    bool pauses = !spec->ttl || spec->on_expiry == MOOR_EXPIRY_PAUSE;
    return mr_json_format(
        "{'templateID':%s,'timeout':%d,'autoPause':%j,'metadata':%j,'network':%j}", template,
        seconds, pauses ? "true" : "false", metadata, network);
}

/*
 * E2B's own fork cannot label its copy, so one whose reply was lost could never be found. A fork
 * starts from a snapshot instead, which is named after it.
 */
static int e2b_create(const mr_box *box, const mr_box_order *order, moor_sandbox_layout *layout)
{
    const moor_sandbox_spec *spec = order->spec;
    MR_TRY(mr_cloud_check(box, order));
    if (spec->ttl && spec->idle_pause)
        return mr_fail(MOOR_UNSUPPORTED,
                       "idle_pause: an E2B sandbox has one timer, and ttl takes it");
    const char *template = order->snapshot ? order->snapshot : spec->image ? spec->image : "base";
    mr_e2b_state like = {.public_ports =
                             mr_equal(mr_map_get(spec->options, "public_ports"), "true")};
    if (order->source) {
        MR_TRY(mr_e2b_look(order->source, &like));
        MR_TRY(e2b_take_snapshot(order->source, box->id, &template));
    }
    mr_service_request request = {
        "POST", "/v2/sandboxes", describe_order(box, order, template, like.public_ports),
        .headers = MOOR_LIST(mr_format("Idempotency-Key: %s", mr_random_id())),
        .work_ms = MR_E2B_WORK_MS};
    MR_TRY(mr_marked_make(box, made_for(box), &request, &layout->reference));
    return mr_cloud_finish(box, order, layout);
}

/* E2B refuses to delete a fork's snapshot while some other sandbox still rests on it. */
static int e2b_destroy(const mr_box *box)
{
    if (box->layout)
        MR_TRY(mr_cloud_delete(box, "/sandboxes", box->layout->reference));
    MR_TRY(mr_cloud_settle(box));
    MR_TRY(mr_marked_delete(box, made_for(box), NULL));
    int code = mr_cloud_delete(box, "/templates", mr_cloud_name(box->id));
    return code == MOOR_INVALID || code == MOOR_DENIED ? 0 : code;
}

static const char *const e2b_lasting_options[] = {"public_ports", NULL};

mr_provider *mr_e2b_provider(void)
{
    static const mr_snapshot_methods snapshots = {e2b_take_snapshot, e2b_remove_snapshot};
    static const mr_provider methods = {
        .name = "e2b",
        .locate = e2b_locate,
        .lasting_options = e2b_lasting_options,
        .create = e2b_create,
        .destroy = e2b_destroy,
        .status = mr_e2b_status,
        .pause = mr_e2b_pause,
        .resume = mr_e2b_resume,
        .extend = mr_e2b_extend,
        .touch = mr_e2b_touch,
        .honours =
            MR_HONOURS_IMAGE | MR_HONOURS_TTL | MR_HONOURS_PAUSE_ON_EXPIRY | MR_HONOURS_IDLE_PAUSE,
        .default_idle_pause = E2B_IDLE_SECONDS,
        .stay_awake = mr_e2b_stay_awake,
        .snapshots = &snapshots,
        .ports = &mr_e2b_ports,
        .filter = &mr_e2b_filter,
        .forks = true,
    };
    static const mr_cloud_api api = {
        .key_variable = "E2B_API_KEY",
        .site_variables = "$E2B_API_URL, $E2B_DOMAIN and $E2B_SANDBOX_URL",
        .commands = &mr_envd_commands,
        .service.secret_header = "X-API-Key",
        .sandboxes = {e2b_owned_by, &e2b_paging, "metadata", "sandboxID"},
    };
    return mr_cloud_new(&methods, &api);
}
