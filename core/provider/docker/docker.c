/* Making a sandbox's container. */
#include "provider/docker/docker.h"

#include <stdlib.h>

#include "base/json_write.h"
#include "provider/providers.h"
#include "provider/remote/round_trip.h"

/* It has git, for changes, and the usual tools of a project. */
#define DEFAULT_DOCKER_IMAGE "docker.io/library/node:22"
#define STATE_FOLDER "state"

/* The capabilities are those that a package manager needs. */
static const char host_template[] =
    "{'NetworkMode':%s,'Mounts':%j,'PortBindings':%j,'Runtime':%s,"
    "'Memory':%d,'MemorySwap':%d,'NanoCpus':%d,'PidsLimit':%d,"
    "'SecurityOpt':%j,'CapDrop':['ALL'],"
    "'CapAdd':['CHOWN','DAC_OVERRIDE','FOWNER','FSETID','KILL','SETGID','SETUID',"
    "'NET_BIND_SERVICE']}";

static const char container_template[] =
    "{'Image':%s,'User':%s,'Entrypoint':['sh','-c'],'Cmd':%j,'WorkingDir':'/',"
    "'StopSignal':'SIGKILL','Healthcheck':{'Test':['NONE']},"
    "'Volumes':{'" MR_DOCKER_VOLUME
    "':{}},'ExposedPorts':%j,'HostConfig':%j,"
    "'Labels':{'" MR_DOCKER_ID_LABEL "':%s,'" MR_DOCKER_OWNER_LABEL
    "':%s,"
    "'" MR_DOCKER_TTL_LABEL "':%s}}";

/* So that a fork bomb does not take the engine's machine with it. */
enum { DEFAULT_MOST_PROCESSES = 8192 };

static int plan_mounts(const mr_box *box, const moor_mount *const *mounts, const char **json)
{
    mr_list *entries = mr_list_new();
    MR_EACH (const moor_mount, mount, mounts) {
        if (!mr_docker_is_local(box->site))
            return mr_fail(MOOR_UNSUPPORTED,
                           "mounts: the engine at %s cannot share this machine's files; use copy",
                           box->site);
        /* Podman joins the fields with commas, and parses them again. */
        if (strpbrk(mr_format("%s%s", mount->host, mount->path), ",\"\n"))
            return mr_fail(MOOR_UNSUPPORTED,
                           "mounts: %s: a path cannot have a comma, a quote or a line break",
                           mount->host);
        mr_list_add(entries,
                    mr_json_format("{'Type':'bind','Source':%s,'Target':%s,'ReadOnly':%j}",
                                   mount->host, mount->path, mount->writable ? "false" : "true"));
    }
    *json = mr_json_array(entries);
    return 0;
}

static int plan_network(const mr_box *box, const moor_sandbox_spec *spec, const char **mode)
{
    const char *named = mr_map_get(spec->options, "network");
    const char *ports = mr_map_get(spec->options, "ports");
    if (spec->network && (named || ports))
        return mr_fail(MOOR_INVALID, "network: cannot be given with the provider option %s",
                       named ? "network" : "ports");
    if (named && (!*named || strchr(named, ':') || mr_contains(MOOR_LIST("host", "none"), named)))
        return mr_fail(MOOR_INVALID,
                       "provider_options: network must name a network of the engine's; for host or "
                       "none, use the sandbox's own option");
    if (ports && !mr_docker_is_local(box->site))
        return mr_fail(MOOR_UNSUPPORTED,
                       "provider_options: ports are published on the loopback of the engine's "
                       "machine, so the engine must be on a unix socket");
    if (spec->network)
        *mode = spec->network == MOOR_NETWORK_HOST ? "host" : "none";
    else
        *mode = named ? named : "bridge";
    return 0;
}

static int plan_container(const mr_box *box, const mr_box_order *order, const char *image,
                          const char **json)
{
    const moor_sandbox_spec *spec = order->spec;
    const char *mounts = NULL, *network = NULL, *exposed = NULL, *bindings = NULL;
    MR_TRY(plan_mounts(box, spec->mounts, &mounts));
    MR_TRY(plan_network(box, spec, &network));
    MR_TRY(mr_docker_plan_ports(mr_map_get(spec->options, "ports"), &exposed, &bindings));
    /* SELinux would deny it a mount, unless the user's own files were labelled afresh. */
    const char *const *security =
        MOOR_LIST("no-new-privileges", mr_length(spec->mounts) ? "label=disable" : NULL);
    const char *host = mr_json_format(
        host_template, network, mounts, bindings, mr_map_get(spec->options, "runtime"),
        spec->memory, spec->memory, (int64_t)(spec->cpus * 1e9),
        spec->max_processes ? spec->max_processes : (int64_t)DEFAULT_MOST_PROCESSES,
        mr_json_strings(security));
    *json = mr_json_format(container_template, image, mr_map_get(spec->options, "user"),
                           mr_docker_init_arguments(spec->ttl > 0), exposed, host, box->id,
                           order->owner, spec->ttl > 0 ? "true" : "false");
    return 0;
}

