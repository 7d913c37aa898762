/* A sandbox's container, which is found by its name. */
#ifndef MR_PROVIDER_DOCKER_CONTAINER_H
#define MR_PROVIDER_DOCKER_CONTAINER_H

#include "archive/tar.h"
#include "interface/provider.h"
#include "provider/docker/engine.h"

#define MR_DOCKER_NAME_PREFIX "moorage-"
#define MR_DOCKER_ID_LABEL "moorage.id"
#define MR_DOCKER_OWNER_LABEL "moorage.owner"
#define MR_DOCKER_TTL_LABEL "moorage.ttl"

/* For Moorage's own files. A volume lasts through a restart, but stays out of snapshots. */
#define MR_DOCKER_VOLUME "/var/lib/moorage/volume"

const char *mr_docker_name(const mr_box *box);

/* The path of one of its endpoints, such as "/start". */
const char *mr_docker_path(const mr_box *box, const char *endpoint);

int mr_docker_inspect(const mr_box *box, const mr_json **out);

/* Has the engine make empty files and folders, in a container that need not run. */
int mr_docker_put(const mr_box *box, const char *folder, const mr_tar_entry *entries, size_t count);

/* As the methods in provider.h. */
int mr_docker_open_offline(const mr_box *box, const char *path, mr_source *out);
int mr_docker_status(const mr_box *box, mr_box_state *state);
int mr_docker_pause(const mr_box *box);
int mr_docker_resume(const mr_box *box);
int mr_docker_extend(const mr_box *box, int64_t expires);
int mr_docker_destroy(const mr_box *box);
int mr_docker_list(mr_provider *provider, const char *site, const char *owner, mr_box_visitor visit,
                   void *arg);

#endif
