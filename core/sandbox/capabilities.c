/* What a provider can do, read off its optional methods and its declarations. */
#include "sandbox/lifecycle.h"

static const char *const *capabilities_of(const mr_provider *provider)
{
    const struct {
        const char *name;
        bool present;
    } known[] = {
        {"pause", provider->pause},
        {"idle_pause", provider->honours & MR_HONOURS_IDLE_PAUSE},
        {"ttl", provider->honours & MR_HONOURS_TTL},
        {"pause_on_expiry", provider->honours & MR_HONOURS_PAUSE_ON_EXPIRY},
        {"image", provider->honours & MR_HONOURS_IMAGE},
        {"memory", provider->honours & MR_HONOURS_MEMORY},
        {"max_processes", provider->honours & MR_HONOURS_MAX_PROCESSES},
        {"cpus", provider->honours & MR_HONOURS_CPUS},
        {"terminals", provider->has_terminals},
        {"calls", provider->calls},
        {"ports", provider->ports},
        {"allow_list", provider->filter},
        {"native_snapshots", provider->snapshots},
    };
    mr_list *names = mr_list_new();
    for (size_t i = 0; i < MR_COUNT(known); i++)
        if (known[i].present)
            mr_list_add(names, known[i].name);
    return mr_items(names);
}

int mr_require_capability(const mr_provider *provider, const char *name)
{
    MR_SCOPE;
    const char *const *capabilities = capabilities_of(provider);
    if (mr_contains(capabilities, name))
        return 0;
    return mr_fail(MOOR_UNSUPPORTED, "%s: the provider %s lacks this capability (it has %s)", name,
                   provider->name, *capabilities ? mr_join(capabilities, ", ") : "none");
}

int mr_client_providers(mr_client *client, moor_provider_info_callback each, void *payload)
{
    /* By index, since the list may grow while the callback waits. */
    for (size_t i = 0; i < client->providers->count; i++) {
        MR_SCOPE;
        const mr_provider *provider = client->providers->items[i];
        moor_provider_info info = {.name = provider->name,
                                   .capabilities = capabilities_of(provider)};
        MR_TRY(each(&info, payload));
    }
    return 0;
}
