/* Removing a session with its sandbox, unless that would lose work. */
#include <inttypes.h>

#include "sandbox/changes/changes.h"
#include "sandbox/origin.h"
#include "sandbox/placement.h"
#include "session/by_sandbox.h"
#include "session/session.h"
#include "store/lease.h"

typedef struct {
    const char *session;
    moor_session_removal *removal;
} sharer_search;

static int find_sharer(const char *id, const mr_session_state *state, void *arg)
{
    const sharer_search *search = arg;
    (void)state;
    search->removal->shared = !mr_equal(id, search->session);
    return search->removal->shared ? MR_SCAN_STOP : 0;
}

/* Two hosts that remove a sandbox's last two sessions must not each leave it to the other. */
static int look_for_sharers(const mr_session *session, moor_session_removal *removal)
{
    sharer_search search = {session->id, removal};
    MR_TRY(mr_sessions_by_sandbox(session->client, removal->sandbox, find_sharer, &search));
    if (!removal->shared)
        return 0;
    MR_TRY(mr_lease_hold(session->client->store, mr_format("remove/%s", removal->sandbox)));
    removal->shared = false;
    return mr_sessions_by_sandbox(session->client, removal->sandbox, find_sharer, &search);
}

static int check_no_turn(mr_session *session)
{
    MR_TRY(mr_session_catch_up(session));
    if (!mr_length(session->state->turns))
        return 0;
    return mr_fail(MOOR_CONFLICT,
                   "session \"%s\" is in a turn: wait for it, cancel it, or remove it by force "
                   "(--force)",
                   session->id);
}

static const char *removal_mark(const mr_session_state *state)
{
    return mr_format("%s %" PRId64, state->log, state->last_seq);
}

static void set_removal_mark(mr_origin *origin, const void *mark)
{
    origin->removal = mark;
}

/*
 * `*out` is NULL if it is gone. One that a dead host began to destroy counts as gone: that
 * stopped it, and what is left of its files would look like work.
 */
static int find_live_sandbox(const mr_session *session, mr_sandbox **out)
{
    const char *mark = removal_mark(session->state), *id = mr_strdup(session->state->sandbox);
    mr_sandbox *sandbox;
    mr_origin origin;
    moor_sandbox_info info;
    *out = NULL;
    int code = mr_sandbox_find(session->client, id, &sandbox);
    if (code)
        return code == MOOR_NOT_FOUND ? 0 : code;
    MR_TRY(mr_origin_load(sandbox, &origin));
    MR_TRY(mr_sandbox_describe(session->client, &(moor_sandbox){id}, &info));
    bool is_gone = info.status == MOOR_SANDBOX_STATUS_GONE && !mr_box_is_elsewhere(&sandbox->box);
    bool is_going = info.status == MOOR_SANDBOX_STATUS_STOPPED && mr_equal(origin.removal, mark);
    *out = is_gone || is_going ? NULL : sandbox;
    return 0;
}

/* A file that is missing is MOOR_NOT_FOUND too, and is no reason to think that the rest is. */
static int confirm_it_went(const mr_session *session)
{
    mr_failure failure = *mr_failed();
    mr_sandbox *sandbox = NULL;
    MR_TRY(mr_session_check(session));
    MR_TRY(find_live_sandbox(session, &sandbox));
    return sandbox ? mr_fail_as(&failure) : 0;
}

/* Nothing tracks what it did there, unless that was to the host's own files. */
static int check_worked_in_workspace(const mr_session *session, const mr_sandbox *sandbox)
{
    const mr_session_state *state = session->state;
    if (mr_equal(sandbox->box.provider->name, "local") || !state->last_turn ||
        mr_path_within(state->cwd, mr_sandbox_path(sandbox, NULL)) ||
        mr_is_mounted(sandbox->record.mounts, state->cwd))
        return 0;
    return mr_fail(MOOR_CONFLICT,
                   "session \"%s\" worked in %s, outside the workspace, so nothing can tell "
                   "whether its work has come out. Copy out what you need, then use --force",
                   session->id, state->cwd);
}

static int check_nothing_is_lost(mr_session *session, const mr_sandbox *sandbox)
{
    mr_sandbox *loaded;
    int code = mr_sandbox_load(session->client, sandbox->id, &loaded);
    code = code ? code : mr_changes_check_taken(loaded);
    if (code)
        return code == MOOR_NOT_FOUND ? confirm_it_went(session) : code;
    /* That may have taken long, and another host may have sent a prompt meanwhile. */
    MR_TRY(mr_session_use(session->client, session->id, &session));
    MR_TRY(check_no_turn(session));
    MR_TRY(check_worked_in_workspace(session, loaded));
    return mr_origin_amend(sandbox, set_removal_mark, removal_mark(session->state));
}

/* The session goes last, so that a host which dies half-way leaves something to remove again. */
int mr_session_remove(mr_session *session, const moor_session_remove_options *options,
                      moor_session_removal *out)
{
    mr_sandbox *to_check = NULL;
    out->sandbox = mr_strdup(session->state->sandbox);
    MR_SCOPE;
    if (!options->force)
        MR_TRY(find_live_sandbox(session, &to_check));
    if (to_check)
        MR_TRY(check_no_turn(session));
    MR_TRY(look_for_sharers(session, out));
    if (to_check && !out->shared)
        MR_TRY(check_nothing_is_lost(session, to_check));
    if (!out->shared)
        MR_TRY(mr_sandbox_destroy(session->client, &(moor_sandbox){out->sandbox}));
    int code = mr_session_delete(session->client, &(moor_session){session->id});
    return code == MOOR_NOT_FOUND ? 0 : code; /* another host was first */
}
