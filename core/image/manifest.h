/* What an image says of itself, wherever it is kept. All of this is in the current scope. */
#ifndef MR_IMAGE_MANIFEST_H
#define MR_IMAGE_MANIFEST_H

#include "base/json.h"
#include "image/blob.h"
#include "image/image.h"

typedef struct {
    const char *digest; /* NULL only with a `path` */
    int64_t size;
    const char *path; /* in a `docker save` file, or NULL */
} mr_descriptor;

typedef struct {
    mr_descriptor packed;
    const char *diff_id; /* the digest of its tar */
    bool is_foreign;     /* it says that it is kept somewhere else */

    const char *download; /* a file to delete once it is unpacked, or NULL */

    /* What its origin's `fetch` fills in. */
    mr_image_blob blob;
    int64_t fetched;
} mr_image_layer;

/* A registry, a folder or a file. Its methods are for a task. */
typedef struct {
    /* Verifies the digest. `kind` is "manifests" or "blobs". */
    int (*read)(void *self, const char *kind, const mr_descriptor *document, mr_bytes *out);
    /* Several tasks may call it at once. The caller owns the blob's `fd`, which is -1 so far. */
    int (*fetch)(void *self, mr_image_layer *layer);
    void *self;
} mr_image_origin;

typedef struct {
    mr_image_origin origin;
    mr_image_config config;
    mr_list *layers; /* of mr_image_layer, lowest first */
} mr_image;

int mr_descriptor_parse(const mr_json *json, mr_descriptor *out);

/* Whether an entry of an index is an image, and not a signature or an attestation. */
bool mr_index_entry_is_image(const mr_json *entry);

/* Of an index's entries, the one for this machine. */
int mr_index_choose(const mr_json *entries, mr_descriptor *out);

/* Fills in an image that has its origin, from its manifest or from an index that leads to that. */
int mr_image_resolve(mr_image *image, mr_bytes manifest);

/* The last step of that, for an image that has its layers too. */
int mr_image_read_config(mr_image *image, const mr_descriptor *config);

/* local.c */

typedef struct {
    const char *path;  /* with no link in it */
    const char *name;  /* of one image in it, or NULL */
    const char *stamp; /* changes whenever its images do */
} mr_image_file;

/* From what follows `oci:` or `docker-archive:`. It reads nothing. */
int mr_image_file_find(const char *text, mr_image_file *out);

/* The same text, with an absolute path. */
const char *mr_image_file_absolute(const char *text);

/* What is compressed is first written to a file with no name in the folder `scratch`. */
int mr_image_file_open(const mr_image_file *file, const char *scratch, mr_image *out);

/* pull.c */

/* The name in the cache of layers, where the same files with another owner are other layers. */
const char *mr_image_cache_name(const mr_image_order *order, const char *subject);

int mr_image_report(const mr_image_order *order, const char *message);

/* Makes the image the sandbox's stack, and keeps that in the cache under `name`. */
int mr_image_pull(const mr_layers *layers, const mr_image_order *order, const mr_image *image,
                  const char *name, mr_bytes note);

#endif
