/* The task that keeps a session moving while this client has an interest in it. */
#include "io/retry.h"
#include "sandbox/lifecycle.h"
#include "session/acp/acp.h"
#include "session/history.h"
#include "session/tools/tools.h"

enum {
    LINGER_MS = 1000,  /* for the next call, which often comes at once */
    OUTAGE_MS = 50000, /* of an unreachable sandbox or store: waiting calls hear within a minute */
    FIRST_POLL_MS = 2,
    BUSY_POLL_MS = 250,
    LIFE_CHECK_MS = 500,
    IDLE_POLL_MS = 5000,
    QUIET_MS = 100,
    BRIEF_MS = 1000,           /* that a backlog may hold up a cancel */
    READER_PATIENCE_MS = 5000, /* for a silent sandbox */
    LAST_BACKLOG = 64 << 20,   /* that is still stored when a cancel's grace is over, */
    LAST_BACKLOG_MS = 30000,   /* if that takes no longer */
    LAST_WORD_MS = 3000,       /* that a client which is closing waits to set a deadline */
};

/*
 * The agent's time to answer is counted here and not in the store: a host that died may never have
 * delivered the question.
 */
typedef struct {
    int64_t call;
    char run[32];
    int64_t since;
    int64_t size_when_overdue; /* of the journal, or 0 */
} agent_timer;

static int start_queued_turn(mr_session *session, mr_step *step, void *unused)
{
    (void)unused;
    MR_TRY(mr_session_check(session));
    mr_acp_apply_policy(step);
    const mr_open_turn *turn = mr_acp_next_turn(step->state);
    if (!turn)
        return 0;
    const mr_json *queued;
    MR_TRY(mr_session_read_event(session, turn->first, &queued));
    /* It was sent at once if it came too late for an agent that was being ended. */
    queued = mr_json_get(queued, "params") ? mr_json_get(queued, "params") : queued;
    if (!mr_json_get(queued, "prompt"))
        return mr_fail(MOOR_STORE, "the log has lost the prompt of turn \"%s\"", turn->id);
    const char *prompt = mr_json_text(mr_json_get(queued, "prompt"));
    if (step->state->needs_recap)
        MR_TRY(mr_add_recap(session, &prompt));
    mr_acp_start_turn(step, prompt);
    return 0;
}

static bool has_agent(const mr_session *session)
{
    return session->state && session->state->run->phase != MR_STOPPED;
}

static int limits_change(mr_session *session, mr_step *step, void *unused)
{
    (void)unused;
    MR_TRY(mr_session_check(session));
    mr_acp_enforce_limits(step);
    return 0;
}

static int64_t fetched_so_far(const mr_agent_link *link)
{
    return link->unread_offset + (int64_t)link->unread->size;
}

/*
 * A turn may have ended in time, unseen, so first the journal is read as far as it then went. If
 * that takes long the cancel goes anyway, and does no harm to a turn that proves to be complete.
 */
static int enforce_limits(mr_session *session, int64_t journal_size)
{
    mr_agent_link *link = &session->link;
    if (mr_acp_turn_due(session->state) > mr_wall_time()) {
        link->seen_due = 0;
        return 0;
    }
    if (!link->seen_due) {
        link->seen_due = mr_now();
        link->size_when_due = journal_size;
    }
    if (fetched_so_far(link) < link->size_when_due && mr_now() < link->seen_due + BRIEF_MS)
        return 0;
    return mr_session_update(session, limits_change, NULL);
}

static int exchange_with_agent(mr_session *session, int64_t *journal_size, bool *progressed)
{
    MR_TRY(mr_session_deliver(session));
    if (has_agent(session))
        MR_TRY(mr_session_store_output(session, journal_size, progressed));
    const mr_open_call *const *calls = NULL;
    MR_TRY(mr_tools_exchange(session, progressed, &calls));
    MR_EACH (const mr_open_call, call, calls)
        mr_tools_start(session, call);
    if (has_agent(session))
        MR_TRY(enforce_limits(session, *journal_size));
    if (has_agent(session) &&
        (mr_acp_next_turn(session->state) || mr_acp_answer_due(session->state) <= mr_wall_time()))
        MR_TRY(mr_session_update(session, start_queued_turn, NULL));
    return mr_session_deliver(session);
}

