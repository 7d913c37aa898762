/* The cache has each image under its name, with a note of all that a sandbox needs to know of it.
 */
#include "image/image.h"

#include <unistd.h>

#include "base/versioned_json.h"
#include "image/changeset.h"
#include "image/registry.h"
#include "io/pool.h"
#include "layers/tree.h"

typedef struct {
    mr_image_config config;
    const char *stamp; /* of its file, or NULL */
} image_note;

static const mr_field image_note_fields[] = {
    MR_FIELD(mr_image_config, digest, MR_STRING, 0, NULL),
    MR_FIELD(mr_image_config, env, MR_STRING, MR_LIST, NULL),
    MR_FIELD(mr_image_config, working_folder, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_image_config, user, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(image_note, stamp, MR_STRING, MR_OPTIONAL, NULL),
    {0},
};
static const mr_type image_note_type = MR_RECORD_TYPE(image_note, image_note_fields);

typedef struct {
    const mr_layers *layers;
    mr_image_order order;
    mr_reference reference; /* one of these two */
    mr_image_file file;
    const char *name; /* in the cache */
    image_note note;  /* of the image that is under the sandbox, if it has a digest */
    bool is_new;
} image_request;

/* NULL if the image is in a registry. */
static const char *image_file_part(const char *reference)
{
    return mr_after(reference, "oci:") ?: mr_after(reference, "docker-archive:");
}

const char *mr_image_absolute(const char *reference)
{
    const char *path = image_file_part(reference);
    return path ? mr_format("%.*s%s", (int)(path - reference), reference,
                            mr_image_file_absolute(path))
                : reference;
}

static int locate_image(image_request *request)
{
    const char *text = request->order.reference, *subject;
    const char *path = image_file_part(text);
    if (path) {
        MR_TRY(mr_image_file_find(path, &request->file));
        subject = mr_format("%s//%s", request->file.path, request->file.name ?: "");
    } else {
        MR_TRY(mr_reference_parse(text, &request->reference));
        subject = request->reference.name;
    }
    request->name = mr_image_cache_name(&request->order, subject);
    return 0;
}

static int take_cached_image(image_request *request)
{
    mr_bytes note;
    int code = mr_layers_take(request->layers, request->name, &note);
    if (code || mr_decode_stored(&image_note_type, note.data, &request->note))
        request->note = (image_note){0};
    return code == MOOR_NOT_FOUND ? 0 : code;
}

static bool has_image(const image_request *request)
{
    return request->note.config.digest && mr_equal(request->note.stamp, request->file.stamp) &&
           !mr_equal(request->order.pull, "always");
}

static int pull_image_once(image_request *request)
{
    const mr_layers *layers = request->layers;
    mr_image image;
    MR_TRY(mr_layers_lock(layers, request->name));
    MR_TRY(take_cached_image(request));
    if (has_image(request)) /* another host has just pulled it */
        return 0;
    MR_TRY(mr_image_report(&request->order, mr_format("Pulling %s", request->order.reference)));
    MR_TRY(request->file.path ? mr_image_file_open(&request->file, layers->folder, &image)
                              : mr_registry_find_image(&request->reference, layers, &image));
    if (mr_equal(image.config.digest, request->note.config.digest) &&
        mr_equal(request->file.stamp, request->note.stamp))
        return mr_image_report(&request->order, "The image is up to date");
    request->note = (image_note){image.config, request->file.stamp};
    request->is_new = true;
    return mr_image_pull(layers, &request->order, &image, request->name,
                         mr_text(mr_encode_stored(&image_note_type, &request->note)));
}

/* Only the note outlasts this, and not the lock, the files or the connections. */
static int pull_and_note(image_request *request)
{
    mr_arena **caller_scope = mr_scope_here();
    MR_SCOPE;
    MR_TRY(pull_image_once(request));
    const char *note = mr_encode_stored(&image_note_type, &request->note);
    MR_WITHIN(caller_scope);
    return mr_decode_stored(&image_note_type, note, &request->note);
}

typedef struct {
    const mr_tree *root;
    const mr_list *entries;
} unfolded_image;

/* Each has replaced what it hid. */
static int remove_whiteouts(void *arg)
{
    const unfolded_image *image = arg;
    mr_tree_cursor cursor = mr_tree_cursor_new(image->root->fd);
    MR_EACH (const mr_tree_entry, entry, mr_items(image->entries))
        if (S_ISFIFO(entry->status.st_mode) &&
            unlinkat(mr_tree_parent(&cursor, entry->path), basename(entry->path), 0) < 0)
            return mr_fail_errno("cannot delete %s/%s", image->root->path, entry->path);
    return 0;
}

static int unfold_image(const image_request *request)
{
    MR_SCOPE;
    const mr_layers *layers = request->layers;
    mr_stack stack;
    mr_tree *root;
    mr_list *entries;
    MR_TRY(mr_layers_under(layers->folder, &stack));
    MR_TRY(mr_layers_unfold(layers));
    MR_TRY(mr_tree_open(layers->folder, "root", &root));
    MR_TRY(mr_tree_list(root, &entries));
    MR_TRY(mr_offload(remove_whiteouts, &(unfolded_image){root, entries}));
    return request->is_new ? mr_layers_collect(layers->home, stack.layers) : 0;
}

static int provide_image(image_request *request)
{
    MR_TRY(locate_image(request));
    MR_TRY(take_cached_image(request));
    if (!has_image(request) && !request->file.path && mr_equal(request->order.pull, "never"))
        return mr_fail(MOOR_NOT_FOUND, "it has not been pulled, and pull is never");
    if (!has_image(request))
        MR_TRY(pull_and_note(request));
    return request->order.has_overlays ? 0 : unfold_image(request);
}

int mr_image_provide(const mr_layers *layers, const mr_image_order *order, mr_image_config *out)
{
    image_request request = {layers, *order};
    if (order->pull && !mr_contains(MOOR_LIST("missing", "always", "never"), order->pull))
        return mr_fail(MOOR_INVALID, "provider_options: pull must be missing, always or never");
    if (order->owner == (uid_t)-1)
        request.order.owner = geteuid();
    if (order->group == (gid_t)-1)
        request.order.group = getegid();
    if (provide_image(&request))
        return mr_explain("image %.200s", order->reference);
    *out = request.note.config;
    return 0;
}
