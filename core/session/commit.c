/* Changing a session: every commit is conditional on the version that it was made from. */
#include "session/acp/acp.h"
#include "session/by_sandbox.h"
#include "session/session.h"

static bool is_linked_to(const mr_session *session, const mr_run *run)
{
    return run && mr_equal(session->link.run, run->id);
}

/* More is read than is kept, so that a secret which the cut would split is still masked. */
static int read_stderr(mr_session *session, const char **out)
{
    enum { MARGIN = 8192 };
    mr_bytes text = {0};
    if (!session->link.run ||
        mr_journal_stderr(session->link.journal, MR_STDERR_MAX + MARGIN, &text))
        text = (mr_bytes){0};
    else
        text = mr_mask_text(session->link.mask, text);
    mr_with_stderr(text.data, text.size);
    *out = mr_strdup(mr_utf8_repair(mr_text(mr_failed()->err)).data);
    return mr_task_check();
}

/* Far enough back to find the tool call that a request is about. */
static int read_earlier(const mr_session *session, const moor_log_entry *const **out)
{
    enum { EARLIER_EVENTS = 256, EARLIER_BYTES = 16 << 20 };
    const mr_session_state *state = session->state;
    mr_arena **result_scope = mr_scope_here();
    for (int64_t after = MR_MAX(state->last_seq - EARLIER_EVENTS, 0);;) {
        MR_SCOPE; /* what is too much is dropped, for the events that follow it */
        mr_list *all = mr_list_new();
        for (size_t size = 0; after < state->last_seq && size < EARLIER_BYTES;) {
            const moor_log_entry *const *page;
            MR_TRY(mr_store_read(session->client->store, state->log, after, EARLIER_EVENTS, &page));
            mr_list_extend(all, page);
            after = page[0] ? page[mr_length(page) - 1]->seq : state->last_seq;
            MR_EACH (const moor_log_entry, entry, page)
                size += entry->message_size;
        }
        if (after >= state->last_seq) {
            *out = mr_items(all);
            mr_arena_adopt(result_scope, mr_scope_keep());
            return 0;
        }
    }
}

static int commit_step(mr_session *session, mr_step *step)
{
    const mr_session_state *state = step->state;
    const moor_record_write *write =
        mr_record_write(&mr_session_kind, session->id, session->version, state);
    MR_TRY(mr_session_reindex(session->client->store, session->id,
                              session->state ? session->state->sandbox : NULL, state->sandbox,
                              step->writes));
    moor_commit commit = {
        .writes = mr_with(mr_items(step->writes), write),
        .log = state->log,
        .entries = mr_items(step->entries),
        /* What the agent said is still in the journal; what it is told must be in the store. */
        .sync = step->outgoing->size > 0 || step->sync,
    };
    /* Whatever goes wrong from here on, the commit may have been made. */
    session->unsure = true;
    int code = mr_store_commit(session->client->store, &commit);
    mr_session_tell_twins(session);
    MR_TRY(code);
    mr_commit_cache_keep(&session->commit_cache, commit.log, commit.entries);
    mr_session_adopt(session, state, write->version);
    session->unsure = false;
    return 0;
}

static mr_step *begin_step(const mr_session *session, const char *err)
{
    mr_step *step = mr_step_new(session->state, mr_wall_time());
    mr_run *run = step->state->run;
    step->err = err;
    if (is_linked_to(session, run) && session->link.delivered == run->outbox)
        run->unsent_seq = run->unsent_offset = 0;
    return step;
}

/* Another host was first. If it has not changed the session, trying again would never end. */
static int yield_to_winner(mr_session *session)
{
    int64_t lost = session->version;
    MR_TRY(mr_session_reload(session));
    if (session->version == lost)
        return mr_fail(MOOR_STORE, "the records of session \"%s\" disagree", session->id);
    return 0;
}

