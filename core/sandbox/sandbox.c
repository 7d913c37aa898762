/* Sandboxes' records: finding, listing and destroying. */
#include "sandbox/sandbox.h"

#include "sandbox/changes/comparison.h"
#include "sandbox/identity.h"
#include "sandbox/lifecycle.h"
#include "sandbox/network.h"
#include "sandbox/origin.h"
#include "sandbox/sites.h"
#include "sandbox/snapshot/snapshot.h"

static const mr_field sandbox_record_fields[] = {
    MR_FIELD(mr_sandbox_record, status, MR_ENUM, MR_REQUIRED, &mr_sandbox_status_type),
    MR_FIELD(mr_sandbox_record, layout, MR_STRUCT, MR_OPTIONAL, &mr_sandbox_layout_type),
    MR_FIELD(mr_sandbox_record, mounts, MR_STRUCT, MR_LIST | MR_OPTIONAL, &mr_mount_type),
    MR_FIELD(mr_sandbox_record, env, MR_MAP, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, secret_names, MR_STRING, MR_LIST | MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, key, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, key_id, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, tenant, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, created, MR_INT, 0, NULL),
    MR_FIELD(mr_sandbox_record, labels, MR_MAP, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, ttl, MR_SECONDS, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, idle_pause, MR_SECONDS, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, on_expiry, MR_ENUM, MR_OPTIONAL, &mr_expiry_type),
    MR_FIELD(mr_sandbox_record, image, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, memory, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, max_processes, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, cpus, MR_FLOAT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, allow_hosts, MR_STRING, MR_LIST | MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, network_chosen, MR_BOOL, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, site, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, provider_options, MR_MAP, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, reverting, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, has_next_hosts, MR_BOOL, MR_OPTIONAL, NULL),
    MR_FIELD(mr_sandbox_record, next_hosts, MR_STRING, MR_LIST | MR_OPTIONAL, NULL),
    {0},
};
static const mr_type sandbox_record_type = MR_RECORD_TYPE(mr_sandbox_record, sandbox_record_fields);
const mr_record_kind mr_sandbox_kind = {"sandbox", &sandbox_record_type};

static const mr_field key_record_fields[] = {
    MR_FIELD(mr_key_record, sandbox, MR_STRING, MR_REQUIRED, NULL),
    {0},
};
static const mr_type key_record_type = MR_RECORD_TYPE(mr_key_record, key_record_fields);
const mr_record_kind mr_key_kind = {"key", &key_record_type};

/* Fills in the rest from its id and record. It fails only if there is no such provider. */
static int locate_sandbox(mr_client *client, const char *id, mr_sandbox *sandbox)
{
    size_t provider = strcspn(id, "/");
    sandbox->client = client;
    sandbox->id = mr_strdup(id);
    sandbox->box = (mr_box){.id = sandbox->id + provider + 1,
                            .layout = sandbox->record.layout,
                            .site = sandbox->record.site};
    return mr_find_provider(client, mr_memdup(id, provider), &sandbox->box.provider);
}

int mr_sandbox_find(mr_client *client, const char *id, mr_sandbox **out)
{
    mr_sandbox *sandbox = *out = MR_NEW(mr_sandbox);
    if (!strchr(id, '/') || !mr_utf8_valid(mr_text(id)))
        return mr_fail(MOOR_INVALID, "\"%.200s\" is not a sandbox id, which is provider/id", id);
    MR_TRY(
        mr_record_load(client->store, &mr_sandbox_kind, id, &sandbox->record, &sandbox->version));
    if (!sandbox->version)
        return mr_fail(MOOR_NOT_FOUND, "there is no sandbox %.200s", id);
    return locate_sandbox(client, id, sandbox);
}

