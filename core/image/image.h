/*
 * Container images as layers, with no daemon and no root. An image is untrusted input.
 *
 * The value of `image` is a name in a registry, `oci:FOLDER[:TAG]` or `docker-archive:FILE[:NAME]`.
 */
#ifndef MR_IMAGE_IMAGE_H
#define MR_IMAGE_IMAGE_H

#include <sys/types.h>

#include "layers/stack.h"

typedef struct {
    const char *reference;
    const char *pull; /* missing (or NULL), always or never */
    uid_t owner;      /* of every file; or both are -1, for this process's */
    gid_t group;
    bool has_overlays;
    int (*report)(const void *payload, const char *message); /* of progress; may be NULL */
    const void *payload;
} mr_image_order;

/* In the current scope. What the image does not set is NULL. */
typedef struct {
    const char *digest;     /* of its configuration, which Docker calls its id */
    const char *const *env; /* NAME=value */
    const char *working_folder, *user;
} mr_image_config;

/*
 * For a task. Makes the image the sandbox's stack, in the part `root`. Without overlays, its files
 * are copied into the sandbox's own `root` instead.
 */
int mr_image_provide(const mr_layers *layers, const mr_image_order *order, mr_image_config *out);

/* A value of `image` that means the same from any folder. */
const char *mr_image_absolute(const char *reference);

#endif
