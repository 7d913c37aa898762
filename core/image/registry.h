/* A repository in a registry, by OCI's distribution protocol and Docker's tokens. For a task. */
#ifndef MR_IMAGE_REGISTRY_H
#define MR_IMAGE_REGISTRY_H

#include "image/manifest.h"
#include "image/reference.h"
#include "net/http.h"

/* Several tasks may use it at once. */
typedef struct {
    const mr_reference *reference;
    const mr_layers *layers; /* in whose home the downloads lie */
    const char *base;        /* the URL up to its path, with a final slash */
    bool is_loopback;
    mr_mutex logging_in;
    mr_buf *authorization; /* the header, once the registry has asked for one */
    int logins;
} mr_registry;

/* In the current scope. */
int mr_registry_open(const mr_reference *reference, const mr_layers *layers, mr_registry *out);

/*
 * Asks for a manifest or a blob, from the byte `from` on, and waits for a 2xx status. It logs in,
 * follows redirects and tries again as needed.
 */
int mr_registry_get(mr_registry *registry, const char *kind, const char *name, int64_t from,
                    mr_http **out);

/* A parameter of a WWW-Authenticate header, or NULL. */
const char *mr_challenge_get(const char *challenge, const char *name);

/* download.c: reads the image's manifest and configuration, in the current scope. */
int mr_registry_find_image(const mr_reference *reference, const mr_layers *layers, mr_image *out);

#endif
