/* Forking a sandbox: the options that make another like it. */
#include "sandbox/origin.h"
#include "sandbox/snapshot/snapshot.h"

/* A default stays one, so that agents may add their hosts, but not where it could mean more. */
static moor_network network_of_fork(const mr_sandbox *source, const char *provider)
{
    bool by_default =
        !source->record.network_chosen && mr_equal(provider, source->box.provider->name);
    return by_default ? 0 : source->record.layout->network;
}

/* It carries the sandbox's own secrets, but no session's. */
int mr_sandbox_fork(const mr_sandbox *source, const moor_fork_options *options, moor_sandbox *out)
{
    mr_origin origin;
    MR_TRY(mr_origin_load(source, &origin));
    const mr_sandbox_record *record = &source->record;
    const char *provider = options->provider ? options->provider : source->box.provider->name;
    moor_sandbox_options like = {
        .provider = provider,
        .provider_options = options->provider_options,
        .mounts = record->mounts,
        .env = record->env,
        .network = network_of_fork(source, provider),
        .allow_hosts = record->allow_hosts,
        .key = options->key,
        .tenant = record->tenant,
        .labels = record->labels,
        .ttl = record->ttl,
        .on_expiry = record->on_expiry,
        .idle_pause = record->idle_pause,
        .image = record->image,
        .memory = record->memory,
        .max_processes = record->max_processes,
        .cpus = record->cpus,
        .workspace = origin.workspace,
        .on_progress = options->on_progress,
        .payload = options->payload,
    };
    return mr_sandbox_create(source->client, &like, source, out);
}
