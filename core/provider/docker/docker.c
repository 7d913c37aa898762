/* Sandboxes that are containers of Docker or Podman. docs/providers/docker.md has the rules. */
#include "provider/docker/container.h"
#include "provider/docker/create.h"
#include "provider/docker/exec.h"
#include "provider/docker/image.h"
#include "provider/docker/ports.h"
#include "provider/providers.h"
#include "provider/remote/remote.h"

static int locate_engine(mr_provider *provider, const char *const *options, const char **site)
{
    MR_TRY(mr_check_provider_options(
        provider, options, MOOR_LIST("host", "network", "ports", "pull", "runtime", "user")));
    MR_TRY(mr_docker_find(mr_map_get(options, "host"), site));
    /* Otherwise a mistyped address would leave a record that nothing can destroy. */
    return mr_docker_call(*site, "GET", "/_ping", NULL, NULL);
}

static const char *const docker_lasting_options[] = {"network", "ports", "pull",
                                                     "runtime", "user",  NULL};

mr_provider *mr_docker_provider(void)
{
    mr_remote *remote = MR_NEW(mr_remote);
    remote->connect = mr_docker_exec;
    remote->provider = (mr_provider){
        .name = "docker",
        .locate = locate_engine,
        .lasting_options = docker_lasting_options,
        .create = mr_docker_create,
        .destroy = mr_docker_destroy,
        .list = mr_docker_list,
        .open_offline = mr_docker_open_offline,
        .status = mr_docker_status,
        .pause = mr_docker_pause,
        .resume = mr_docker_resume,
        .extend = mr_docker_extend,
        .honours = MR_HONOURS_IMAGE | MR_HONOURS_TTL | MR_HONOURS_MEMORY |
                   MR_HONOURS_MAX_PROCESSES | MR_HONOURS_CPUS,
        .snapshots = &mr_docker_snapshots,
        .ports = &mr_docker_ports,
    };
    mr_remote_init(remote);
    return &remote->provider;
}
