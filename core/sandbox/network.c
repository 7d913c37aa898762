/*
 * Allow-lists. The provider enforces them, and the record shows them. A new list is stored before
 * the provider is told, so that the next host can finish a change that was cut short.
 */
#include "sandbox/network.h"

#include "gateway/gateway.h"
#include "interface/network.h"
#include "sandbox/origin.h"
#include "store/lease.h"

static int check_hosts(const char *const *hosts)
{
    if (mr_length(hosts) > MR_ALLOW_MAX)
        return mr_fail(MOOR_LIMIT, "allow_hosts: has more than %d entries", MR_ALLOW_MAX);
    MR_EACH (const char, host, hosts) {
        const char *problem = mr_hosts_parse(host, &(mr_hosts){0});
        if (problem)
            return mr_fail(MOOR_INVALID, "allow_hosts: \"%.100s\": %s", host, problem);
    }
    return 0;
}

static int check_can_filter(const mr_provider *provider, moor_network network)
{
    if (!provider->filter)
        return mr_fail(MOOR_UNSUPPORTED,
                       "the provider %s cannot enforce an allow-list, or keep keys outside",
                       provider->name);
    if (network == MOOR_NETWORK_HOST && !provider->filter->narrows)
        return mr_fail(MOOR_INVALID,
                       "a sandbox with the host's network has no allow-list, and no keys outside");
    return 0;
}

bool mr_network_wants_list(const moor_sandbox_options *options)
{
    return options->network == MOOR_NETWORK_ALLOW_LIST || mr_length(options->allow_hosts) ||
           mr_length(options->keys);
}

int mr_network_check(const mr_provider *provider, const moor_sandbox_options *options)
{
    if (!mr_network_wants_list(options))
        return 0;
    MR_TRY(check_can_filter(provider, options->network));
    if (options->network == MOOR_NETWORK_NONE || options->network == MOOR_NETWORK_HOST)
        return mr_fail(MOOR_INVALID, "network: %s cannot be given with allow_hosts or keys",
                       mr_enum_name(&mr_network_type, (int)options->network));
    if (mr_length(options->keys) && !provider->filter->hold_key)
        return mr_fail(MOOR_UNSUPPORTED, "keys: the provider %s cannot keep keys outside",
                       provider->name);
    MR_TRY(check_hosts(options->allow_hosts));
    return mr_api_keys_check(options->keys);
}

static void record_list(mr_sandbox *sandbox, const char *const *hosts)
{
    moor_sandbox_layout *layout = mr_copy(&mr_sandbox_layout_type, sandbox->box.layout);
    layout->network = mr_length(hosts) ? MOOR_NETWORK_ALLOW_LIST : MOOR_NETWORK_NONE;
    sandbox->box.layout = sandbox->record.layout = layout;
    sandbox->record.allow_hosts = hosts;
}

/* One host at a time tells the provider, or the list that it heard last might not be the last. */
static int take_turn_at_list(const mr_sandbox *sandbox, mr_sandbox **now)
{
    MR_TRY(mr_lease_hold(sandbox->client->store, mr_format("network/%s", sandbox->id)));
    return mr_sandbox_find(sandbox->client, sandbox->id, now);
}

/* A list that the provider refuses is given up, with `*refusal` filled in. Part may have been
 * taken. */
static int enforce_next_list(mr_sandbox *sandbox, mr_failure *refusal)
{
    const mr_filter_methods *filter = sandbox->box.provider->filter;
    mr_sandbox_record *record = &sandbox->record;
    int code = filter->allow(&sandbox->box, record->next_hosts);
    if (code == MOOR_UNAVAILABLE)
        return code;
    if (code) {
        *refusal = *mr_failed();
        if (record->layout->network != MOOR_NETWORK_HOST)
            filter->allow(&sandbox->box, record->allow_hosts);
    } else {
        record_list(sandbox, record->next_hosts);
    }
    MR_TRY(mr_task_check());
    record->has_next_hosts = false;
    record->next_hosts = NULL;
    return mr_sandbox_save_record(sandbox);
}

int mr_network_finish(const mr_sandbox *sandbox)
{
    MR_SCOPE;
    mr_sandbox *now;
    MR_TRY(take_turn_at_list(sandbox, &now));
    int code = now->record.has_next_hosts ? enforce_next_list(now, MR_NEW(mr_failure)) : 0;
    return code == MOOR_CONFLICT ? 0 : code;
}

