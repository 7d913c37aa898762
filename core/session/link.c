/* A session's link to its agent: the sandbox, the run's journals, and the secrets to mask. */
#include "session/by_sandbox.h"
#include "session/session.h"

enum { MASK_TRUSTED_MS = 20 };

const char *mr_session_secrets_file(const char *id)
{
    return mr_format("session-%.32s", mr_sha256(mr_text(id)));
}

const char *mr_runs_folder(const mr_sandbox *sandbox, const char *log)
{
    return mr_sandbox_state(sandbox, mr_format("sessions/%s", log));
}

const char *mr_tools_run(const char *run)
{
    return mr_format("%s-tools", run);
}

static int mask_offline_member(const char *id, const mr_session_state *state, void *arg)
{
    mr_agent_link *link = arg;
    MR_WITHIN(&link->arena);
    return mr_length(state->secret_names)
               ? mr_mask_load_offline(link->mask, link->sandbox, mr_session_secrets_file(id))
               : 0;
}

static int load_mask(mr_session *session, int64_t saved)
{
    mr_agent_link *link = &session->link;
    const mr_sandbox *sandbox = link->sandbox;
    MR_WITHIN(&link->arena);
    link->mask = link->mask ? link->mask : mr_mask_new(NULL);
    if (sandbox->box.is_offline) {
        MR_TRY(mr_mask_load_offline(link->mask, sandbox, MR_SANDBOX_SECRETS));
        MR_TRY(mr_mask_load_offline(link->mask, sandbox, MR_INHERITED_SECRETS));
        return mr_sessions_by_sandbox(session->client, sandbox->id, mask_offline_member, link);
    }
    bool has_any =
        saved || mr_length(sandbox->record.secret_names) || mr_length(session->state->secret_names);
    return has_any ? mr_mask_load_all(link->mask, sandbox) : 0;
}

int mr_session_update_mask(mr_session *session)
{
    mr_agent_link *link = &session->link;
    int64_t saved, now = mr_now();
    /* No other session can be given a secret, and start an agent that writes it, so quickly. */
    if (link->mask && now < link->mask_checked + MASK_TRUSTED_MS)
        return 0;
    MR_TRY(mr_secrets_count_saved(link->sandbox, &saved));
    if (!link->mask || saved != link->secrets_saved)
        MR_TRY(load_mask(session, saved));
    link->secrets_saved = saved;
    link->mask_checked = now;
    return 0;
}

static int open_output(mr_session *session)
{
    const mr_session_state *state = session->state;
    mr_agent_link *link = &session->link;
    const mr_sandbox *sandbox = link->sandbox;
    MR_TRY(mr_session_update_mask(session));
    link->folder = mr_runs_folder(sandbox, state->log);
    link->journal = mr_journal_new(&sandbox->box, link->folder, state->run->id, &session->wake);
    link->unread = mr_buf_new();
    link->delivered = -1;
    link->awake_until = mr_current_turn(state) ? -1 : 0;
    return 0;
}

int mr_session_link_output(mr_session *session, const mr_sandbox *sandbox)
{
    mr_agent_link *link = &session->link;
    mr_session_let_go(session);
    MR_WITHIN(&link->arena);
    link->sandbox = (mr_sandbox *)mr_memdup(sandbox, sizeof *sandbox);
    MR_TRY(open_output(session));
    link->run = mr_strdup(session->state->run->id);
    return 0;
}

int mr_session_link(mr_session *session)
{
    const mr_session_state *state = session->state;
    mr_agent_link *link = &session->link;
    if (mr_equal(link->run, state->run->id) && mr_equal(link->sandbox->id, state->sandbox))
        return 0;
    mr_session_let_go(session);

    MR_WITHIN(&link->arena);
    MR_TRY(mr_sandbox_load(session->client, state->sandbox, &link->sandbox));
    MR_TRY(open_output(session));
    link->journal->keeps_deadline = true;
    mr_journal_follow(link->journal);
    if (mr_length(state->tools)) {
        link->tools =
            mr_journal_new(&link->sandbox->box, NULL, mr_tools_run(state->run->id), &session->wake);
        mr_journal_follow(link->tools);
    }
    link->run = mr_strdup(state->run->id);
    return 0;
}

int mr_session_wake_sandbox(mr_session *session)
{
    MR_SCOPE;
    MR_TRY(mr_mutex_lock(&session->lock));
    const mr_box *box = session->link.run ? &session->link.sandbox->box : NULL;
    mr_box_state state = {0};
    if (box && box->provider->resume)
        MR_TRY(box->provider->status(box, &state));
    if (state.status == MOOR_SANDBOX_STATUS_PAUSED)
        MR_TRY(box->provider->resume(box));
    return mr_session_check(session);
}

int mr_session_kill_linked(void *session)
{
    const mr_agent_link *link = &((mr_session *)session)->link;
    MR_TRY(mr_journal_kill(link->journal));
    return link->tools ? mr_journal_kill(link->tools) : 0;
}

int mr_session_remove_runs(const mr_session *session)
{
    MR_SCOPE;
    const mr_agent_link *link = &session->link;
    if (link->tools)
        MR_TRY(mr_journal_remove(link->tools));
    mr_script remove = {"removing the session's files", mr_sh_session_remove,
                        MOOR_LIST(link->folder)};
    return mr_sandbox_script(link->sandbox, &remove, NULL);
}
