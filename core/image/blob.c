#include "image/blob.h"

#include <archive.h>
#include <errno.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "io/pool.h"
#include "io/task.h"

enum { PACKED_PIECE_SIZE = 256 << 10, PLAIN_PIECE_SIZE = 2 << 20 };

/* So much is left free, which is never less than the margin that a keeper defends. */
enum { DISK_SHARE_LEFT = 16, MOST_BYTES_LEFT = 1 << 30, MOST_FILES_LEFT = 32768 };

typedef struct {
    const mr_image_blob *blob;
    const char *diff_id;
    int64_t *position;
    int64_t given;
    bool has_ended;
    mr_arena *step; /* has the two tasks */
    mr_task *filler, *hasher;

    /* The filler's, while it runs. */
    struct archive *archive;
    bool is_open, is_empty, checks_packed;
    int64_t taken;
    crypto_hash_sha256_state packed_hash;
    char *packed, *filling;
    size_t filled;

    /* The hasher's. */
    crypto_hash_sha256_state plain_hash;
    mr_bytes lent;
} blob_reader;

const char *mr_digest_of(mr_bytes content)
{
    return mr_format("sha256:%s", mr_sha256(content));
}

const char *mr_digest_end(crypto_hash_sha256_state *hash)
{
    unsigned char sum[crypto_hash_sha256_BYTES];
    char digits[2 * sizeof sum + 1];
    crypto_hash_sha256_final(hash, sum);
    return mr_format("sha256:%s", sodium_bin2hex(digits, sizeof digits, sum, sizeof sum));
}

int mr_digest_check(const char *actual, const char *expected)
{
    if (expected && !mr_equal(actual, expected))
        return mr_fail(MOOR_IO, "what should have the digest %s has %s", expected, actual);
    return 0;
}

int mr_check_disk_room(int fd, int64_t bytes)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) < 0 || !disk.f_blocks)
        return 0;
    uint64_t left = MR_MIN(disk.f_blocks * disk.f_frsize / DISK_SHARE_LEFT, MOST_BYTES_LEFT);
    if (disk.f_bavail * disk.f_frsize < left + (uint64_t)bytes)
        return mr_fail(MOOR_LIMIT, "it would fill the disk, which has %.0f MB free",
                       (double)(disk.f_bavail * disk.f_frsize) / 1e6);
    if (disk.f_files && disk.f_favail < MR_MIN(disk.f_files / DISK_SHARE_LEFT, MOST_FILES_LEFT))
        return mr_fail(MOOR_LIMIT, "it would fill the disk, which has few inodes free");
    return 0;
}

typedef struct {
    const mr_image_blob *blob;
    mr_bytes *content;
} document_reading;

static int read_document_file(void *arg)
{
    const document_reading *reading = arg;
    const mr_image_blob *blob = reading->blob;
    char *text = mr_alloc((size_t)blob->size + 1);
    ssize_t size = pread(*blob->fd, text, (size_t)blob->size, blob->offset);
    if (size < 0)
        return mr_fail_errno("cannot read");
    *reading->content = (mr_bytes){text, (size_t)size};
    return mr_digest_check(mr_digest_of(*reading->content), blob->digest);
}

int mr_image_blob_read(const mr_image_blob *blob, mr_bytes *out)
{
    if (blob->size > MR_IMAGE_DOCUMENT_MAX)
        return mr_fail(MOOR_LIMIT, "it is larger than %d MiB", MR_IMAGE_DOCUMENT_MAX >> 20);
    return mr_offload(read_document_file, &(document_reading){blob, out});
}

bool mr_image_blob_is_compressed(const mr_image_blob *blob)
{
    char magic[4];
    return pread(*blob->fd, magic, sizeof magic, blob->offset) == sizeof magic &&
           (memcmp(magic, "\x1f\x8b", 2) == 0 || memcmp(magic, "\x28\xb5\x2f\xfd", 4) == 0);
}

static la_ssize_t give_packed_piece(struct archive *archive, void *arg, const void **data)
{
    blob_reader *reader = arg;
    const mr_image_blob *blob = reader->blob;
    size_t most = (size_t)MR_MIN(blob->size - reader->taken, PACKED_PIECE_SIZE);
    ssize_t size = pread(*blob->fd, reader->packed, most, blob->offset + reader->taken);
    if (size < 0) {
        archive_set_error(archive, errno, "its file cannot be read");
        return -1;
    }
    if (reader->checks_packed)
        crypto_hash_sha256_update(&reader->packed_hash, (void *)reader->packed, (size_t)size);
    reader->taken += size;
    *data = reader->packed;
    return size;
}

static int cannot_decompress(const blob_reader *reader)
{
    return mr_fail(MOOR_IO, "it is damaged: %s",
                   archive_error_string(reader->archive) ?: "it cannot be decompressed");
}

