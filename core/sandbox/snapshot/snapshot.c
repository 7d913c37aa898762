/* Taking snapshots, and finding them in storage. */
#include "sandbox/snapshot/snapshot.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/versioned_json.h"
#include "sandbox/origin.h"
#include "sandbox/snapshot/archive.h"
#include "sandbox/snapshot/by_provider.h"
#include "sandbox/snapshot/parts.h"
#include "sandbox/snapshot/storage.h"

enum { MAX_SNAPSHOT_INFO = 1 << 20, MAX_SNAPSHOT_ID = 64 };

static int shelve_info(const mr_storage *storage, const moor_snapshot_info *info)
{
    mr_bytes text = mr_text(mr_encode_stored(&mr_snapshot_info_type, info));
    if (text.size > MAX_SNAPSHOT_INFO)
        return mr_fail(MOOR_LIMIT, "tags and paths: may take 1 MiB in all");
    mr_atomic_file *file;
    MR_TRY(mr_storage_new_file(storage, mr_format("%s.json", info->id), &file));
    MR_TRY(mr_pour(mr_bytes_source(text), mr_file_sink(*file->fd)));
    return mr_storage_keep(storage, file);
}

static int shelve_snapshot(const mr_storage *storage, const mr_sandbox *sandbox,
                           moor_snapshot_info *info)
{
    mr_atomic_file *file;
    MR_TRY(mr_snapshot_pack(storage, sandbox, info, &file));
    MR_TRY(mr_storage_keep(storage, file));
    return shelve_info(storage, info);
}

typedef struct {
    const mr_client *client;
    const mr_storage *storage;
    const char *id;
    const moor_native_snapshot *native; /* or NULL */
} snapshot_pieces;

/* The description goes last, so that what a dead host leaves is listed, to be deleted again. */
static int delete_snapshot_pieces(void *arg)
{
    const snapshot_pieces *pieces = arg;
    if (pieces->native)
        MR_TRY(mr_native_delete(pieces->client, pieces->native));
    MR_TRY(mr_storage_delete(pieces->storage, mr_format("%s.tar.gz", pieces->id)));
    return mr_storage_delete(pieces->storage, mr_format("%s.json", pieces->id));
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
    *out = (moor_snapshot_info){.id = mr_random_id(),
                                .sandbox = sandbox->id,
                                .tenant = sandbox->record.tenant,
                                .created = mr_wall_time(),
                                .tags = options->tags,
                                .paths = mr_items(paths),
                                .folder = paths->count ? NULL : origin.folder};
    if (options->native)
        MR_TRY(mr_native_take(sandbox, out));
    int code = shelve_snapshot(&storage, sandbox, out);
    if (code)
        mr_clean_up(delete_snapshot_pieces,
                    &(snapshot_pieces){sandbox->client, &storage, out->id, out->native});
    return code;
}

/* An id becomes a file's name. */
static size_t snapshot_id_size(const char *text)
{
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return size <= MAX_SNAPSHOT_ID ? size : 0;
}

static int check_snapshot_id(const char *id)
{
    if (!*id || id[snapshot_id_size(id)])
        return mr_fail(MOOR_INVALID, "\"%.100s\" is not a snapshot's id", id);
    return 0;
}

static int load_snapshot_info(const mr_storage *storage, const char *id, moor_snapshot_info *info)
{
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    int fd;
    MR_TRY(mr_storage_get(storage, mr_format("%s.json", id), &fd));
    mr_source source = mr_file_source(fd, MAX_SNAPSHOT_INFO);
    mr_bytes text;
    MR_TRY(source.read(source.self, &text));
    MR_WITHIN(result_scope);
    int code = mr_peek_stored(&mr_snapshot_info_type, mr_memdup(text.data, text.size), info);
    if (code == MOOR_UNSUPPORTED)
        return mr_explain("snapshot %s", id);
    if (code || !mr_equal(info->id, id))
        return mr_fail(MOOR_STORE, "the description of snapshot %s is damaged", id);
    return 0;
}

const char *mr_snapshot_provider(const mr_client *client, const char *id)
{
    mr_storage storage;
    moor_snapshot_info info = {0};
    if (check_snapshot_id(id) || mr_storage_open(client, &storage) ||
        load_snapshot_info(&storage, id, &info))
        return NULL;
    return info.native ? info.native->provider : NULL;
}

int mr_snapshot_fetch(const mr_client *client, const char *id, const char *tenant,
                      mr_snapshot **out)
{
    mr_storage storage;
    MR_TRY(check_snapshot_id(id));
    MR_TRY(mr_storage_open(client, &storage));
    mr_snapshot *snapshot = *out = MR_NEW(mr_snapshot);
    const moor_snapshot_info *info = &snapshot->info;
    int code = load_snapshot_info(&storage, id, &snapshot->info);
    if (code)
        return code == MOOR_NOT_FOUND ? mr_explain("there is no snapshot %s", id) : code;
    if (tenant && info->tenant && !mr_equal(tenant, info->tenant))
        return mr_fail(MOOR_NOT_FOUND, "there is no snapshot %s for the tenant %s", id, tenant);

    int fd;
    MR_TRY(mr_storage_get(&storage, mr_format("%s.tar.gz", id), &fd));
    return mr_snapshot_open(snapshot, fd);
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

/* A file that has just been deleted, or that is someone else's, is passed over. */
int mr_client_snapshots(mr_client *client, const moor_snapshots_options *options,
                        moor_snapshot_info_callback each, void *payload)
{
    mr_storage storage;
    mr_list *names = mr_list_new(), *found = mr_list_new();
    MR_TRY(mr_storage_open(client, &storage));
    MR_TRY(mr_storage_list(&storage, names));
    MR_EACH (const char, name, mr_items(names)) {
        size_t size = snapshot_id_size(name);
        if (!size || !mr_equal(name + size, ".json"))
            continue;
        moor_snapshot_info *info = MR_NEW(moor_snapshot_info);
        int code = load_snapshot_info(&storage, mr_memdup(name, size), info);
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

int mr_client_delete_snapshot(mr_client *client, const char *id)
{
    mr_storage storage;
    MR_TRY(check_snapshot_id(id));
    MR_TRY(mr_storage_open(client, &storage));
    moor_snapshot_info info = {0};
    int code = load_snapshot_info(&storage, id, &info);
    if (code && code != MOOR_NOT_FOUND && code != MOOR_STORE)
        return code;
    return delete_snapshot_pieces(
        &(snapshot_pieces){client, &storage, id, code ? NULL : info.native});
}
