/* The client's side of ACP version 1, as steps from one state to the next. */
#ifndef MR_SESSION_ACP_H
#define MR_SESSION_ACP_H

#include "session/step.h"

/* acp.c: the agent's life, and what it says. */

/* Begins a run. The agent is launched once this is committed. */
void mr_acp_start(mr_step *step, const char *run_id);

/* Ends the run, and with it every open turn. */
void mr_acp_stop(mr_step *step, int code, const char *why);

/* Takes one line of the journal: valid UTF-8, with secrets masked, which must outlast the step. */
void mr_acp_receive(mr_step *step, mr_bytes line);

/* Takes note of a line that is no message, of which `start` is all or the beginning. */
void mr_acp_unreadable(mr_step *step, mr_bytes start, const char *why);

/* Also answers the open requests, and sets the agent's mode to match. */
void mr_acp_set_permissions(mr_step *step, moor_permissions permissions);

/* acp_turn.c. A prompt is a JSON array of content blocks. */

/* Sends the prompt if the agent is free, and otherwise logs it as queued. */
int mr_acp_prompt(mr_step *step, const char *turn_id, const char *prompt);

/* The queued turn that can start now, or NULL; its prompt is in its first event. */
const mr_open_turn *mr_acp_next_turn(const mr_session_state *state);
void mr_acp_start_turn(mr_step *step, const char *prompt);

/* Returns whether there was a turn to cancel. */
bool mr_acp_cancel(mr_step *step);

void mr_acp_prompt_returned(mr_step *step, const mr_json *result);
void mr_acp_fail_turn(mr_step *step, const mr_open_turn *turn, const moor_error *error);

/* acp_request.c: what the agent asks. */

void mr_acp_take_request(mr_step *step, int64_t seq, const mr_json *message);
int mr_acp_answer(mr_step *step, int64_t seq, const moor_answer_options *answer);

/* Answers by the policy, and refuses what has waited too long. */
void mr_acp_apply_policy(mr_step *step);

/* Answers "cancelled" to the request with this JSON id, or to all if it is NULL. */
void mr_acp_withdraw_requests(mr_step *step, const char *id);

/* When the oldest request has waited too long, on the wall clock, or MR_NEVER. */
int64_t mr_acp_answer_due(const mr_session_state *state);

#endif
