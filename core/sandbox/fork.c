/* Forking a sandbox: the options that make another like it, and what it is then given. */
#include "sandbox/fork.h"

#include "sandbox/changes/baseline.h"
#include "sandbox/origin.h"
#include "sandbox/secrets.h"
#include "sandbox/snapshot/parts.h"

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

/* A copy of an agent would act a second time, and no session would know of it. */
int mr_fork_detach(const mr_sandbox *sandbox, const mr_sandbox *source)
{
    MR_SCOPE;
    mr_script script = {"clearing the fork of its source's work", mr_sh_snapshot_detach,
                        MOOR_LIST(mr_sandbox_mark(source), sandbox->box.layout->state,
                                  mr_baseline_of(sandbox).path,
                                  mr_secrets_path(sandbox, MR_SANDBOX_SECRETS))};
    return mr_sandbox_script(sandbox, &script, NULL);
}

/* They pass straight from one to the other, logins and all, and are kept nowhere. */
static int pass_files(const mr_sandbox *sandbox, const mr_sandbox *source)
{
    MR_SCOPE;
    mr_part from[MR_PART_COUNT], to[MR_PART_COUNT];
    MR_TRY(mr_parts_find(source, NULL, false, from));
    MR_TRY(mr_parts_find(sandbox, NULL, false, to));
    /* An image may have files there that the source has deleted. */
    mr_origin origin;
    MR_TRY(mr_origin_load(source, &origin));
    if (origin.workspace || source->record.image)
        MR_TRY(mr_part_clear(&to[MR_PART_WORKSPACE]));
    for (int i = 0; i < MR_PART_COUNT; i++) {
        MR_SCOPE;
        mr_part_writer *writer = mr_part_writer_new(&to[i]);
        MR_TRY(mr_part_read(&from[i], mr_part_write, writer));
        MR_TRY(mr_part_writer_end(writer));
    }
    return 0;
}

int mr_fork_fill(const mr_sandbox *sandbox, const mr_sandbox *source, bool is_copied)
{
    bool is_whole = is_copied && sandbox->box.provider->forks;
    int64_t saved;
    if (is_whole)
        MR_TRY(mr_fork_detach(sandbox, source));
    if (!is_copied)
        MR_TRY(pass_files(sandbox, source));
    if (!is_whole && mr_length(source->record.secret_names))
        MR_TRY(mr_secrets_copy(source, MR_SANDBOX_SECRETS, sandbox, MR_SANDBOX_SECRETS));
    MR_TRY(mr_secrets_count_saved(source, &saved));
    return saved ? mr_secrets_inherit(sandbox, source, "") : 0;
}
