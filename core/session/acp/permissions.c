/* What the agent asks, and the rules and policy that answer a request for permission. */
#include <inttypes.h>

#include "session/acp/acp.h"
#include "session/event.h"
#include "session/profile/denials.h"

/* Open requests are part of the session's state, which every commit rewrites. */
enum { MAX_OPEN_REQUESTS = 256, MAX_REQUEST_STATE = 16384 };
enum { METHOD_NOT_FOUND = -32601, INVALID_PARAMS = -32602 };

static void close_request(mr_step *step, const mr_open_request *request, const char *result)
{
    mr_run *run = step->state->run;
    mr_step_reply(step, request->id, result);
    run->requests = mr_without(run->requests, request);
    run->last_heard = step->now; /* the agent was not idle, but waiting */
}

/* With no choice, the answer is that the request was cancelled. */
static void settle_request(mr_step *step, const mr_open_request *request, const moor_choice *choice)
{
    const char *form =
        request->is_question ? "{'action':'cancel'}" : "{'outcome':{'outcome':'cancelled'}}";
    close_request(
        step, request,
        choice ? mr_json_format("{'outcome':{'outcome':'selected','optionId':%s}}", choice->id)
               : mr_json_format(form));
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

static void decide(mr_step *step, const mr_open_request *request, moor_decision decision)
{
    if (!request->is_question)
        settle_request(step, request, choice_for(request, decision));
    else
        close_request(
            step, request,
            mr_json_format("{'action':%s}", decision == MOOR_DECISION_DENY ? "decline" : "accept"));
}

int64_t mr_acp_answer_due(const mr_session_state *state)
{
    const mr_open_request *const *open = state->run->requests;
    return mr_length(open) ? mr_after_seconds(open[0]->time, state->answer_timeout) : MR_NEVER;
}

/* No policy can answer a question. */
static moor_decision standing_decision(const mr_session_state *state,
                                       const mr_open_request *request)
{
    if (request->is_question)
        return 0;
    MR_EACH (const moor_rule, rule, state->rules)
        if (mr_equal(rule->kind, request->kind ? request->kind : "other"))
            return rule->decision;
    if (state->permissions == MOOR_PERMISSIONS_ASK)
        return 0;
    /* A tool of no known kind may be of one that is denied. */
    if (!mr_contains(mr_tool_kinds, request->kind) && mr_rules_deny_any(state->rules))
        return MOOR_DECISION_DENY;
    return state->permissions == MOOR_PERMISSIONS_ALLOW ? MOOR_DECISION_ALLOW : MOOR_DECISION_DENY;
}

void mr_acp_apply_policy(mr_step *step)
{
    const mr_session_state *state = step->state;
    MR_EACH (const mr_open_request, request, state->run->requests) {
        moor_decision decision = standing_decision(state, request);
        if (state->run->cancelling)
            settle_request(step, request, NULL);
        else if (decision)
            decide(step, request, decision);
        else if (mr_after_seconds(request->time, state->answer_timeout) <= step->now)
            decide(step, request, MOOR_DECISION_DENY);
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
    size_t size = strlen(request->id) + mr_text(request->kind).size;
    MR_EACH (const moor_choice, choice, request->choices)
        size += sizeof *choice + strlen(choice->id) + strlen(choice->kind);
    return size;
}

/* The last kind that these entries give the tool call, or NULL. */
static const char *kind_in(const moor_log_entry *const *entries, const char *id)
{
    mr_arena **result_scope = mr_scope_here();
    for (size_t i = mr_length(entries); i--;) {
        MR_SCOPE;
        if (!memmem(entries[i]->message, entries[i]->message_size, "\"kind\"", strlen("\"kind\"")))
            continue;
        const moor_tool_call *call =
            mr_read_event(&(mr_event_reader){0}, NULL, entries[i]).tool_call;
        if (call && call->kind && mr_equal(call->id, id)) {
            MR_WITHIN(result_scope);
            return mr_strdup(call->kind);
        }
    }
    return NULL;
}

/* A request may leave out whatever the agent has already said of the call. */
static const char *kind_of(mr_step *step, const moor_tool_call *call)
{
    if (!call || call->kind)
        return call ? call->kind : NULL;
    const char *kind = kind_in(mr_items(step->entries), call->id);
    step->wants_earlier |= !kind && !step->earlier;
    return kind ? kind : kind_in(step->earlier, call->id);
}

void mr_acp_take_request(mr_step *step, int64_t seq, const mr_json *message)
{
    mr_run *run = step->state->run;
    const char *id = mr_json_text(mr_json_get(message, "id"));
    const moor_request *asked = mr_read_request(seq, message);
    if (!asked) {
        mr_step_refuse(step, id, METHOD_NOT_FOUND, "Method not found");
        return;
    }
    mr_open_request *request = MR_NEW(mr_open_request);
    *request = (mr_open_request){
        seq, step->now, id, asked->choices, kind_of(step, asked->tool_call), asked->schema != NULL};
    MR_EACH (moor_choice, choice, request->choices)
        choice->name = NULL; /* a label can be long, and stays in the log */
    if (mr_length(run->requests) >= MAX_OPEN_REQUESTS || state_size(request) > MAX_REQUEST_STATE) {
        mr_step_refuse(step, id, INVALID_PARAMS, "Too many open requests, or too many options");
        return;
    }
    run->requests = mr_with(run->requests, request);
    mr_acp_apply_policy(step);
}

/* The last request for permission that these entries have of the turn under way, or NULL. */
static const moor_request *last_request(const mr_step *step, const moor_log_entry *const *entries)
{
    static const char method[] = "request_permission";
    for (size_t i = mr_length(entries); i-- && mr_equal(entries[i]->turn, mr_step_turn(step));) {
        if (!memmem(entries[i]->message, entries[i]->message_size, method, strlen(method)))
            continue;
        const moor_request *asked = mr_read_event(&(mr_event_reader){0}, NULL, entries[i]).request;
        if (asked)
            return asked;
    }
    return NULL;
}

const moor_error *mr_acp_blame_denial(mr_step *step)
{
    const mr_session_state *state = step->state;
    if (state->permissions != MOOR_PERMISSIONS_DENY && !mr_rules_deny_any(state->rules))
        return NULL;
    const moor_request *asked = last_request(step, mr_items(step->entries));
    step->wants_earlier |= !asked && !step->earlier;
    asked = asked ? asked : last_request(step, step->earlier);
    if (!asked)
        return NULL;
    const char *kind = kind_of(step, asked->tool_call), *cause = NULL;
    if (standing_decision(state, &(mr_open_request){.kind = kind}) != MOOR_DECISION_DENY)
        return NULL;
    MR_EACH (const moor_rule, rule, state->rules)
        if (rule->decision == MOOR_DECISION_DENY &&
            (mr_equal(rule->kind, kind) || (!cause && !mr_contains(mr_tool_kinds, kind))))
            cause = mr_format("the rule %s=deny", rule->kind);
    moor_error *error = MR_NEW(moor_error);
    error->code = MOOR_DENIED;
    error->message = mr_format("%s refused a request, and the agent then cancelled its turn",
                               cause ? cause : "the policy \"deny\"");
    return error;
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

static int answer_with_content(mr_step *step, const mr_open_request *request, const char *content)
{
    const mr_json *parsed;
    MR_TRY(mr_json_parse(mr_text(content), &parsed));
    if (!request->is_question)
        return mr_fail(MOOR_INVALID, "content: this is a request for permission, not a question");
    if (parsed->kind != MR_JSON_OBJECT)
        return mr_fail(MOOR_INVALID, "content: must be an object");
    close_request(step, request,
                  mr_json_format("{'action':'accept','content':%j}", mr_json_text(parsed)));
    return 0;
}

int mr_acp_answer(mr_step *step, int64_t seq, const moor_answer_options *answer)
{
    const mr_open_request *const *open = step->state->run->requests;
    const mr_open_request *request = seq    ? mr_find_request(step->state, seq)
                                     : open ? open[0]
                                            : NULL;
    if (!!answer->decision + !!answer->choice + !!answer->content != 1)
        return mr_fail(MOOR_INVALID, "decision: give one of decision, choice and content");
    if (!request && seq)
        return mr_fail(MOOR_NOT_FOUND, "request %" PRId64 " is not open", seq);
    if (!request)
        return mr_fail(MOOR_NOT_FOUND, "no request is open");
    if (answer->choice)
        return answer_with_choice(step, request, answer->choice);

    if (answer->content)
        return answer_with_content(step, request, answer->content);
    if (!request->is_question && answer->decision != MOOR_DECISION_DENY &&
        !choice_for(request, answer->decision))
        return mr_fail(MOOR_INVALID, "decision: the agent offers no way to allow this");
    decide(step, request, answer->decision);
    return 0;
}
