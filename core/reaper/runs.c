/* What ended runs leave in a sandbox: journals, and an agent if its host died before the kill. */
#include "guest/journal/names.h"
#include "reaper/chore.h"
#include "sandbox/lifecycle.h"

bool mr_runs_need_sweeping(const mr_run *run)
{
    return run->swept != run->phase &&
           (run->phase == MR_STOPPED || (run->phase == MR_READY && run->previous));
}

/* The pid file stays, or a host that was frozen before the launch could still make it. */
static int clear_run(const mr_sandbox *sandbox, const mr_session_state *state, const char *run)
{
    MR_SCOPE;
    mr_journal *journal =
        mr_journal_new(&sandbox->box, mr_runs_folder(sandbox, state->log), run, NULL);
    MR_TRY(mr_journal_kill(journal));
    MR_TRY(mr_journal_remove(mr_journal_new(&sandbox->box, NULL, mr_tools_run(run), NULL)));
    mr_script script = {"deleting the journal", "rm -f \"$1/inbox\" \"$2\" \"$3\"",
                        MOOR_LIST(journal->control, journal->errors, journal->output)};
    return mr_sandbox_script(sandbox, &script, NULL);
}

static int note_sweep(mr_session *session, mr_step *step, void *arg)
{
    const mr_run *swept = arg;
    MR_TRY(mr_session_check(session));
    if (mr_equal(step->state->run->id, swept->id)) {
        step->state->run->swept = swept->phase;
        step->changed = true;
    }
    return 0;
}

static int is_awake(const mr_sandbox *sandbox, bool *awake)
{
    mr_box_state state = {0};
    if (sandbox->box.layout && sandbox->box.provider->status)
        MR_TRY(sandbox->box.provider->status(&sandbox->box, &state));
    *awake = sandbox->box.layout && (!state.status || state.status == MOOR_SANDBOX_STATUS_RUNNING);
    return 0;
}

static int clear_listed_runs(mr_chore *chore, const mr_sandbox *sandbox,
                             const mr_session_state *state, const mr_list *lines)
{
    int cleared = 0;
    MR_EACH (const char, line, mr_items(lines)) {
        const char *run = *line ? mr_journal_run_id(line + 1) : NULL;
        if (!run || (mr_equal(run, state->run->id) && state->run->phase != MR_STOPPED))
            continue;
        if (!chore->dry_run)
            MR_TRY(clear_run(sandbox, state, run));
        if (*line == '+')
            mr_chore_report(chore, MOOR_REAP_ACTION_KILLED, "an agent that had been stopped");
        cleared++;
    }
    if (cleared)
        mr_chore_report(chore, MOOR_REAP_ACTION_PRUNED,
                        mr_format("the journals of ended runs: %d", cleared));
    return 0;
}

int mr_sweep_runs(mr_chore *chore, mr_session *session, const mr_sandbox *sandbox)
{
    MR_SCOPE;
    bool awake = false;
    MR_TRY(mr_mutex_lock(&session->lock));
    if (session->state && mr_runs_need_sweeping(session->state->run))
        MR_TRY(is_awake(sandbox, &awake));
    if (!awake)
        return 0;

    const mr_session_state *state = mr_copy(mr_session_kind.type, session->state);
    mr_bytes listing = {0};
    sandbox = mr_sandbox_passive(sandbox);
    mr_script list = {"listing the journals", mr_sh_session_list_runs,
                      MOOR_LIST(mr_runs_folder(sandbox, state->log))};
    MR_TRY(mr_sandbox_script(sandbox, &list, &listing));

    /* A run is stored before it has files. So if none has begun since, none of these is newer. */
    MR_TRY(mr_session_reload(session));
    if (!session->state || !mr_equal(session->state->run->id, state->run->id))
        return 0;
    MR_TRY(clear_listed_runs(chore, sandbox, state, mr_split(listing, '\n')));
    return chore->dry_run ? 0 : mr_session_update(session, note_sweep, state->run);
}
