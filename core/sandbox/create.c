/* Creating a sandbox, so that a host's death at any step leaves nothing half-made in use. */
#include "image/image.h"
#include "sandbox/environment.h"
#include "sandbox/fork.h"
#include "sandbox/identity.h"
#include "sandbox/lifecycle.h"
#include "sandbox/network.h"
#include "sandbox/placement.h"
#include "sandbox/sites.h"
#include "sandbox/snapshot/by_provider.h"
#include "sandbox/snapshot/snapshot.h"
#include "sandbox/workspace/folder.h"
#include "sandbox/workspace/found_files.h"
#include "sandbox/workspace/manifest.h"
#include "sandbox/workspace/toolchains.h"
#include "sandbox/workspace/workspace.h"
#include "store/identity.h"
#include "store/lease.h"

typedef struct {
    mr_sandbox sandbox;
    const moor_sandbox_options *options;
    moor_sandbox_spec spec;
    mr_origin origin;
    mr_workspace workspace;
    const mr_sandbox *source; /* of a fork */
    mr_snapshot *snapshot;
    int64_t key_version;
    bool finished;
    bool overtaken; /* by another host with the same key, so it must start again */
} sandbox_creation;

static int check_options(sandbox_creation *creation)
{
    const moor_sandbox_options *options = creation->options;
    MR_TRY(mr_check_variables(options->env, "env"));
    MR_TRY(mr_plan_lifecycle(creation->sandbox.box.provider, options, &creation->spec));
    MR_TRY(mr_network_check(creation->sandbox.box.provider, options));
    if (options->copy && options->from_snapshot)
        return mr_fail(MOOR_INVALID, "from_snapshot: cannot be given with copy");
    if (mr_length(options->include) && !options->copy)
        return mr_fail(MOOR_INVALID, "include: needs copy, the folder to bring the files from");
    if (options->from_snapshot)
        MR_TRY(mr_snapshot_fetch(creation->sandbox.client, options->from_snapshot, options->tenant,
                                 &creation->snapshot));
    if (creation->snapshot && !options->tenant)
        creation->sandbox.record.tenant = creation->snapshot->info.tenant;
    if (options->copy)
        MR_TRY(mr_folder_check(options->copy));
    MR_TRY(mr_manifest_check_needs(creation->workspace.manifest, creation->workspace.secrets));
    mr_list *mounts = mr_list_new();
    mr_toolchains **toolchains = &creation->workspace.toolchains;
    MR_TRY(mr_toolchains_find(creation->sandbox.box.provider, options, toolchains));
    if (*toolchains)
        mr_list_extend(mounts, mr_items((*toolchains)->mounts));
    mr_list_extend(mounts, options->mounts);
    return mr_mounts_resolve(mr_items(mounts), &creation->spec.mounts);
}

/* A fork was made from all that its source was. */
static int trace_origin(sandbox_creation *creation)
{
    const moor_sandbox_options *options = creation->options;
    mr_origin *origin = &creation->origin;
    if (creation->source) {
        MR_TRY(mr_origin_load(creation->source, origin));
        origin->source = creation->source->id;
        origin->taken = mr_wall_time();
        origin->key_hosts = NULL;
    } else {
        *origin = (mr_origin){.include = options->include,
                              .is_whole = true,
                              .snapshot = options->from_snapshot,
                              .network = options->network,
                              .allow_hosts = options->allow_hosts};
    }
    if (creation->snapshot) {
        origin->folder = creation->snapshot->info.folder;
        origin->source = creation->snapshot->info.sandbox;
        origin->taken = creation->snapshot->info.created;
    }
    origin->workspace = options->workspace;
    origin->options =
        mr_variables_merge(origin->options, mr_identity_digests(options, &creation->workspace));
    if (!options->copy)
        return 0;
    mr_folder *folder;
    MR_TRY(mr_folder_open(creation->sandbox.client, options->copy, &folder));
    origin->folder = folder->path;
    return mr_folder_old_commit(folder, &origin->commit);
}

/* The record comes before the sandbox, so that there is never one that nobody knows of. */
static int record_intent(sandbox_creation *creation)
{
    mr_sandbox *sandbox = &creation->sandbox;
    const moor_record_write *writes[4] = {
        mr_record_write(&mr_sandbox_kind, sandbox->id, 0, &sandbox->record),
        mr_origin_write(sandbox, &creation->origin, 0),
    };
    if (sandbox->record.key_id)
        writes[2] = mr_record_write(&mr_key_kind, sandbox->record.key_id, creation->key_version,
                                    &(mr_key_record){sandbox->id});
    sandbox->version = writes[0]->version;
    return mr_store_commit(sandbox->client->store, &(moor_commit){.writes = writes});
}

