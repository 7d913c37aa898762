/* Naming a session again: what differs, and whether a prompt may go ahead. See docs/identity.md. */
#ifndef MR_SESSION_IDENTITY_H
#define MR_SESSION_IDENTITY_H

#include "sandbox/identity.h"
#include "session/session.h"

/* The names of the options that a live agent was started without. */
mr_list *mr_session_differences(const mr_session_state *state, const mr_sandbox *sandbox,
                                const moor_session_options *options);

/* MOOR_CONFLICT if this client named the session, or its sandbox, with options that it lacks. */
int mr_session_check_differences(const mr_session *session, const char *sandbox);

/* For a session that moves to `sandbox`: records which of its turns left no work there. */
int mr_session_note_move(const mr_session *session, const mr_sandbox *sandbox,
                         mr_session_state *state);

/*
 * Before every prompt, without the lock. `turn_id` is NULL unless the caller chose it. It refuses
 * what would be a silent success, and stops an idle agent whose secrets have been replaced.
 */
int mr_session_admit(mr_session *session, const char *turn_id);

#endif
