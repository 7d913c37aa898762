#include "sandbox/workspace/git_index.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/sha1.h"

/* All numbers are big-endian. A path follows, or first two more bytes of flags. */
typedef struct __attribute__((packed)) {
    uint32_t ctime, ctime_ns, mtime, mtime_ns, device, inode, mode, owner, group, size;
    uint8_t id[MR_SHA1_SIZE];
    uint16_t flags;
} index_record;

typedef struct __attribute__((packed)) {
    char signature[4];
    uint32_t version, count;
} index_header;

typedef struct __attribute__((packed)) {
    char signature[4];
    uint32_t size;
} extension_header;

/* The other flags mark a conflict, or a file that git is not to look at or has not yet read. */
enum { FLAG_EXTENDED = 0x4000, FLAGS_PATH_SIZE = 0xfff };

static size_t record_size(const index_record *record)
{
    return sizeof *record + (be16toh(record->flags) & FLAG_EXTENDED ? sizeof record->flags : 0);
}

/* Up to version 3, at least one NUL brings an entry to a multiple of eight bytes. */
static size_t padded_size(size_t size)
{
    return (size + 8) & ~(size_t)7;
}

/* Version 4 says how much of the previous path to drop from its end. NULL if that makes no sense.
 */
static char *drop_from_path(char *at, const char *end, mr_buf *path)
{
    for (size_t dropped = 0; at < end && dropped <= path->size; dropped++) {
        dropped = dropped << 7 | (*at & 0x7f);
        if (*at++ & 0x80)
            continue;
        if (dropped > path->size)
            return NULL;
        mr_buf_resize(path, path->size - dropped);
        return at;
    }
    return NULL;
}

/* Gives the start of the next, or NULL. `path` has the previous entry's. */
static char *parse_index_entry(char *record, const char *end, uint32_t version, mr_buf *path)
{
    if (end - record < (ptrdiff_t)(sizeof(index_record) + sizeof(uint16_t)))
        return NULL;
    char *name = record + record_size((const index_record *)record);
    if (version == 4)
        name = drop_from_path(name, end, path);
    else
        mr_buf_resize(path, 0);
    char *name_end = name ? memchr(name, '\0', (size_t)(end - name)) : NULL;
    if (!name_end)
        return NULL;
    mr_buf_puts(path, name);
    return version == 4 ? name_end + 1 : record + padded_size((size_t)(name_end - record));
}

/* One whose name starts with a capital may be left out. */
static bool parse_extensions(mr_git_index *index, const char *at, const char *end)
{
    while (end - at >= (ptrdiff_t)sizeof(extension_header)) {
        size_t size = sizeof(extension_header) + be32toh(((const extension_header *)at)->size);
        const char *name = mr_memdup(at, 4);
        if (size > (size_t)(end - at))
            return false;
        if (mr_contains(MOOR_LIST("TREE", "REUC", "sdir"), name))
            mr_list_add(index->extensions, mr_memdup(&(mr_bytes){at, size}, sizeof(mr_bytes)));
        else if (*name < 'A' || *name > 'Z')
            return false;
        at += size;
    }
    return at == end;
}

static bool parse_index(mr_git_index *index)
{
    const index_header *header = (const void *)index->bytes->data;
    if (index->bytes->size < sizeof *header + MR_SHA1_SIZE || memcmp(header, "DIRC", 4) != 0)
        return false;
    uint32_t version = be32toh(header->version);
    char *at = index->bytes->data + sizeof *header;
    const char *end = index->bytes->data + index->bytes->size - MR_SHA1_SIZE;
    mr_buf *path = mr_buf_new();
    if (version < 2 || version > 4)
        return false;
    for (uint32_t left = be32toh(header->count); left; left--) {
        mr_index_entry *entry = MR_NEW(mr_index_entry);
        entry->record = at;
        if (!(at = parse_index_entry(at, end, version, path)))
            return false;
        entry->path = mr_memdup(path->data, path->size);
        mr_list_add(index->entries, entry);
    }
    index->entries_end = (size_t)(at - index->bytes->data);
    return parse_extensions(index, at, end);
}

