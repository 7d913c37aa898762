/* Creating a sandbox, so that a host's death at any step leaves nothing half-made in use. */
#include <limits.h>
#include <stdlib.h>

#include "sandbox/copy.h"
#include "sandbox/lifecycle.h"
#include "sandbox/network.h"
#include "sandbox/operations.h"
#include "sandbox/secrets.h"
#include "store/lease.h"

typedef struct {
    mr_sandbox sandbox;
    const moor_sandbox_options *options;
    moor_sandbox_spec spec;
    mr_progress progress;
    const char *key_id;
    int64_t key_version;
    bool finished;
} sandbox_creation;

static bool is_plain_path(const char *path)
{
    mr_list *names = mr_split(mr_text(path + 1), '/');
    MR_EACH (const char, name, mr_items(names))
        if (!*name || mr_equal(name, ".") || mr_equal(name, ".."))
            return false;
    return *path == '/' && names->count;
}

static int resolve_mounts(const moor_mount *const *mounts, moor_sandbox_spec *spec)
{
    mr_list *resolved = mr_list_new();
    MR_EACH (const moor_mount, given, mounts) {
        moor_mount *mount = mr_copy(&mr_mount_type, given);
        if (!*given->path || !is_plain_path(given->path))
            return mr_fail(MOOR_INVALID,
                           "mounts: \"%s\" must be an absolute path below /, without "
                           ". or ..",
                           given->path);
        mount->path =
            mr_format("/%s", mr_join(mr_items(mr_split(mr_text(given->path + 1), '/')), "/"));
        mount->host = realpath(given->host, mr_alloc_raw(PATH_MAX));
        if (!mount->host)
            return mr_fail_errno("mounts: %s", given->host);
        mr_list_add(resolved, mount);
    }
    spec->mounts = mr_items(resolved);
    return 0;
}

static int check_options(sandbox_creation *creation)
{
    const moor_sandbox_options *options = creation->options;
    MR_TRY(mr_check_variables(options->env, "env"));
    MR_TRY(mr_check_variables(options->secrets, "secrets"));
    MR_TRY(mr_plan_life(creation->sandbox.box.provider, options, &creation->spec));
    MR_TRY(mr_network_check(creation->sandbox.box.provider, options));
    if (options->copy)
        MR_TRY(mr_copy_check(options->copy));
    return resolve_mounts(options->mounts, &creation->spec);
}

/* The record comes before the sandbox, so that there is never one that nobody knows of. */
static int record_intent(sandbox_creation *creation)
{
    mr_sandbox *sandbox = &creation->sandbox;
    const moor_record_write *writes[3] = {
        mr_record_write(&mr_sandbox_kind, sandbox->id, 0, &sandbox->record),
    };
    if (creation->key_id)
        writes[1] = mr_record_write(&mr_key_kind, creation->key_id, creation->key_version,
                                    &(mr_key_record){sandbox->id});
    sandbox->version = writes[0]->version;
    return mr_store_commit(sandbox->host->store, &(moor_commit){.writes = writes});
}

static int save_record(mr_sandbox *sandbox)
{
    int code = mr_record_save(sandbox->host->store, &mr_sandbox_kind, sandbox->id, &sandbox->record,
                              &sandbox->version);
    if (code == MOOR_CONFLICT)
        return mr_fail(MOOR_CONFLICT, "sandbox %s was destroyed during its set-up", sandbox->id);
    return code;
}

static int run_setup(const sandbox_creation *creation, const char *command)
{
    MR_SCOPE;
    const mr_mask *mask = mr_mask_new(creation->options->secrets);
    const char *shown = mr_utf8_repair(mr_mask_text(mask, mr_text(command))).data;
    MR_TRY(mr_report(&creation->progress, "setup", mr_format("Running %s", shown)));

    /* The command may hold a secret, and may explain its failure on either stream. */
    const char *script = mr_format("exec </dev/null >&2\n%s", command);
    moor_exec_options options = {.input = script, .input_size = strlen(script)};
    moor_exec_result result;
    MR_TRY(mr_sandbox_run(&creation->sandbox, MOOR_LIST("sh", "-c", "eval \"$(cat)\""), &options,
                          &result));
    mr_bytes err = mr_mask_text(mask, (mr_bytes){result.err, result.err_size});
    result.err = err.data;
    result.err_size = err.size;
    return mr_expect_success(&result, mr_format("the setup command `%.200s`", shown));
}

