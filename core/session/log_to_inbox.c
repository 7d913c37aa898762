/* Launching the agent, and the rule that its inbox is a prefix of the outbound log. */
#include <inttypes.h>
#include <stdio.h>

#include "session/acp/acp.h"
#include "session/agents/catalogue.h"
#include "session/profile/profile.h"

enum { DELIVERY_PAGE = 256 };

static int launch_agent(mr_session *session)
{
    const mr_session_state *state = session->state;
    const char *secrets =
        mr_secrets_path(session->link.sandbox, mr_session_secrets_file(session->id));
    /* The host that ended the last run may have died before it could kill that agent. */
    if (state->run->previous) {
        MR_TRY(mr_journal_kill(mr_journal_new(&session->link.sandbox->box, session->link.folder,
                                              state->run->previous, NULL)));
        if (session->link.tools)
            MR_TRY(mr_journal_kill(mr_journal_new(&session->link.sandbox->box, NULL,
                                                  mr_tools_run(state->run->previous), NULL)));
        MR_TRY(mr_agent_renew_keys(session->link.sandbox, session->id, state,
                                   &(moor_session_options){0}));
    }
    const char *command;
    MR_TRY(mr_session_profile_install(session, &command));
    mr_command agent = {
        .argv =
            mr_script_argv(&(mr_script){.text = mr_sh_session_agent, MOOR_LIST(secrets, command)}),
        .cwd = state->cwd,
        .env = state->env,
    };
    int code =
        mr_journal_launch(session->link.journal, mr_sandbox_command(session->link.sandbox, &agent));
    return code == MOOR_INVALID || code == MOOR_LIMIT ? mr_failed()->code = MOOR_AGENT : code;
}

/*
 * A host that ends a run commits that and then kills. So if its kill came before this launch, this
 * look finds the commit.
 */
static int undo_late_launch(void *arg)
{
    mr_session *session = arg;
    MR_TRY(mr_session_reload(session));
    if (mr_session_is_linked_live(session))
        return 0;
    MR_TRY(mr_session_kill_linked(session));
    const mr_session_state *state = session->state;
    bool is_deleted = !state || !mr_equal(mr_runs_folder(session->link.sandbox, state->log),
                                          session->link.folder);
    return is_deleted ? mr_session_remove_runs(session) : 0;
}

static int gather_unsent(const mr_session *session, mr_buf *lines)
{
    const mr_session_state *state = session->state;
    size_t wanted = (size_t)(state->run->outbox - state->run->unsent_offset);
    for (int64_t after = state->run->unsent_seq - 1; lines->size < wanted;) {
        MR_SCOPE;
        const moor_log_entry *const *entries;
        MR_TRY(mr_store_read(session->client->store, state->log, after, DELIVERY_PAGE, &entries));
        if (!entries[0])
            return mr_fail(MOOR_STORE, "the log of session \"%s\" has lost events", session->id);
        MR_EACH (const moor_log_entry, entry, entries) {
            after = entry->seq;
            if (entry->source == MOOR_SOURCE_CLIENT && lines->size < wanted) {
                mr_buf_add(lines, entry->message, entry->message_size);
                mr_buf_puts(lines, "\n");
            }
        }
    }
    return 0;
}

/* Any more input voids a deadline for idleness, so one for a longer inbox is another. */
static const char *deadline_name(const mr_session *session, const mr_journal_deadline *deadline)
{
    if (deadline->wait == MR_NEVER || deadline->voided_by)
        return deadline->note;
    return mr_format("%" PRId64 " %" PRId64 "%s", session->state->run->outbox, deadline->wait,
                     deadline->awaits ? " awaits" : "");
}

/* Writes the last `lines` of the outbound log. */
static int write_inbox(mr_session *session, mr_bytes lines, int64_t *inbox_size)
{
    MR_SCOPE;
    mr_agent_link *link = &session->link;
    int64_t outbox = session->state->run->outbox;
    mr_session_stay_awake(session, lines.size > 0);
    mr_journal_deadline deadline = mr_acp_deadline(session->state, mr_wall_time());
    deadline.version = session->version;
    const char *name = deadline_name(session, &deadline);
    MR_TRY(mr_journal_write(link->journal, outbox - (int64_t)lines.size, lines,
                            mr_equal(name, link->deadline) ? NULL : &deadline, inbox_size));
    snprintf(link->deadline, sizeof link->deadline, "%s", name);
    if (*inbox_size <= outbox)
        link->delivered = outbox;
    return 0;
}

bool mr_session_owes_deadline(const mr_session *session)
{
    const mr_agent_link *link = &session->link;
    if (!mr_session_is_linked_live(session) || link->delivered != session->state->run->outbox)
        return false;
    MR_SCOPE;
    mr_journal_deadline deadline = mr_acp_deadline(session->state, mr_wall_time());
    return !mr_equal(deadline_name(session, &deadline), link->deadline);
}

void mr_session_set_deadline(mr_session *session)
{
    if (mr_session_owes_deadline(session))
        write_inbox(session, mr_text(""), &(int64_t){0});
}

void mr_session_deliver_fresh(mr_session *session, mr_bytes outgoing)
{
    const mr_run *run = session->state->run;
    int64_t inbox_size;
    if (outgoing.size && run->phase != MR_STOPPED &&
        session->link.delivered == run->outbox - (int64_t)outgoing.size)
        write_inbox(session, outgoing, &inbox_size);
}

/* An inbox that is longer than the log is another host's doing, if the log has grown too. */
static int account_for(mr_session *session, int64_t inbox_size)
{
    MR_TRY(mr_session_reload(session));
    const mr_run *run = session->state ? session->state->run : NULL;
    if (run && mr_equal(run->id, session->link.run) && inbox_size > run->outbox)
        return mr_fail(MOOR_AGENT, "its inbox holds more than was sent");
    return 0;
}

/* The first time it rings even if nothing is missing, since a host may have died before it rang. */
int mr_session_deliver(mr_session *session)
{
    mr_agent_link *link = &session->link;
    while (session->state && session->state->run->phase != MR_STOPPED) {
        MR_SCOPE;
        const mr_run *run = session->state->run;
        MR_TRY(mr_session_link(session));
        if (!link->launched && run->offset == 0) {
            int code = launch_agent(session);
            mr_clean_up(undo_late_launch, session);
            MR_TRY(mr_session_is_linked_live(session) ? code : mr_task_check());
            link->launched = true;
            continue; /* the state has been read again */
        }
        link->launched = true;
        if (link->delivered == run->outbox)
            break;

        mr_buf *lines = mr_buf_new();
        int64_t inbox_size;
        if (run->unsent_seq)
            MR_TRY(gather_unsent(session, lines));
        MR_TRY(write_inbox(session, mr_buf_bytes(lines), &inbox_size));
        if (inbox_size > run->outbox)
            MR_TRY(account_for(session, inbox_size));
    }
    return 0;
}
