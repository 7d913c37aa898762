/* Installing agents and their runtime on the host, once, for every sandbox to share. */
#ifndef MR_SESSION_AGENTS_INSTALL_H
#define MR_SESSION_AGENTS_INSTALL_H

#include "session/agents/catalogue.h"
#include "session/agents/runtime.h"

/* An agent, as it is for one kind of machine. */
typedef struct {
    const mr_agent *agent;
    const mr_processor *processor;
    bool is_musl;
} mr_agent_build;

/* The path of one of the folders below, on the host. */
const char *mr_agents_path(const mr_client *client, const char *folder);

/* Each has bin/node. The second's starts the first's with copies of the host's libstdc++ and
 * libgcc_s. */
const char *mr_node_folder(const mr_processor *processor);
const char *mr_node_libraries_folder(const mr_processor *host);

/* NAME-VERSION, and then how its machine differs from the host. */
const char *mr_agent_folder(const mr_agent_build *build);

/* Its program, from `node_modules` in that folder. */
const char *mr_agent_program(const mr_agent_build *build);

/* For the host. An agent whose Node has since been removed counts as missing. */
bool mr_agent_is_installed(const mr_client *client, const mr_agent *agent);

/* Each does nothing if it has been done. An agent's bin/node leads to the Node that installed it.
 */
int mr_agent_install(const mr_client *client, const mr_agent_build *build,
                     const mr_progress *progress);
int mr_node_install(const mr_client *client, const mr_processor *processor,
                    const mr_progress *progress);
int mr_node_libraries_install(const mr_client *client, const mr_processor *host,
                              const mr_progress *progress);

/* Whether this machine can run the pinned Node, as far as that shows without fetching it. */
int mr_runtime_check(const mr_client *client, const char **found);

#endif
