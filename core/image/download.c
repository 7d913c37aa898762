/* An image's documents and layers from a registry, across cut connections and killed hosts. */
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/json_write.h"
#include "image/registry.h"
#include "io/fd.h"
#include "io/pool.h"
#include "io/retry.h"

/* The tries are those in a row that bring nothing new. */
enum { FRUITLESS_TRIES_MAX = 6, FIRST_PAUSE_MS = 100, LONGEST_PAUSE_MS = 3200 };
enum { WRITE_SIZE = 1 << 20 };

typedef struct {
    mr_registry *registry;
    mr_image_layer *layer;
    int fd;
    crypto_hash_sha256_state hash; /* of all that the file has */
    mr_buf *unwritten;
    bool was_cut; /* the last failure came in a body, so nothing has tried again yet */
} layer_download;

static int pause_after_cut(const mr_retry *retry, int tries)
{
    if (tries >= FRUITLESS_TRIES_MAX)
        return mr_failed()->code;
    return mr_retry_after(retry, mr_backoff(tries, FIRST_PAUSE_MS, LONGEST_PAUSE_MS));
}

static int get_document(mr_registry *registry, const char *kind, const char *name, mr_bytes *out)
{
    mr_retry retry = mr_retry_begin();
    for (int tries = 1;; tries++) {
        mr_http *http;
        MR_TRY(mr_registry_get(registry, kind, name, 0, &http));
        int code = mr_http_read_all(http, MR_IMAGE_DOCUMENT_MAX, out);
        if (code != MOOR_UNAVAILABLE)
            return code ?: mr_digest_check(mr_digest_of(*out), mr_is_digest(name) ? name : NULL);
        MR_TRY(pause_after_cut(&retry, tries));
    }
}

static int read_remote_document(void *self, const char *kind, const mr_descriptor *document,
                                mr_bytes *out)
{
    return get_document(self, kind, document->digest, out);
}

static int hash_unwritten(void *arg)
{
    layer_download *download = arg;
    mr_buf *piece = download->unwritten;
    return crypto_hash_sha256_update(&download->hash, (void *)piece->data, piece->size);
}

static int count_earlier_piece(void *arg, mr_bytes piece)
{
    layer_download *download = arg;
    mr_buf_set(download->unwritten, piece);
    MR_TRY(mr_offload(hash_unwritten, download));
    mr_buf_resize(download->unwritten, 0);
    download->layer->fetched += (int64_t)piece.size;
    return 0;
}

static int append_unwritten(void *arg)
{
    layer_download *download = arg;
    MR_TRY(mr_check_disk_room(download->fd, WRITE_SIZE));
    MR_TRY(mr_write(download->fd, mr_buf_bytes(download->unwritten)));
    return hash_unwritten(download);
}

static int flush_download(layer_download *download)
{
    MR_TRY(mr_offload(append_unwritten, download));
    download->layer->fetched += (int64_t)download->unwritten->size;
    mr_buf_resize(download->unwritten, 0);
    return 0;
}

static int take_downloaded_piece(void *arg, mr_bytes piece)
{
    layer_download *download = arg;
    const mr_image_layer *layer = download->layer;
    mr_buf_add(download->unwritten, piece.data, piece.size);
    if ((int64_t)download->unwritten->size > layer->packed.size - layer->fetched)
        return mr_fail(MOOR_IO, "the registry sent more than the %" PRId64 " bytes that it named",
                       layer->packed.size);
    return download->unwritten->size < WRITE_SIZE ? 0 : flush_download(download);
}

static int start_afresh(layer_download *download)
{
    download->layer->fetched = 0;
    mr_buf_resize(download->unwritten, 0);
    crypto_hash_sha256_init(&download->hash);
    return ftruncate(download->fd, 0) < 0 ? mr_fail_errno("cannot empty a download") : 0;
}

