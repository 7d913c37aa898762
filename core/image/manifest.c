#include "image/manifest.h"

#include "image/reference.h"

enum { INDEX_DEPTH_MAX = 4 };

/* What this machine runs, the best first. Higher variants of it might use missing instructions. */
#if defined(__x86_64__)
#define OWN_PLATFORMS MOOR_LIST("linux/amd64", "linux/amd64/v1", "linux/386")
#elif defined(__aarch64__)
#define OWN_PLATFORMS MOOR_LIST("linux/arm64", "linux/arm64/v8")
#elif defined(__arm__)
#define OWN_PLATFORMS MOOR_LIST("linux/arm/v7", "linux/arm", "linux/arm/v6", "linux/arm/v5")
#elif defined(__powerpc64__)
#define OWN_PLATFORMS MOOR_LIST("linux/ppc64le")
#elif defined(__s390x__)
#define OWN_PLATFORMS MOOR_LIST("linux/s390x")
#elif defined(__riscv)
#define OWN_PLATFORMS MOOR_LIST("linux/riscv64")
#else
#define OWN_PLATFORMS MOOR_LIST("linux/386")
#endif

/* NULL unless it is a string with something in it. */
static const char *text_at(const mr_json *object, const char *path)
{
    const char *text = mr_json_string(mr_json_at(object, path));
    return text && *text ? text : NULL;
}

int mr_descriptor_parse(const mr_json *json, mr_descriptor *out)
{
    *out = (mr_descriptor){text_at(json, "digest")};
    if (!mr_is_digest(out->digest))
        return mr_fail(MOOR_INVALID, "its manifest has \"%.80s\" where a SHA-256 digest belongs",
                       out->digest ?: "");
    if (!mr_json_to_int(mr_json_get(json, "size"), &out->size) || out->size < 0)
        return mr_fail(MOOR_INVALID, "its manifest gives no size for %s", out->digest);
    if (out->size > MR_IMAGE_LAYER_MAX)
        return mr_fail(MOOR_LIMIT, "%s is larger than %d GiB", out->digest,
                       (int)(MR_IMAGE_LAYER_MAX >> 30));
    return 0;
}

/* NULL if it does not say. */
static const char *platform_of(const mr_json *object, bool with_variant)
{
    const char *machine = text_at(object, "architecture");
    const char *variant = with_variant ? text_at(object, "variant") : NULL;
    if (!machine)
        return NULL;
    return mr_format("%.40s/%.40s%s%.40s", text_at(object, "os") ?: "linux", machine,
                     variant ? "/" : "", variant ?: "");
}

bool mr_index_entry_is_image(const mr_json *entry)
{
    const char *artifact = text_at(entry, "artifactType");
    return !mr_json_get(mr_json_get(entry, "annotations"), "vnd.docker.reference.type") &&
           !mr_equal(text_at(entry, "platform.architecture"), "unknown") &&
           (!artifact || strstr(artifact, ".image."));
}

static int wrong_platform(const char *offered)
{
    return mr_fail(MOOR_UNSUPPORTED, "this machine is %s, and the image is only for %.600s",
                   OWN_PLATFORMS[0], offered);
}

int mr_index_choose(const mr_json *entries, mr_descriptor *out)
{
    mr_list *offered = mr_list_new(), *images = mr_list_new();
    MR_JSON_EACH (entry, entries)
        if (mr_index_entry_is_image(entry)) {
            mr_list_add(images, entry);
            mr_list_add(offered, platform_of(mr_json_get(entry, "platform"), true) ?: "any");
        }
    MR_EACH (const char, wanted, mr_concat(OWN_PLATFORMS, MOOR_LIST("any")))
        for (size_t i = 0; i < images->count; i++)
            if (mr_equal(offered->items[i], wanted))
                return mr_descriptor_parse(images->items[i], out);
    if (!images->count)
        return mr_fail(MOOR_INVALID, "its index lists no image");
    return wrong_platform(mr_join(mr_items(offered), ", "));
}

