#include <inttypes.h>

#include "session/acp.h"
#include "session/event.h"

/* Open requests are part of the session's state, which every commit rewrites. */
enum { MAX_OPEN_REQUESTS = 256, MAX_REQUEST_STATE = 16384 };
enum { METHOD_NOT_FOUND = -32601, INVALID_PARAMS = -32602 };

/* With no choice, the answer is that the request was cancelled. */
static void settle_request(mr_step *step, const mr_open_request *request, const moor_choice *choice)
{
    const char *outcome = choice
                              ? mr_json_format("{'outcome':'selected','optionId':%s}", choice->id)
                              : mr_json_format("{'outcome':'cancelled'}");
    mr_step_reply(step, request->id, mr_json_format("{'outcome':%j}", outcome));
    step->state->run->requests = mr_without(step->state->run->requests, request);
}

/* Agents name their choices as they like, so only the kind tells them apart. */
static const moor_choice *choice_for(const mr_open_request *request, moor_decision decision)
{
    static const char *const kinds[][3] = {
        [MOOR_DECISION_ALLOW] = {"allow_once", "allow_always"},
        [MOOR_DECISION_ALWAYS] = {"allow_always", "allow_once"},
        [MOOR_DECISION_DENY] = {"reject_once", "reject_always"},
    };
    MR_EACH (const char, kind, kinds[decision])
        MR_EACH (const moor_choice, choice, request->choices)
            if (mr_equal(choice->kind, kind))
                return choice;
    return NULL;
}

static int64_t request_due(const mr_session_state *state, const mr_open_request *request)
{
    double timeout = state->answer_timeout;
    return timeout > 0 && timeout < 1e12 ? request->time + (int64_t)(timeout * 1000) : MR_NEVER;
}

int64_t mr_acp_answer_due(const mr_session_state *state)
{
    return mr_length(state->run->requests) ? request_due(state, state->run->requests[0]) : MR_NEVER;
}

void mr_acp_apply_policy(mr_step *step)
{
    const mr_session_state *state = step->state;
    MR_EACH (const mr_open_request, request, state->run->requests) {
        if (state->run->cancelling)
            settle_request(step, request, NULL);
        else if (state->permissions == MOOR_PERMISSIONS_ALLOW)
            settle_request(step, request, choice_for(request, MOOR_DECISION_ALLOW));
        else if (state->permissions == MOOR_PERMISSIONS_DENY ||
                 request_due(state, request) <= step->now)
            settle_request(step, request, choice_for(request, MOOR_DECISION_DENY));
    }
}

void mr_acp_withdraw_requests(mr_step *step, const char *id)
{
    MR_EACH (const mr_open_request, request, step->state->run->requests)
        if (!id || mr_equal(request->id, id))
            settle_request(step, request, NULL);
}

static size_t state_size(const mr_open_request *request)
{
    size_t size = strlen(request->id);
    MR_EACH (const moor_choice, choice, request->choices)
        size += sizeof *choice + strlen(choice->id) + strlen(choice->kind);
    return size;
}

void mr_acp_take_request(mr_step *step, int64_t seq, const mr_json *message)
{
    mr_run *run = step->state->run;
    const char *id = mr_json_text(mr_json_get(message, "id"));
    if (!mr_equal(mr_json_string(mr_json_get(message, "method")), "session/request_permission")) {
        mr_step_refuse(step, id, METHOD_NOT_FOUND, "Method not found");
        return;
    }
    mr_open_request *request = MR_NEW(mr_open_request);
    *request = (mr_open_request){seq, step->now, id, mr_read_request(seq, message)->choices};
    MR_EACH (moor_choice, choice, request->choices)
        choice->name = NULL; /* a label can be long, and stays in the log */
    if (mr_length(run->requests) >= MAX_OPEN_REQUESTS || state_size(request) > MAX_REQUEST_STATE) {
        mr_step_refuse(step, id, INVALID_PARAMS, "Too many open requests, or too many options");
        return;
    }
    run->requests = mr_with(run->requests, request);
    mr_acp_apply_policy(step);
}

static int answer_with_choice(mr_step *step, const mr_open_request *request, const char *id)
{
    mr_list *offered = mr_list_new();
    MR_EACH (const moor_choice, choice, request->choices) {
        if (mr_equal(choice->id, id)) {
            settle_request(step, request, choice);
            return 0;
        }
        mr_list_add(offered, choice->id);
    }
    return mr_fail(MOOR_INVALID, "choice: must be one of %s", mr_join(mr_items(offered), ", "));
}

int mr_acp_answer(mr_step *step, int64_t seq, const moor_answer_options *answer)
{
    const mr_open_request *const *open = step->state->run->requests;
    const mr_open_request *request = seq    ? mr_find_request(step->state, seq)
                                     : open ? open[0]
                                            : NULL;
    if (!answer->decision == !answer->choice)
        return mr_fail(MOOR_INVALID, "decision: give either this or a choice");
    if (!request && seq)
        return mr_fail(MOOR_NOT_FOUND, "request %" PRId64 " is not open", seq);
    if (!request)
        return mr_fail(MOOR_NOT_FOUND, "no request is open");
    if (answer->choice)
        return answer_with_choice(step, request, answer->choice);

    const moor_choice *choice = choice_for(request, answer->decision);
    if (!choice && answer->decision != MOOR_DECISION_DENY)
        return mr_fail(MOOR_INVALID, "decision: the agent offers no way to allow this");
    settle_request(step, request, choice);
    return 0;
}
