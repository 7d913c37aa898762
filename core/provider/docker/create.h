/* Making a sandbox's container. */
#ifndef MR_PROVIDER_DOCKER_CREATE_H
#define MR_PROVIDER_DOCKER_CREATE_H

#include "interface/provider.h"

/* As the method in provider.h. */
int mr_docker_create(const mr_box *box, const mr_box_order *order, moor_sandbox_layout *layout);

#endif
