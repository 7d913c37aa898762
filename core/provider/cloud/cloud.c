#include "provider/cloud/cloud.h"

#include <stdio.h>

#include "guest/script.h"
#include "io/task.h"

enum { CLOCK_SKEW_MS = 1000, SETTLE_MS = 1000, MOST_PAGES = 10000 };

static int cloud_run(const mr_box *box, const char *const *argv, mr_bytes input,
                     moor_exec_result *result)
{
    return mr_exec_once(mr_cloud_of(box->provider)->api.commands, box, argv, input, result);
}

typedef struct {
    mr_box at; /* with only a provider and a site */
    const char *owner;
    mr_box_visitor visit;
    void *arg;
} cloud_listing;

static int visit_if_owned(const mr_json *item, void *arg)
{
    const cloud_listing *listing = arg;
    const mr_cloud_api *api = &mr_cloud_of(listing->at.provider)->api;
    const mr_json *labels = mr_json_get(item, api->sandboxes.labels);
    const char *reference = mr_json_string(mr_json_get(item, api->sandboxes.id));
    moor_sandbox_layout layout = {.reference = reference};
    mr_box box = {listing->at.provider, mr_json_string(mr_json_get(labels, MR_ID_LABEL)), &layout,
                  .site = listing->at.site};
    bool is_owned = mr_equal(mr_json_string(mr_json_get(labels, MR_OWNER_LABEL)), listing->owner);
    return is_owned && box.id && reference ? listing->visit(&box, listing->arg) : 0;
}

static int cloud_list(mr_provider *provider, const char *site, const char *owner,
                      mr_box_visitor visit, void *arg)
{
    const mr_cloud_api *api = &mr_cloud_of(provider)->api;
    cloud_listing listing = {{provider, .site = site}, owner, visit, arg};
    return mr_cloud_each(&listing.at, api->sandboxes.owned_by(owner), api->sandboxes.paging,
                         visit_if_owned, &listing);
}

mr_provider *mr_cloud_new(const mr_provider *methods, const mr_cloud_api *api)
{
    mr_cloud *cloud = MR_NEW(mr_cloud);
    cloud->remote = (mr_remote){*methods, .run = cloud_run};
    cloud->remote.provider.list = cloud_list;
    cloud->api = *api;
    cloud->keys = mr_keyring_new();
    cloud->own_sites = mr_keyring_new();
    cloud->addresses = mr_keyring_new();
    mr_remote_init(&cloud->remote);
    return &cloud->remote.provider;
}

/* Whoever can write to the store could otherwise have the key sent to them. */
static int check_site_is_own(mr_provider *provider, const char *site)
{
    const mr_cloud *cloud = mr_cloud_of(provider);
    const char *own = NULL;
    if (mr_keyring_find(cloud->own_sites, site, NULL))
        return 0;
    MR_TRY(provider->locate(provider, NULL, &own));
    if (mr_equal(site, own))
        return 0;
    return mr_fail(MOOR_DENIED,
                   "the store names \"%.300s\" as the site at %s, but this host's key is for "
                   "\"%.300s\": if you trust it, name it in %s",
                   site, provider->name, own, cloud->api.site_variables);
}

int mr_cloud_service(const mr_box *box, mr_service *service)
{
    const mr_cloud *cloud = mr_cloud_of(box->provider);
    MR_TRY(check_site_is_own(box->provider, box->site));
    *service = cloud->api.service;
    service->url = mr_memdup(box->site, strcspn(box->site, " "));
    service->secret = mr_keyring_find(cloud->keys, box->site, cloud->api.key_variable);
    if (service->secret && *service->secret)
        return 0;
    return mr_fail(MOOR_DENIED, "the provider %s needs an API key: set %s", box->provider->name,
                   cloud->api.key_variable);
}

int mr_cloud_take_key(mr_provider *provider, const char *site, const char *const *options)
{
    mr_keyring_keep(mr_cloud_of(provider)->own_sites, site, "");
    mr_keyring_keep(mr_cloud_of(provider)->keys, site, mr_map_get(options, "api_key"));
    return mr_cloud_service(&(mr_box){provider, .site = site}, &(mr_service){0});
}

int mr_cloud_call(const mr_box *box, const mr_service_request *request, const mr_json **reply)
{
    mr_service service;
    MR_TRY(mr_cloud_service(box, &service));
    return mr_service_call(&service, request, NULL, reply);
}

