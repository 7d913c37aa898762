/* Installing a catalogued agent on the host, once, for every sandbox to share. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "io/child.h"
#include "io/fd.h"
#include "session/agents/catalogue.h"

enum { OLDEST_NODE = 20, INSTALL_POLL_MS = 200, INSTALL_REPORT_MS = 10000 };

#define NODE_REMEDY "install Node 20 or later, with npm, from https://nodejs.org"

int mr_find_node(const char **path, const char **version)
{
    MR_EACH (const char, program, MOOR_LIST("node", "npm"))
        if (!mr_which(program))
            return mr_fail(MOOR_UNAVAILABLE, "agents need %s, which is not on PATH; " NODE_REMEDY,
                           program);
    moor_exec_result result;
    MR_TRY(mr_child_run(MOOR_LIST("node", "-p", "process.versions.node + ' ' + process.execPath"),
                        NULL, &result));
    MR_TRY(mr_expect_success(&result, "asking node for its version"));
    char *answer = mr_trim((mr_bytes){result.out, result.out_size});
    *version = strsep(&answer, " ");
    *path = answer;
    if (!*path || strtol(*version, NULL, 10) < OLDEST_NODE)
        return mr_fail(MOOR_UNAVAILABLE, "Node %s is too old for the agents; " NODE_REMEDY,
                       *version);
    return 0;
}

const char *mr_agent_folder(const mr_agent *agent)
{
    return mr_format("%s-%s", agent->name, agent->version);
}

typedef struct {
    const mr_agent *agent;
    const mr_progress *progress;
    const char *stage, *target;
    int lock;
} agent_install;

static const char *install_target(const mr_client *client, const mr_agent *agent)
{
    return mr_format("%s/agents/%s", client->home, mr_agent_folder(agent));
}

bool mr_agent_is_installed(const mr_client *client, const mr_agent *agent)
{
    return access(mr_format("%s/bin/node", install_target(client, agent)), X_OK) == 0;
}

static int lock_install(agent_install *install)
{
    const char *path = mr_format("%s.lock", install->stage);
    install->lock = *mr_own_fd(open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (install->lock < 0)
        return mr_fail_errno("cannot create %s", path);
    for (bool told = false; flock(install->lock, LOCK_EX | LOCK_NB) < 0; told = true) {
        if (errno != EWOULDBLOCK)
            return mr_fail_errno("cannot lock %s", path);
        if (!told)
            MR_TRY(mr_report(
                install->progress, "install",
                mr_format("Waiting for another install of %s to end", install->agent->name)));
        MR_TRY(mr_sleep(INSTALL_POLL_MS));
    }
    return 0;
}

static int run_install_script(void *arg)
{
    const agent_install *install = arg;
    const mr_agent *agent = install->agent;
    const char *node, *version, *package = mr_format("%s@%s", agent->package, agent->version);
    MR_TRY(mr_find_node(&node, &version));
    mr_script script = {mr_format("installing %s with npm", package), mr_sh_agents_install_shared,
                        MOOR_LIST(package, agent->program, node, install->stage, install->target)};
    mr_child child = {
        .command.argv = mr_script_argv(&script), .fds = &install->lock, .fd_count = 1};
    mr_process *process = NULL;
    MR_TRY(mr_child_start(&child, &process));
    moor_exec_result result;
    MR_TRY(mr_process_finish(process, &(moor_exec_options){0}, &result));
    return mr_script_outcome(script.what, &result);
}

static int install_with_reports(agent_install *install)
{
    const mr_agent *agent = install->agent;
    MR_TRY(mr_report(install->progress, "install",
                     mr_format("Installing %s (%s@%s), once for all sandboxes", agent->name,
                               agent->package, agent->version)));
    mr_task *script = mr_task_fork(run_install_script, install);
    for (int64_t start = mr_now(), due = start + INSTALL_REPORT_MS; !mr_task_ended(script);) {
        if (mr_now() < due) {
            MR_TRY(mr_wait(due));
            continue;
        }
        MR_TRY(mr_report(
            install->progress, "install",
            mr_format("Still installing %s (%d s)", agent->name, (int)((due - start) / 1000))));
        due += INSTALL_REPORT_MS;
    }
    return mr_task_join(script);
}

int mr_agent_install(const mr_client *client, const mr_agent *agent, const mr_progress *progress)
{
    agent_install install = {agent, progress};
    MR_SCOPE;
    /* Work in progress, and its lock, stay out of the folder that sandboxes see. */
    const char *workshop = mr_format("%s/installing", client->home);
    install.stage = mr_format("%s/%s", workshop, mr_agent_folder(agent));
    install.target = install_target(client, agent);
    if (mr_agent_is_installed(client, agent))
        return 0;
    MR_TRY(mr_make_folders(workshop));
    MR_TRY(lock_install(&install));
    return mr_agent_is_installed(client, agent) ? 0 : install_with_reports(&install);
}
