#include "sandbox/snapshot/archive.h"

#include <unistd.h>
#include <zlib.h>

#include "sandbox/files/paths.h"

enum { MAX_MASKED_NAMES = 100 };

/* Measures an archive on its way to `next`, if there is one. */
typedef struct {
    mr_sink next;
    int64_t size, checksum;
} archive_gauge;

typedef struct {
    const mr_storage *storage;
    moor_snapshot_info *info;
    mr_atomic_file *file;
    archive_gauge *gauge;
    mr_tar_writer *tar;
    mr_secret_remover remover;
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

static int pack_entry(void *self, const mr_tar_entry *entry, mr_source content)
{
    snapshot_packing *packing = self;
    const char *name = mr_format("%s/%s", packing->part->name, entry->name);
    mr_tar_entry packed = *entry;
    packed.name = name;
    if (S_ISREG(entry->mode) && entry->target)
        packed.target = mr_format("%s/%s", packing->part->name, entry->target);
    size_t cuts = packing->remover.lines->size;
    MR_TRY(mr_cut_entry(&packing->remover, &packed, &content));
    MR_TRY(mr_tar_add(packing->tar, &packed, content));
    if (packing->remover.lines->size > cuts && packing->masked->count < MAX_MASKED_NAMES) {
        MR_WITHIN(packing->arena);
        mr_list_add(packing->masked, mr_strdup(mr_name_escape(packed.name)));
    }
    return 0;
}

static int pack_text(const snapshot_packing *packing, const char *name, mr_bytes text)
{
    mr_tar_entry entry = {name, NULL, S_IFREG | 0644, (int64_t)text.size,
                          packing->info->created / 1000};
    return mr_tar_add(packing->tar, &entry, mr_bytes_source(text));
}

static int begin_archive(snapshot_packing *packing, const char *header)
{
    const char *name = mr_format("%s.tar.gz", packing->info->id);
    MR_TRY(mr_storage_new_file(packing->storage, name, &packing->file));
    packing->gauge = MR_NEW(archive_gauge);
    packing->gauge->next = mr_file_sink(*packing->file->fd);
    MR_TRY(mr_tar_writer_new((mr_sink){gauge_piece, packing->gauge}, true, &packing->tar));
    return pack_text(packing, MR_SNAPSHOT_HEADER, mr_text(header));
}

/* The cuts are known last and needed first, so an archive that has any is written again. */
static int repack_with_cuts(snapshot_packing *packing)
{
    mr_tar_reader *first;
    mr_tar_entry entry;
    lseek(*packing->file->fd, 0, SEEK_SET);
    MR_TRY(mr_tar_reader_new(mr_file_source(*packing->file->fd, INT64_MAX), &first));
    MR_TRY(mr_tar_next(first, &entry));
    MR_TRY(begin_archive(
        packing, mr_json_format("{'version':%d,'secrets':%j}\n", (int64_t)MR_SNAPSHOT_WITH_CUTS,
                                mr_cuts_describe(&packing->remover, packing->info->id))));
    MR_TRY(pack_text(packing, MR_SNAPSHOT_CUTS, mr_buf_bytes(packing->remover.lines)));
    for (;;) {
        MR_SCOPE;
        MR_TRY(mr_tar_next(first, &entry));
        if (!entry.name)
            return mr_tar_end(packing->tar);
        MR_TRY(mr_tar_add(packing->tar, &entry, mr_tar_content(first)));
    }
}

/* Nothing can be cut out of a pack. */
static int check_packs(const mr_part *parts, const mr_mask *mask)
{
    const char *name = NULL;
    mr_list *paths = mr_list_new();
    for (const mr_part *part = parts; part < parts + MR_PART_BASELINE; part++)
        MR_EACH (const char, path, part->shared ? NULL : mr_items(part->chosen))
            mr_list_add(paths, mr_format("%s/%s", part->folder, path));
    if (paths->count)
        MR_TRY(mr_secrets_find_packed(parts->sandbox, mask, mr_items(paths), &name));
    if (!name)
        return 0;
    return mr_fail(
        MOOR_CONFLICT,
        "the value of %s is in a commit that git has packed, where it cannot be cut out. "
        "Remove it from the history and the reflog, or choose paths without that repository",
        name);
}

int mr_snapshot_pack(const mr_storage *storage, const mr_sandbox *sandbox, moor_snapshot_info *info,
                     mr_atomic_file **out)
{
    mr_part parts[MR_PART_COUNT];
    MR_TRY(mr_parts_find(sandbox, info->paths, true, parts));
    if (!info->native)
        MR_TRY(mr_parts_check_own(parts));
    mr_mask *mask = mr_mask_new(NULL);
    MR_TRY(mr_mask_load_all(mask, sandbox));
    MR_TRY(check_packs(parts, mask));
    snapshot_packing packing = {storage, info, .remover = {mask, mr_list_new(), mr_buf_new()},
                                .arena = mr_scope_here(), .masked = mr_list_new()};
    MR_TRY(begin_archive(&packing, mr_json_format("{'version':%d}\n", (int64_t)MR_SNAPSHOT_WHOLE)));
    packing.part = info->native ? &parts[MR_PART_BASELINE] : parts;
    for (; packing.part < parts + MR_PART_COUNT; packing.part++)
        MR_TRY(mr_part_read(packing.part, pack_entry, &packing));
    MR_TRY(mr_tar_end(packing.tar));
    if (packing.remover.used->count)
        MR_TRY(repack_with_cuts(&packing));
    info->size = packing.gauge->size;
    info->checksum = packing.gauge->checksum;
    info->masked = mr_items(packing.masked);
    *out = packing.file;
    return 0;
}

/* The next entry's content, which is empty unless the entry has this name. */
static int read_own_file(mr_tar_reader *archive, const char *name, mr_buf *text)
{
    mr_tar_entry entry;
    MR_TRY(mr_tar_next(archive, &entry));
    if (!mr_equal(entry.name, name) || entry.size > MR_CUTS_MAX)
        return 0;
    return mr_pour(mr_tar_content(archive), mr_buf_sink(text));
}

static int read_snapshot_header(mr_snapshot *snapshot)
{
    mr_buf *text = mr_buf_new(), *cuts = mr_buf_new();
    const mr_json *header = NULL;
    MR_TRY(read_own_file(snapshot->archive, MR_SNAPSHOT_HEADER, text));
    mr_json_parse(mr_buf_bytes(text), &header);
    int64_t version = mr_json_int(mr_json_get(header, "version"));
    if (version == MR_SNAPSHOT_WHOLE)
        return 0;
    if (version != MR_SNAPSHOT_WITH_CUTS || !mr_json_get(header, "secrets"))
        return mr_fail(MOOR_UNSUPPORTED, "snapshot %s is in a form that needs a newer Moorage",
                       snapshot->info.id);
    MR_TRY(read_own_file(snapshot->archive, MR_SNAPSHOT_CUTS, cuts));
    snapshot->secrets = mr_json_get(header, "secrets");
    snapshot->cuts = cuts->data;
    return 0;
}

int mr_snapshot_open(mr_snapshot *snapshot, int fd)
{
    archive_gauge gauge = {0};
    MR_TRY(mr_pour(mr_file_source(fd, INT64_MAX), (mr_sink){gauge_piece, &gauge}));
    if (gauge.size != snapshot->info.size || gauge.checksum != snapshot->info.checksum)
        return mr_fail(MOOR_STORE, "the archive of snapshot %s is damaged", snapshot->info.id);
    lseek(fd, 0, SEEK_SET);
    MR_TRY(mr_tar_reader_new(mr_file_source(fd, INT64_MAX), &snapshot->archive));
    return read_snapshot_header(snapshot);
}
