/* Taking snapshots, and finding them on the shelf. */
#include "sandbox/snapshot/snapshot.h"

#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/stored.h"
#include "sandbox/files/script.h"
#include "sandbox/origin.h"
#include "sandbox/secrets.h"
#include "sandbox/snapshot/native.h"
#include "sandbox/snapshot/parts.h"
#include "sandbox/snapshot/shelf.h"

enum { MAX_MASKED_NAMES = 100, MAX_SNAPSHOT_INFO = 1 << 20, MAX_SNAPSHOT_ID = 64 };

/* Measures an archive on its way to `next`, if there is one. */
typedef struct {
    mr_sink next;
    int64_t size, checksum;
} archive_gauge;

typedef struct {
    mr_tar_writer *tar;
    const mr_mask *mask;
    const mr_part *part; /* the one being read */
    mr_arena **arena;
    mr_list *masked;
} snapshot_packing;

static int gauge_piece(void *self, mr_bytes piece)
{
    archive_gauge *gauge = self;
    gauge->size += (int64_t)piece.size;
    gauge->checksum =
        (int64_t)crc32_z((uLong)gauge->checksum, (const Bytef *)piece.data, piece.size);
    return gauge->next.write ? gauge->next.write(gauge->next.self, piece) : 0;
}

static const char *without_secrets(const snapshot_packing *packing, const char *name)
{
    return mr_mask_text(packing->mask, mr_text(name)).data;
}

static int pack_entry(void *self, const mr_tar_entry *entry, mr_source content)
{
    snapshot_packing *packing = self;
    mr_tar_entry packed = *entry;
    packed.name = mr_format("%s/%s", packing->part->name, entry->name);
    if (S_ISREG(entry->mode) && entry->target)
        packed.target = mr_format("%s/%s", packing->part->name, entry->target);
    bool masked = false;
    MR_TRY(mr_tar_add(packing->tar, &packed, mr_mask_source(packing->mask, content, &masked)));
    if (masked && packing->masked->count < MAX_MASKED_NAMES) {
        MR_WITHIN(packing->arena);
        mr_list_add(packing->masked, mr_name_escape(without_secrets(packing, packed.name)));
    }
    return 0;
}

static int pack_trees(const mr_sandbox *sandbox, moor_snapshot_info *info, int fd)
{
    mr_part parts[MR_PART_COUNT];
    MR_TRY(mr_parts_find(sandbox, info->paths, true, parts));
    if (!info->native)
        MR_TRY(mr_parts_check_own(parts));
    snapshot_packing packing = {.arena = mr_scope_here(), .masked = mr_list_new()};
    MR_TRY(mr_mask_everything(sandbox, &packing.mask));
    archive_gauge *gauge = MR_NEW(archive_gauge);
    gauge->next = mr_file_sink(fd);
    MR_TRY(mr_tar_writer_new((mr_sink){gauge_piece, gauge}, true, &packing.tar));

    mr_bytes header = mr_text(mr_json_format("{'version':%d}\n", (int64_t)MR_SNAPSHOT_VERSION));
    mr_tar_entry entry = {MR_SNAPSHOT_HEADER, NULL, S_IFREG | 0644, (int64_t)header.size,
                          info->created / 1000};
    MR_TRY(mr_tar_add(packing.tar, &entry, mr_bytes_source(header)));
    packing.part = info->native ? &parts[MR_PART_BASELINE] : parts;
    for (; packing.part < parts + MR_PART_COUNT; packing.part++)
        MR_TRY(mr_part_read(packing.part, pack_entry, &packing));
    MR_TRY(mr_tar_end(packing.tar));
    info->size = gauge->size;
    info->checksum = gauge->checksum;
    info->masked = mr_items(packing.masked);
    return 0;
}

static int shelve_info(const mr_shelf *shelf, const moor_snapshot_info *info)
{
    mr_bytes text = mr_text(mr_encode_stored(&mr_snapshot_info_type, info));
    if (text.size > MAX_SNAPSHOT_INFO)
        return mr_fail(MOOR_LIMIT, "tags and paths: may take 1 MiB in all");
    mr_draft *draft;
    MR_TRY(mr_shelf_draft(shelf, mr_format("%s.json", info->id), &draft));
    MR_TRY(mr_pour(mr_bytes_source(text), mr_file_sink(*draft->fd)));
    return mr_shelf_keep(shelf, draft);
}

static int shelve_snapshot(const mr_shelf *shelf, const mr_sandbox *sandbox,
                           moor_snapshot_info *info)
{
    mr_draft *draft;
    MR_TRY(mr_shelf_draft(shelf, mr_format("%s.tar.gz", info->id), &draft));
    MR_TRY(pack_trees(sandbox, info, *draft->fd));
    MR_TRY(mr_shelf_keep(shelf, draft));
    return shelve_info(shelf, info);
}

typedef struct {
    const mr_host *host;
    const mr_shelf *shelf;
    const char *id;
    const moor_native_snapshot *native; /* or NULL */
} snapshot_pieces;