int mr_index_read(const char *path, bool has_sha1_ids, mr_git_index *out)
{
    *out = (mr_git_index){mr_buf_new(), .entries = mr_list_new(), .extensions = mr_list_new()};
    struct stat file;
    int *fd = mr_own_fd(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (*fd < 0 || fstat(*fd, &file) < 0)
        return errno == ENOENT ? 0 : mr_fail_errno("cannot read %s", path);
    ssize_t size =
        read(*fd, mr_buf_reserve(out->bytes, (size_t)file.st_size), (size_t)file.st_size);
    if (size != file.st_size)
        return size < 0 ? mr_fail_errno("cannot read %s", path)
                        : mr_fail(MOOR_IO, "cannot read all of %s", path);
    mr_close(fd);
    mr_buf_resize(out->bytes, (size_t)size);
    out->written = file.st_mtim;
    out->is_understood = has_sha1_ids && parse_index(out);
    if (!out->is_understood)
        out->entries = mr_list_new();
    return 0;
}

const char *mr_index_digest(const mr_git_index *index)
{
    if (!index->is_understood)
        return mr_sha256(mr_buf_bytes(index->bytes));
    mr_buf *staged = mr_buf_new();
    MR_EACH (const mr_index_entry, entry, mr_items(index->entries)) {
        const index_record *record = (const void *)entry->record;
        mr_buf_add(staged, entry->record + offsetof(index_record, mode), sizeof record->mode);
        mr_buf_add(staged, entry->record + offsetof(index_record, id),
                   record_size(record) - offsetof(index_record, id));
        mr_buf_add(staged, entry->path, strlen(entry->path) + 1);
    }
    MR_EACH (const mr_bytes, extension, mr_items(index->extensions))
        mr_buf_add(staged, extension->data, extension->size);
    return mr_sha256(mr_buf_bytes(staged));
}

const char *mr_index_id(const mr_index_entry *entry)
{
    enum { SIZE = 2 * MR_SHA1_SIZE + 1 };
    return sodium_bin2hex(mr_alloc_raw(SIZE), SIZE, ((const index_record *)entry->record)->id,
                          MR_SHA1_SIZE);
}

static void stamp_record(index_record *record, const struct stat *status)
{
    record->ctime = htobe32((uint32_t)status->st_ctim.tv_sec);
    record->ctime_ns = htobe32((uint32_t)status->st_ctim.tv_nsec);
    record->mtime = htobe32((uint32_t)status->st_mtim.tv_sec);
    record->mtime_ns = htobe32((uint32_t)status->st_mtim.tv_nsec);
    record->inode = htobe32((uint32_t)status->st_ino);
    record->owner = htobe32(status->st_uid);
    record->group = htobe32(status->st_gid);
    record->size = htobe32((uint32_t)status->st_size);
}

static bool is_earlier(struct timespec time, struct timespec than)
{
    return time.tv_sec != than.tv_sec ? time.tv_sec < than.tv_sec : time.tv_nsec < than.tv_nsec;
}

/* A file that is as new as the index could have changed again within the same tick of the clock. */
bool mr_index_vouches(const mr_git_index *index, const mr_index_entry *entry,
                      const struct stat *status)
{
    index_record now = *(const index_record *)entry->record;
    stamp_record(&now, status);
    return S_ISREG(status->st_mode) && S_ISREG(be32toh(now.mode)) &&
           be16toh(now.flags) <= FLAGS_PATH_SIZE && memcmp(&now, entry->record, sizeof now) == 0 &&
           is_earlier(status->st_ctim, index->written);
}

void mr_index_restamp(mr_index_entry *entry, const struct stat *status)
{
    stamp_record((index_record *)entry->record, status);
}

static mr_bytes with_checksum(mr_buf *index)
{
    uint8_t checksum[MR_SHA1_SIZE];
    mr_sha1(mr_buf_bytes(index), checksum);
    mr_buf_add(index, checksum, sizeof checksum);
    return mr_buf_bytes(index);
}

mr_bytes mr_index_bytes(const mr_git_index *index)
{
    if (!index->is_understood)
        return mr_buf_bytes(index->bytes);
    mr_buf *bytes = mr_buf_new();
    mr_buf_add(bytes, index->bytes->data, index->entries_end);
    MR_EACH (const mr_bytes, extension, mr_items(index->extensions))
        mr_buf_add(bytes, extension->data, extension->size);
    return with_checksum(bytes);
}

static int compare_index_files(const void *a, const void *b)
{
    return strcmp((*(const mr_index_file *const *)a)->path,
                  (*(const mr_index_file *const *)b)->path);
}

mr_bytes mr_index_of(mr_list *files)
{
    mr_buf *bytes = mr_buf_new();
    index_header header = {{'D', 'I', 'R', 'C'}, htobe32(2), htobe32((uint32_t)files->count)};
    mr_buf_add(bytes, &header, sizeof header);
    qsort(files->items, files->count, sizeof *files->items, compare_index_files);
    MR_EACH (const mr_index_file, file, mr_items(files)) {
        index_record record = *(const index_record *)file->like->record;
        size_t size = strlen(file->path), whole = sizeof record + size;
        stamp_record(&record, file->status);
        record.mode = htobe32(S_IFREG | (file->status->st_mode & S_IXUSR ? 0755 : 0644));
        record.flags = htobe16((uint16_t)MR_MIN(size, FLAGS_PATH_SIZE));
        mr_buf_add(bytes, &record, sizeof record);
        mr_buf_add(bytes, file->path, size);
        mr_buf_add(bytes, (const char[8]){0}, padded_size(whole) - whole);
    }
    return with_checksum(bytes);
}
