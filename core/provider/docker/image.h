/* An engine's images: those that it pulls, and snapshots. */
#ifndef MR_PROVIDER_DOCKER_IMAGE_H
#define MR_PROVIDER_DOCKER_IMAGE_H

#include "interface/provider.h"

/* Sees that the engine has an image. `policy` is `missing` (or NULL), `always` or `never`. */
int mr_docker_provide_image(const char *site, const char *image, const char *policy,
                            const mr_progress *progress);

extern const mr_snapshot_methods mr_docker_snapshots;

#endif