static int change_list(mr_sandbox *sandbox, const char *const *hosts)
{
    MR_SCOPE;
    mr_sandbox *now;
    mr_failure *refusal = MR_NEW(mr_failure);
    MR_TRY(take_turn_at_list(sandbox, &now));
    if (now->version != sandbox->version)
        return 0;
    now->record.network_chosen = sandbox->record.network_chosen;
    now->record.has_next_hosts = true;
    now->record.next_hosts = hosts;
    int code = mr_sandbox_save_record(now);
    code = code ? code : enforce_next_list(now, refusal);
    if (refusal->code)
        return mr_fail_as(refusal);
    if (!code)
        sandbox->version = now->version;
    return code == MOOR_CONFLICT ? 0 : code;
}

int mr_network_apply(mr_sandbox *sandbox, const char *const *hosts, const char *const *more)
{
    const char *const *all = mr_union(hosts, more);
    MR_TRY(check_can_filter(sandbox->box.provider, sandbox->box.layout->network));
    MR_TRY(check_hosts(all));
    /* One that is being created is nobody else's yet, and goes if its creator dies. */
    MR_TRY(sandbox->record.status == MOOR_SANDBOX_STATUS_CREATING
               ? sandbox->box.provider->filter->allow(&sandbox->box, all)
               : change_list(sandbox, all));
    record_list(sandbox, all);
    return 0;
}

int mr_network_set_up(mr_sandbox *sandbox, const moor_sandbox_options *options)
{
    sandbox->record.network_chosen = options->network != 0;
    if (!mr_network_wants_list(options))
        return 0;
    MR_TRY(mr_network_apply(sandbox, options->allow_hosts, NULL));
    return mr_api_keys_hold(sandbox, options->keys);
}

static int replace_list(mr_sandbox *sandbox, const void *hosts)
{
    bool is_first = mr_length(hosts) && !mr_length(sandbox->record.allow_hosts);
    sandbox->record.network_chosen |= mr_length(hosts) == 0;
    MR_TRY(mr_network_apply(sandbox, hosts, NULL));
    return is_first ? mr_origin_renew_agents(sandbox) : 0; /* they know of no proxy */
}

int mr_sandbox_set_network(mr_client *client, const moor_sandbox *self,
                           const moor_network_options *options)
{
    return mr_sandbox_amend(client, self->id, replace_list, options->allow_hosts);
}

bool mr_allow_list_covers(const char *const *list, const char *host)
{
    mr_hosts entry, wanted;
    mr_hosts_parse_one(host, 443, &wanted);
    MR_EACH (const char, text, list)
        if (!mr_hosts_parse(text, &entry) && mr_hosts_cover(&entry, &wanted))
            return true;
    return false;
}

static int extend_list(mr_sandbox *sandbox, const void *hosts)
{
    const mr_sandbox_record *record = &sandbox->record;
    mr_list *missing = mr_list_new();
    MR_EACH (const char, host, hosts)
        if (!mr_allow_list_covers(record->allow_hosts, host))
            mr_list_add(missing, host);
    if (missing->count && record->network_chosen)
        return mr_fail(MOOR_INVALID,
                       "the sandbox %s %s; "
                       "allow that, or create it with no --network or with --network host",
                       mr_length(record->allow_hosts) ? "may not reach" : "has no network to reach",
                       mr_join(mr_items(missing), ", "));
    return mr_network_apply(sandbox, record->allow_hosts, mr_items(missing));
}

int mr_network_require(const mr_sandbox *sandbox, const char *const *hosts)
{
    return mr_sandbox_amend(sandbox->client, sandbox->id, extend_list, hosts);
}

int mr_sandbox_refusals(const mr_sandbox *sandbox, moor_refusal_callback each, void *payload)
{
    MR_TRY(check_can_filter(sandbox->box.provider, 0));
    if (!sandbox->box.provider->filter->refusals)
        return mr_fail(MOOR_UNSUPPORTED, "the provider %s does not say what it refused",
                       sandbox->box.provider->name);
    return sandbox->box.provider->filter->refusals(&sandbox->box, 0, each, payload);
}
