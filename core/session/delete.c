/* Deleting a session. */
#include "session/by_sandbox.h"
#include "session/identity.h"
#include "store/lease.h"

enum { TURNS_PER_COMMIT = 500 };

static int remove_agent(mr_session *session)
{
    MR_TRY(mr_session_link(session));
    MR_TRY(mr_journal_kill(session->link.journal));
    session->link.awake_until = -1; /* a host that died may have left the sandbox awake */
    mr_session_stay_awake(session, false);
    MR_TRY(mr_session_remove_runs(session));
    const mr_sandbox *sandbox = session->link.sandbox;
    const char *file = mr_session_secrets_file(session->id);
    if (session->link.mask->secrets->count)
        MR_TRY(mr_secrets_inherit(sandbox, sandbox, file));
    mr_script remove = {"removing the session's secrets", "rm -f \"$1\"*",
                        MOOR_LIST(mr_secrets_path(sandbox, file))};
    return mr_sandbox_script(sandbox, &remove, NULL);
}

typedef struct {
    mr_arena **scope;
    mr_list *writes;
} turn_deletion;

static int plan_turn_deletion(const moor_record *record, void *arg)
{
    turn_deletion *deletion = arg;
    MR_WITHIN(deletion->scope);
    mr_list_add(deletion->writes,
                mr_record_write(&mr_turn_kind, mr_strdup(record->id), record->version, NULL));
    return deletion->writes->count == TURNS_PER_COMMIT ? MR_SCAN_STOP : 0;
}

/* The session goes with its last turns, so that a host which dies half-way can delete it again. */
static int delete_some(mr_session *session)
{
    mr_store *store = session->client->store;
    turn_deletion deletion = {mr_scope_here(), mr_list_new()};
    mr_store_scan turns = {mr_turn_kind.name, mr_turn_record_id(session->state, ""), NULL,
                           plan_turn_deletion, &deletion};
    MR_TRY(mr_store_each(store, &turns));

    moor_record lease;
    MR_TRY(mr_store_get(store, mr_lease_kind.name, mr_attendance_lease(session->state), &lease));
    bool is_last = deletion.writes->count < TURNS_PER_COMMIT;
    if (is_last) {
        mr_list_add(deletion.writes,
                    mr_record_write(&mr_session_kind, session->id, session->version, NULL));
        MR_TRY(
            mr_session_reindex(store, session->id, session->state->sandbox, NULL, deletion.writes));
    }
    if (is_last && lease.version)
        mr_list_add(deletion.writes,
                    mr_record_write(&mr_lease_kind, mr_attendance_lease(session->state),
                                    lease.version, NULL));
    moor_commit commit = {
        .writes = mr_items(deletion.writes), .log = session->state->log, .drop_log = is_last};
    int code = mr_store_commit(store, &commit);
    mr_session_tell_twins(session);
    return code == MOOR_CONFLICT ? 0 : code;
}

int mr_session_delete(mr_client *client, const moor_session *self)
{
    mr_session *session;
    MR_TRY(mr_session_use(client, self->id, &session));
    MR_TRY(mr_mutex_lock(&session->lock));
    bool may_be_launching = false;
    while (session->state) {
        MR_SCOPE;
        MR_TRY(mr_session_stop_run(session, MOOR_CANCELLED, "the session was deleted"));
        may_be_launching |= session->state->run->offset == 0;
        int code = remove_agent(session);
        MR_TRY(code == MOOR_NOT_FOUND ? 0 : code);
        if (session->state->run->phase == MR_STOPPED)
            MR_TRY(delete_some(session));
        MR_TRY(mr_session_reload(session));
    }
    /* A launch that ended just before the record went has killed its agent, but left its files. */
    if (may_be_launching && session->link.run)
        mr_session_remove_runs(session);
    mr_differences_note(client, &mr_session_kind, self->id, NULL);
    return 0;
}
