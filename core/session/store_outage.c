/*
 * While the store is down no cancel can be sent, since the inbox takes only what has been stored.
 * The supervisor's deadline is no part of the inbox, so a turn's timeout is kept by moving that up.
 */
#include "session/acp/acp.h"
#include "session/session.h"

enum { STORE_DOWN_MS = 2000, STORE_LOOK_MS = 250 };

static bool is_store_down(const mr_session *session)
{
    return mr_store_waited(session->client->store) >= STORE_DOWN_MS;
}

int64_t mr_session_timeout_due(const mr_session *session)
{
    const mr_open_turn *turn = session->state ? mr_current_turn(session->state) : NULL;
    if (!turn || session->state->run->cancelling)
        return MR_NEVER;
    return mr_after_seconds(session->state->run->turn_began, turn->timeout);
}

/* Whoever waits for the store has the lock, and may drop the link at any wait. So this copies. */
static int end_agent_now(const mr_session *session)
{
    MR_SCOPE;
    const mr_agent_link *link = &session->link;
    mr_box box = link->sandbox->box;
    box.id = mr_strdup(box.id);
    box.site = box.site ? mr_strdup(box.site) : NULL;
    box.layout = mr_copy(&mr_sandbox_layout_type, box.layout);
    mr_journal *journal = mr_journal_new(&box, link->folder, link->run, MR_NEW(mr_signal));
    mr_journal_deadline deadline = mr_acp_overdue(session->state);
    deadline.version = session->version + 1;
    return mr_journal_write(journal, link->delivered, mr_text(""), &deadline, &(int64_t){0});
}

int mr_session_guard_timeout(void *arg)
{
    const mr_session *session = arg;
    for (int64_t ended = 0;;) {
        int64_t left = mr_session_timeout_due(session) - mr_wall_time();
        MR_TRY(mr_sleep(MR_MIN(MR_MAX(left, STORE_LOOK_MS), STORE_DOWN_MS)));
        int64_t due = mr_session_timeout_due(session);
        if (due > mr_wall_time() || due == ended || !is_store_down(session) ||
            !mr_session_is_linked_live(session) ||
            session->link.delivered != session->state->run->outbox)
            continue;
        if (!end_agent_now(session))
            ended = due;
    }
}

typedef struct {
    const mr_session *session;
    mr_progress progress;
} outage_reporter;

static int report_outages(void *arg)
{
    const outage_reporter *reporter = arg;
    for (bool was_down = false;;) {
        MR_TRY(mr_sleep(2 * STORE_LOOK_MS));
        bool is_down = is_store_down(reporter->session);
        if (is_down && !was_down)
            MR_TRY(mr_report(&reporter->progress, "store",
                             "Waiting for the store, which is locked or does not answer. What the "
                             "agent says meanwhile is kept in its sandbox."));
        was_down = is_down;
    }
}

void mr_session_report_outages(const mr_session *session, mr_progress progress)
{
    if (progress.callback)
        mr_task_fork(report_outages,
                     mr_memdup(&(outage_reporter){session, progress}, sizeof(outage_reporter)));
}
