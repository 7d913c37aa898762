/* The operations on snapshots, and their descriptions in storage. */
#include "sandbox/snapshot/snapshot.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/table.h"
#include "base/versioned_json.h"
#include "provider/native/layers.h"
#include "sandbox/origin.h"
#include "sandbox/snapshot/by_provider.h"
#include "sandbox/snapshot/collect.h"

enum { MAX_SNAPSHOT_INFO = 1 << 20, MAX_SNAPSHOT_ID = 64 };

/* A host of version 1 checks the archive against `size`, so the whole size is stored as `total`. */
int mr_snapshot_describe(const mr_storage *storage, const moor_snapshot_info *info,
                         int64_t archive_size)
{
    moor_snapshot_info stored = *info;
    stored.size = archive_size;
    const char *members = mr_encode_stored(&mr_snapshot_info_type, &stored) + 1;
    mr_bytes text = mr_text(mr_format("{\"total\":%" PRId64 ",%s", info->size, members));
    if (text.size > MAX_SNAPSHOT_INFO)
        return mr_fail(MOOR_LIMIT, "tags and paths: may take 1 MiB in all");
    return mr_storage_write(storage, mr_format("%s.json", info->id), text);
}

const char *mr_snapshot_subject(const char *id)
{
    return mr_format("snapshot %s", id);
}

/* The description goes last, so that what a dead host leaves can be found. */
int mr_snapshot_delete(const mr_client *client, const mr_storage *storage, const char *id,
                       const moor_native_snapshot *native)
{
    const char *family = mr_snapshot_family(id);
    if (native)
        MR_TRY(mr_native_delete(client, native));
    MR_TRY(mr_layers_forget(client->home, mr_snapshot_subject(id)));
    MR_TRY(mr_trash_empty(client->home));
    MR_TRY(mr_storage_delete(storage, mr_format("%s.tar.gz", id)));
    if (family) {
        MR_TRY(mr_storage_delete(storage, mr_snapshot_marker(id)));
        MR_TRY(mr_snapshots_collect(storage, family, false, &(bool){false}));
    }
    return mr_storage_delete(storage, mr_format("%s.json", id));
}

int mr_sandbox_snapshot(const mr_sandbox *sandbox, const moor_snapshot_options *options,
                        moor_snapshot_info *out)
{
    mr_storage storage;
    MR_TRY(mr_storage_open(sandbox->client, &storage));
    mr_list *paths = mr_list_new();
    MR_EACH (const char, path, options->paths) {
        MR_TRY(mr_parts_portable_path(sandbox, path, &path));
        mr_list_add(paths, path);
    }
    mr_origin origin;
    MR_TRY(mr_origin_load(sandbox, &origin));
    *out = (moor_snapshot_info){.sandbox = sandbox->id,
                                .tenant = sandbox->record.tenant,
                                .created = mr_wall_time(),
                                .tags = options->tags,
                                .paths = mr_items(paths),
                                .folder = paths->count ? NULL : origin.folder,
                                .image = sandbox->record.image,
                                .workspace = sandbox->record.image ? origin.workspace : NULL};
    int code = mr_snapshot_take(&storage, sandbox, options->native, out);
    return code == MOOR_IO ? mr_explain("taking a snapshot in %s", storage.folder) : code;
}

/* An id becomes a file's name. */
static size_t snapshot_id_size(const char *text)
{
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return size <= MAX_SNAPSHOT_ID ? size : 0;
}

int mr_snapshot_check_id(const char *id)
{
    if (!*id || id[snapshot_id_size(id)])
        return mr_fail(MOOR_INVALID, "\"%.100s\" is not a snapshot's id", id);
    return 0;
}

/* `archive`, unless it is NULL, is given what the archive must measure. */
static int load_snapshot_info(const mr_storage *storage, const char *id, moor_snapshot_info *info,
                              mr_gauge *archive)
{
    mr_bytes text;
    const mr_json *json = NULL;
    MR_TRY(mr_storage_read(storage, mr_format("%s.json", id), MAX_SNAPSHOT_INFO, &text));
    int code = mr_peek_stored(&mr_snapshot_info_type, text.data, info);
    if (code == MOOR_UNSUPPORTED)
        return mr_explain("snapshot %s", id);
    if (code || !mr_equal(info->id, id) || mr_json_parse(text, &json))
        return mr_fail(MOOR_STORE, "the description of snapshot %s is damaged", id);
    if (archive)
        *archive = (mr_gauge){info->size, info->checksum};
    if (!mr_json_to_int(mr_json_get(json, "total"), &info->size))
        info->added = info->size;
    return 0;
}

