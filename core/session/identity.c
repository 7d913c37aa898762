#include "session/identity.h"

#include "sandbox/network.h"
#include "session/secrets.h"

static void compare_maps(mr_list *names, const char *name, const char *const *given,
                         const char *const *present)
{
    MR_EACH (const char, member, mr_map_names(given)) {
        const char *value = mr_map_get(present, member);
        /* A model's URL is stored as the address at which its key is added. */
        if (!mr_equal(value, mr_utf8_repair(mr_text(mr_map_get(given, member))).data) &&
            !(value && mr_is_key_url(value)))
            mr_list_add(names, mr_format("%s %s", name, member));
    }
}

mr_list *mr_session_differences(const mr_session_state *state, const mr_sandbox *sandbox,
                                const moor_session_options *options)
{
    const struct {
        const char *name;
        bool differs;
    } checks[] = {
        {"cwd", options->cwd && !mr_equal(mr_sandbox_path(sandbox, options->cwd), state->cwd)},
        {"subscription", options->subscription && state->agent && !mr_session_has_login(state)},
        {"questions", options->questions && !state->questions},
        {"start_timeout", options->start_timeout && options->start_timeout != state->start_timeout},
        {"recap_messages",
         options->recap_messages && options->recap_messages != state->recap_messages},
        {"recap_bytes", options->recap_bytes && options->recap_bytes != state->recap_bytes},
    };
    mr_list *names = mr_list_new();
    for (size_t i = 0; i < MR_COUNT(checks); i++)
        if (checks[i].differs)
            mr_list_add(names, checks[i].name);
    compare_maps(names, "env", options->env, state->env);
    compare_maps(names, "metadata", options->metadata, state->metadata);
    return names;
}

int mr_session_check_differences(const mr_session *session, const char *sandbox)
{
    const char *names = mr_differences(session->client, &mr_session_kind, session->id);
    if (names)
        return mr_fail(MOOR_CONFLICT,
                       "session \"%s\" differs from these options in: %s; for a new turn, give "
                       "them as it was made or leave them out, or use another session id%s",
                       session->id, names,
                       strstr(names, "profile") ? " (`restart` changes a profile and tools)" : "");
    names = mr_differences(session->client, &mr_sandbox_kind, sandbox);
    if (names)
        return mr_fail(MOOR_CONFLICT,
                       "the sandbox of session \"%s\", %s, differs from these options in: %s; for "
                       "a new turn, give them as it was made or leave them out, or use another "
                       "session id and key",
                       session->id, sandbox, names);
    return 0;
}

int mr_session_note_move(const mr_session *session, const mr_sandbox *sandbox,
                         mr_session_state *state)
{
    mr_origin origin;
    mr_turn_record last;
    mr_turn_end end;
    int64_t ended = 0;
    MR_TRY(mr_origin_load(sandbox, &origin));
    MR_TRY(mr_turn_load(session->client->store, session->state, state->last_turn, &last));
    if (!origin.is_whole || !last.last)
        return 0;
    MR_TRY(mr_turn_read_end(session->client->store, state->log, last.last, &end, &ended));

    state->earlier_sandboxes = mr_with(state->earlier_sandboxes, state->sandbox);
    int64_t kept_until = mr_contains(state->earlier_sandboxes, origin.source) ? origin.taken : 0;
    /* What the last sandbox lacked, a snapshot of it lacks too. */
    bool lacked_work = state->moved_seq && mr_equal(origin.source, state->sandbox);
    if (ended > kept_until) {
        state->kept_until = lacked_work ? MR_MIN(kept_until, state->kept_until) : kept_until;
        state->moved_seq = state->last_seq;
    } else if (!lacked_work) {
        state->kept_until = state->moved_seq = 0;
    }
    return 0;
}

static int check_work_is_kept(const mr_session *session, const char *id, const mr_turn_record *turn)
{
    const mr_session_state *state = session->state;
    mr_turn_end end;
    int64_t ended;
    if (!turn->last || turn->last > state->moved_seq)
        return 0;
    MR_TRY(mr_turn_read_end(session->client->store, state->log, turn->last, &end, &ended));
    if (end.status != MOOR_TURN_COMPLETED || ended <= state->kept_until)
        return 0;
    return mr_fail(
        MOOR_CONFLICT,
        "turn \"%s\" of session \"%s\" was done in a sandbox that has been destroyed, and "
        "its work is not in this one; to do it again, give another turn id, or remove "
        "the session first",
        id, session->id);
}

static int admit_turn(mr_session *session, const char *turn_id, bool *is_new)
{
    MR_SCOPE;
    mr_turn_record turn;
    MR_TRY(mr_mutex_lock(&session->lock));
    MR_TRY(mr_session_check(session));
    MR_TRY(mr_turn_load(session->client->store, session->state, turn_id, &turn));
    *is_new = !turn.digest;
    return *is_new ? mr_session_check_differences(session, session->state->sandbox)
                   : check_work_is_kept(session, turn_id, &turn);
}

int mr_session_admit(mr_session *session, const char *turn_id)
{
    bool is_new = false;
    MR_TRY(admit_turn(session, turn_id, &is_new));
    return is_new ? mr_session_take_new_secrets(session) : 0;
}
