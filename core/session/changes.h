/* Changes in and out, which must mind the turns in their sandbox. */
#ifndef MR_SESSION_CHANGES_H
#define MR_SESSION_CHANGES_H

#include "session/session.h"

/*
 * Readies the workspace for a prompt, unless its turn is known. With `may_wait`, a refresh that has
 * something to bring waits for the session's own turns to end.
 */
int mr_session_prepare_workspace(mr_session *session, const moor_prompt_options *options,
                                 bool may_wait);

#endif