/* An engine drops what it cannot do, with at most a warning. Podman drops any runtime. */
static int check_nothing_was_dropped(const moor_sandbox_spec *spec, const mr_json *container)
{
    const mr_json *host = mr_json_get(container, "HostConfig");
    const char *runtime = mr_map_get(spec->options, "runtime");
    if (runtime && !mr_equal(runtime, mr_json_string(mr_json_get(host, "Runtime"))))
        return mr_fail(MOOR_UNSUPPORTED,
                       "provider_options: the engine ignores the runtime %s; Podman takes one only "
                       "from its own configuration",
                       runtime);
    const struct {
        const char *option, *field;
        bool wanted;
    } limits[] = {
        {"memory", "Memory", spec->memory > 0},
        {"max_processes", "PidsLimit", spec->max_processes > 0},
        {"cpus", "NanoCpus", spec->cpus > 0},
    };
    for (size_t i = 0; i < MR_COUNT(limits); i++)
        if (limits[i].wanted && mr_json_int(mr_json_get(host, limits[i].field)) <= 0)
            return mr_fail(MOOR_UNSUPPORTED, "%s: the engine's cgroups cannot enforce this limit",
                           limits[i].option);
    return 0;
}

/*
 * For a user who may not be root. The engine makes the folders, since in such a container even root
 * has no capabilities. A workspace that the image has, or that is a mount, stays as it is.
 */
static int make_users_folders(const mr_box *box)
{
    MR_SCOPE;
    mr_script script = {"identifying the container's user",
                        "id -u && id -g && { [ -e /workspace ] || echo missing; }"};
    mr_bytes reply = {0};
    MR_TRY(mr_remote_ask(box, &script, &reply));
    char *rest;
    mr_tar_entry folder = {.name = STATE_FOLDER, .mode = S_IFDIR | 0755};
    folder.owner = (uid_t)strtoul(reply.data, &rest, 10);
    folder.group = (gid_t)strtoul(rest, &rest, 10);
    MR_TRY(mr_docker_put(box, MR_DOCKER_VOLUME, &folder, 1));
    folder.name = "workspace";
    return strstr(rest, "missing") ? mr_docker_put(box, "/", &folder, 1) : 0;
}

static int docker_create(const mr_box *box, const mr_box_order *order, moor_sandbox_layout *layout)
{
    const moor_sandbox_spec *spec = order->spec;
    const char *image = spec->image ? spec->image : DEFAULT_DOCKER_IMAGE, *description = NULL;
    const char *policy = order->snapshot ? "never" : mr_map_get(spec->options, "pull");
    image = order->snapshot ? order->snapshot : image;
    MR_TRY(plan_container(box, order, image, &description));
    MR_TRY(mr_docker_provide_image(box->site, image, policy, &order->progress));

    const mr_json *container = NULL;
    MR_TRY(mr_docker_call(box->site, "POST",
                          mr_format("/containers/create?name=%s", mr_docker_name(box)), description,
                          NULL));
    MR_TRY(mr_docker_inspect(box, &container));
    MR_TRY(check_nothing_was_dropped(spec, container));
    if (spec->ttl > 0)
        MR_TRY(mr_docker_add_expiry(box, mr_after_seconds(mr_wall_time(), spec->ttl)));
    if (mr_docker_call(box->site, "POST", mr_docker_path(box, "/start"), NULL, NULL))
        return mr_explain("starting `sh` in %s", image);
    if (mr_text(mr_json_string(mr_json_at(container, "Config.User"))).size)
        MR_TRY(make_users_folders(box));
    MR_TRY(mr_docker_identify(box->site, &layout->reference));
    layout->state = MR_DOCKER_VOLUME "/" STATE_FOLDER;
    layout->network = spec->network;
    return mr_remote_prepare(box, NULL, layout);
}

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
        .create = docker_create,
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
        .has_containers = true,
        .ports = &mr_docker_ports,
    };
    mr_remote_init(remote);
    return &remote->provider;
}