static int save_record(mr_sandbox *sandbox)
{
    int code = mr_sandbox_save_record(sandbox);
    if (code == MOOR_CONFLICT)
        return mr_fail(MOOR_CONFLICT, "sandbox %s was destroyed during its set-up", sandbox->id);
    return code;
}

/* A fork that names no other provider or options stays at its source's site, with its options. */
static bool stays_with_source(const sandbox_creation *creation)
{
    return creation->source && creation->source->box.provider == creation->sandbox.box.provider &&
           !mr_length(creation->options->provider_options);
}

static bool is_forked_by_provider(const sandbox_creation *creation)
{
    const mr_provider *provider = creation->sandbox.box.provider;
    return (provider->forks || provider->layers) && stays_with_source(creation);
}

static int choose_site(sandbox_creation *creation)
{
    mr_provider *provider = creation->sandbox.box.provider;
    mr_sandbox_record *record = &creation->sandbox.record;
    if (stays_with_source(creation)) {
        record->site = creation->source->record.site;
        creation->spec.options = creation->source->record.provider_options;
    } else if (provider->locate) {
        MR_TRY(provider->locate(provider, creation->spec.options, &record->site));
    }
    record->provider_options = mr_lasting_options(provider, creation->spec.options);
    creation->sandbox.box.site = record->site;
    return 0;
}

/* The user or the image has named the workspace, so it may have files already. */
static bool has_chosen_workspace(const sandbox_creation *creation)
{
    const mr_box *box = &creation->sandbox.box;
    return creation->options->workspace ||
           (box->provider->layers && !mr_equal(box->layout->workspace, MR_DEFAULT_WORKSPACE));
}

/* Other sandboxes may come to share these, so nothing else is written in its folders first. */
static int bring_first_files(sandbox_creation *creation)
{
    const moor_sandbox_options *options = creation->options;
    mr_sandbox *sandbox = &creation->sandbox;
    MR_TRY(mr_secrets_report_short(options->secrets, NULL, &creation->workspace.progress));
    if (mr_length(options->secrets))
        MR_TRY(mr_secrets_save(sandbox, MR_SANDBOX_SECRETS, options->secrets));
    if (creation->source)
        return mr_fork_fill(sandbox, creation->source, is_forked_by_provider(creation));
    if (creation->snapshot)
        return mr_snapshot_restore(sandbox, creation->snapshot, &creation->workspace.progress);
    if (options->copy)
        return mr_workspace_copy(&creation->workspace);
    return has_chosen_workspace(creation) ? mr_workspace_adopt(sandbox) : 0;
}

/* The network comes after the first files, since taking layers restarts what holds the keys. */
static int set_up(sandbox_creation *creation)
{
    const moor_sandbox_options *options = creation->options;
    mr_sandbox *sandbox = &creation->sandbox;
    if (!mr_workspace_has_steps(&creation->workspace) && !options->toolchains &&
        !creation->source && !creation->snapshot && !has_chosen_workspace(creation) &&
        !mr_length(options->secrets))
        return mr_network_set_up(sandbox, options);
    MR_TRY(save_record(sandbox)); /* a successor needs the reference to destroy it */
    mr_sandbox_keep_alive(sandbox);
    MR_TRY(bring_first_files(creation));
    MR_TRY(mr_network_set_up(sandbox, options));
    if (creation->source)
        MR_TRY(mr_api_keys_inherit(sandbox, creation->source));
    if (creation->workspace.toolchains)
        MR_TRY(mr_toolchains_enable(creation->workspace.toolchains, sandbox));
    return mr_workspace_fill(&creation->workspace);
}

static int erase_unfinished(void *sandbox)
{
    return mr_sandbox_erase(sandbox);
}

/*
 * A site that cannot be reached, as with a mistyped address, would leave a record that nothing can
 * remove. If the sandbox exists after all, the reaper will find it there. A folder on this
 * machine is no such site, and its record is the only sure way back to it.
 */
static int remove_unfinished(void *arg)
{
    const mr_sandbox *sandbox = arg;
    int code = mr_sandbox_remove(sandbox);
    const mr_provider *provider = sandbox->box.provider;
    if (code && !sandbox->box.layout && provider->list && !provider->is_elsewhere)
        mr_clean_up(erase_unfinished, arg); /* afresh, since a silent site uses up the time */
    return code;
}

static void undo_creation(void *resource)
{
    sandbox_creation *creation = resource;
    if (!creation->finished)
        mr_clean_up(remove_unfinished, &creation->sandbox);
}

const char *mr_creation_lease(const char *id)
{
    return mr_format("create/%s", id);
}

