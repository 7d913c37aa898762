/* Making, copying and destroying E2B's sandboxes. */
#include "base/json_write.h"
#include "io/retry.h"
#include "provider/e2b/control.h"
#include "provider/e2b/envd.h"
#include "provider/e2b/network.h"
#include "provider/providers.h"

enum { E2B_IDLE_SECONDS = 900, CREATE_TRIES = 4, CREATE_PAUSE_MS = 500 };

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

static int delete_if_there(const mr_box *box, const char *folder, const char *name)
{
    mr_service_request request = {"DELETE", mr_format("/%s/%s", folder, mr_url_escape(name))};
    int code = mr_e2b_call(box, &request, NULL, NULL);
    return code == MOOR_NOT_FOUND ? 0 : code;
}

static int e2b_remove_snapshot(mr_provider *provider, const char *site, const char *reference)
{
    return delete_if_there(&(mr_box){provider, .site = site}, "templates", reference);
}

/* A second snapshot of one name takes the place of the first, so it is safe to ask again. */
static int e2b_take_snapshot(const mr_box *box, const char *id, const char **reference)
{
    MR_TRY(mr_e2b_resume(box));
    const mr_json *reply = NULL;
    mr_service_request request = {"POST", mr_e2b_path(box, "/snapshots"),
                                  mr_json_format("{'name':%s}", mr_cloud_name(id)),
                                  .repeatable = true, .work_ms = MR_E2B_WORK_MS};
    MR_TRY(mr_e2b_call(box, &request, NULL, &reply));
    *reference = mr_json_string(mr_json_get(reply, "snapshotID"));
    return *reference ? 0 : mr_fail(MOOR_UNAVAILABLE, "E2B did not name the snapshot");
}

typedef struct {
    const char *id;
    mr_buf *references;
} made_search;

/* What is found may be deleted, so the service's filter is not relied on. */
static int note_if_made(const mr_json *sandbox, void *arg)
{
    const made_search *search = arg;
    const char *reference = mr_json_string(mr_json_get(sandbox, "sandboxID"));
    const char *id = mr_json_string(mr_json_at(sandbox, "metadata." MR_ID_LABEL));
    if (reference && mr_equal(id, search->id))
        mr_buf_add(search->references, reference, strlen(reference) + 1);
    return 0;
}

/* All that E2B has for this box: there may be several, if a request to create it was repeated. */
static int find_made(const mr_box *box, const char *const **references)
{
    made_search search = {box->id, mr_buf_new()};
    MR_TRY(mr_e2b_each(box, MR_ID_LABEL, box->id, note_if_made, &search));
    *references = mr_items(mr_split(mr_buf_bytes(search.references), '\0'));
    return 0;
}

static int delete_made(const mr_box *box, const char *spared)
{
    const char *const *references = NULL;
    MR_TRY(find_made(box, &references));
    MR_EACH (const char, reference, references)
        if (!mr_equal(reference, spared))
            MR_TRY(delete_if_there(box, "sandboxes", reference));
    return 0;
}

/* Older servers ignore the key, so after a failure the sandbox is looked for by its label. */
static int request_sandbox(const mr_box *box, const char *body, const char **reference)
{
    mr_service_request request = {"POST", "/v2/sandboxes", body,
                                  .headers =
                                      MOOR_LIST(mr_format("Idempotency-Key: %s", mr_random_id())),
                                  .work_ms = MR_E2B_WORK_MS};
    mr_retry retry = mr_retry_begin();
    for (int tries = 1;; tries++) {
        mr_http *http = NULL;
        const mr_json *reply = NULL;
        int code = mr_e2b_call(box, &request, &http, &reply);
        *reference = mr_json_string(mr_json_get(reply, "sandboxID"));
        if (!code && *reference)
            return tries == 1 ? 0 : delete_made(box, *reference);
        if (!code)
            code = mr_fail(MOOR_UNAVAILABLE, "E2B did not name the sandbox");
        if ((http && !mr_http_may_have_acted(http)) || code != MOOR_UNAVAILABLE ||
            !mr_failed()->retryable || tries == CREATE_TRIES)
            return code;

        const char *const *made = NULL;
        MR_TRY(mr_retry_after(&retry, mr_backoff(tries, CREATE_PAUSE_MS, MR_NEVER)));
        MR_TRY(find_made(box, &made));
        *reference = *made;
        if (*reference)
            return delete_made(box, *reference);
    }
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
    const char *body = describe_order(box, order, template, like.public_ports);
    MR_TRY(request_sandbox(box, body, &layout->reference));
    return mr_cloud_finish(box, order, layout);
}

/* E2B refuses to delete a fork's snapshot while some other sandbox still rests on it. */
static int e2b_destroy(const mr_box *box)
{
    if (box->layout)
        MR_TRY(delete_if_there(box, "sandboxes", box->layout->reference));
    MR_TRY(mr_cloud_settle(box));
    MR_TRY(delete_made(box, NULL));
    int code = delete_if_there(box, "templates", mr_cloud_name(box->id));
    return code == MOOR_INVALID || code == MOOR_DENIED ? 0 : code;
}

static int visit_e2b_sandbox(const mr_json *sandbox, void *listing)
{
    return mr_cloud_visit(listing, mr_json_get(sandbox, "metadata"),
                          mr_json_get(sandbox, "sandboxID"));
}

static int e2b_list(mr_provider *provider, const char *site, const char *owner,
                    mr_box_visitor visit, void *arg)
{
    return mr_e2b_each(&(mr_box){provider, .site = site}, MR_OWNER_LABEL, owner, visit_e2b_sandbox,
                       &(mr_cloud_listing){provider, site, owner, visit, arg});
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
        .list = e2b_list,
        .status = mr_e2b_status,
        .pause = mr_e2b_pause,
        .resume = mr_e2b_resume,
        .extend = mr_e2b_extend,
        .touch = mr_e2b_touch,
        .honours =
            MR_HONOURS_IMAGE | MR_HONOURS_TTL | MR_HONOURS_PAUSE_ON_EXPIRY | MR_HONOURS_IDLE_PAUSE,
        .default_idle_pause = E2B_IDLE_SECONDS,
        .snapshots = &snapshots,
        .ports = &mr_e2b_ports,
        .filter = &mr_e2b_filter,
        .forks = true,
    };
    return mr_cloud_new(&(mr_remote){methods, .run = mr_envd_run}, "E2B_API_KEY",
                        "$E2B_API_URL, $E2B_DOMAIN and $E2B_SANDBOX_URL");
}
