/*
 * Secrets that are replaced while an agent lives. A process cannot be given new variables, so the
 * agent is started again before its next turn.
 */
#ifndef MR_SESSION_SECRETS_H
#define MR_SESSION_SECRETS_H

#include "session/session.h"

/* Whether its agent is signed in with a subscription. */
bool mr_session_has_login(const mr_session_state *state);

/* Whether it is a variable that Moorage finds for a catalogued agent, such as its API key. */
bool mr_is_agent_variable(const mr_session_state *state, const char *name);

/* The secrets that the session was last given, as the sandbox has them. */
int mr_session_given_secrets(const mr_session *session, const mr_sandbox *sandbox,
                             const char *const **out);

/* These two take the lock. The first adds to `differences` any key that it cannot take. */
int mr_session_replace_secrets(mr_session *session, const mr_sandbox *sandbox,
                               const char *const *secrets, mr_list *differences);

/* Stops an idle agent that has old secrets, its own or its sandbox's. */
int mr_session_take_new_secrets(mr_session *session);

#endif