static int build(sandbox_creation *creation)
{
    const moor_sandbox_options *options = creation->options;
    mr_sandbox *sandbox = &creation->sandbox;
    mr_provider *provider = sandbox->box.provider;
    MR_TRY(check_options(creation));
    MR_TRY(trace_origin(creation));
    sandbox->record.mounts = creation->spec.mounts;
    mr_box_order order = {&creation->spec,
                          .progress = creation->workspace.progress,
                          .filtered = mr_network_wants_list(options),
                          .workspace = creation->origin.workspace,
                          .folder = creation->origin.folder,
                          .tenant = sandbox->record.tenant,
                          .may_take_layers =
                              provider->layers && (options->copy || creation->snapshot)};
    if (creation->snapshot && creation->snapshot->info.native) {
        const moor_snapshot_info *info = &creation->snapshot->info;
        MR_TRY(mr_native_check(info, provider, options));
        order.snapshot = info->native->reference;
        sandbox->record.image = info->native->image;
    }
    MR_TRY(choose_site(creation));
    if (creation->source)
        MR_TRY(mr_report(&order.progress, "fork", mr_format("Copying %s", creation->source->id)));
    if (is_forked_by_provider(creation))
        order.source = &creation->source->box;
    if (provider->list) {
        MR_TRY(mr_store_identity(sandbox->client->store, &order.owner));
        MR_TRY(mr_site_remember(sandbox->client->store, &sandbox->box));
    }
    MR_SCOPE;
    MR_TRY(mr_lease_hold(sandbox->client->store, mr_creation_lease(sandbox->id)));
    mr_defer(undo_creation, creation);
    MR_TRY(record_intent(creation));

    moor_sandbox_layout *layout = MR_NEW(moor_sandbox_layout);
    int code = provider->create(&sandbox->box, &order, layout);
    if (code == MOOR_UNSUPPORTED && options->toolchains)
        return mr_explain("with toolchains, which need mounts");
    MR_TRY(code);
    sandbox->box.layout = sandbox->record.layout = layout;
    if (order.workspace)
        MR_TRY(mr_workspace_place(sandbox, order.workspace,
                                  options->copy || creation->snapshot || creation->source));
    MR_TRY(set_up(creation));
    sandbox->record.status = MOOR_SANDBOX_STATUS_RUNNING;
    MR_TRY(save_record(sandbox));
    creation->finished = true;
    return 0;
}

/* `*out` is NULL if the key has no sandbox. */
static int find_by_key(sandbox_creation *creation, mr_sandbox **out)
{
    mr_client *client = creation->sandbox.client;
    mr_key_record key = {0};
    MR_TRY(mr_record_load(client->store, &mr_key_kind, creation->sandbox.record.key_id, &key,
                          &creation->key_version));
    int code = key.sandbox ? mr_sandbox_find(client, key.sandbox, out) : MOOR_NOT_FOUND;
    if (!code && (code = mr_sandbox_check_expiry(*out)) == MOOR_NOT_FOUND)
        creation->key_version = 0; /* the key went with it */
    if (code == MOOR_NOT_FOUND)
        *out = NULL;
    return code == MOOR_NOT_FOUND ? 0 : code;
}

static bool is_set_up(const mr_sandbox *sandbox)
{
    return sandbox && sandbox->record.status != MOOR_SANDBOX_STATUS_CREATING;
}

/* Its creator has lost the lease, but may only have been frozen. This stops it from finishing. */
static int clear_abandoned(sandbox_creation *creation, mr_sandbox *found)
{
    int code = mr_sandbox_save_record(found);
    creation->overtaken = code == MOOR_CONFLICT;
    creation->key_version = 0;
    MR_TRY(code);
    /* One that is elsewhere is left for the reaper of its own machine to find. */
    return mr_box_is_elsewhere(&found->box) ? mr_sandbox_erase(found) : mr_sandbox_remove(found);
}

static int resume_or_build(sandbox_creation *creation)
{
    mr_sandbox *found;
    const mr_lease *lease = NULL;
    MR_TRY(find_by_key(creation, &found));
    if (!is_set_up(found)) {
        MR_TRY(mr_lease_claim(creation->sandbox.client->store,
                              mr_format("key/%s", creation->sandbox.record.key_id), &lease));
        MR_TRY(find_by_key(creation, &found));
    }
    if (is_set_up(found)) {
        creation->sandbox.id = found->id;
        return mr_identity_resume(found, creation->options, &creation->workspace, creation->source);
    }
    if (found)
        MR_TRY(clear_abandoned(creation, found));
    int code = build(creation);
    creation->overtaken = code && mr_lease_was_lost(lease);
    return code;
}

