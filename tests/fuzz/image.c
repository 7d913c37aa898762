/* An image's name, a registry's challenge, and then its documents: one on each line. */
#include "fuzz.h"
#include "image/registry.h"

static int give_next_document(void *rest, const char *kind, const mr_descriptor *document,
                              mr_bytes *out)
{
    (void)kind;
    REQUIRE(mr_is_digest(document->digest));
    *out = take_until(rest, '\n');
    return 0;
}

/* A name cannot change the shape of a URL, and its full form means the same. */
static void parse_name(const char *text)
{
    mr_reference first, second;
    if (mr_reference_parse(text, &first))
        return;
    REQUIRE(!strpbrk(first.name, "?#%\\ \r\n") && !strpbrk(first.host, "@/"));
    REQUIRE(!strstr(first.repository, "..") && !strchr(first.version, '/'));
    /* `library/` may take it past the longest that a name can be. */
    REQUIRE(mr_reference_parse(first.name, &second) || mr_equal(first.name, second.name));
}

void fuzz_image(mr_bytes input)
{
    parse_name(take_until(&input, '\n').data);
    mr_challenge_get(take_until(&input, '\n').data, "realm");
    mr_image image = {{give_next_document, .self = &input}};
    if (mr_image_resolve(&image, take_until(&input, '\n')))
        return;
    REQUIRE(image.layers->count > 0 && image.layers->count <= MR_IMAGE_LAYERS_MAX);
    MR_EACH (const mr_image_layer, layer, mr_items(image.layers))
        REQUIRE(mr_is_digest(layer->packed.digest) && mr_is_digest(layer->diff_id));
}