int mr_sandbox_load(mr_client *client, const char *id, mr_sandbox **out)
{
    MR_TRY(mr_sandbox_find(client, id, out));
    MR_TRY(mr_sandbox_check_expiry(*out));
    if ((*out)->record.status == MOOR_SANDBOX_STATUS_CREATING || !(*out)->box.layout)
        return mr_fail(MOOR_UNAVAILABLE,
                       "sandbox %s is not set up: its creator is at work, or died", id);
    if ((*out)->record.has_next_hosts)
        MR_TRY(mr_network_finish(*out));
    else if ((*out)->record.reverting)
        MR_TRY(mr_revert_finish(*out));
    else
        return 0;
    return mr_sandbox_load(client, id, out);
}

int mr_sandbox_save_record(mr_sandbox *sandbox)
{
    return mr_record_save(sandbox->client->store, &mr_sandbox_kind, sandbox->id, &sandbox->record,
                          &sandbox->version);
}

static int amend_record(int (*load)(mr_client *, const char *, mr_sandbox **), mr_client *client,
                        const char *id, int (*change)(mr_sandbox *sandbox, const void *arg),
                        const void *arg)
{
    for (;;) {
        MR_SCOPE;
        mr_sandbox *sandbox;
        MR_TRY(load(client, id, &sandbox));
        MR_TRY(change(sandbox, arg));
        int code = mr_sandbox_save_record(sandbox);
        if (code != MOOR_CONFLICT)
            return code;
    }
}

int mr_sandbox_amend(mr_client *client, const char *id,
                     int (*change)(mr_sandbox *sandbox, const void *arg), const void *arg)
{
    return amend_record(mr_sandbox_load, client, id, change, arg);
}

int mr_sandbox_amend_as_found(mr_client *client, const char *id,
                              int (*change)(mr_sandbox *sandbox, const void *arg), const void *arg)
{
    return amend_record(mr_sandbox_find, client, id, change, arg);
}

const char *mr_sandbox_path(const mr_sandbox *sandbox, const char *path)
{
    const char *workspace = sandbox->box.layout->workspace;
    if (!path)
        return workspace;
    return *path == '/' ? path : mr_format("%s/%s", workspace, path);
}

const char *mr_sandbox_state(const mr_sandbox *sandbox, const char *name)
{
    return mr_format("%s/%s", sandbox->box.layout->state, name);
}

typedef struct {
    mr_client *client;
    const moor_sandboxes_options *options;
    moor_sandbox_info_callback each;
    void *payload;
} sandbox_listing;

static int list_sandbox(const moor_record *stored, void *arg)
{
    const sandbox_listing *listing = arg;
    const moor_sandboxes_options *wanted = listing->options;
    mr_sandbox sandbox = {.version = stored->version};
    MR_TRY(mr_record_peek(&mr_sandbox_kind, stored, &sandbox.record));
    if ((wanted->tenant && !mr_equal(wanted->tenant, sandbox.record.tenant)) ||
        !mr_has_labels(sandbox.record.labels, wanted->labels))
        return 0;
    locate_sandbox(listing->client, stored->id, &sandbox); /* without a provider, as it is stored */
    moor_sandbox_info info;
    MR_TRY(mr_sandbox_look(&sandbox, &info));
    moor_record now = *stored;
    if (info.status == MOOR_SANDBOX_STATUS_GONE)
        MR_TRY(mr_store_get(listing->client->store, mr_sandbox_kind.name, stored->id, &now));
    if (!now.version)
        return 0; /* it had expired, and the look removed it */
    return listing->each(&info, listing->payload);
}

int mr_client_sandboxes(mr_client *client, const moor_sandboxes_options *options,
                        moor_sandbox_info_callback each, void *payload)
{
    sandbox_listing listing = {client, options, each, payload};
    mr_store_scan scan = {.kind = mr_sandbox_kind.name, .visit = list_sandbox, .arg = &listing};
    return mr_store_each(client->store, &scan);
}

