/* Forking a session: a fork of its sandbox, and a copy of its log whose agent has yet to start. */
#include "sandbox/identity.h"
#include "sandbox/network.h"
#include "session/agents/agents.h"
#include "session/by_sandbox.h"
#include "session/session.h"
#include "store/lease.h"

enum { ENTRIES_PER_COMMIT = 2000, TURNS_PER_COPY = 500 };

typedef struct {
    mr_client *client;
    const char *source_id, *id;
    const char *key; /* of its sandbox while it is being made, if the caller chose its id */
    const mr_session_state *source;
    mr_session_state *state;
    int64_t version;
    moor_sandbox made; /* known before it can be loaded */
    mr_sandbox *sandbox;
    mr_arena **scope;
    mr_list *turns; /* writes that have yet to be committed */
    bool finished;
} session_fork;

/* Each commit has the record, so a host that dies half-way leaves a session that can be deleted. */
static int commit_part(session_fork *fork, const moor_log_entry *const *entries)
{
    MR_SCOPE;
    const moor_record_write *record =
        mr_record_write(&mr_session_kind, fork->id, fork->version, fork->state);
    moor_commit commit = {.writes = mr_with(mr_items(fork->turns), record),
                          .log = fork->state->log,
                          .entries = entries};
    int code = mr_store_commit(fork->client->store, &commit);
    if (code == MOOR_CONFLICT)
        return mr_fail(code, "there is already a session \"%s\"", fork->id);
    MR_TRY(code);
    fork->version = record->version;
    fork->turns->items[fork->turns->count = 0] = NULL;
    return 0;
}

static int copy_log(session_fork *fork)
{
    for (int64_t left; (left = fork->source->last_seq - fork->state->last_seq) > 0;) {
        MR_SCOPE;
        const moor_log_entry *const *entries;
        MR_TRY(mr_store_read(fork->client->store, fork->source->log, fork->state->last_seq,
                             MR_MIN(left, ENTRIES_PER_COMMIT), &entries));
        if (!entries[0])
            return mr_fail(MOOR_NOT_FOUND, "session \"%s\" was deleted", fork->source_id);
        fork->state->last_seq += (int64_t)mr_length(entries);
        MR_TRY(commit_part(fork, entries));
    }
    return 0;
}

static int copy_turn(const moor_record *record, void *arg)
{
    session_fork *fork = arg;
    mr_turn_record turn = {0};
    MR_TRY(mr_record_decode(&mr_turn_kind, record, &turn));
    if (turn.first > fork->source->last_seq)
        return 0;
    const char *id = mr_turn_record_id(fork->state, strchr(record->id, '/') + 1);
    MR_WITHIN(fork->scope);
    mr_list_add(fork->turns, mr_record_write(&mr_turn_kind, mr_strdup(id), 0, &turn));
    return fork->turns->count < TURNS_PER_COPY ? 0 : commit_part(fork, NULL);
}

static int copy_history(session_fork *fork, const mr_sandbox *from)
{
    mr_session_state *state = fork->state = mr_copy(mr_session_kind.type, fork->source);
    const char *below = mr_after(state->cwd, from->box.layout->workspace);
    if (below)
        state->cwd = mr_format("%s%s", fork->sandbox->box.layout->workspace, below);
    state->log = mr_random_id();
    state->sandbox = fork->sandbox->id;
    state->created = mr_wall_time();
    state->last_seq = 0;
    state->run = MR_NEW(mr_run);
    *state->run = (mr_run){.id = mr_random_id(), .phase = MR_STOPPED};
    MR_TRY(mr_session_reindex(fork->client->store, fork->id, NULL, state->sandbox, fork->turns));
    MR_TRY(copy_log(fork));

    mr_store_scan turns = {mr_turn_kind.name, mr_turn_record_id(fork->source, ""), NULL, copy_turn,
                           fork};
    MR_TRY(mr_store_each(fork->client->store, &turns));
    return commit_part(fork, NULL);
}

/* What stands for a key that was kept outside means nothing in another sandbox. */
static const char *const *own_variables(const mr_session_state *state, const mr_agent *agent)
{
    mr_list *env = mr_list_new();
    MR_EACH (const char, entry, state->env)
        if (!mr_contains(agent->key_names, mr_map_name(entry)) &&
            !mr_is_key_url(strchr(entry, '=') + 1))
            mr_list_add(env, entry);
    return mr_items(env);
}

