#include "session/session.h"

enum { LOCK_PATIENCE_MS = 1000 };

int mr_session_read_event(const mr_session *session, int64_t seq, const mr_json **message)
{
    const moor_log_entry *const *entries;
    MR_TRY(mr_store_read(session->client->store, mr_strdup(session->state->log), seq - 1, 1,
                         &entries));
    if (!entries[0] ||
        mr_json_parse((mr_bytes){entries[0]->message, entries[0]->message_size}, message))
        return mr_fail(MOOR_STORE, "the log of session \"%s\" has lost events", session->id);
    return 0;
}

void mr_session_adopt(mr_session *session, const mr_session_state *state, int64_t version)
{
    MR_SCOPE;
    const mr_session_state *copy = state ? mr_copy(mr_session_kind.type, state) : NULL;
    mr_arena_free(session->state_arena);
    session->state_arena = mr_scope_keep();
    session->state = copy;
    session->version = version;
}

void mr_session_announce(mr_session *session)
{
    mr_signal_raise(&session->changed);
    mr_signal_raise(&session->wake);
}

int mr_session_reload(mr_session *session)
{
    MR_SCOPE;
    moor_record record;
    session->stale = false;
    session->unsure = true;
    MR_TRY(mr_store_get(session->client->store, mr_session_kind.name, session->id, &record));
    session->unsure = record.version != session->version;
    if (!session->unsure)
        return 0;

    mr_session_state state = {0};
    if (record.version)
        MR_TRY(mr_record_decode(&mr_session_kind, &record, &state));
    mr_session_adopt(session, record.version ? &state : NULL, record.version);
    session->unsure = false;
    mr_session_announce(session);
    return 0;
}

void mr_session_let_go(mr_session *session)
{
    mr_arena_free(session->link.arena);
    session->link = (mr_agent_link){0};
}

void mr_session_free_if_unused(mr_session *session)
{
    if (session->users || session->task || session->twins.first)
        return;
    mr_session *shared = session->shared;
    if (shared)
        mr_unlink(&session->twin_link);
    else
        mr_table_remove(session->client->sessions, session->id);
    mr_session_let_go(session);
    mr_commit_cache_forget(&session->commit_cache);
    mr_arena_free(session->state_arena);
    mr_arena_free(session->arena);
    if (shared)
        mr_session_free_if_unused(shared);
}

static void release_session(void *resource)
{
    mr_session *session = resource;
    session->users--;
    mr_session_free_if_unused(session);
}

static mr_session *new_session(mr_client *client, const char *id, mr_session *shared)
{
    MR_SCOPE;
    mr_session *session = MR_NEW(mr_session);
    session->client = client;
    session->id = mr_strdup(id);
    session->trouble = MR_NEW(mr_failure);
    session->shared = shared;
    if (shared)
        mr_chain_append(&shared->twins, &session->twin_link);
    else
        mr_table_set(client->sessions, id, session);
    session->arena = mr_scope_keep();
    return session;
}

static mr_session *add_user(mr_session *session)
{
    session->users++;
    mr_defer(release_session, session);
    return session;
}

static mr_session *shared_session(mr_client *client, const char *id)
{
    mr_session *session = mr_table_get(client->sessions, id);
    return add_user(session ? session : new_session(client, id, NULL));
}

int mr_session_twin(mr_client *client, const char *id, mr_session **out)
{
    *out = add_user(new_session(client, id, shared_session(client, id)));
    return mr_session_reload(*out);
}

static void mark_stale(mr_session *session)
{
    session->stale = true;
    mr_signal_raise(&session->wake);
}

void mr_session_tell_twins(mr_session *session)
{
    if (session->shared)
        mark_stale(session->shared);
    const mr_session *shared = session->shared ? session->shared : session;
    for (mr_link *link = shared->twins.first; link; link = link->next)
        if (link != &session->twin_link)
            mark_stale(MR_OWNER(link, mr_session, twin_link));
}

int mr_session_lock_soon(mr_session *session)
{
    mr_arena **holder = mr_scope_here();
    MR_SCOPE;
    mr_deadline(mr_now() + LOCK_PATIENCE_MS);
    MR_WITHIN(holder);
    return mr_mutex_lock(&session->lock);
}

/* Whoever has the lock may be waiting on a sandbox, and reading the store must not wait too. */
static int refresh_session(mr_session *session, bool *is_held_up)
{
    MR_SCOPE;
    if (session->lock.held) {
        moor_record record;
        int64_t before = session->version;
        MR_TRY(mr_store_get(session->client->store, mr_session_kind.name, session->id, &record));
        if (record.version == before || record.version == session->version)
            return 0;
    }
    *is_held_up = mr_session_lock_soon(session) != 0;
    return *is_held_up ? mr_task_check() : mr_session_reload(session);
}

int mr_session_hold(mr_client *client, const char *id, mr_session **out)
{
    MR_TRY(mr_check_id(id, "id"));
    bool is_held_up = false;
    *out = shared_session(client, id);
    MR_TRY(refresh_session(*out, &is_held_up));
    return is_held_up ? mr_session_twin(client, id, out) : 0;
}

int mr_session_check(const mr_session *session)
{
    return session->state ? 0 : mr_fail(MOOR_NOT_FOUND, "there is no session \"%s\"", session->id);
}

int mr_session_check_idle(const mr_session *session)
{
    MR_TRY(mr_session_check(session));
    if (mr_length(session->state->turns))
        return mr_fail(MOOR_CONFLICT, "session \"%s\" is in a turn: wait for it, or cancel it",
                       session->id);
    return 0;
}

bool mr_session_is_linked_live(const mr_session *session)
{
    const mr_run *run = session->state ? session->state->run : NULL;
    return run && run->phase != MR_STOPPED && mr_equal(run->id, session->link.run);
}

int mr_session_use(mr_client *client, const char *id, mr_session **out)
{
    MR_TRY(mr_session_hold(client, id, out));
    return mr_session_check(*out);
}
