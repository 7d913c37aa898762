/*
 * A service cannot see that an agent is working, and no host may be left to tell it. So where the
 * idle period is only our default, it is lengthened before a turn starts, and put back after it.
 */
#include "sandbox/lifecycle.h"
#include "session/acp/acp.h"
#include "session/by_sandbox.h"
#include "session/session.h"

enum {
    TELLING_MS = 3000, /* that a message to the agent may be held up */
    RETELL_SOON_MS = 2000,
    RETELL_MS = 60000, /* since a pause may have lost it */
};

/* On the wall clock: MR_NEVER for a turn without a timeout, and 0 if the agent is not at work. */
static int64_t works_until(const mr_session_state *state)
{
    const mr_open_turn *turn = state ? mr_current_turn(state) : NULL;
    if (!turn || mr_length(state->run->requests))
        return 0;
    int64_t due = mr_after_seconds(state->run->turn_began, turn->timeout);
    return due == MR_NEVER ? due : due + MR_CANCEL_GRACE_MS;
}

static int take_latest(const char *id, const mr_session_state *state, void *arg)
{
    (void)id;
    int64_t *until = arg;
    *until = MR_MAX(*until, works_until(state));
    return 0;
}

/* Another session may start a turn meanwhile, and its word must not be the one that is lost. */
static int tell_service(const mr_session *session, const mr_sandbox *sandbox)
{
    for (int64_t told = -1;;) {
        int64_t until = works_until(session->state);
        MR_TRY(mr_sessions_by_sandbox(session->client, sandbox->id, take_latest, &until));
        if (until == told)
            return 0;
        MR_TRY(mr_sandbox_stay_awake(sandbox, until));
        told = until;
    }
}

bool mr_session_owes_awake(const mr_session *session)
{
    const mr_agent_link *link = &session->link;
    if (!link->run || !mr_sandbox_needs_telling(link->sandbox))
        return false;
    return works_until(session->state) != link->awake_until ||
           (link->retell_at && mr_now() >= link->retell_at);
}

void mr_session_stay_awake(mr_session *session, bool wakes)
{
    if (!mr_session_owes_awake(session))
        return;
    MR_SCOPE;
    mr_agent_link *link = &session->link;
    mr_deadline(mr_now() + TELLING_MS);
    link->awake_until = works_until(session->state);
    link->retell_at = mr_now() + RETELL_SOON_MS;
    if (!tell_service(session, wakes ? link->sandbox : mr_sandbox_passive(link->sandbox)))
        link->retell_at = link->awake_until ? mr_now() + RETELL_MS : 0;
}