/* The description goes last, so that what a dead host leaves is listed, to be deleted again. */
static int delete_snapshot_pieces(void *arg)
{
    const snapshot_pieces *pieces = arg;
    if (pieces->native)
        MR_TRY(mr_native_delete(pieces->host, pieces->native));
    MR_TRY(mr_shelf_delete(pieces->shelf, mr_format("%s.tar.gz", pieces->id)));
    return mr_shelf_delete(pieces->shelf, mr_format("%s.json", pieces->id));
}

int mr_sandbox_snapshot(mr_host *host, const moor_sandbox *self,
                        const moor_snapshot_options *options, moor_snapshot_info *out)
{
    mr_sandbox *sandbox;
    mr_shelf shelf;
    MR_TRY(mr_sandbox_load(host, self->id, &sandbox));
    MR_TRY(mr_shelf_open(host, &shelf));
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
    int code = shelve_snapshot(&shelf, sandbox, out);
    if (code)
        mr_clean_up(delete_snapshot_pieces, &(snapshot_pieces){host, &shelf, out->id, out->native});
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

static int load_snapshot_info(const mr_shelf *shelf, const char *id, moor_snapshot_info *info)
{
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    int fd;
    MR_TRY(mr_shelf_get(shelf, mr_format("%s.json", id), &fd));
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

const char *mr_snapshot_provider(const mr_host *host, const char *id)
{
    mr_shelf shelf;
    moor_snapshot_info info = {0};
    if (check_snapshot_id(id) || mr_shelf_open(host, &shelf) ||
        load_snapshot_info(&shelf, id, &info))
        return NULL;
    return info.native ? info.native->provider : NULL;
}

static int check_snapshot_version(const mr_snapshot *snapshot)
{
    mr_tar_entry entry;
    MR_TRY(mr_tar_next(snapshot->archive, &entry));
    mr_source content = mr_tar_content(snapshot->archive);
    mr_bytes text;
    const mr_json *header = NULL;
    if (mr_equal(entry.name, MR_SNAPSHOT_HEADER) && !content.read(content.self, &text))
        mr_json_parse(text, &header);
    if (mr_json_int(mr_json_get(header, "version")) != MR_SNAPSHOT_VERSION)
        return mr_fail(MOOR_UNSUPPORTED, "snapshot %s is in a form that needs a newer Moorage",
                       snapshot->info.id);
    return 0;
}

int mr_snapshot_fetch(const mr_host *host, const char *id, const char *tenant, mr_snapshot **out)
{
    mr_shelf shelf;
    MR_TRY(check_snapshot_id(id));
    MR_TRY(mr_shelf_open(host, &shelf));
    mr_snapshot *snapshot = *out = MR_NEW(mr_snapshot);
    const moor_snapshot_info *info = &snapshot->info;
    int code = load_snapshot_info(&shelf, id, &snapshot->info);
    if (code)
        return code == MOOR_NOT_FOUND ? mr_explain("there is no snapshot %s", id) : code;
    if (tenant && info->tenant && !mr_equal(tenant, info->tenant))
        return mr_fail(MOOR_NOT_FOUND, "there is no snapshot %s for the tenant %s", id, tenant);

    int fd;
    archive_gauge gauge = {0};
    MR_TRY(mr_shelf_get(&shelf, mr_format("%s.tar.gz", id), &fd));
    MR_TRY(mr_pour(mr_file_source(fd, INT64_MAX), (mr_sink){gauge_piece, &gauge}));
    if (gauge.size != info->size || gauge.checksum != info->checksum)
        return mr_fail(MOOR_STORE, "the archive of snapshot %s is damaged", id);
    lseek(fd, 0, SEEK_SET);
    MR_TRY(mr_tar_reader_new(mr_file_source(fd, INT64_MAX), &snapshot->archive));
    return check_snapshot_version(snapshot);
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
int mr_client_snapshots(mr_host *host, const moor_snapshots_options *options,
                        moor_snapshot_info_callback each, void *payload)
{
    mr_shelf shelf;
    mr_list *names = mr_list_new(), *found = mr_list_new();
    MR_TRY(mr_shelf_open(host, &shelf));
    MR_TRY(mr_shelf_list(&shelf, names));
    MR_EACH (const char, name, mr_items(names)) {
        size_t size = snapshot_id_size(name);
        if (!size || !mr_equal(name + size, ".json"))
            continue;
        moor_snapshot_info *info = MR_NEW(moor_snapshot_info);
        int code = load_snapshot_info(&shelf, mr_memdup(name, size), info);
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

int mr_client_delete_snapshot(mr_host *host, const char *id)
{
    mr_shelf shelf;
    MR_TRY(check_snapshot_id(id));
    MR_TRY(mr_shelf_open(host, &shelf));
    moor_snapshot_info info = {0};
    int code = load_snapshot_info(&shelf, id, &info);
    if (code && code != MOOR_NOT_FOUND && code != MOOR_STORE)
        return code;
    return delete_snapshot_pieces(&(snapshot_pieces){host, &shelf, id, code ? NULL : info.native});
}
