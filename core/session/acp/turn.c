#include <ctype.h>

#include "session/acp/acp.h"

enum { MAX_OPEN_TURNS = 1000, MAX_PROMPT = 60 << 20 };

static const mr_turn_end cancelled_end = {.status = MOOR_TURN_CANCELLED,
                                          .stop_reason = "cancelled"};

/* A turn may begin and end in one step, but a commit writes each record once. */
static int64_t write_turn(mr_step *step, const mr_open_turn *turn, int64_t last)
{
    const char *id = mr_turn_record_id(step->state, turn->id);
    mr_turn_record record = {turn->digest, turn->first, last};
    moor_record_write *write = mr_record_write(&mr_turn_kind, id, turn->version, &record);
    MR_EACH (moor_record_write, earlier, mr_items(step->writes)) {
        if (mr_equal(earlier->id, id)) {
            earlier->data = write->data;
            return earlier->version;
        }
    }
    mr_list_add(step->writes, write);
    return write->version;
}

const mr_open_turn *mr_acp_next_turn(const mr_session_state *state)
{
    const mr_run *run = state->run;
    bool is_free = run->phase == MR_READY && !run->setup_call && !run->prompt_call;
    return is_free && state->turns ? state->turns[0] : NULL;
}

void mr_acp_start_turn(mr_step *step, const char *prompt)
{
    mr_session_state *state = step->state;
    const char *params =
        mr_json_format("{'sessionId':%s,'prompt':%j}", state->agent_session, prompt);
    state->run->prompt_call = mr_step_call(step, state->turns[0]->id, "session/prompt", params);
    state->run->cost_before_turn = state->run->cost;
    state->run->turn_began = state->run->last_heard = step->now;
    state->has_history = true;
    state->needs_recap = false;
}

int mr_acp_prompt(mr_step *step, const moor_prompt_options *options, const char *prompt)
{
    const char *turn_id = options->turn_id;
    mr_session_state *state = step->state;
    if (mr_length(state->turns) >= MAX_OPEN_TURNS)
        return mr_fail(MOOR_LIMIT, "%d prompts are already waiting", MAX_OPEN_TURNS);
    if (strlen(prompt) > MAX_PROMPT)
        return mr_fail(MOOR_LIMIT, "the prompt is larger than %d MiB", MAX_PROMPT >> 20);

    mr_open_turn *turn = MR_NEW(mr_open_turn);
    *turn = (mr_open_turn){turn_id, mr_sha256(mr_text(prompt)), state->last_seq + 1,
                           0,       options->timeout,           options->idle_timeout};
    turn->version = write_turn(step, turn, 0);
    state->turns = mr_with(state->turns, turn);
    step->sync = true;
    if (mr_acp_next_turn(state) == turn && !state->needs_recap)
        mr_acp_start_turn(step, prompt);
    else
        mr_step_log(step, MOOR_SOURCE_SYSTEM, turn_id,
                    mr_text(mr_json_format("{'type':'turn_queued','prompt':%j}", prompt)));
    return 0;
}

static void log_refusals(mr_step *step, const mr_open_turn *turn)
{
    step->wants_refusals = !step->refusals;
    MR_EACH (const moor_refusal, refusal, step->refusals) {
        const char *message = mr_json_format("{'type':'refusal','refusal':%j}",
                                             mr_encode_text(&mr_refusal_type, refusal));
        mr_step_log(step, MOOR_SOURCE_SYSTEM, turn->id, mr_text(message));
    }
}

static void end_turn(mr_step *step, const mr_open_turn *turn, mr_turn_end end)
{
    mr_session_state *state = step->state;
    mr_run *run = state->run;
    if (turn == mr_current_turn(state)) {
        moor_usage *usage = end.usage ? (moor_usage *)end.usage : MR_NEW(moor_usage);
        if (run->cost > run->cost_before_turn) {
            usage->cost = run->cost - run->cost_before_turn;
            usage->currency = run->currency;
        }
        end.usage = usage;
        end.restored = run->restored;
        if (run->overrun && end.status == MOOR_TURN_CANCELLED) {
            end.status = MOOR_TURN_FAILED;
            /* The agent did nothing wrong, so what it wrote to stderr is beside the point. */
            moor_error *error = MR_NEW(moor_error);
            *error = (moor_error){.code = MOOR_DEADLINE, .message = run->overrun};
            end.error = error;
        }
        mr_acp_withdraw_requests(step, NULL);
        log_refusals(step, turn);
        run->prompt_call = 0;
        run->restored = 0;
        run->open_secrets = NULL;
        run->cancelling = run->model_failed = false;
        run->overrun = run->model_error = NULL;
    }
    end.type = "turn_end";
    const char *message = mr_encode_text(&mr_turn_end_type, &end);
    write_turn(step, turn, mr_step_log(step, MOOR_SOURCE_SYSTEM, turn->id, mr_text(message)));
    state->turns = mr_without(state->turns, turn);
    state->last_turn = turn->id;
}

void mr_acp_fail_turn(mr_step *step, const mr_open_turn *turn, const moor_error *error)
{
    /* However the agent takes a cancel, the turn is what the user asked it to be. */
    if (step->state->run->cancelling && turn == mr_current_turn(step->state))
        end_turn(step, turn, cancelled_end);
    else
        end_turn(step, turn, (mr_turn_end){.status = MOOR_TURN_FAILED, .error = error});
}