/* An image means something only to the provider that ran it. */
void mr_snapshot_defaults(const mr_client *client, const char *provider,
                          moor_sandbox_options *options)
{
    mr_storage storage;
    moor_snapshot_info info = {0};
    if (mr_snapshot_check_id(options->from_snapshot) || mr_storage_open(client, &storage) ||
        load_snapshot_info(&storage, options->from_snapshot, &info, NULL))
        return;
    if (info.native && !provider)
        options->provider = info.native->provider;
    if (!mr_after(info.sandbox, mr_format("%s/", options->provider)))
        return;
    if (!options->workspace && (!options->image || mr_equal(options->image, info.image)))
        options->workspace = info.workspace;
    if (!options->image && !info.native)
        options->image = info.image;
}

int mr_snapshot_fetch(const mr_client *client, const char *id, const char *tenant,
                      mr_snapshot **out)
{
    mr_snapshot *snapshot = *out = MR_NEW(mr_snapshot);
    const moor_snapshot_info *info = &snapshot->info;
    mr_gauge archive;
    MR_TRY(mr_snapshot_check_id(id));
    MR_TRY(mr_storage_open(client, &snapshot->storage));
    int code = load_snapshot_info(&snapshot->storage, id, &snapshot->info, &archive);
    if (!code && tenant && info->tenant && !mr_equal(tenant, info->tenant))
        return mr_fail(MOOR_NOT_FOUND, "there is no snapshot %s for the tenant %s", id, tenant);
    if (!code)
        code = mr_snapshot_open_archive(&snapshot->storage, id, &archive, &snapshot->index,
                                        &snapshot->archive);
    return code == MOOR_NOT_FOUND ? mr_explain("there is no snapshot %s", id) : code;
}

static bool is_wanted_snapshot(const moor_snapshot_info *info, const moor_snapshots_options *filter)
{
    return (!filter->sandbox || mr_equal(filter->sandbox, info->sandbox)) &&
           (!filter->tenant || mr_equal(filter->tenant, info->tenant)) &&
           (!filter->tag || mr_contains(info->tags, filter->tag));
}

static int compare_snapshots(const void *first, const void *second)
{
    const moor_snapshot_info *a = *(void *const *)first, *b = *(void *const *)second;
    return a->created == b->created ? strcmp(a->id, b->id) : a->created < b->created ? -1 : 1;
}

/* One that is being deleted, or a file that is someone else's, is passed over. */
int mr_client_snapshots(mr_client *client, const moor_snapshots_options *options,
                        moor_snapshot_info_callback each, void *payload)
{
    mr_storage storage;
    mr_list *names = mr_list_new(), *found = mr_list_new();
    MR_TRY(mr_storage_open(client, &storage));
    MR_TRY(mr_storage_list(&storage, "", names));
    mr_table *listed = mr_table_new();
    MR_EACH (char, name, mr_items(names))
        mr_table_set(listed, name, name);
    MR_EACH (const char, name, mr_items(names)) {
        size_t size = snapshot_id_size(name);
        if (!size || !mr_equal(name + size, ".json"))
            continue;
        const char *id = mr_memdup(name, size);
        if (mr_snapshot_family(id) && !mr_table_get(listed, mr_format("%s.tar.gz", id)))
            continue;
        moor_snapshot_info *info = MR_NEW(moor_snapshot_info);
        int code = load_snapshot_info(&storage, id, info, NULL);
        if (code && code != MOOR_NOT_FOUND && code != MOOR_STORE)
            return code;
        if (!code && is_wanted_snapshot(info, options))
            mr_list_add(found, info);
    }
    qsort(mr_items(found), found->count, sizeof(void *), compare_snapshots);
    MR_EACH (const moor_snapshot_info, info, mr_items(found))
        MR_TRY(each(info, payload));
    return 0;
}

typedef struct {
    const mr_client *client;
    const char *id;
} snapshot_deletion;

static int delete_stored_snapshot(void *arg)
{
    const snapshot_deletion *deletion = arg;
    const mr_client *client = deletion->client;
    const char *id = deletion->id;
    mr_storage storage;
    MR_TRY(mr_storage_open(client, &storage));
    moor_snapshot_info info = {0};
    int code = load_snapshot_info(&storage, id, &info, NULL);
    if (code && code != MOOR_NOT_FOUND && code != MOOR_STORE)
        return code;
    return mr_snapshot_delete(client, &storage, id, code ? NULL : info.native);
}

int mr_client_delete_snapshot(mr_client *client, const char *id)
{
    MR_TRY(mr_snapshot_check_id(id));
    return mr_after_reverts(client, id, delete_stored_snapshot, &(snapshot_deletion){client, id});
}