static int parse_document(mr_bytes text, const char *what, const mr_json **out)
{
    return mr_json_parse(text, out) ? mr_explain("its %s", what) : 0;
}

static int read_diff_ids(const mr_image *image, const mr_json *config)
{
    const mr_json *diff_id = mr_json_first(mr_json_at(config, "rootfs.diff_ids"));
    if (!diff_id || !image->layers->count)
        return mr_fail(MOOR_INVALID, "it is not a container image, or has no layers");
    MR_EACH (mr_image_layer, layer, mr_items(image->layers)) {
        if (!diff_id || !mr_is_digest(layer->diff_id = mr_json_string(diff_id)))
            return mr_fail(MOOR_INVALID, "its configuration lacks the SHA-256 digest of a layer");
        diff_id = diff_id->next;
    }
    return diff_id ? mr_fail(MOOR_INVALID, "its manifest lacks a layer") : 0;
}

static const char *const *variables_of(const mr_json *config)
{
    mr_list *variables = mr_list_new();
    MR_JSON_EACH (entry, mr_json_at(config, "config.Env")) {
        const char *text = mr_json_string(entry);
        if (text && *text != '=' && strchr(text, '='))
            mr_list_add(variables, text);
    }
    return mr_items(variables);
}

int mr_image_read_config(mr_image *image, const mr_descriptor *config)
{
    mr_bytes text;
    const mr_json *json;
    if (image->layers->count > MR_IMAGE_LAYERS_MAX)
        return mr_fail(MOOR_LIMIT, "it has more than %d layers", MR_IMAGE_LAYERS_MAX);
    if (image->origin.read(image->origin.self, "blobs", config, &text))
        return mr_explain("its configuration");
    MR_TRY(parse_document(text, "configuration", &json));
    const char *platform = platform_of(json, false);
    if (platform && !mr_contains(OWN_PLATFORMS, platform))
        return wrong_platform(platform);
    image->config =
        (mr_image_config){mr_digest_of(text), variables_of(json),
                          text_at(json, "config.WorkingDir"), text_at(json, "config.User")};
    return read_diff_ids(image, json);
}

static int read_image_manifest(mr_image *image, const mr_json *manifest)
{
    mr_descriptor config;
    if (mr_json_get(manifest, "fsLayers"))
        return mr_fail(MOOR_UNSUPPORTED, "its manifest has schema 1, which Docker too has dropped");
    MR_TRY(mr_descriptor_parse(mr_json_get(manifest, "config"), &config));
    image->layers = mr_list_new();
    MR_JSON_EACH (entry, mr_json_get(manifest, "layers")) {
        mr_image_layer *layer = MR_NEW(mr_image_layer);
        MR_TRY(mr_descriptor_parse(entry, &layer->packed));
        if (strstr(text_at(entry, "mediaType") ?: "", "+encrypted"))
            return mr_fail(MOOR_UNSUPPORTED, "its layers are encrypted");
        layer->is_foreign = mr_json_first(mr_json_get(entry, "urls"));
        mr_list_add(image->layers, layer);
    }
    return mr_image_read_config(image, &config);
}

int mr_image_resolve(mr_image *image, mr_bytes manifest)
{
    for (int depth = 0;; depth++) {
        const mr_json *json;
        mr_descriptor chosen;
        MR_TRY(parse_document(manifest, "manifest", &json));
        if (!mr_json_get(json, "manifests"))
            return read_image_manifest(image, json);
        if (depth == INDEX_DEPTH_MAX)
            return mr_fail(MOOR_LIMIT, "its indexes are more than %d deep", INDEX_DEPTH_MAX);
        MR_TRY(mr_index_choose(mr_json_get(json, "manifests"), &chosen));
        MR_TRY(image->origin.read(image->origin.self, "manifests", &chosen, &manifest));
    }
}