/* Deletes its record as it now stands, its origin's, and its key's if that still points to it. */
static int erase_records(const mr_sandbox *sandbox, bool may_exist)
{
    MR_SCOPE;
    mr_store *store = sandbox->client->store;
    mr_list *writes = mr_list_new();
    moor_record record;
    MR_TRY(mr_store_get(store, mr_sandbox_kind.name, sandbox->id, &record));
    if (!record.version)
        return 0;
    mr_list_add(writes, mr_record_write(&mr_sandbox_kind, sandbox->id, record.version, NULL));
    mr_orphan_record orphan = {sandbox->record.created, mr_wall_time()};
    if (may_exist)
        mr_list_add(writes, mr_record_write(&mr_orphan_kind, sandbox->id, 0, &orphan));
    MR_TRY(mr_store_get(store, mr_origin_kind.name, sandbox->id, &record));
    if (record.version)
        mr_list_add(writes, mr_record_write(&mr_origin_kind, sandbox->id, record.version, NULL));

    const char *id = sandbox->record.key_id;
    if (id) {
        mr_key_record key = {0};
        int64_t version;
        MR_TRY(mr_record_load(store, &mr_key_kind, id, &key, &version));
        if (mr_equal(key.sandbox, sandbox->id))
            mr_list_add(writes, mr_record_write(&mr_key_kind, id, version, NULL));
    }
    return mr_store_commit(store, &(moor_commit){.writes = mr_items(writes)});
}

static int erase_sandbox(const mr_sandbox *sandbox, bool may_exist)
{
    MR_TRY(mr_disk_remove_cache(sandbox, ""));
    mr_differences_note(sandbox->client, &mr_sandbox_kind, sandbox->id, NULL);
    int code;
    while ((code = erase_records(sandbox, may_exist)) == MOOR_CONFLICT)
        MR_TRY(mr_yield());
    return code;
}

int mr_sandbox_erase(const mr_sandbox *sandbox)
{
    return erase_sandbox(sandbox, sandbox->box.provider && sandbox->box.provider->list);
}

int mr_sandbox_drop_key(mr_client *client, const char *id)
{
    mr_sandbox *sandbox;
    moor_record key;
    MR_TRY(mr_sandbox_load(client, id, &sandbox));
    const char *key_id = sandbox->record.key_id;
    if (!key_id)
        return 0;
    MR_TRY(mr_store_get(client->store, mr_key_kind.name, key_id, &key));
    sandbox->record.key = sandbox->record.key_id = NULL;
    const moor_record_write *writes[] = {
        mr_record_write(&mr_sandbox_kind, id, sandbox->version, &sandbox->record),
        mr_record_write(&mr_key_kind, key_id, key.version, NULL), NULL};
    return mr_store_commit(client->store, &(moor_commit){.writes = writes});
}

/* The record goes last, so that a host which dies half-way leaves a sandbox to destroy again. */
int mr_sandbox_remove(const mr_sandbox *sandbox)
{
    const mr_provider *provider = sandbox->box.provider;
    if (sandbox->client->before_removal)
        sandbox->client->before_removal(sandbox);
    MR_TRY(mr_task_check());
    MR_TRY(provider->destroy(&sandbox->box));
    /* A service may yet carry out a request to create it that was never answered. */
    return erase_sandbox(sandbox,
                         !sandbox->box.layout && provider->list && !provider->is_elsewhere);
}

int mr_sandbox_destroy(mr_client *client, const moor_sandbox *self)
{
    mr_sandbox *sandbox;
    int code = mr_sandbox_find(client, self->id, &sandbox);
    if (code)
        return code == MOOR_NOT_FOUND ? 0 : code;
    return mr_sandbox_remove(sandbox);
}

int mr_sandbox_forget(mr_client *client, const moor_sandbox *self)
{
    mr_sandbox *sandbox;
    int code = mr_sandbox_find(client, self->id, &sandbox);
    if (!sandbox->id) /* otherwise at most its provider is missing */
        return code == MOOR_NOT_FOUND ? 0 : code;
    return mr_sandbox_erase(sandbox);
}
