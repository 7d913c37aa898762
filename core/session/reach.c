/* Reaching the agent: its launch, and the rule that its inbox is a prefix of the outbound log. */
#include <inttypes.h>
#include <stdio.h>

#include "session/acp/acp.h"
#include "session/agents/model_access.h"
#include "session/profile/profile.h"

enum { DELIVERY_PAGE = 256 };

void mr_session_let_go(mr_session *session)
{
    mr_arena_free(session->reach.arena);
    session->reach = (mr_reach){0};
}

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

static int open_output(mr_session *session)
{
    const mr_session_state *state = session->state;
    mr_reach *reach = &session->reach;
    const mr_sandbox *sandbox = reach->sandbox;
    reach->mask = mr_mask_new(NULL);
    MR_TRY(mr_mask_load(reach->mask, sandbox, MR_SANDBOX_SECRETS, sandbox->record.secret_names));
    MR_TRY(mr_mask_load(reach->mask, sandbox, mr_session_secrets_file(session->id),
                        state->secret_names));
    reach->folder = mr_runs_folder(sandbox, state->log);
    reach->journal = mr_journal_new(sandbox, reach->folder, state->run->id, &session->wake);
    reach->unread = mr_buf_new();
    reach->delivered = -1;
    return 0;
}

int mr_session_reach_output(mr_session *session, const mr_sandbox *sandbox)
{
    mr_reach *reach = &session->reach;
    mr_session_let_go(session);
    MR_WITHIN(&reach->arena);
    reach->sandbox = (mr_sandbox *)mr_memdup(sandbox, sizeof *sandbox);
    MR_TRY(open_output(session));
    reach->run = mr_strdup(session->state->run->id);
    return 0;
}

int mr_session_reach(mr_session *session)
{
    const mr_session_state *state = session->state;
    mr_reach *reach = &session->reach;
    if (mr_equal(reach->run, state->run->id) && mr_equal(reach->sandbox->id, state->sandbox))
        return 0;
    mr_session_let_go(session);

    MR_WITHIN(&reach->arena);
    MR_TRY(mr_sandbox_load(session->host, state->sandbox, &reach->sandbox));
    MR_TRY(open_output(session));
    reach->journal->keeps_deadline = true;
    mr_journal_follow(reach->journal);
    if (mr_length(state->tools)) {
        reach->tools =
            mr_journal_new(reach->sandbox, NULL, mr_tools_run(state->run->id), &session->wake);
        mr_journal_follow(reach->tools);
    }
    reach->run = mr_strdup(state->run->id);
    return 0;
}

int mr_session_wake_sandbox(mr_session *session)
{
    MR_SCOPE;
    MR_TRY(mr_mutex_lock(&session->lock));
    const mr_box *box = session->reach.run ? &session->reach.sandbox->box : NULL;
    mr_box_state state = {0};
    if (box && box->provider->resume)
        MR_TRY(box->provider->status(box, &state));
    if (state.status == MOOR_SANDBOX_STATUS_PAUSED)
        MR_TRY(box->provider->resume(box));
    return mr_session_check(session);
}

static int launch_agent(mr_session *session)
{
    const mr_session_state *state = session->state;
    const char *secrets =
        mr_secrets_path(session->reach.sandbox, mr_session_secrets_file(session->id));
    /* The host that ended the last run may have died before it could kill that agent. */
    if (state->run->previous) {
        MR_TRY(mr_journal_kill(mr_journal_new(session->reach.sandbox, session->reach.folder,
                                              state->run->previous, NULL)));
        if (session->reach.tools)
            MR_TRY(mr_journal_kill(mr_journal_new(session->reach.sandbox, NULL,
                                                  mr_tools_run(state->run->previous), NULL)));
        MR_TRY(mr_agent_renew_keys(session->reach.sandbox, session->id, state,
                                   &(moor_session_options){0}));
    }
    const char *command;
    MR_TRY(mr_outfit_install(session, &command));
    mr_command agent = {
        .argv = MOOR_LIST("sh", "-c", "[ ! -f \"$1\" ] || . \"$1\"; exec sh -c \"$2\"", "sh",
                          secrets, command),
        .cwd = state->cwd,
        .env = state->env,
    };
    int code = mr_journal_launch(session->reach.journal, &agent);
    return code == MOOR_INVALID || code == MOOR_LIMIT ? mr_failed()->code = MOOR_AGENT : code;
}

int mr_session_kill_reached(void *session)
{
    const mr_reach *reach = &((mr_session *)session)->reach;
    MR_TRY(mr_journal_kill(reach->journal));
    return reach->tools ? mr_journal_kill(reach->tools) : 0;
}

