/*
 * Making a denial hold where the agent would not ask. An agent of the catalogue is started without
 * the tools of that kind, or else is kept in the mode in which it asks. Nothing here does I/O.
 */
#ifndef MR_SESSION_PROFILE_DENIALS_H
#define MR_SESSION_PROFILE_DENIALS_H

#include "session/state.h"

/* ACP's kinds of tool. */
extern const char *const mr_tool_kinds[];

bool mr_rules_deny_any(const moor_rule *const *rules);

/* The kinds that the session's rules deny, and that its agent has a switch for. */
const char *const *mr_rules_switched_off(const mr_session_state *state);

/* A profile's `disabled_tools`, with those that the present run must also lack. */
const char *const *mr_rules_add_switches(const mr_session_state *state, const char *const *tools);

/* Whether a denial depends on the present run's asking. */
bool mr_rules_need_asking(const mr_session_state *state);

/* Whether the present run was started under other denials. */
bool mr_rules_need_restart(const mr_session_state *state);

/* Fails, with the reason, if a denial would not hold. `before` are the rules until now. */
int mr_rules_check(const mr_session_state *state, const moor_rule *const *before);

#endif
