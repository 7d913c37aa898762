/* Sandboxes that are containers of Docker or Podman. docs/providers/docker.md has the rules. */
#ifndef MR_PROVIDER_DOCKER_DOCKER_H
#define MR_PROVIDER_DOCKER_DOCKER_H

#include "interface/provider.h"

/* In the current scope. */
mr_provider *mr_docker_provider(void);

#endif