static bool mentions_status(const char *text, const char *status)
{
    for (const char *at = text; (at = strstr(at, status)); at++)
        if ((at == text || !isalnum((unsigned char)at[-1])) && !isalnum((unsigned char)at[3]))
            return true;
    return false;
}

/* ACP has no code for these, so the words of the model's API are all there is to go by. */
moor_error *mr_acp_agent_error(mr_step *step, int code, const char *message)
{
    moor_error *error = mr_step_error(step, code, message);
    MR_EACH (const char, status, MOOR_LIST("408", "429", "500", "502", "503", "504", "529"))
        error->retryable |= mentions_status(error->message, status);
    MR_EACH (const char, words,
             MOOR_LIST("overloaded", "rate limit", "rate_limit", "timed out", "high demand",
                       "stream disconnected", "connection error"))
        error->retryable |= strcasestr(error->message, words) != NULL;
    return error;
}

bool mr_acp_stopped_short(const char *stop_reason)
{
    return mr_contains(MOOR_LIST("max_tokens", "max_turn_requests", "refusal"), stop_reason);
}

void mr_acp_prompt_returned(mr_step *step, const mr_json *result)
{
    const mr_run *run = step->state->run;
    const mr_json *tokens = mr_json_get(result, "usage");
    moor_usage usage = {
        .input_tokens = mr_json_int(mr_json_get(tokens, "inputTokens")),
        .output_tokens = mr_json_int(mr_json_get(tokens, "outputTokens")),
        .cached_read_tokens = mr_json_int(mr_json_get(tokens, "cachedReadTokens")),
        .cached_write_tokens = mr_json_int(mr_json_get(tokens, "cachedWriteTokens")),
        .total_tokens = mr_json_int(mr_json_get(tokens, "totalTokens")),
    };
    mr_turn_end end = {
        .status = MOOR_TURN_COMPLETED,
        .stop_reason = mr_json_string(mr_json_get(result, "stopReason")),
        .usage = &usage,
    };
    const mr_open_turn *turn = step->state->turns[0];
    if (step->written_after > mr_after_seconds(run->turn_began, turn->timeout) &&
        (run->overrun || !run->cancelling)) {
        end.status = MOOR_TURN_CANCELLED;
        step->state->run->overrun = mr_acp_timeout_message(turn);
    } else if (mr_equal(end.stop_reason, "cancelled")) {
        end.status = MOOR_TURN_CANCELLED;
        end.error = run->cancelling ? NULL : mr_acp_blame_denial(step);
    } else if (mr_acp_stopped_short(end.stop_reason)) {
        end.status = MOOR_TURN_FAILED;
        end.error = mr_step_error(
            step, MOOR_AGENT,
            mr_format("the agent stopped before it had finished: %s", end.stop_reason));
    } else if (mr_equal(end.stop_reason, "error") || run->model_failed) {
        const char *why = run->model_error ? run->model_error : "see the turn's text";
        end.status = MOOR_TURN_FAILED;
        end.error =
            mr_acp_agent_error(step, MOOR_AGENT, mr_format("the agent's model failed: %s", why));
    }
    end_turn(step, turn, end);
}

static void cancel_current(mr_step *step)
{
    mr_session_state *state = step->state;
    if (!state->run->cancelling) {
        state->run->cancelling = true;
        mr_step_notify(step, "session/cancel",
                       mr_json_format("{'sessionId':%s}", state->agent_session));
    }
    mr_acp_withdraw_requests(step, NULL);
}

bool mr_acp_cancel(mr_step *step, const char *turn_id)
{
    const mr_open_turn *current = mr_current_turn(step->state);
    bool any = false;
    MR_EACH (const mr_open_turn, turn, step->state->turns) {
        if (turn_id && !mr_equal(turn->id, turn_id))
            continue;
        any = true;
        if (turn == current)
            cancel_current(step);
        else
            end_turn(step, turn, cancelled_end);
    }
    return any;
}

int64_t mr_acp_turn_due(const mr_session_state *state)
{
    const mr_open_turn *turn = mr_current_turn(state);
    const mr_run *run = state->run;
    if (!turn || run->cancelling)
        return MR_NEVER;
    double idle_timeout = mr_length(run->requests) ? 0 : turn->idle_timeout;
    return MR_MIN(mr_after_seconds(run->turn_began, turn->timeout),
                  mr_after_seconds(run->last_heard, idle_timeout));
}

const char *mr_acp_timeout_message(const mr_open_turn *turn)
{
    return mr_json_format("the turn took longer than its limit of %f s", turn->timeout);
}

void mr_acp_enforce_limits(mr_step *step)
{
    const mr_open_turn *turn = mr_current_turn(step->state);
    mr_run *run = step->state->run;
    if (mr_acp_turn_due(step->state) > step->now)
        return;
    if (mr_after_seconds(run->turn_began, turn->timeout) <= step->now)
        run->overrun = mr_acp_timeout_message(turn);
    else
        run->overrun =
            mr_json_format("the agent was idle for its limit of %f s", turn->idle_timeout);
    cancel_current(step);
}
