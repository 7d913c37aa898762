/* The deadline that the agent's supervisor keeps, and what follows when it has passed. */
#include <inttypes.h>
#include <stdlib.h>

#include "session/acp/acp.h"

enum { DEFAULT_KEEP_ALIVE = 600 };

/* As mr_step_call() writes it. A host of version 1 starts a turn without moving the deadline. */
static const char next_prompt[] =
    "^{\"jsonrpc\":\"2.0\",\"id\":[0-9]*,\"method\":\"session/prompt\"";

static bool may_be_ended(const mr_session_state *state)
{
    const mr_run *run = state->run;
    return run->phase == MR_READY && run->can_restore && !mr_session_is_busy(state) &&
           !mr_length(run->requests) && !mr_length(run->calls);
}

/* The agent's answer to a prompt, whichever of the two members comes first. */
static const char *end_of_turn(const mr_run *run)
{
    const char *id = mr_format("\"id\": *%" PRId64 " *[,}]", run->prompt_call);
    return mr_format("%s.*\"stopReason\":|\"stopReason\":.*%s", id, id);
}

/* Its note is a word, and the last call that the agent had been sent. */
mr_journal_deadline mr_acp_deadline(const mr_session_state *state, int64_t now)
{
    const mr_run *run = state->run;
    const mr_open_turn *turn = mr_current_turn(state);
    int64_t due = turn ? mr_after_seconds(run->turn_began, turn->timeout) : MR_NEVER;
    if (due != MR_NEVER)
        return (mr_journal_deadline){.wait = MR_MAX(due - now, 0) + MR_CANCEL_GRACE_MS,
                                     .note = mr_format("turn:%" PRId64, run->prompt_call),
                                     .voided_by = next_prompt};
    int64_t keep_alive =
        mr_after_seconds(0, state->keep_alive ? state->keep_alive : DEFAULT_KEEP_ALIVE);
    /* No host may be left to see the turn end. */
    if (turn && run->can_restore)
        return (mr_journal_deadline){.wait = keep_alive,
                                     .note = mr_format("idle:%" PRId64, run->prompt_call),
                                     .awaits = end_of_turn(run)};
    if (!may_be_ended(state))
        return (mr_journal_deadline){.wait = MR_NEVER, .note = "none"};
    bool is_unused = !state->has_history || state->needs_recap;
    return (mr_journal_deadline){
        .wait = keep_alive,
        .note = mr_format("%s:%" PRId64, is_unused ? "unused" : "idle", run->last_call)};
}

mr_journal_deadline mr_acp_overdue(const mr_session_state *state)
{
    return (mr_journal_deadline){.note = mr_format("overdue:%" PRId64, state->run->prompt_call),
                                 .voided_by = next_prompt};
}

/* The turn goes back to the head of the queue, and the agent's session is as it was before it. */
static void recall_prompt(mr_session_state *state, bool was_first)
{
    state->run->prompt_call = 0;
    if (was_first && state->run->restored == MOOR_RESTORE_RECAP)
        state->needs_recap = true;
    else if (was_first)
        state->has_history = false;
}

void mr_acp_expire(mr_step *step, const char *note, const char *next_run)
{
    mr_session_state *state = step->state;
    mr_run *run = state->run;
    const char *number = strchr(note, ':');
    const mr_open_turn *turn = mr_current_turn(state);
    bool was_setting_up = run->setup_call && !turn;
    if (turn && !run->cancelling && number && run->prompt_call > strtoll(number + 1, NULL, 10)) {
        recall_prompt(state, mr_after(note, "unused:"));
        turn = NULL;
    }

    /* The turns that it never saw are for the next run. */
    const mr_open_turn *const *unseen = mr_without(state->turns, turn);
    state->turns = turn ? mr_with(NULL, turn) : NULL;
    step->err = ""; /* the agent did nothing wrong */
    int64_t grace = mr_after(note, "overdue:") ? 0 : MR_CANCEL_GRACE_MS;
    if (turn) /* it ended then, however late this host has come */
        step->time = MR_MAX(
            run->last_heard,
            MR_MIN(step->now - grace, mr_after_seconds(run->turn_began, turn->timeout)) + grace);
    if (turn)
        mr_acp_stop(step, MOOR_DEADLINE, mr_acp_timeout_message(turn));
    else
        mr_acp_stop(step, MOOR_CLOSED, "the agent was idle, so it was ended until the next prompt");
    state->turns = unseen;
    if (*unseen || was_setting_up)
        mr_acp_start(step, next_run);
}

bool mr_acp_ended_idle(const mr_session_state *state)
{
    const mr_run *run = state->run;
    return run->phase == MR_STOPPED && run->error && run->error->code == MOOR_CLOSED;
}
