#include "session/agents/install.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "io/child.h"
#include "io/fd.h"
#include "io/pool.h"
#include "session/agents/npmrc.h"

enum { INSTALL_POLL_MS = 200, INSTALL_REPORT_MS = 10000 };

#define HOST_NEEDS                                                                                 \
    "agents run on Node " MR_NODE_VERSION ", so install glibc " MR_NODE_GLIBC                      \
    " or later and libstdc++ on this machine, or use --agent-command"

/* One folder, which appears whole or not at all. */
typedef struct {
    const char *name;
    const char *stage, *target;
    const mr_progress *progress;
    int lock;
    const char *const *env;
    mr_script script; /* ends by moving the stage to the target */
} folder_install;

const char *mr_agents_path(const mr_client *client, const char *folder)
{
    return mr_format("%s/agents/%s", client->home, folder);
}

const char *mr_node_folder(const mr_processor *processor)
{
    return mr_format("node-" MR_NODE_VERSION "-%s", processor->name);
}

const char *mr_node_libraries_folder(const mr_processor *host)
{
    return mr_format("%s-libraries", mr_node_folder(host));
}

const char *mr_agent_folder(const mr_agent_build *build)
{
    const mr_processor *host = NULL;
    const char *folder = mr_format("%s-%s", build->agent->name, build->agent->version);
    if (mr_processor_find(NULL, &host) || build->processor != host)
        folder = mr_format("%s-%s", folder, build->processor->name);
    return build->is_musl ? mr_format("%s-musl", folder) : folder;
}

const char *mr_agent_program(const mr_agent_build *build)
{
    const mr_agent *agent = build->agent;
    bool is_arm = mr_equal(build->processor->name, "arm64");
    return is_arm && agent->arm_program ? agent->arm_program : agent->program;
}

static const char *node_in(const mr_client *client, const char *folder)
{
    return mr_format("%s/bin/node", mr_agents_path(client, folder));
}

static bool has_installed(const mr_client *client, const char *folder)
{
    return access(node_in(client, folder), F_OK) == 0;
}

bool mr_agent_is_installed(const mr_client *client, const mr_agent *agent)
{
    mr_agent_build build = {agent};
    return mr_processor_find(NULL, &build.processor) == 0 &&
           has_installed(client, mr_agent_folder(&build));
}

