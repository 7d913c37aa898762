/* The operations of bindings/api/agent.api. */
#ifndef MR_SESSION_AGENTS_AGENTS_H
#define MR_SESSION_AGENTS_AGENTS_H

#include "session/agents/catalogue.h"

int mr_client_agents(mr_client *client, moor_agent_info_callback each, void *payload);
int mr_client_install_agent(mr_client *client, const char *name,
                            const moor_install_agent_options *options);
int mr_client_register_agent(mr_client *client, const char *name, const char *command,
                             const moor_agent_options *options);

int mr_session_open_terminal(mr_client *client, const moor_session *self,
                             const moor_terminal_size *size, moor_process *out);

/* An agent of the catalogue, or a registered one, which has only a name, a launch and modes. */
int mr_agent_resolve(mr_client *client, const char *name, const mr_agent **out);

#endif
