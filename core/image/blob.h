/* The content of a layer or a manifest: checking it, and reading it from a file. */
#ifndef MR_IMAGE_BLOB_H
#define MR_IMAGE_BLOB_H

#include <sodium.h>

#include "io/stream.h"

/* Of a manifest, an index or a configuration; and of a layer, packed or not. */
enum { MR_IMAGE_DOCUMENT_MAX = 8 << 20 };
#define MR_IMAGE_LAYER_MAX ((int64_t)128 << 30)

/* A stretch of a regular file. */
typedef struct {
    int *fd;
    int64_t offset, size;
    const char *digest; /* that it must have, or NULL if there is none left to check */
} mr_image_blob;

/* "sha256:..." */
const char *mr_digest_of(mr_bytes content);
const char *mr_digest_end(crypto_hash_sha256_state *hash);

/* MOOR_IO unless they are the same, or `expected` is NULL. */
int mr_digest_check(const char *actual, const char *expected);

/* MOOR_LIMIT unless the disk that has `fd` can take so many more bytes, and still have some room.
 */
int mr_check_disk_room(int fd, int64_t bytes);

/* The rest is for a task. This one reads a document, in the current scope. */
int mr_image_blob_read(const mr_image_blob *blob, mr_bytes *out);

bool mr_image_blob_is_compressed(const mr_image_blob *blob);

/*
 * Its content, without any gzip or zstd, for the current scope. Other threads decompress the next
 * piece and hash this one while the caller uses it. The last read fails unless the content has the
 * digest `diff_id`, which may be NULL. `*position` says how much of the blob has been read.
 */
mr_source mr_image_blob_source(const mr_image_blob *blob, const char *diff_id, int64_t *position);

#endif
