/* Storing what agents have written, before their sandbox goes. */
#include "io/retry.h"
#include "sandbox/lifecycle.h"
#include "session/by_sandbox.h"
#include "session/session.h"

enum { SILENCE_MS = 5000, WAKING_MS = 30000, SALVAGE_MS = 60000 };

typedef struct {
    mr_sandbox sandbox;   /* passive */
    bool has_been_asked;  /* for its status */
    bool is_out_of_reach; /* until it is woken */
    int64_t until, last_asked;
} salvage_job;

/* For the rest of the current scope. */
static void wait_at_most(salvage_job *job, int64_t patience)
{
    job->last_asked = mr_now();
    mr_deadline(job->last_asked + patience);
}

static int find_way_in(salvage_job *job)
{
    const mr_box *box = &job->sandbox.box;
    mr_box_state state = {0};
    MR_SCOPE;
    wait_at_most(job, SILENCE_MS);
    job->has_been_asked = true;
    if (box->provider->status)
        MR_TRY(box->provider->status(box, &state));
    bool is_gone = state.status == MOOR_SANDBOX_STATUS_GONE;
    bool is_stopped = state.status == MOOR_SANDBOX_STATUS_STOPPED;
    if (is_gone && (state.elsewhere || !box->provider->open_offline))
        return mr_fail(MOOR_NOT_FOUND, "sandbox %s is gone", job->sandbox.id);

    /* A keeper opens files in a paused sandbox too. */
    bool is_asleep = state.status == MOOR_SANDBOX_STATUS_PAUSED && !box->provider->open;
    job->sandbox.box.is_offline =
        (is_gone || is_stopped || is_asleep) && box->provider->open_offline;
    job->is_out_of_reach = (is_stopped || is_asleep) && !job->sandbox.box.is_offline;
    return 0;
}

static int wake_to_read(salvage_job *job)
{
    mr_box box = job->sandbox.box;
    MR_SCOPE;
    wait_at_most(job, WAKING_MS);
    box.passive = false;
    MR_TRY(box.provider->resume(&box));
    job->is_out_of_reach = false;
    return 0;
}

static int open_journal(salvage_job *job, mr_session *session)
{
    MR_SCOPE;
    wait_at_most(job, SILENCE_MS);
    MR_TRY(mr_session_link_output(session, &job->sandbox));
    session->link.is_last_read = true;
    return 0;
}

static int store_batch(salvage_job *job, mr_session *session, int64_t *size, bool *progressed)
{
    MR_SCOPE;
    wait_at_most(job, SILENCE_MS);
    return mr_session_store_output(session, size, progressed);
}

/* It only reads: nothing is sent, and no queued turn starts. A twin needs no call's lock. */
static int salvage_session(salvage_job *job, const char *id)
{
    mr_session *session;
    MR_TRY(mr_session_twin(job->sandbox.client, id, &session));
    MR_TRY(mr_mutex_lock(&session->lock));
    if (!session->state || !mr_equal(session->state->sandbox, job->sandbox.id))
        return 0;
    MR_TRY(open_journal(job, session));

    /* Up to where the journal ended at first, since the agent may still be writing. */
    int64_t goal = 0, size;
    bool progressed;
    MR_TRY(store_batch(job, session, &goal, &progressed));
    while (progressed && mr_session_is_linked_live(session) &&
           session->state->run->offset <= goal && mr_now() < job->until)
        MR_TRY(store_batch(job, session, &size, &progressed));
    return 0;
}

static int visit_for_salvage(const char *id, const mr_session_state *state, void *arg)
{
    salvage_job *job = arg;
    if (state->run->phase == MR_STOPPED)
        return 0;
    if (!job->has_been_asked)
        MR_TRY(find_way_in(job));
    if (job->is_out_of_reach && mr_current_turn(state) && job->sandbox.box.provider->resume)
        MR_TRY(wake_to_read(job));
    if (job->is_out_of_reach)
        return 0;

    /* A sandbox that is silent for one session is not waited for again. */
    int code = salvage_session(job, id);
    return code == MOOR_DEADLINE || code == MOOR_UNAVAILABLE ? code : mr_task_check();
}

void mr_sessions_salvage(const mr_sandbox *sandbox)
{
    MR_SCOPE;
    if (!sandbox->box.layout || sandbox->record.status == MOOR_SANDBOX_STATUS_CREATING)
        return;
    salvage_job job = {*mr_sandbox_passive(sandbox), .until = mr_now() + SALVAGE_MS};
    /* The silence, and the cleaning up after it, come out of the removal's one budget. */
    if (mr_sessions_by_sandbox(sandbox->client, sandbox->id, visit_for_salvage, &job) ==
        MOOR_DEADLINE)
        mr_outage_note(job.last_asked);
}
