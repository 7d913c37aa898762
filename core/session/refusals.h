/* What the allow-list refused during a turn, for that turn's log. */
#ifndef MR_SESSION_REFUSALS_H
#define MR_SESSION_REFUSALS_H

#include "session/session.h"

/*
 * The refusals since the present turn began: the first few, and each destination once. NULL if
 * there were none, or the provider cannot say. It needs the session's lock.
 */
const moor_refusal *const *mr_turn_refusals(const mr_session *session);

#endif
