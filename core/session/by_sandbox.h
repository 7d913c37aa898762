/*
 * The sessions of one sandbox. Each has an empty "member" record under the sandbox's id, so that
 * they are found without reading every session in the store.
 */
#ifndef MR_SESSION_BY_SANDBOX_H
#define MR_SESSION_BY_SANDBOX_H

#include "sandbox/client.h"
#include "session/state.h"

/* Adds the writes that go with a session's change of sandbox. Either may be NULL. */
int mr_session_reindex(mr_store *store, const char *session, const char *from, const char *to,
                       mr_list *writes);

/* A visitor has a scope of its own, and may return MR_SCAN_STOP. */
typedef int (*mr_session_visitor)(const char *session, const mr_session_state *state, void *arg);
int mr_sessions_by_sandbox(mr_client *client, const char *sandbox, mr_session_visitor visit,
                           void *arg);

#endif
