#include "provider/cloud/cloud.h"

#include <stdio.h>

#include "guest/script.h"
#include "io/task.h"

enum { CLOCK_SKEW_MS = 1000, SETTLE_MS = 1000 };

mr_provider *mr_cloud_new(const mr_remote *methods, const char *key_variable,
                          const char *site_variables)
{
    mr_cloud *cloud = MR_NEW(mr_cloud);
    cloud->remote = *methods;
    cloud->key_variable = key_variable;
    cloud->site_variables = site_variables;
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
                   site, provider->name, own, cloud->site_variables);
}

int mr_cloud_key(mr_provider *provider, const char *site, const char **key)
{
    const mr_cloud *cloud = mr_cloud_of(provider);
    MR_TRY(check_site_is_own(provider, site));
    *key = mr_keyring_find(cloud->keys, site, cloud->key_variable);
    if (*key && **key)
        return 0;
    return mr_fail(MOOR_DENIED, "the provider %s needs an API key: set %s", provider->name,
                   cloud->key_variable);
}

int mr_cloud_take_key(mr_provider *provider, const char *site, const char *const *options)
{
    const char *key;
    mr_keyring_keep(mr_cloud_of(provider)->own_sites, site, "");
    mr_keyring_keep(mr_cloud_of(provider)->keys, site, mr_map_get(options, "api_key"));
    return mr_cloud_key(provider, site, &key);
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
        const mr_remote *remote = &mr_cloud_of(box->provider)->remote;
        moor_exec_result result = {0};
        MR_TRY(remote->run(&made, MOOR_LIST("sh", "-c", mr_sh_cloud_clear), mr_text(""), &result));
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

int mr_cloud_paused(const mr_box *box)
{
    return mr_fail(MOOR_UNAVAILABLE, "sandbox %s/%s is paused", box->provider->name, box->id);
}

int mr_cloud_visit(const mr_cloud_listing *listing, const mr_json *labels, const mr_json *reference)
{
    moor_sandbox_layout layout = {.reference = mr_json_string(reference)};
    mr_box box = {listing->provider, mr_json_string(mr_json_get(labels, MR_ID_LABEL)), &layout,
                  .site = listing->site};
    if (!box.id || !layout.reference ||
        !mr_equal(mr_json_string(mr_json_get(labels, MR_OWNER_LABEL)), listing->owner))
        return 0;
    return listing->visit(&box, listing->arg);
}
