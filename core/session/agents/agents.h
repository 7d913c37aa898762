/* Finding an agent by its name. */
#ifndef MR_SESSION_AGENTS_AGENTS_H
#define MR_SESSION_AGENTS_AGENTS_H

#include "session/agents/catalogue.h"

/* An agent of the catalogue, or a registered one, which has only a name, a launch and modes. */
int mr_agent_resolve(mr_client *client, const char *name, const mr_agent **out);

#endif
