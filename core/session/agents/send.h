/* Copying one of the host's agents, or their runtime, to a sandbox that does not see them. */
#ifndef MR_SESSION_AGENTS_SEND_H
#define MR_SESSION_AGENTS_SEND_H

#include "sandbox/sandbox.h"

/* Where they go in the sandbox. */
const char *mr_agents_sent_folder(const mr_sandbox *sandbox);

/* Sends the `part` of a folder, which may be ".". The folder appears whole or not at all. */
int mr_agents_send(const mr_sandbox *sandbox, const char *folder, const char *part,
                   const mr_progress *progress);

#endif
