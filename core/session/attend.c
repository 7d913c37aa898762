/* Being the host of a session that nobody follows, for as long as it needs one. */
#include "session/acp/acp.h"
#include "session/session.h"
#include "store/lease.h"

const char *mr_attendance_lease(const mr_session_state *state)
{
    return mr_format("attend/%s", state->log);
}

/* The policy answers a request as it is stored, so one that is still open is for a person. */
static bool needs_host(const mr_session_state *state)
{
    if (!state || !mr_session_is_busy(state))
        return false;
    return !mr_length(state->run->requests) || state->run->cancelling ||
           MR_MIN(mr_acp_answer_due(state), mr_acp_turn_due(state)) != MR_NEVER;
}

static int attend_under_lease(mr_session *session)
{
    MR_SCOPE;
    MR_TRY(mr_lease_try_unless_alive(session->client->store, mr_attendance_lease(session->state)));
    while (needs_host(session->state))
        MR_TRY(mr_session_wait(session));
    return 0;
}

/* It looks again after giving up the lease, since a host that found that taken has left. */
int mr_session_attend(mr_session *session)
{
    while (needs_host(session->state)) {
        MR_SCOPE;
        int code = attend_under_lease(session);
        if (code)
            return code == MOOR_CONFLICT || !session->state ? 0 : code;
        MR_TRY(mr_mutex_lock(&session->lock));
        MR_TRY(mr_session_reload(session));
    }
    return 0;
}
