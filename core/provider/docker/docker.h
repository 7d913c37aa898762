/* Sandboxes that are containers of Docker or Podman. docs/providers/docker.md has the rules. */
#ifndef MR_PROVIDER_DOCKER_DOCKER_H
#define MR_PROVIDER_DOCKER_DOCKER_H

#include "archive/tar.h"
#include "interface/network.h"
#include "provider/docker/engine.h"

#define MR_DOCKER_NAME_PREFIX "moorage-"
#define MR_DOCKER_ID_LABEL "moorage.id"
#define MR_DOCKER_OWNER_LABEL "moorage.owner"
#define MR_DOCKER_TTL_LABEL "moorage.ttl"

/* For Moorage's own files. A volume lasts through a restart, but stays out of snapshots. */
#define MR_DOCKER_VOLUME "/var/lib/moorage/volume"

/* container.c */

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

/* expiry.c. Times are as mr_wall_time(). A container that has lost its files has expired. */
int mr_docker_read_expiry(const mr_box *box, int64_t *expires);
int mr_docker_add_expiry(const mr_box *box, int64_t expires);

/* JSON for what follows `sh -c` in the first process, which reaps orphans until it expires. */
const char *mr_docker_init_arguments(bool expires);

/* exec.c: as `connect` in remote.h. */
int mr_docker_exec(const mr_box *box, const char *const *argv, mr_process **out);

/* image.c: sees that the engine has one. `policy` is `missing` (or NULL), `always` or `never`. */
int mr_docker_provide_image(const char *site, const char *image, const char *policy,
                            const mr_progress *progress);
extern const mr_snapshot_methods mr_docker_snapshots;

/* ports.c: from a list such as "3000,8080", or NULL, the JSON of ExposedPorts and PortBindings. */
int mr_docker_plan_ports(const char *list, const char **exposed, const char **bindings);
extern const mr_port_methods mr_docker_ports;

#endif