static void after_commit(mr_session *session, const mr_step *step, bool was_stopped)
{
    const mr_run *run = step->state->run;
    if (is_linked_to(session, run) && run->phase == MR_STOPPED && !was_stopped)
        mr_clean_up(mr_session_kill_linked, session);
    mr_session_announce(session);
    if (is_linked_to(session, run))
        mr_session_deliver_fresh(session, mr_buf_bytes(step->outgoing));
    /* Where it takes a command, the session's task leaves it until it is sure that no prompt
     * follows. */
    if (is_linked_to(session, run) && session->link.journal->access == &mr_direct_access)
        mr_session_set_deadline(session);
}

int mr_session_update(mr_session *session, mr_change change, void *arg)
{
    MR_SCOPE;
    mr_arena **across_tries = mr_scope_here();
    const moor_refusal *const *refusals = NULL;
    const moor_log_entry *const *earlier = NULL;
    for (const char *err = NULL;;) {
        MR_SCOPE;
        mr_step *step = begin_step(session, err);
        step->refusals = refusals;
        step->earlier = earlier;
        bool was_stopped = step->state->run && step->state->run->phase == MR_STOPPED;
        MR_TRY(change(session, step, arg));
        if (step->wants_stderr) {
            MR_WITHIN(across_tries);
            MR_TRY(read_stderr(session, &err));
            continue;
        }
        if (step->wants_earlier) {
            MR_WITHIN(across_tries);
            MR_TRY(read_earlier(session, &earlier));
            continue;
        }
        if (step->wants_refusals) {
            MR_WITHIN(across_tries);
            if ((refusals = mr_turn_refusals(session)))
                continue;
        }
        if (!step->changed)
            return 0;
        int code = commit_step(session, step);
        if (code == 0)
            after_commit(session, step, was_stopped);
        if (code != MOOR_CONFLICT)
            return code;
        refusals = NULL; /* the winner may be in another turn */
        earlier = NULL;
        MR_TRY(yield_to_winner(session));
    }
}

int mr_session_change(mr_session *session, mr_change change, void *arg)
{
    MR_SCOPE;
    MR_TRY(mr_mutex_lock(&session->lock));
    MR_TRY(mr_session_update(session, change, arg));
    return mr_session_stop_if_lost(session, mr_session_deliver(session));
}

typedef struct {
    const char *run;
    int code;
    const char *why;
} stop_order;

static int stop_change(mr_session *session, mr_step *step, void *arg)
{
    const stop_order *order = arg;
    MR_TRY(mr_session_check(session));
    if (mr_equal(step->state->run->id, order->run))
        mr_acp_stop(step, order->code, order->why);
    return 0;
}

int mr_session_stop_run(mr_session *session, int code, const char *why)
{
    MR_SCOPE;
    stop_order order = {mr_strdup(session->state->run->id), code, mr_strdup(why)};
    return mr_session_update(session, stop_change, &order);
}

/* A host that merely cannot see a sandbox must not fail the turn for the hosts that can. */
static int confirm_gone(mr_session *session)
{
    mr_sandbox *sandbox;
    mr_box_state box = {0};
    int code = mr_sandbox_find(session->client, session->state->sandbox, &sandbox);
    if (code || !sandbox->box.provider->status)
        return code == MOOR_NOT_FOUND ? 0 : code;
    MR_TRY(sandbox->box.provider->status(&sandbox->box, &box));
    if (!box.elsewhere)
        return 0;
    return mr_fail(MOOR_UNAVAILABLE,
                   "sandbox %s is not on this machine, or is no longer; if it is lost, destroy it",
                   sandbox->id);
}

int mr_session_stop_if_lost(mr_session *session, int code)
{
    if (!session->state || (code != MOOR_AGENT && code != MOOR_NOT_FOUND))
        return code;
    const char *why = code == MOOR_AGENT ? "the agent was lost" : "the agent's sandbox is gone";
    why = mr_format("%s: %s", why, mr_failed()->message);
    if (code == MOOR_NOT_FOUND)
        MR_TRY(confirm_gone(session));
    return mr_session_stop_run(session, code, why);
}
