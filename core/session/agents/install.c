#include "session/agents/install.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "io/child.h"
#include "io/fd.h"
#include "io/pool.h"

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
    mr_script script; /* ends by moving the stage to the target */
} folder_install;

const char *mr_agents_path(const mr_client *client, const char *folder)
{
    return mr_format("%s/agents/%s", client->home, folder);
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

static bool has_installed(const mr_client *client, const char *folder, const char *program)
{
    return access(mr_format("%s/%s", mr_agents_path(client, folder), program), F_OK) == 0;
}

bool mr_agent_is_installed(const mr_client *client, const mr_agent *agent)
{
    mr_agent_build build = {agent};
    return mr_processor_find(NULL, &build.processor) == 0 &&
           has_installed(client, mr_agent_folder(&build), "bin/node");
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
    mr_child child = {
        .command.argv = mr_script_argv(&install->script), .fds = &install->lock, .fd_count = 1};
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

int mr_runtime_install(const mr_client *client, const mr_runtime_part *part,
                       const mr_progress *progress)
{
    folder_install install = {part->folder, .progress = progress};
    MR_SCOPE;
    if (has_installed(client, part->folder, part->program))
        return 0;
    MR_TRY(lock_install(client, part->folder, &install));
    if (has_installed(client, part->folder, part->program))
        return 0;
    MR_TRY(mr_offload(empty_install_stage, &install));
    for (size_t i = 0; i < MR_COUNT(part->archives) && part->archives[i].path; i++)
        MR_TRY(mr_download_pinned(&part->archives[i], install.stage, progress));
    install.script =
        (mr_script){mr_format("installing %s", part->folder), mr_sh_agents_install_runtime,
                    MOOR_LIST(install.stage, install.target, mr_sh_agents_node_with_libraries)};
    return run_install_script(&install);
}

static const char *runtime_program(const mr_client *client, const mr_runtime_part *part)
{
    return mr_format("%s/%s", mr_agents_path(client, part->folder), part->program);
}

int mr_runtime_check(const mr_client *client, const char **found)
{
    const mr_processor *host;
    MR_TRY(mr_processor_find(NULL, &host));
    if (access(host->loader, X_OK) < 0)
        return mr_fail(MOOR_UNSUPPORTED, "there is no %s: " HOST_NEEDS, host->loader);
    *found = "Node " MR_NODE_VERSION " will be fetched with the first agent that needs it";
    if (!has_installed(client, host->node.folder, host->node.program))
        return 0;
    moor_exec_result result;
    const char *node = runtime_program(client, &host->node);
    *found = mr_format("Node " MR_NODE_VERSION " at %s", node);
    MR_TRY(mr_child_run(MOOR_LIST(node, "--version"), NULL, &result));
    if (result.exit_code)
        return mr_fail(MOOR_UNSUPPORTED, "%s: " HOST_NEEDS,
                       mr_trim((mr_bytes){result.err, result.err_size}));
    return 0;
}

static int install_node_and_npm(const mr_client *client, const mr_progress *progress,
                                const mr_processor **host)
{
    const char *found;
    MR_TRY(mr_processor_find(NULL, host));
    MR_TRY(mr_runtime_check(client, &found)); /* which may save the download */
    MR_TRY(mr_runtime_install(client, &(*host)->node, progress));
    MR_TRY(mr_runtime_check(client, &found));
    return mr_runtime_install(client, &mr_npm, progress);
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
    if (has_installed(client, folder, "bin/node"))
        return 0;
    MR_TRY(install_node_and_npm(client, progress, &host));
    MR_TRY(lock_install(client, folder, &install));
    if (has_installed(client, folder, "bin/node"))
        return 0;
    MR_TRY(
        mr_report(progress, "install",
                  mr_format("Installing %s (%s), once for all sandboxes", agent->name, package)));
    install.script = (mr_script){
        mr_format("installing %s with npm", package), mr_sh_agents_install_shared,
        MOOR_LIST(package, mr_agent_program(build), runtime_program(client, &host->node),
                  runtime_program(client, &mr_npm), install.stage, install.target,
                  build->processor->name, build->is_musl ? "musl" : "glibc")};
    return install_with_reports(&install);
}