static int open_decompressor(blob_reader *reader)
{
    struct archive *archive = reader->archive;
    struct archive_entry *only;
    archive_read_support_format_empty(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_zstd(archive);
    int status = archive_read_open(archive, reader, NULL, give_packed_piece, NULL);
    status = status < ARCHIVE_WARN ? status : archive_read_next_header(archive, &only);
    reader->is_open = true;
    reader->is_empty = status == ARCHIVE_EOF;
    return status < ARCHIVE_WARN ? cannot_decompress(reader) : 0;
}

static int decompress_piece(void *arg)
{
    blob_reader *reader = arg;
    if (!reader->is_open)
        MR_TRY(open_decompressor(reader));
    la_ssize_t size = 0;
    if (!reader->is_empty)
        size = archive_read_data(reader->archive, reader->filling, PLAIN_PIECE_SIZE);
    reader->filled = (size_t)MR_MAX(size, 0);
    return size < 0 ? cannot_decompress(reader) : 0;
}

static int hash_piece(void *arg)
{
    blob_reader *reader = arg;
    return crypto_hash_sha256_update(&reader->plain_hash, (const void *)reader->lent.data,
                                     reader->lent.size);
}

static int run_filler(void *reader)
{
    return mr_offload(decompress_piece, reader);
}

static int run_hasher(void *arg)
{
    blob_reader *reader = arg;
    return reader->diff_id && reader->lent.size ? mr_offload(hash_piece, reader) : 0;
}

static void end_blob_step(void *arg)
{
    blob_reader *reader = arg;
    mr_arena_free(reader->step);
    reader->step = NULL;
}

static void begin_blob_step(blob_reader *reader)
{
    end_blob_step(reader);
    MR_WITHIN(&reader->step);
    reader->filler = mr_task_fork(run_filler, reader);
    reader->hasher = mr_task_fork(run_hasher, reader);
}

static int hash_padding(void *arg)
{
    blob_reader *reader = arg;
    if (give_packed_piece(reader->archive, reader, &(const void *){NULL}) <= 0)
        return mr_fail(MOOR_IO, "its file ends too soon");
    return 0;
}

static int check_blob_digests(blob_reader *reader)
{
    MR_SCOPE;
    while (reader->checks_packed && reader->taken < reader->blob->size)
        MR_TRY(mr_offload(hash_padding, reader));
    if (reader->checks_packed)
        MR_TRY(mr_digest_check(mr_digest_end(&reader->packed_hash), reader->blob->digest));
    MR_TRY(mr_digest_check(mr_digest_end(&reader->plain_hash), reader->diff_id));
    reader->has_ended = true;
    return 0;
}

static int read_blob_piece(void *self, mr_bytes *piece)
{
    blob_reader *reader = self;
    *piece = (mr_bytes){"", 0};
    if (reader->has_ended)
        return 0;
    MR_TRY(mr_task_join(reader->filler));
    MR_TRY(mr_task_join(reader->hasher));
    *reader->position = reader->taken;
    reader->given += (int64_t)reader->filled;
    if (reader->given > MR_IMAGE_LAYER_MAX)
        return mr_fail(MOOR_LIMIT, "it unpacks to over %d GiB", (int)(MR_IMAGE_LAYER_MAX >> 30));
    if (!reader->filled)
        return check_blob_digests(reader);
    char *emptied = (char *)reader->lent.data;
    *piece = reader->lent = (mr_bytes){reader->filling, reader->filled};
    reader->filling = emptied;
    begin_blob_step(reader);
    return 0;
}

static void free_blob_reader(void *reader)
{
    end_blob_step(reader);
    archive_read_free(((blob_reader *)reader)->archive);
}

mr_source mr_image_blob_source(const mr_image_blob *blob, const char *diff_id, int64_t *position)
{
    blob_reader *reader = MR_NEW(blob_reader);
    *reader = (blob_reader){
        .blob = blob,
        .diff_id = diff_id,
        .checks_packed = blob->digest && !mr_equal(blob->digest, diff_id),
        .packed = mr_alloc_raw(PACKED_PIECE_SIZE),
        .filling = mr_alloc_raw(PLAIN_PIECE_SIZE),
        .lent.data = mr_alloc_raw(PLAIN_PIECE_SIZE),
    };
    reader->position = position;
    mr_defer(free_blob_reader, reader);
    if (!(reader->archive = archive_read_new()))
        mr_out_of_memory();
    crypto_hash_sha256_init(&reader->packed_hash);
    crypto_hash_sha256_init(&reader->plain_hash);
    begin_blob_step(reader);
    return (mr_source){read_blob_piece, reader};
}