static int drive_locked(mr_session *session, int64_t *journal_size, bool *progressed)
{
    if (session->stale || session->unsure)
        MR_TRY(mr_session_reload(session));
    return mr_session_stop_if_lost(session, exchange_with_agent(session, journal_size, progressed));
}

/* One batch at a time under the lock, so that a burst does not hold up a cancel. */
static int drive_once(mr_session *session, int64_t *journal_size, bool *progressed)
{
    MR_SCOPE;
    *progressed = false;
    MR_TRY(mr_mutex_lock(&session->lock));
    return drive_locked(session, journal_size, progressed);
}

static int drive_for_reader(mr_session *session, int64_t *journal_size, bool *progressed)
{
    MR_SCOPE;
    *progressed = false;
    MR_TRY(mr_session_lock_soon(session));
    mr_deadline(mr_now() + READER_PATIENCE_MS);
    return drive_locked(session, journal_size, progressed);
}

static int settle_deadline(void *arg)
{
    mr_session *session = arg;
    if (!mr_session_owes_deadline(session) && !mr_session_owes_awake(session))
        return 0;
    MR_SCOPE;
    mr_deadline(mr_now() + LAST_WORD_MS);
    if (mr_mutex_lock(&session->lock))
        return 0;
    mr_session_set_deadline(session);
    mr_session_stay_awake(session, false);
    return 0;
}

static void leave_deadline(void *session)
{
    mr_clean_up(settle_deadline, session);
}

/* Only the session's task can end a cancel's grace, so during one this leaves a long backlog to it.
 */
static int catch_up_by(mr_session *session, int (*drive)(mr_session *, int64_t *, bool *),
                       bool is_brief)
{
    /* Up to where the journal ended at first, since an agent may write faster than we store. */
    int64_t goal = 0, size = 0, until = mr_now() + BRIEF_MS;
    bool progressed;
    MR_TRY(drive(session, &goal, &progressed));
    while (progressed && has_agent(session) && session->state->run->offset <= goal &&
           (mr_now() < until || !(is_brief || session->state->run->cancelling)))
        MR_TRY(drive(session, &size, &progressed));
    if (!session->task)
        settle_deadline(session);
    return mr_session_check(session);
}

int mr_session_catch_up(mr_session *session)
{
    return catch_up_by(session, drive_once, false);
}

int mr_session_catch_up_briefly(mr_session *session)
{
    return catch_up_by(session, drive_once, true);
}

int mr_session_try_catch_up(mr_session *session)
{
    catch_up_by(session, drive_for_reader, false);
    MR_TRY(mr_task_check());
    return mr_session_check(session);
}

/* When the agent will have taken too long over what it has been asked, or MR_NEVER. */
static int64_t agent_due(const mr_session_state *state, agent_timer *timer)
{
    const mr_run *run = state->run;
    int64_t call = run->prompt_call ? run->prompt_call * run->cancelling : run->setup_call;
    if (call != timer->call || strncmp(run->id, timer->run, sizeof timer->run - 1) != 0) {
        *timer = (agent_timer){.call = call, .since = mr_now()};
        strncpy(timer->run, run->id, sizeof timer->run - 1);
    }
    if (run->cancelling)
        return timer->since + MR_CANCEL_GRACE_MS;
    /* An agent may leave a change of settings unanswered until its turn is over. */
    return call ? mr_after_seconds(timer->since, state->start_timeout) : MR_NEVER;
}