/* Gives the options in their one spelling, and how they would fill a workspace. */
static int read_options(const moor_sandbox_options *given, moor_sandbox_options **out,
                        mr_workspace *workspace)
{
    const moor_manifest *manifest;
    MR_TRY(mr_check_variables(given->secrets, "secrets"));
    MR_TRY(mr_manifest_resolve(given->manifest, given->manifest_file, &manifest));
    moor_sandbox_options *options = *out = (void *)mr_memdup(given, sizeof *given);
    options->env = mr_variables_merge(manifest->env, given->env);
    options->secrets = mr_manifest_other_secrets(manifest, given->secrets);
    *workspace = (mr_workspace){.progress = {options->on_progress, options->payload},
                                .copy = options->copy,
                                .include = options->include,
                                .manifest = manifest,
                                .setup = options->setup,
                                .secrets = given->secrets,
                                .mask = mr_mask_new(given->secrets)};
    MR_TRY(mr_mask_refuse_map(workspace->mask, "env", options->env));
    MR_TRY(mr_mask_refuse_map(workspace->mask, "labels", options->labels));
    return given->workspace ? mr_place_check("workspace", given->workspace, &options->workspace)
                            : 0;
}

static int check_needs(const mr_provider *provider, const moor_sandbox_options *options)
{
    MR_EACH (const char, name, options->needs)
        MR_TRY(mr_require_capability(provider, name));
    return 0;
}

/* To a provider that fetches images itself, `oci:x` is a name like any other. */
static const moor_sandbox_options *with_absolute_image(const mr_provider *provider,
                                                       const moor_sandbox_options *given)
{
    if (!given->image || !provider->layers)
        return given;
    moor_sandbox_options *options = (void *)mr_memdup(given, sizeof *given);
    options->image = mr_image_absolute(given->image);
    return options;
}

static int try_to_create(mr_client *client, const moor_sandbox_options *given,
                         const mr_sandbox *source, sandbox_creation *creation)
{
    moor_sandbox_options *options = NULL;
    mr_workspace workspace;
    mr_provider *provider;
    const char *provider_name = given->provider ? given->provider : "bubblewrap";
    if (given->image) {
        MR_TRY(mr_find_provider(client, provider_name, &provider));
        given = with_absolute_image(provider, given);
    }
    MR_TRY(read_options(given, &options, &workspace));
    options->provider = provider_name;
    if (options->from_snapshot)
        mr_snapshot_defaults(client, given->provider, options);
    MR_TRY(mr_find_provider(client, options->provider, &provider));
    MR_TRY(check_needs(provider, options));
    const char *id = mr_random_id();
    mr_sandbox_record record = {
        .status = MOOR_SANDBOX_STATUS_CREATING,
        .env = options->env,
        .secret_names = source ? source->record.secret_names : mr_map_names(options->secrets),
        .key = options->key,
        .tenant = options->tenant,
        .created = mr_wall_time(),
        .labels = options->labels,
        .ttl = options->ttl,
        .idle_pause = options->idle_pause,
        .on_expiry = options->on_expiry,
        .image = options->image,
        .memory = options->memory,
        .max_processes = options->max_processes,
        .cpus = options->cpus,
        .key_id = options->key ? mr_key_id(provider->name, given, workspace.manifest) : NULL,
    };
    *creation = (sandbox_creation){
        .sandbox =
            {client, mr_format("%s/%s", provider->name, id), {provider, id, NULL}, record, 0},
        .options = options,
        .spec = {.id = id, .options = options->provider_options, .network = options->network},
        .source = source,
        .workspace = workspace,
    };
    creation->workspace.sandbox = &creation->sandbox;
    int code = options->key ? resume_or_build(creation) : build(creation);
    return code ? mr_mask_failure(workspace.mask) : 0;
}

int mr_sandbox_create(mr_client *client, const moor_sandbox_options *given,
                      const mr_sandbox *source, moor_sandbox *out)
{
    mr_arena **result_scope = mr_scope_here();
    for (;;) {
        MR_SCOPE;
        sandbox_creation *creation = MR_NEW(sandbox_creation);
        int code = try_to_create(client, given, source, creation);
        MR_WITHIN(result_scope);
        if (!code)
            out->id = mr_strdup(creation->sandbox.id);
        if (!creation->overtaken)
            return code;
    }
}

int mr_sandbox_reuse(mr_client *client, const char *id, const moor_sandbox_options *given)
{
    moor_sandbox_options *options = NULL;
    mr_workspace workspace;
    mr_sandbox *sandbox;
    MR_TRY(read_options(given, &options, &workspace));
    MR_TRY(mr_sandbox_load(client, id, &sandbox));
    options->image = with_absolute_image(sandbox->box.provider, given)->image;
    MR_TRY(check_needs(sandbox->box.provider, options));
    workspace.sandbox = sandbox;
    return mr_identity_resume(sandbox, options, &workspace, NULL) ? mr_mask_failure(workspace.mask)
                                                                  : 0;
}