/* A host that is launching the agent may be adding files meanwhile. */
static const char remove_files_script[] =
    "for try in 1 2 3 4 5 6 7 8; do rm -rf \"$@\" 2>/dev/null && exit; sleep 0.05; done\n"
    "rm -rf \"$@\"";

int mr_session_remove_runs(const mr_session *session)
{
    MR_SCOPE;
    const mr_reach *reach = &session->reach;
    if (reach->tools)
        MR_TRY(mr_journal_remove(reach->tools));
    mr_script remove = {"removing the session's files", remove_files_script,
                        MOOR_LIST(reach->folder)};
    return mr_sandbox_script(reach->sandbox, &remove, NULL);
}

static bool is_reached_run_live(const mr_session *session)
{
    const mr_run *run = session->state ? session->state->run : NULL;
    return run && run->phase != MR_STOPPED && mr_equal(run->id, session->reach.run);
}

/*
 * A host that ends a run commits that and then kills. So if its kill came before this launch, this
 * look finds the commit.
 */
static int undo_late_launch(void *arg)
{
    mr_session *session = arg;
    MR_TRY(mr_session_reload(session));
    if (is_reached_run_live(session))
        return 0;
    MR_TRY(mr_session_kill_reached(session));
    const mr_session_state *state = session->state;
    bool is_deleted = !state || !mr_equal(mr_runs_folder(session->reach.sandbox, state->log),
                                          session->reach.folder);
    return is_deleted ? mr_session_remove_runs(session) : 0;
}

static int gather_unsent(const mr_session *session, mr_buf *lines)
{
    const mr_session_state *state = session->state;
    size_t wanted = (size_t)(state->run->outbox - state->run->unsent_offset);
    for (int64_t after = state->run->unsent_seq - 1; lines->size < wanted;) {
        MR_SCOPE;
        const moor_log_entry *const *entries;
        MR_TRY(mr_store_read(session->host->store, state->log, after, DELIVERY_PAGE, &entries));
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
    return mr_format("%" PRId64 " %" PRId64, session->state->run->outbox, deadline->wait);
}

/* Writes the last `lines` of the outbound log. */
static int write_inbox(mr_session *session, mr_bytes lines, int64_t *inbox_size)
{
    MR_SCOPE;
    mr_reach *reach = &session->reach;
    int64_t outbox = session->state->run->outbox;
    mr_journal_deadline deadline = mr_acp_deadline(session->state, mr_wall_time());
    deadline.version = session->version;
    const char *name = deadline_name(session, &deadline);
    MR_TRY(mr_journal_write_timed(reach->journal, outbox - (int64_t)lines.size, lines,
                                  mr_equal(name, reach->deadline) ? NULL : &deadline, inbox_size));
    snprintf(reach->deadline, sizeof reach->deadline, "%s", name);
    if (*inbox_size <= outbox)
        reach->delivered = outbox;
    return 0;
}

bool mr_session_owes_deadline(const mr_session *session)
{
    const mr_reach *reach = &session->reach;
    const mr_run *run = session->state ? session->state->run : NULL;
    if (!run || run->phase == MR_STOPPED || !mr_equal(reach->run, run->id) ||
        reach->delivered != run->outbox)
        return false;
    MR_SCOPE;
    mr_journal_deadline deadline = mr_acp_deadline(session->state, mr_wall_time());
    return !mr_equal(deadline_name(session, &deadline), reach->deadline);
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
        session->reach.delivered == run->outbox - (int64_t)outgoing.size)
        write_inbox(session, outgoing, &inbox_size);
}

/* An inbox that is longer than the log is another host's doing, if the log has grown too. */
static int account_for(mr_session *session, int64_t inbox_size)
{
    MR_TRY(mr_session_reload(session));
    const mr_run *run = session->state ? session->state->run : NULL;
    if (run && mr_equal(run->id, session->reach.run) && inbox_size > run->outbox)
        return mr_fail(MOOR_AGENT, "its inbox holds more than was sent");
    return 0;
}

/* The first time it rings even if nothing is missing, since a host may have died before it rang. */
int mr_session_deliver(mr_session *session)
{
    mr_reach *reach = &session->reach;
    while (session->state && session->state->run->phase != MR_STOPPED) {
        MR_SCOPE;
        const mr_run *run = session->state->run;
        MR_TRY(mr_session_reach(session));
        if (!reach->launched && run->offset == 0) {
            int code = launch_agent(session);
            mr_clean_up(undo_late_launch, session);
            MR_TRY(is_reached_run_live(session) ? code : mr_task_check());
            reach->launched = true;
            continue; /* the state has been read again */
        }
        reach->launched = true;
        if (reach->delivered == run->outbox)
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