static int set_up(sandbox_creation *creation)
{
    const moor_sandbox_options *options = creation->options;
    mr_sandbox *sandbox = &creation->sandbox;
    if (mr_length(options->secrets))
        MR_TRY(mr_secrets_save(sandbox, MR_SANDBOX_SECRETS, options->secrets));
    if (options->copy) {
        MR_TRY(mr_report(&creation->progress, "copy", mr_format("Copying %s", options->copy)));
        MR_TRY(mr_copy_in(sandbox, options->copy));
        MR_TRY(mr_diff_mark(sandbox));
    }
    MR_EACH (const char, command, options->setup)
        MR_TRY(run_setup(creation, command));
    return 0;
}

static int remove_unfinished(void *sandbox)
{
    return mr_sandbox_remove(sandbox);
}

static void undo_creation(void *resource)
{
    sandbox_creation *creation = resource;
    if (!creation->finished)
        mr_clean_up(remove_unfinished, &creation->sandbox);
}

static int build(sandbox_creation *creation)
{
    const moor_sandbox_options *options = creation->options;
    mr_sandbox *sandbox = &creation->sandbox;
    mr_provider *provider = sandbox->box.provider;
    MR_TRY(check_options(creation));
    MR_SCOPE;
    mr_defer(undo_creation, creation);
    MR_TRY(record_intent(creation));

    moor_sandbox_layout *layout = MR_NEW(moor_sandbox_layout);
    MR_TRY(provider->create(provider, &creation->spec, layout));
    sandbox->box.layout = sandbox->record.layout = layout;
    MR_TRY(mr_network_set_up(sandbox, options));
    if (options->copy || mr_length(options->setup) || mr_length(options->secrets)) {
        MR_TRY(save_record(sandbox)); /* a successor needs the reference to destroy it */
        mr_sandbox_keep_alive(sandbox);
        MR_TRY(set_up(creation));
    }
    sandbox->record.status = MOOR_SANDBOX_STATUS_RUNNING;
    MR_TRY(save_record(sandbox));
    creation->finished = true;
    return 0;
}

/* `*out` is NULL if the key has no sandbox. */
static int find_by_key(sandbox_creation *creation, mr_sandbox **out)
{
    mr_host *host = creation->sandbox.host;
    mr_key_record key = {0};
    MR_TRY(
        mr_record_load(host->store, &mr_key_kind, creation->key_id, &key, &creation->key_version));
    int code = key.sandbox ? mr_sandbox_find(host, key.sandbox, out) : MOOR_NOT_FOUND;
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

static int resume_or_build(sandbox_creation *creation)
{
    mr_sandbox *found;
    MR_TRY(find_by_key(creation, &found));
    if (!is_set_up(found)) {
        MR_TRY(mr_lease_hold(creation->sandbox.host->store, mr_format("key/%s", creation->key_id)));
        MR_TRY(find_by_key(creation, &found));
    }
    if (is_set_up(found)) {
        creation->sandbox.id = found->id;
        return mr_credentials_renew(found, creation->options);
    }
    if (found) {
        /* Its creator no longer holds the lease, so nobody will finish it. */
        MR_TRY(mr_sandbox_remove(found));
        creation->key_version = 0;
    }
    return build(creation);
}

int mr_client_create_sandbox(mr_host *host, const moor_sandbox_options *options, moor_sandbox *out)
{
    mr_provider *provider;
    MR_TRY(mr_host_provider(host, options->provider ? options->provider : "bubblewrap", &provider));
    const char *id = mr_random_id();
    mr_sandbox_record record = {
        .status = MOOR_SANDBOX_STATUS_CREATING,
        .env = options->env,
        .secret_names = mr_map_names(options->secrets),
        .key = options->key,
        .tenant = options->tenant,
        .created = mr_wall_time(),
        .labels = options->labels,
        .ttl = options->ttl,
        .idle_pause = options->idle_pause,
    };
    sandbox_creation creation = {
        .sandbox = {host, mr_format("%s/%s", provider->name, id), {provider, id, NULL}, record, 0},
        .options = options,
        .spec = {.id = id, .options = options->provider_options, .network = options->network},
        .progress = {options->on_progress, options->payload},
        .key_id = options->key ? mr_key_id(provider->name, options->key, options->tenant) : NULL,
    };
    if (options->key ? resume_or_build(&creation) : build(&creation))
        return mr_mask_failure(mr_mask_new(options->secrets));
    out->id = creation.sandbox.id;
    return 0;
}
