/*
 * Most stopped sessions leave one journal and no process. Those of a sandbox are cleared many at a
 * time, with one script and one commit. Whatever needs more than that is left for runs.c.
 */
#include "reaper/chore.h"
#include "sandbox/lifecycle.h"
#include "sandbox/origin.h"
#include "session/by_sandbox.h"
#include "store/lease.h"

enum { RUNS_AT_ONCE = 256 };

typedef struct {
    mr_chore *chore;
    const mr_sandbox *sandbox;
    mr_buf *lines;   /* for the script */
    mr_list *writes; /* for each line, the one that marks its run as swept */
} run_batch;

static bool needs_only_sweeping(const mr_session_state *state)
{
    return state->run->phase == MR_STOPPED && !mr_session_is_busy(state) &&
           mr_runs_need_sweeping(state->run);
}

static int add_if_stopped(const char *id, const mr_session_state *state, void *ids)
{
    if (needs_only_sweeping(state))
        mr_buf_add(ids, id, strlen(id) + 1);
    return 0;
}

static void add_line(const run_batch *batch, const mr_session_state *state)
{
    MR_SCOPE;
    const mr_box *box = &batch->sandbox->box;
    const char *run = state->run->id;
    mr_journal *agent = mr_journal_new(box, mr_runs_folder(batch->sandbox, state->log), run, NULL);
    mr_journal *tools = mr_journal_new(box, NULL, mr_tools_run(run), NULL);
    size_t skipped = strlen(box->layout->state) + 1;
    const char *stem = agent->output + skipped;
    mr_buf_printf(batch->lines, "%zu %.*s %s %s\n", batch->writes->count,
                  (int)(strrchr(stem, '.') - stem), stem, tools->control + skipped,
                  mr_journal_tree(agent));
}

static int add_session(const run_batch *batch, const char *id)
{
    mr_session_state state = {0};
    int64_t version;
    MR_TRY(mr_record_load(batch->chore->client->store, &mr_session_kind, id, &state, &version));
    if (!version || !needs_only_sweeping(&state) || !mr_equal(state.sandbox, batch->sandbox->id))
        return 0;
    add_line(batch, &state);
    state.run->swept = MR_STOPPED;
    mr_list_add(batch->writes, mr_record_write(&mr_session_kind, id, version, &state));
    return 0;
}

/* A stopped run never goes on, so its files may go even if its session has changed meanwhile. */
static int clear_batch(mr_chore *chore, const mr_sandbox *sandbox, void *const *ids)
{
    MR_SCOPE;
    run_batch batch = {chore, sandbox, mr_buf_new(), mr_list_new()};
    for (size_t i = 0; i < RUNS_AT_ONCE && ids[i]; i++)
        MR_TRY(add_session(&batch, ids[i]));
    mr_bytes keys = {0};
    mr_script script = {"deleting the journals", mr_sh_reaper_clear_dead_runs,
                        MOOR_LIST(sandbox->box.layout->state), mr_buf_bytes(batch.lines)};
    MR_TRY(mr_sandbox_script(sandbox, &script, &keys));

    mr_list *cleared = mr_split(keys, '\n'), *writes = mr_list_new();
    for (size_t i = 0; i < batch.writes->count && writes->count < cleared->count; i++) {
        if (!mr_equal(cleared->items[writes->count], mr_format("%zu", i)))
            continue;
        const moor_record_write *write = batch.writes->items[i];
        mr_list_add(writes, write);
        chore->subject = write->id;
        mr_chore_report(chore, MOOR_REAP_ACTION_PRUNED, "the journals of ended runs: 1");
    }
    moor_commit commit = {.writes = mr_items(writes)};
    return writes->count ? mr_store_commit(chore->client->store, &commit) : 0;
}

static int clear_sandbox(mr_chore *chore)
{
    const char *id = chore->record.id;
    mr_buf *stopped = mr_buf_new();
    mr_sandbox *sandbox = NULL;
    mr_box_state state = {0};
    mr_origin origin;
    MR_TRY(mr_origin_load(&(mr_sandbox){chore->client, id}, &origin));
    if (origin.is_whole) /* or finding its sessions would mean reading them all */
        MR_TRY(mr_members_each(chore->client, id, add_if_stopped, stopped));
    if (stopped->size)
        MR_TRY(mr_chore_find_sandbox(chore, id, &sandbox));
    if (!sandbox || !sandbox->box.layout)
        return 0;
    if (sandbox->box.provider->status)
        MR_TRY(sandbox->box.provider->status(&sandbox->box, &state));
    if (state.status && state.status != MOOR_SANDBOX_STATUS_RUNNING)
        return 0;

    /* Another reaper waits, or it would go on to clear the same sessions one by one. */
    MR_TRY(mr_lease_hold(chore->client->store, mr_format("reap/%s/runs", id)));
    mr_list *ids = mr_split(mr_buf_bytes(stopped), '\0');
    for (size_t done = 0; done < ids->count; done += RUNS_AT_ONCE) {
        int code = clear_batch(chore, mr_sandbox_passive(sandbox), ids->items + done);
        MR_TRY(code == MOOR_CONFLICT ? 0 : code);
    }
    return 0;
}

/* Each session's own chore will meet any trouble again, and report it. */
int mr_reap_dead_runs(void *arg)
{
    mr_chore *chore = arg;
    if (!chore->dry_run && !chore->copied)
        clear_sandbox(chore);
    return 0;
}
