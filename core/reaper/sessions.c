/*
 * Sessions with work in hand. The reaper does for a moment what any attached host does, so it need
 * not know whether there is one.
 */
#include <inttypes.h>

#include "reaper/chore.h"
#include "session/acp/acp.h"

/* Only a host that waits can tell that the agent is taking too long over these. */
static bool awaits_agent(const mr_session_state *state)
{
    return state->run->cancelling || (state->run->setup_call && !state->run->prompt_call);
}

static int report_turn_end(mr_chore *chore, const mr_session *session, const char *turn)
{
    MR_SCOPE;
    mr_store *store = chore->client->store;
    mr_turn_record record;
    mr_turn_end end = {0};
    MR_TRY(mr_turn_load(store, session->state, turn, &record));
    if (record.last)
        MR_TRY(mr_turn_read_end(store, session->state->log, record.last, &end, &(int64_t){0}));
    if (end.error)
        mr_chore_report(chore, MOOR_REAP_ACTION_ENDED,
                        mr_format("turn %s failed: %s", turn, end.error->message));
    else if (end.status)
        mr_chore_report(
            chore, MOOR_REAP_ACTION_STORED,
            mr_format("turn %s %s", turn, mr_enum_name(&mr_turn_status_type, (int)end.status)));
    return 0;
}

static int settle_turns(mr_chore *chore, mr_session *session)
{
    const mr_session_state *before = mr_copy(mr_session_kind.type, session->state);
    MR_TRY(mr_session_catch_up(session));
    while (awaits_agent(session->state))
        MR_TRY(mr_session_wait(session));

    MR_SCOPE;
    MR_TRY(mr_mutex_lock(&session->lock));
    MR_TRY(mr_session_check(session));
    MR_EACH (const mr_open_turn, turn, before->turns)
        if (!mr_find_turn(session->state, turn->id))
            MR_TRY(report_turn_end(chore, session, turn->id));
    int64_t added = session->state->last_seq - before->last_seq;
    if (added > 0 && !chore->reports->count)
        mr_chore_report(chore, MOOR_REAP_ACTION_STORED, mr_format("%" PRId64 " events", added));
    return 0;
}

/* Unread output may hold the end of the turn, which only storing it would show. */
static int foresee_turns(mr_chore *chore, const mr_session_state *state, const mr_sandbox *sandbox)
{
    const mr_run *run = state->run;
    mr_journal_state journal = {0};
    int code = MOOR_NOT_FOUND;
    if (sandbox)
        code = mr_journal_read(mr_journal_new(&sandbox->box, mr_runs_folder(sandbox, state->log),
                                              run->id, MR_NEW(mr_signal)),
                               run->offset, 1, mr_buf_new(), &journal);
    if (code && code != MOOR_NOT_FOUND && code != MOOR_AGENT)
        return code;
    if (code == MOOR_AGENT && !run->offset)
        return 0; /* it has yet to be launched */

    if (journal.size > run->offset)
        mr_chore_report(chore, MOOR_REAP_ACTION_STORED,
                        mr_format("%" PRId64 " bytes of output", journal.size - run->offset));
    if (code || journal.dead)
        mr_chore_report(chore, MOOR_REAP_ACTION_ENDED, "its agent or its sandbox is lost");
    else if (mr_acp_turn_due(state) <= mr_wall_time())
        mr_chore_report(chore, MOOR_REAP_ACTION_ENDED,
                        mr_format("turn %s is past its limit, unless its output shows otherwise",
                                  mr_current_turn(state)->id));
    return 0;
}

static int find_last_use(const mr_chore *chore, const mr_session_state *state, int64_t *time)
{
    MR_SCOPE;
    const moor_log_entry *const *last;
    MR_TRY(
        mr_store_read(chore->client->store, state->log, MR_MAX(state->last_seq - 1, 0), 1, &last));
    *time = *last ? (*last)->time : state->created;
    return 0;
}

static int settle_session(mr_chore *chore, const mr_sandbox *sandbox)
{
    mr_session *session = NULL;
    MR_TRY(mr_chore_claim(chore));
    MR_TRY(mr_session_hold(chore->client, chore->record.id, &session));
    int code = 0;
    if (session->state && mr_session_is_busy(session->state))
        code = chore->dry_run
                   ? foresee_turns(chore, mr_copy(mr_session_kind.type, session->state), sandbox)
                   : settle_turns(chore, session);
    if (!code && session->state)
        mr_plan_sweep(chore, session->state);
    return session->state ? code : 0; /* it may have been deleted meanwhile */
}

int mr_reap_session(void *arg)
{
    mr_chore *chore = arg;
    mr_session_state listed = {0};
    MR_TRY(mr_record_peek(&mr_session_kind, &chore->record, &listed));
    bool is_busy = mr_session_is_busy(&listed);
    if (!is_busy && !mr_runs_need_sweeping(listed.run))
        return 0;

    mr_sandbox *sandbox = NULL;
    if (is_busy || chore->copied)
        MR_TRY(mr_chore_find_sandbox(chore, listed.sandbox, &sandbox));
    /* The original may have gone on with it, and what that started would look like leftovers. */
    int64_t used = chore->copied;
    if (chore->copied && sandbox)
        MR_TRY(find_last_use(chore, &listed, &used));
    if (mr_chore_skips_inherited(chore, used))
        return 0;
    if (is_busy)
        return settle_session(chore, sandbox);
    mr_plan_sweep(chore, &listed);
    return 0;
}