int mr_cloud_each(const mr_box *box, const char *path, const mr_paging *paging,
                  int (*visit)(const mr_json *item, void *arg), void *arg)
{
    MR_SCOPE;
    mr_service service;
    MR_TRY(mr_cloud_service(box, &service));
    mr_buf *query = mr_buf_new();
    for (int pages = 1; pages <= MOST_PAGES; pages++) {
        MR_SCOPE;
        mr_http *http = NULL;
        const mr_json *reply = NULL;
        mr_service_request request = {.path = mr_format("%s%s", path, query->data)};
        MR_TRY(mr_service_call(&service, &request, &http, &reply));
        const mr_json *items = paging->items && mr_json_is(reply, MR_JSON_OBJECT)
                                   ? mr_json_get(reply, paging->items)
                                   : reply;
        if (!mr_json_is(items, MR_JSON_ARRAY))
            return mr_fail(MOOR_UNAVAILABLE, "%s: the reply has no list", mr_http_endpoint(http));
        int count = 0;
        for (const mr_json *item = items->first; item; item = item->next, count++)
            MR_TRY(visit(item, arg));
        const char *cursor = NULL;
        if (paging->member)
            cursor = mr_json_string(mr_json_get(reply, paging->member));
        else if (paging->header)
            cursor = mr_http_header(http, paging->header);
        else if (count && count == paging->size)
            cursor = mr_format("%d", pages * count);
        if (!cursor || !*cursor)
            return 0;
        mr_buf_resize(query, 0);
        mr_buf_printf(query, "%c%s=%s", strchr(path, '?') ? '&' : '?', paging->parameter,
                      mr_url_escape(cursor));
    }
    return mr_fail(MOOR_LIMIT, "%s: the listing has over %d pages", service.url, MOST_PAGES);
}

int mr_cloud_delete(const mr_box *box, const char *path, const char *id)
{
    MR_SCOPE;
    mr_service_request request = {"DELETE", mr_format("%s/%s", path, mr_url_escape(id))};
    int code = mr_cloud_call(box, &request, NULL);
    return code == MOOR_NOT_FOUND ? 0 : code;
}

const char *mr_cloud_name(const char *id)
{
    return mr_format("moorage-%s", id);
}

int mr_cloud_check(const mr_box *box, const mr_box_order *order)
{
    if (mr_length(order->spec->mounts))
        return mr_fail(MOOR_UNSUPPORTED, "mounts: the sandboxes of %s are on other machines",
                       box->provider->name);
    return 0;
}

/* A copy has the results of its source's latest calls, and those may hold a session's secrets. */
int mr_cloud_finish(const mr_box *box, const mr_box_order *order, moor_sandbox_layout *layout)
{
    mr_box made = *box;
    made.layout = layout;
    layout->network = mr_cloud_network(order);
    if (order->source) {
        moor_exec_result result = {0};
        MR_TRY(cloud_run(&made, MOOR_LIST("sh", "-c", mr_sh_cloud_clear), mr_text(""), &result));
        MR_TRY(mr_script_outcome("clearing the fork", &result));
    }
    return mr_remote_prepare(box, NULL, layout);
}

int mr_cloud_settle(const mr_box *box)
{
    return box->layout ? 0 : mr_sleep(SETTLE_MS);
}

moor_network mr_cloud_network(const mr_box_order *order)
{
    bool is_closed = order->filtered || order->spec->network == MOOR_NETWORK_NONE;
    return is_closed ? MOOR_NETWORK_NONE : MOOR_NETWORK_HOST;
}

mr_memo *mr_memo_of(const mr_box *box)
{
    mr_cloud *cloud = mr_cloud_of(box->provider);
    for (size_t i = 0; i < MR_MIN(cloud->memos_made, (size_t)MR_MEMO_COUNT); i++)
        if (mr_equal(cloud->memos[i].id, box->id))
            return &cloud->memos[i];
    mr_memo *memo = &cloud->memos[cloud->memos_made++ % MR_MEMO_COUNT];
    *memo = (mr_memo){0};
    snprintf(memo->id, sizeof memo->id, "%s", box->id);
    return memo;
}

bool mr_pause_was_asked(const mr_box *box)
{
    mr_memo *memo = mr_memo_of(box);
    if (mr_wall_time() + CLOCK_SKEW_MS < memo->awake_until)
        memo->awake_until = MR_NEVER;
    return memo->awake_until == MR_NEVER;
}

int mr_cloud_gone(const mr_box *box)
{
    return mr_fail(MOOR_NOT_FOUND, "sandbox %s/%s is gone from its service", box->provider->name,
                   box->id);
}

int mr_cloud_wake(const mr_box *box, mr_attempt *attempt)
{
    const char *refusal = mr_strdup(mr_failed()->message);
    mr_box_state state = {0};
    MR_TRY(box->provider->status(box, &state));
    if (state.status == MOOR_SANDBOX_STATUS_GONE)
        return mr_cloud_gone(box);
    if (state.status == MOOR_SANDBOX_STATUS_PAUSED && box->passive) {
        mr_pause_was_asked(box);
        attempt->hopeless = true;
        return mr_fail(MOOR_UNAVAILABLE, "sandbox %s/%s is paused", box->provider->name, box->id);
    }
    if (state.status == MOOR_SANDBOX_STATUS_PAUSED)
        MR_TRY(box->provider->resume(box));
    return mr_fail(MOOR_UNAVAILABLE, "%s", refusal);
}
