/* The client's side of ACP version 1, as steps from one state to the next. */
#ifndef MR_SESSION_ACP_ACP_H
#define MR_SESSION_ACP_ACP_H

#include "guest/journal/journal.h"
#include "session/step.h"

/* How long an agent may take to stop when it is cancelled. */
enum { MR_CANCEL_GRACE_MS = 10000 };

/* run.c and setup.c: starting and stopping the agent. */

/* Begins a run. The agent is launched once this is committed. */
void mr_acp_start(mr_step *step, const char *run_id);

/* Ends the run, and with it every open turn. */
void mr_acp_stop(mr_step *step, int code, const char *why);

/* Also answers the open requests, and sets the agent's mode to match. */
void mr_acp_set_permissions(mr_step *step, moor_permissions permissions);

/* Makes a call of the kind that turns wait for. One is in flight at a time. */
void mr_acp_call_setup(mr_step *step, const char *method, const char *params);
void mr_acp_setup_returned(mr_step *step, const mr_json *result);

/* settings.c: the model, the mode and the rest. */

/* Notes what a result or an update says that the agent offers. */
void mr_acp_take_offers(mr_step *step, const mr_json *holder);

/* Sends the next setting that the agent lacks; when there is none, it is ready. */
void mr_acp_apply_settings(mr_step *step);

/* `name` is a setting's id or category. Fails unless the agent offers the value. */
int mr_acp_set(mr_step *step, const char *name, const char *value);

void mr_acp_setting_returned(mr_step *step);
void mr_acp_setting_refused(mr_step *step, int code, const char *why);

/* A copy of the map with this value for the name, or with none. */
const char *const *mr_map_with(const char *const *map, const char *name, const char *value);

/* A copy of a map of settings, with the model first and the mode last. NULL values are left out. */
const char *const *mr_order_settings(const moor_configure_options *wanted);

/* receive.c: what the agent says. */

/* Takes one line of the journal: valid UTF-8, with secrets masked, which must outlast the step. */
void mr_acp_receive(mr_step *step, mr_bytes line);

/* Takes note of a line that is no message, of which `start` is all or the beginning. */
void mr_acp_unreadable(mr_step *step, mr_bytes start, const char *why);

/* What a JSON-RPC error says. */
const char *mr_acp_error_text(const mr_json *error);

/* turn.c. A prompt is a JSON array of content blocks. */

/* Sends the prompt if the agent is free, and otherwise logs it as queued. */
int mr_acp_prompt(mr_step *step, const moor_prompt_options *options, const char *prompt);

/* The queued turn that can start now, or NULL; its prompt is in its first event. */
const mr_open_turn *mr_acp_next_turn(const mr_session_state *state);
void mr_acp_start_turn(mr_step *step, const char *prompt);

/* Cancels the open turn with this id, or all if it is NULL. Returns whether there was any. */
bool mr_acp_cancel(mr_step *step, const char *turn_id);

/* When the turn will have passed a limit, on the wall clock, or MR_NEVER. It is then cancelled. */
int64_t mr_acp_turn_due(const mr_session_state *state);
void mr_acp_enforce_limits(mr_step *step);
const char *mr_acp_timeout_message(const mr_open_turn *turn);

/* An error for something that the agent or its model reported, with a guess at `retryable`. */
moor_error *mr_acp_agent_error(mr_step *step, int code, const char *message);

/* Whether the agent gave up before it had done what was asked. */
bool mr_acp_stopped_short(const char *stop_reason);

void mr_acp_prompt_returned(mr_step *step, const mr_json *result);
void mr_acp_fail_turn(mr_step *step, const mr_open_turn *turn, const moor_error *error);

/* watchdog.c: the limits that hold with no host. */

/* The one that the supervisor should have in this state. Two with the same note are the same. */
mr_journal_deadline mr_acp_deadline(const mr_session_state *state, int64_t now);

/* One that ends the turn under way at once, for when no cancel can be sent. */
mr_journal_deadline mr_acp_overdue(const mr_session_state *state);

/* Ends the run, as the deadline with this note did. Begins the next if there is work for it. */
void mr_acp_expire(mr_step *step, const char *note, const char *next_run);

/* Whether the agent has stopped only because it had nothing to do. */
bool mr_acp_ended_idle(const mr_session_state *state);

/* permissions.c: what the agent asks. */

void mr_acp_take_request(mr_step *step, int64_t seq, const mr_json *message);
int mr_acp_answer(mr_step *step, int64_t seq, const moor_answer_options *answer);

/* Answers by the policy, and refuses what has waited too long. */
void mr_acp_apply_policy(mr_step *step);

/* For a turn that the agent has cancelled: which rule refused its last request, or NULL. */
const moor_error *mr_acp_blame_denial(mr_step *step);

/* Answers "cancelled" to the request with this JSON id, or to all if it is NULL. */
void mr_acp_withdraw_requests(mr_step *step, const char *id);

/* When the oldest request has waited too long, on the wall clock, or MR_NEVER. */
int64_t mr_acp_answer_due(const mr_session_state *state);

#endif