static int request_rest(layer_download *download)
{
    MR_SCOPE;
    mr_http *http;
    const mr_image_layer *layer = download->layer;
    download->was_cut = false;
    int code =
        mr_registry_get(download->registry, "blobs", layer->packed.digest, layer->fetched, &http);
    if (mr_http_status(http) == 416)
        return mr_fail(MOOR_IO, "the registry has less of it than its manifest says");
    if (code == MOOR_NOT_FOUND && layer->is_foreign)
        return mr_explain("it is a foreign layer, whose URLs are not followed");
    MR_TRY(code);
    if (mr_http_status(http) != 206) /* a registry need not serve ranges */
        MR_TRY(start_afresh(download));
    code = mr_pour(mr_http_source(http), (mr_sink){take_downloaded_piece, download});
    download->was_cut = code == MOOR_UNAVAILABLE;
    if (!code || download->was_cut)
        MR_TRY(flush_download(download));
    if (code || layer->fetched == layer->packed.size)
        return code;
    download->was_cut = true;
    return mr_fail(MOOR_UNAVAILABLE, "%s: the reply ends too soon", mr_http_endpoint(http));
}

static int complete_download(layer_download *download)
{
    const mr_image_layer *layer = download->layer;
    mr_retry retry = mr_retry_begin();
    int64_t furthest = layer->fetched;
    for (int tries = 1; layer->fetched < layer->packed.size; tries++) {
        int code = request_rest(download);
        if (!download->was_cut || code != MOOR_UNAVAILABLE) {
            MR_TRY(code);
            break;
        }
        if (layer->fetched > furthest) {
            furthest = layer->fetched;
            retry.since = mr_now();
            tries = 1;
        }
        MR_TRY(pause_after_cut(&retry, tries));
    }
    return mr_digest_check(mr_digest_end(&download->hash), layer->packed.digest);
}

/* What an earlier host left may be damaged, as by a power cut, and is then fetched again. */
static int resume_download(layer_download *download)
{
    const mr_image_layer *layer = download->layer;
    crypto_hash_sha256_init(&download->hash);
    MR_TRY(mr_pour(mr_file_source(download->fd, layer->packed.size),
                   (mr_sink){count_earlier_piece, download}));
    bool is_resumed = layer->fetched;
    MR_TRY(mr_check_disk_room(download->fd, layer->packed.size - layer->fetched));
    int code = complete_download(download);
    if (code == MOOR_IO && is_resumed)
        code = start_afresh(download) ?: complete_download(download);
    if (code == MOOR_IO || code == MOOR_LIMIT)
        unlink(layer->download);
    return code;
}

static int download_layer(void *self, mr_image_layer *layer)
{
    MR_SCOPE;
    mr_registry *registry = self;
    const mr_layers *layers = registry->layers;
    MR_TRY(mr_layers_lock(layers, layer->download));
    MR_TRY(mr_make_folders(mr_layer_path(layers->home, "downloads")));
    int fd = *layer->blob.fd = open(layer->download, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return mr_fail_errno("cannot create %s", layer->download);
    layer->blob.size = layer->packed.size;
    return resume_download(&(layer_download){registry, layer, fd, .unwritten = mr_buf_new()});
}

int mr_registry_find_image(const mr_reference *reference, const mr_layers *layers, mr_image *out)
{
    mr_registry *registry = MR_NEW(mr_registry);
    mr_bytes manifest;
    *out = (mr_image){{read_remote_document, download_layer, registry}};
    MR_TRY(mr_registry_open(reference, layers, registry));
    int code = get_document(registry, "manifests", reference->version, &manifest);
    if (code == MOOR_NOT_FOUND && reference->lacks_tag)
        return mr_explain("it has no tag, so latest was assumed");
    MR_TRY(code);
    MR_TRY(mr_image_resolve(out, manifest));
    MR_EACH (mr_image_layer, layer, mr_items(out->layers)) {
        const char *name =
            mr_json_format("[%s,%s,%d]", layers->tenant, layer->packed.digest, layer->packed.size);
        layer->download =
            mr_format("%s/%s", mr_layer_path(layers->home, "downloads"), mr_sha256(mr_text(name)));
    }
    return 0;
}