/* Work in progress, and its lock, stay out of the folder that sandboxes see. */
static int lock_install(const mr_client *client, const char *folder, folder_install *install)
{
    const char *workshop = mr_format("%s/installing", client->home);
    install->stage = mr_format("%s/%s", workshop, folder);
    install->target = mr_agents_path(client, folder);
    MR_TRY(mr_make_folders(workshop));
    const char *path = mr_format("%s.lock", install->stage);
    install->lock = *mr_own_fd(open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (install->lock < 0)
        return mr_fail_errno("cannot create %s", path);
    for (bool told = false; flock(install->lock, LOCK_EX | LOCK_NB) < 0; told = true) {
        if (errno != EWOULDBLOCK)
            return mr_fail_errno("cannot lock %s", path);
        if (!told)
            MR_TRY(mr_report(install->progress, "install",
                             mr_format("Waiting for another install of %s to end", install->name)));
        MR_TRY(mr_sleep(INSTALL_POLL_MS));
    }
    return 0;
}

static int run_install_script(void *arg)
{
    const folder_install *install = arg;
    mr_child child = {.command = {mr_script_argv(&install->script), .env = install->env},
                      .fds = &install->lock,
                      .fd_count = 1};
    mr_process *process = NULL;
    MR_TRY(mr_child_start(&child, &process));
    moor_exec_result result;
    MR_TRY(mr_process_finish(process, &(moor_exec_options){0}, &result));
    return mr_script_outcome(install->script.what, &result);
}

static int install_with_reports(folder_install *install)
{
    mr_task *script = mr_task_fork(run_install_script, install);
    for (int64_t start = mr_now(), due = start + INSTALL_REPORT_MS; !mr_task_ended(script);) {
        if (mr_now() < due) {
            MR_TRY(mr_wait(due));
            continue;
        }
        MR_TRY(mr_report(
            install->progress, "install",
            mr_format("Still installing %s (%d s)", install->name, (int)((due - start) / 1000))));
        due += INSTALL_REPORT_MS;
    }
    return mr_task_join(script);
}

static int empty_install_stage(void *arg)
{
    const folder_install *install = arg;
    MR_TRY(mr_remove_tree(install->stage));
    return mr_make_folders(install->stage);
}

int mr_node_install(const mr_client *client, const mr_processor *processor,
                    const mr_progress *progress)
{
    MR_SCOPE;
    const char *folder = mr_node_folder(processor);
    folder_install install = {folder, .progress = progress};
    if (has_installed(client, folder))
        return 0;
    MR_TRY(lock_install(client, folder, &install));
    if (has_installed(client, folder))
        return 0;
    MR_TRY(mr_offload(empty_install_stage, &install));
    MR_TRY(mr_node_fetch(processor, install.stage, progress));
    install.script = (mr_script){mr_format("installing %s", folder), mr_sh_agents_install_node,
                                 MOOR_LIST(install.stage, install.target)};
    return run_install_script(&install);
}

int mr_runtime_check(const mr_client *client, const char **found)
{
    const mr_processor *host;
    MR_TRY(mr_processor_find(NULL, &host));
    if (access(host->loader, X_OK) < 0)
        return mr_fail(MOOR_UNSUPPORTED, "there is no %s: " HOST_NEEDS, host->loader);
    *found = "Node " MR_NODE_VERSION " will be fetched with the first agent that needs it";
    if (!has_installed(client, mr_node_folder(host)))
        return 0;
    moor_exec_result result;
    const char *node = node_in(client, mr_node_folder(host));
    *found = mr_format("Node " MR_NODE_VERSION " at %s", node);
    MR_TRY(mr_child_run(MOOR_LIST(node, "--version"), NULL, &result));
    if (result.exit_code)
        return mr_fail(MOOR_UNSUPPORTED, "%s: " HOST_NEEDS,
                       mr_trim((mr_bytes){result.err, result.err_size}));
    return 0;
}

static int install_hosts_node(const mr_client *client, const mr_processor *host,
                              const mr_progress *progress)
{
    const char *found;
    MR_TRY(mr_runtime_check(client, &found)); /* which may save the download */
    MR_TRY(mr_node_install(client, host, progress));
    return mr_runtime_check(client, &found);
}

int mr_node_libraries_install(const mr_client *client, const mr_processor *host,
                              const mr_progress *progress)
{
    MR_SCOPE;
    const char *folder = mr_node_libraries_folder(host);
    folder_install install = {folder, .progress = progress};
    if (has_installed(client, folder))
        return 0;
    MR_TRY(install_hosts_node(client, host, progress));
    MR_TRY(lock_install(client, folder, &install));
    if (has_installed(client, folder))
        return 0;
    install.script = (mr_script){mr_format("installing %s", folder), mr_sh_agents_install_libraries,
                                 MOOR_LIST(install.stage, install.target, host->loader,
                                           node_in(client, mr_node_folder(host)),
                                           mr_sh_agents_node_with_libraries)};
    return run_install_script(&install);
}

int mr_agent_install(const mr_client *client, const mr_agent_build *build,
                     const mr_progress *progress)
{
    const mr_agent *agent = build->agent;
    const mr_processor *host;
    folder_install install = {agent->name, .progress = progress};
    MR_SCOPE;
    const char *folder = mr_agent_folder(build);
    const char *package = mr_format("%s@%s", agent->package, agent->version);
    if (has_installed(client, folder))
        return 0;
    MR_TRY(mr_processor_find(NULL, &host));
    MR_TRY(install_hosts_node(client, host, progress));
    MR_TRY(lock_install(client, folder, &install));
    if (has_installed(client, folder))
        return 0;
    MR_TRY(
        mr_report(progress, "install",
                  mr_format("Installing %s (%s), once for all sandboxes", agent->name, package)));
    /* The host's npm may have its registry from a file that ours does not read. */
    const char *registry, *runtime = mr_node_folder(host);
    MR_TRY(mr_npmrc_registry(&registry));
    install.env = MOOR_LIST(registry ? mr_format("npm_config_registry=%s", registry) : NULL);
    install.script =
        (mr_script){mr_format("installing %s with npm", package), mr_sh_agents_install_shared,
                    MOOR_LIST(package, mr_agent_program(build), node_in(client, runtime),
                              mr_format("%s/npm/bin/npm-cli.js", mr_agents_path(client, runtime)),
                              install.stage, install.target, build->processor->name,
                              build->is_musl ? "musl" : "glibc")};
    return install_with_reports(&install);
}