static int sign_in_again(const session_fork *fork, const mr_sandbox *from,
                         const moor_session_fork_options *options)
{
    const mr_session_state *state = fork->state;
    mr_list *secrets = mr_list_new();
    MR_TRY(mr_secrets_load(from, mr_session_secrets_file(fork->source_id), state->secret_names,
                           secrets));
    mr_list_extend(secrets, options->secrets);
    const mr_agent *agent = NULL;
    if (state->agent)
        MR_TRY(mr_agent_resolve(fork->client, state->agent, &agent));
    moor_session_options again = {
        .id = fork->id,
        .agent = state->agent,
        .agent_command = agent ? NULL : state->command,
        .env = agent ? own_variables(state, agent) : state->env,
        .secrets = mr_items(secrets),
        .subscription = options->subscription,
    };
    if (agent && !options->subscription)
        MR_TRY(mr_agent_recall_keys(from, fork->source_id, state->env, &again));
    moor_session same;
    return mr_sandbox_create_session(fork->sandbox, &again, &same);
}

/* A commit that failed may have been applied, or may have lost to a stranger's session. */
static int remove_fork_session(const session_fork *fork)
{
    mr_session_state stored = {0};
    int64_t version;
    MR_TRY(mr_record_load(fork->client->store, &mr_session_kind, fork->id, &stored, &version));
    if (!mr_equal(stored.sandbox, fork->made.id))
        return 0;
    return mr_session_delete(fork->client, &(moor_session){fork->id});
}

static int remove_fork(void *arg)
{
    const session_fork *fork = arg;
    remove_fork_session(fork);
    return mr_sandbox_destroy(fork->client, &fork->made);
}

static void undo_fork(void *resource)
{
    const session_fork *fork = resource;
    if (fork->made.id && !fork->finished)
        mr_clean_up(remove_fork, resource);
}

/*
 * A fork's sandbox has a key until the fork is finished, and its origin remembers that key. So a
 * repeat can tell its own finished work, its own half-made work, and a stranger's session apart.
 */
static int find_earlier_fork(const session_fork *fork, bool *is_finished)
{
    MR_SCOPE;
    mr_session *session;
    mr_sandbox *sandbox = NULL;
    mr_origin origin = {0};
    MR_TRY(mr_session_hold(fork->client, fork->id, &session));
    if (!session->state)
        return 0;
    bool has_started = session->state->run->previous;
    int code = mr_sandbox_find(fork->client, mr_strdup(session->state->sandbox), &sandbox);
    if (code != MOOR_NOT_FOUND)
        MR_TRY(code ? code : mr_origin_load(sandbox, &origin));
    if (!mr_identity_had_key(&origin, fork->key))
        return mr_fail(MOOR_CONFLICT, "there is already a session \"%s\"", fork->id);
    *is_finished = has_started || !sandbox->record.key;
    return *is_finished ? mr_sandbox_drop_key(fork->client, sandbox->id)
                        : mr_session_delete(fork->client, &(moor_session){fork->id});
}

/* One that a dead host left may lack what the source has done since. */
static int fork_sandbox(session_fork *fork, const mr_sandbox *from)
{
    moor_fork_options options = {.key = fork->key};
    int64_t began = mr_wall_time();
    for (;;) {
        MR_TRY(mr_sandbox_fork(from, &options, &fork->made));
        MR_TRY(mr_sandbox_load(fork->client, fork->made.id, &fork->sandbox));
        if (fork->sandbox->record.created >= began)
            return 0;
        MR_TRY(mr_sandbox_remove(fork->sandbox));
        began = 0;
    }
}

int mr_session_fork(mr_session *session, const moor_session_fork_options *options,
                    moor_session *out)
{
    out->id = options->id ? options->id : mr_random_id();
    MR_TRY(mr_check_id(out->id, "id"));
    MR_SCOPE;
    session_fork fork = {session->client, session->id, out->id, .scope = mr_scope_here(),
                         .turns = mr_list_new()};
    mr_sandbox *from;
    if (options->id) {
        fork.key = mr_format("fork:%s:%s", session->state->log, fork.id);
        MR_TRY(mr_lease_hold(session->client->store, mr_format("fork/%s", fork.id)));
        MR_TRY(find_earlier_fork(&fork, &fork.finished));
    }
    if (fork.finished)
        return 0;
    MR_TRY(mr_session_catch_up(session));
    MR_TRY(mr_session_check_idle(session));
    fork.source = mr_copy(mr_session_kind.type, session->state);
    MR_TRY(mr_sandbox_load(session->client, fork.source->sandbox, &from));

    mr_defer(undo_fork, &fork);
    MR_TRY(fork_sandbox(&fork, from));
    MR_TRY(copy_history(&fork, from));
    MR_TRY(sign_in_again(&fork, from, options));
    MR_TRY(mr_sandbox_drop_key(session->client, fork.sandbox->id));
    fork.finished = true;
    return 0;
}