/* The agent may have stopped long ago, behind output that is yet to be stored. */
static bool is_worth_reading_on(const mr_session *session, agent_timer *timer)
{
    const mr_agent_link *link = &session->link;
    if (!mr_equal(link->run, session->state->run->id) ||
        mr_now() > agent_due(session->state, timer) + LAST_BACKLOG_MS)
        return false;
    /* A journal that is followed knows only how much has arrived. */
    mr_journal_state whole;
    if (!timer->size_when_overdue &&
        !mr_journal_read(
            mr_journal_new(&link->sandbox->box, link->folder, link->run, MR_NEW(mr_signal)),
            fetched_so_far(link), 1, mr_buf_new(), &whole))
        timer->size_when_overdue = whole.size;
    int64_t backlog = timer->size_when_overdue - fetched_so_far(link);
    return backlog > 0 && backlog <= LAST_BACKLOG;
}

static int stop_if_overdue(mr_session *session, agent_timer *timer)
{
    if (!has_agent(session) || agent_due(session->state, timer) > mr_now())
        return 0;
    MR_SCOPE;
    MR_TRY(mr_mutex_lock(&session->lock));
    MR_TRY(mr_session_reload(session));
    if (!has_agent(session) || agent_due(session->state, timer) > mr_now())
        return 0;
    const mr_session_state *state = session->state;
    if (state->run->cancelling && is_worth_reading_on(session, timer))
        return 0;
    if (state->run->cancelling)
        return mr_session_stop_run(session, MOOR_AGENT, "the agent did not stop when cancelled");
    return mr_session_stop_run(session, MOOR_DEADLINE,
                               mr_json_format("the agent did not answer %j within %f s",
                                              state->run->setup_method, state->start_timeout));
}

/* A journal that cannot notify is polled ever more slowly, the longer it has been quiet. */
static int64_t next_look(const mr_session *session, agent_timer *timer, int64_t quiet_since)
{
    int64_t now = mr_now();
    if (!has_agent(session))
        return MR_NEVER;
    const mr_session_state *state = session->state;
    bool busy = mr_session_is_busy(state);
    int64_t pause = busy ? LIFE_CHECK_MS : IDLE_POLL_MS;
    pause -= now % pause; /* all sessions look at once, since waking costs more than a look */
    if (!session->link.run || !session->link.journal->notifies)
        pause = MR_MIN(FIRST_POLL_MS + (now - quiet_since) / 4, busy ? BUSY_POLL_MS : IDLE_POLL_MS);
    int64_t due = MR_MIN(mr_acp_answer_due(state), mr_acp_turn_due(state));
    pause = MR_MIN(pause, due - mr_wall_time());
    return MR_MIN(now + pause, MR_MAX(agent_due(state, timer), now + FIRST_POLL_MS));
}

static bool is_wanted(const mr_session *session)
{
    return session->state &&
           (session->waiters || (session->following && mr_session_is_busy(session->state)));
}

/* An agent that waits for its model looks idle from inside. One that waits for an answer is. */
static int keep_awake(mr_session *session)
{
    MR_SCOPE;
    MR_TRY(mr_mutex_lock(&session->lock));
    if (has_agent(session) && session->link.run && mr_session_is_busy(session->state) &&
        !mr_length(session->state->run->requests)) {
        mr_sandbox_touch(session->link.sandbox);
        mr_session_stay_awake(session, false);
    }
    return 0;
}

/* A session that has gone quiet does not keep the room that its last burst took. */
static int save_memory(mr_session *session)
{
    MR_SCOPE;
    MR_TRY(mr_mutex_lock(&session->lock));
    mr_commit_cache_forget(&session->commit_cache);
    if (session->link.run)
        mr_buf_shrink(session->link.unread);
    return 0;
}

static int retry_during_outage(int code, int64_t *outage_since)
{
    int64_t now = mr_now();
    *outage_since = code ? MR_MIN(*outage_since, MR_MIN(mr_outage_since(), now)) : MR_NEVER;
    if (!code || !mr_failed()->retryable || mr_task_check() || now - *outage_since > OUTAGE_MS)
        return code;
    return mr_sleep(MR_MIN(20 + (now - *outage_since) / 2, 2000));
}

