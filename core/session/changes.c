#include "session/changes.h"

#include "sandbox/changes/changes.h"
#include "sandbox/files/paths.h"
#include "sandbox/origin.h"

enum { MOST_NAMED_EDITS = 5 };

/* What a sandbox's sessions mean for its workspace. */
typedef struct {
    const mr_sandbox *sandbox;
    mr_arena **scope;
    const char *busy;    /* one that has a turn under way, or NULL */
    const char *outside; /* a sentence about one that works outside the workspace, or NULL */
} session_census;

static bool has_turn(const moor_session_info *info)
{
    return info->status == MOOR_SESSION_STATUS_RUNNING ||
           info->status == MOOR_SESSION_STATUS_WAITING;
}

static int count_session(const moor_session_info *info, void *arg)
{
    session_census *census = arg;
    const char *workspace = mr_sandbox_path(census->sandbox, NULL);
    moor_session_info now = *info;
    if (has_turn(info)) { /* it may have ended with no host there to see */
        mr_session *session;
        MR_TRY(mr_session_use(census->sandbox->client, info->id, &session));
        MR_TRY(mr_session_describe(session, &now));
    }
    MR_WITHIN(census->scope);
    if (has_turn(&now))
        census->busy = mr_strdup(info->id);
    if (info->turn && !mr_path_within(info->cwd, workspace))
        census->outside = mr_format(
            "Session %s works in %s, but only changes in the workspace, %s, "
            "are tracked. Make the sandbox with --workspace %s to track those.",
            info->id, info->cwd, workspace, info->cwd);
    return 0;
}

static int take_census(session_census *census)
{
    census->scope = mr_scope_here();
    return mr_client_sessions(census->sandbox->client,
                              &(moor_sessions_options){.sandbox = census->sandbox->id},
                              count_session, census);
}

/* To say that nothing changed would be a wrong answer. */
static int mind_outside(const session_census *census, bool is_empty, const char *const **notes)
{
    if (census->outside && is_empty)
        return mr_fail(MOOR_INVALID, "nothing has changed in the workspace. %s", census->outside);
    if (census->outside)
        *notes = mr_with(*notes, census->outside);
    return 0;
}

int mr_sandbox_diff(const mr_sandbox *sandbox, const moor_diff_options *options, moor_diff *out)
{
    session_census census = {sandbox};
    MR_TRY(take_census(&census));
    MR_TRY(mr_changes_diff(sandbox, !options->stat, out));
    if (census.busy)
        out->notes =
            mr_with(out->notes, mr_format("Session %s has a turn under way, so this may be "
                                          "only part of its work.",
                                          census.busy));
    return mind_outside(&census, !mr_length(out->files), &out->notes);
}

int mr_sandbox_apply_changes(const mr_sandbox *sandbox, const moor_apply_changes_options *options,
                             moor_merge_result *out)
{
    session_census census = {sandbox};
    MR_TRY(take_census(&census));
    if (census.busy && !options->force)
        return mr_fail(MOOR_CONFLICT,
                       "nothing was applied, since session %s has a turn under way. Wait for it to "
                       "end, or take its work so far with --force",
                       census.busy);
    MR_TRY(mr_changes_apply(sandbox, options, out));
    return mind_outside(&census, !mr_length(out->files) && !out->branch, &out->notes);
}

static int refuse_during_turn(void *arg)
{
    session_census *census = arg;
    MR_TRY(take_census(census));
    if (!census->busy)
        return 0;
    mr_fail(MOOR_CONFLICT,
            "the folder has edits, which cannot go in while session %s has a turn under way",
            census->busy);
    mr_failed()->retryable = true;
    return MOOR_CONFLICT;
}

int mr_sandbox_refresh(const mr_sandbox *sandbox, const moor_refresh_options *options,
                       moor_merge_result *out)
{
    session_census census = {sandbox};
    return mr_changes_refresh(
        sandbox, &(mr_refresh_order){options->force, refuse_during_turn, &census}, out);
}

static int report_refresh(const moor_merge_result *changes, const mr_progress *progress)
{
    mr_list *paths = mr_list_new();
    MR_EACH (const moor_merged_file, file, changes->files)
        mr_list_add(paths, mr_name_unescape(file->path));
    if (paths->count)
        MR_TRY(mr_report(
            progress, "refresh",
            mr_format("Brought in your changes to %s", mr_name_some(paths, MOST_NAMED_EDITS))));
    MR_EACH (const char, note, changes->notes)
        MR_TRY(mr_report(progress, "refresh", note));
    return 0;
}

/* A version 1 sandbox did not keep its folder, so nothing can tell which edits are meant for it. */
static int refresh_for_turn(const mr_sandbox *sandbox, const mr_progress *progress,
                            session_census *census)
{
    moor_record origin;
    moor_merge_result changes = {0};
    MR_TRY(mr_store_get(sandbox->client->store, mr_origin_kind.name, sandbox->id, &origin));
    if (!origin.version)
        return mr_report(progress, "refresh",
                         "This sandbox has no record of its folder, so no edits go in.");
    MR_TRY(mr_changes_refresh(sandbox, &(mr_refresh_order){false, refuse_during_turn, census},
                              &changes));
    return report_refresh(&changes, progress);
}

static bool is_at_work(const mr_session *session)
{
    const mr_session_state *state = session->state;
    return state && mr_length(state->turns) && !mr_length(state->run->requests);
}

/* `*is_in_turn` is set if it failed only because of the session's own turn. */
static int update_workspace(mr_session *session, const moor_prompt_options *options,
                            bool *is_in_turn)
{
    MR_SCOPE;
    mr_progress progress = {options->on_progress, options->payload};
    mr_turn_record known;
    mr_sandbox *sandbox;
    MR_TRY(mr_session_check(session));
    MR_TRY(mr_turn_load(session->client->store, session->state, options->turn_id, &known));
    MR_TRY(mr_session_check(session));
    if (known.digest)
        return 0;
    MR_TRY(mr_sandbox_load(session->client, mr_strdup(session->state->sandbox), &sandbox));
    session_census census = {sandbox};
    int code = options->refresh ? refresh_for_turn(sandbox, &progress, &census)
                                : mr_changes_catch_up(sandbox);
    *is_in_turn = mr_equal(census.busy, session->id) && is_at_work(session);
    return code;
}

int mr_session_prepare_workspace(mr_session *session, const moor_prompt_options *options,
                                 bool may_wait)
{
    /* Most prompts need nothing, and must not pay for finding that out. */
    if (!options->refresh && !mr_changes_are_unsure(session->client, session->state->sandbox))
        return 0;
    for (;;) {
        MR_SCOPE;
        bool is_in_turn = false;
        int code = update_workspace(session, options, &is_in_turn);
        if (!code || !may_wait || !is_in_turn)
            return code;
        MR_TRY(mr_report(&(mr_progress){options->on_progress, options->payload}, "wait",
                         "Waiting for the turn under way, to bring in your edits after it"));
        while (is_at_work(session) &&
               !(options->turn_id && mr_find_turn(session->state, options->turn_id)))
            MR_TRY(mr_session_wait(session));
    }
}
