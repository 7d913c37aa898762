/*
 * What ended runs leave in a sandbox: journals, and an agent if its host died before the kill. Most
 * stopped sessions leave one journal and no process. Those are cleared many at a time, with one
 * script and one commit, and the rest one by one.
 */
#include "guest/journal/names.h"
#include "reaper/chore.h"
#include "sandbox/lifecycle.h"
#include "store/lease.h"

enum { SESSIONS_AT_ONCE = 256 };

bool mr_runs_need_sweeping(const mr_run *run)
{
    return run->swept != run->phase &&
           (run->phase == MR_STOPPED || (run->phase == MR_READY && run->previous));
}

void mr_plan_sweep(const mr_chore *chore, const mr_session_state *state)
{
    if (!mr_runs_need_sweeping(state->run))
        return;
    MR_WITHIN(chore->pass_scope);
    if (!mr_table_get(chore->unswept, state->sandbox))
        mr_table_set(chore->unswept, state->sandbox, mr_list_new());
    mr_list_add(mr_table_get(chore->unswept, state->sandbox), mr_strdup(chore->record.id));
}

static bool is_unswept_in(const mr_sandbox *sandbox, const mr_session_state *state)
{
    return state && mr_equal(state->sandbox, sandbox->id) && mr_runs_need_sweeping(state->run);
}

/* A line for clear_dead_runs.sh. */
static void add_run_line(mr_buf *lines, size_t key, const mr_sandbox *sandbox,
                         const mr_session_state *state)
{
    MR_SCOPE;
    const mr_box *box = &sandbox->box;
    const char *run = state->run->id;
    mr_journal *agent = mr_journal_new(box, mr_runs_folder(sandbox, state->log), run, NULL);
    mr_journal *tools = mr_journal_new(box, NULL, mr_tools_run(run), NULL);
    size_t skipped = strlen(box->layout->state) + 1;
    const char *stem = agent->output + skipped;
    mr_buf_printf(lines, "%zu %.*s %s %s\n", key, (int)(strrchr(stem, '.') - stem), stem,
                  tools->control + skipped, mr_journal_tree(agent));
}

/*
 * Adds to `cleared` the sessions that need nothing more. A stopped run never goes on, so its files
 * may go even if its session has changed meanwhile.
 */
static int clear_dead_runs(mr_chore *chore, const mr_sandbox *sandbox, const char *const *ids,
                           mr_list *cleared)
{
    MR_SCOPE;
    mr_buf *lines = mr_buf_new();
    const moor_record_write *sweeps[SESSIONS_AT_ONCE] = {0};
    for (size_t i = 0; i < SESSIONS_AT_ONCE && ids[i]; i++) {
        mr_session_state state = {0};
        int64_t version;
        MR_TRY(mr_record_load(chore->client->store, &mr_session_kind, ids[i], &state, &version));
        if (!version || !is_unswept_in(sandbox, &state) || state.run->phase != MR_STOPPED ||
            mr_session_is_busy(&state))
            continue;
        add_run_line(lines, i, sandbox, &state);
        state.run->swept = MR_STOPPED;
        sweeps[i] = mr_record_write(&mr_session_kind, ids[i], version, &state);
    }
    if (!lines->size)
        return 0;
    mr_bytes output = {0};
    mr_script script = {"deleting the journals", mr_sh_reaper_clear_dead_runs,
                        MOOR_LIST(sandbox->box.layout->state), mr_buf_bytes(lines)};
    MR_TRY(mr_sandbox_script(sandbox, &script, &output));

    mr_list *keys = mr_split(output, '\n'), *writes = mr_list_new();
    for (size_t i = 0; i < SESSIONS_AT_ONCE; i++) {
        if (!sweeps[i] || !mr_contains(mr_items(keys), mr_format("%zu", i)))
            continue;
        mr_list_add(writes, sweeps[i]);
        mr_list_add(cleared, ids[i]);
        chore->subject = ids[i];
        mr_chore_report(chore, MOOR_REAP_ACTION_PRUNED, "the journals of ended runs: 1");
    }
    moor_commit commit = {.writes = mr_items(writes)};
    return writes->count ? mr_store_commit(chore->client->store, &commit) : 0;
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
    if (session->state && mr_equal(step->state->run->id, swept->id)) {
        step->state->run->swept = swept->phase;
        step->changed = true;
    }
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

/* The session is the chore's subject. */
static int sweep_session(mr_chore *chore, const mr_sandbox *sandbox)
{
    MR_SCOPE;
    mr_session *session = NULL;
    MR_TRY(mr_session_hold(chore->client, chore->subject, &session));
    MR_TRY(mr_mutex_lock(&session->lock));
    if (!is_unswept_in(sandbox, session->state))
        return 0;

    const mr_session_state *state = mr_copy(mr_session_kind.type, session->state);
    mr_bytes listing = {0};
    mr_script list = {"listing the journals", mr_sh_reaper_list_runs,
                      MOOR_LIST(mr_runs_folder(sandbox, state->log))};
    MR_TRY(mr_sandbox_script(sandbox, &list, &listing));

    /* A run is stored before it has files. So if none has begun since, none of these is newer. */
    MR_TRY(mr_session_reload(session));
    if (!session->state || !mr_equal(session->state->run->id, state->run->id))
        return 0;
    MR_TRY(clear_listed_runs(chore, sandbox, state, mr_split(listing, '\n')));
    return chore->dry_run ? 0 : mr_session_update(session, note_sweep, state->run);
}

static int sweep_batch(mr_chore *chore, const mr_sandbox *sandbox, const char *const *ids)
{
    MR_SCOPE;
    mr_list *cleared = mr_list_new();
    if (!chore->dry_run) /* any trouble is met again below, and reported for its session */
        clear_dead_runs(chore, sandbox, ids, cleared);
    for (size_t i = 0; i < SESSIONS_AT_ONCE && ids[i]; i++) {
        chore->subject = ids[i];
        int code = mr_contains(mr_items(cleared), ids[i]) ? 0 : sweep_session(chore, sandbox);
        MR_TRY(mr_task_check());
        if (code && code != MOOR_CONFLICT)
            mr_chore_report(chore, MOOR_REAP_ACTION_FAILED, mr_failed()->message);
    }
    return 0;
}

int mr_reap_runs(void *arg)
{
    mr_chore *chore = arg;
    const mr_list *ids = mr_table_get(chore->unswept, chore->record.id);
    mr_sandbox *sandbox = NULL;
    mr_box_state state = {0};
    if (ids)
        MR_TRY(mr_chore_find_sandbox(chore, chore->record.id, &sandbox));
    if (!sandbox || !sandbox->box.layout)
        return 0;
    if (sandbox->box.provider->status)
        MR_TRY(sandbox->box.provider->status(&sandbox->box, &state));
    if (state.status && state.status != MOOR_SANDBOX_STATUS_RUNNING)
        return 0;

    if (!chore->dry_run)
        MR_TRY(mr_lease_try(chore->client->store, mr_format("reap/%s/runs", sandbox->id)));
    const char *const *sessions = mr_items(ids);
    for (size_t done = 0; done < ids->count; done += SESSIONS_AT_ONCE)
        MR_TRY(sweep_batch(chore, mr_sandbox_passive(sandbox), sessions + done));
    return 0;
}