static int run_session_task(void *arg)
{
    mr_session *session = arg;
    if (!session->state)
        return 0;
    const char *log = mr_strdup(session->state->log);
    mr_store_watch(session->client->store, log, &session->stale, &session->wake);
    session->stale = true;
    mr_defer(leave_deadline, session);

    agent_timer timer = {0};
    mr_task *guard = NULL;
    int64_t quiet_since = mr_now(), wanted_at = mr_now(), outage_since = MR_NEVER;
    for (int64_t version = 0; session->state && mr_equal(session->state->log, log);) {
        if (!guard && mr_session_timeout_due(session) != MR_NEVER)
            guard = mr_task_fork(mr_session_guard_timeout, session);
        MR_SCOPE;
        uint64_t wakes = session->wake.count;
        int64_t size = 0;
        bool progressed;
        int code = drive_once(session, &size, &progressed);
        code = code ? code : stop_if_overdue(session, &timer);
        MR_TRY(retry_during_outage(code, &outage_since));
        if (is_wanted(session))
            MR_TRY(keep_awake(session));
        if (progressed || version != session->version) {
            quiet_since = mr_now();
        } else if (mr_now() >= quiet_since + QUIET_MS) {
            settle_deadline(session);
            MR_TRY(save_memory(session));
        }
        version = session->version;

        if (is_wanted(session))
            wanted_at = mr_now();
        else if (mr_now() >= wanted_at + LINGER_MS)
            break;
        int64_t until = next_look(session, &timer, quiet_since);
        until = MR_MIN(until, wanted_at + (session->waiters ? IDLE_POLL_MS : LINGER_MS));
        if (session->commit_cache)
            until = MR_MIN(until, mr_now() + QUIET_MS);
        if (code || progressed || wakes != session->wake.count)
            MR_TRY(mr_yield());
        else
            MR_TRY(mr_signal_wait(&session->wake, until));
    }
    return 0;
}

static void session_task_ended(void *arg, const mr_failure *failure)
{
    mr_session *session = arg;
    session->task = NULL;
    if (failure) {
        *session->trouble = *failure;
        session->troubles++;
        session->following = false;
    }
    mr_signal_raise(&session->changed);
    mr_session_free_if_unused(session);
}

static void start_session_task(mr_session *session)
{
    if (!session->task)
        session->task = mr_task_start(run_session_task, session, session_task_ended);
    if (!session->task)
        mr_out_of_memory();
}

void mr_session_follow(mr_session *session)
{
    session->following = true;
    if (session->state && mr_session_is_busy(session->state))
        start_session_task(session);
    mr_signal_raise(&session->wake);
}

static void stop_following(mr_session *session)
{
    session->following = false;
    mr_signal_raise(&session->wake);
}

void mr_session_unfollow(mr_session *session)
{
    stop_following(session);
    for (mr_link *link = session->twins.first; link; link = link->next)
        stop_following(MR_OWNER(link, mr_session, twin_link));
}

int mr_session_wait(mr_session *session)
{
    uint64_t troubles = session->troubles;
    MR_TRY(mr_task_check());
    start_session_task(session);
    session->waiters++;
    int code = mr_signal_wait(&session->changed, MR_NEVER);
    session->waiters--;
    MR_TRY(code);
    return session->troubles == troubles ? mr_session_check(session) : mr_fail_as(session->trouble);
}

int mr_session_await_start(mr_session *session)
{
    while (session->state->run->phase == MR_STARTING)
        MR_TRY(mr_session_wait(session));
    const mr_session_state *state = session->state;
    if (state->run->phase == MR_STOPPED && state->run->error)
        return mr_fail_with(state->run->error);
    return 0;
}
