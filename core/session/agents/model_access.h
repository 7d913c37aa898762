/* Letting a catalogued agent reach its model from behind an allow-list, with its key outside. */
#ifndef MR_SESSION_AGENTS_MODEL_ACCESS_H
#define MR_SESSION_AGENTS_MODEL_ACCESS_H

#include "session/agents/catalogue.h"
#include "session/state.h"

/* Lists the model's hosts, and swaps the keys in `launch` for what stands for them. */
int mr_agent_reach_model(const mr_sandbox *sandbox, const mr_agent *agent, const char *session,
                         const moor_session_options *options, mr_launch *launch);

/* Passes a session's key again, if this host has it: a sandbox that restarts has lost it. */
int mr_agent_renew_keys(const mr_sandbox *sandbox, const char *session,
                        const mr_session_state *state, const moor_session_options *options);

#endif
