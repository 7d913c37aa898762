/*
 * Engines have no time to live, so the container's first process keeps it. Each end that a host has
 * set is an empty file named for its time, and the latest counts, so racing hosts never shorten it.
 * The engine reads and writes these, whether the container runs or not.
 */
#ifndef MR_PROVIDER_DOCKER_EXPIRY_H
#define MR_PROVIDER_DOCKER_EXPIRY_H

#include "interface/provider.h"

/* JSON for what follows `sh -c` in the first process, which reaps orphans until its time has come.
 */
const char *mr_docker_init_arguments(bool expires);

/* Times are as mr_wall_time(). A container that has lost its files has expired. */
int mr_docker_read_expiry(const mr_box *box, int64_t *expires);
int mr_docker_add_expiry(const mr_box *box, int64_t expires);

#endif
