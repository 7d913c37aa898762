/* What a host says to an agent: prompts, answers and cancels. */
#include "session/acp.h"
#include "session/live.h"
#include "session/operations.h"

typedef struct {
    const char *turn_id;
    const char *prompt;
    bool is_named; /* by the caller, so it may have been sent before */
} prompt_order;

static int prompt_change(mr_session *session, mr_step *step, void *arg)
{
    const prompt_order *order = arg;
    MR_TRY(mr_session_check(session));
    mr_turn_record known = {0};
    int64_t version = 0;
    if (order->is_named)
        MR_TRY(mr_record_load(session->host->store, &mr_turn_kind,
                              mr_turn_record_id(step->state, order->turn_id), &known, &version));
    if (version && mr_equal(known.digest, mr_sha256(mr_text(order->prompt))))
        return 0;

    /* The digest is of the prompt as it was stored, with secrets masked. */
    MR_TRY(mr_session_reach(session));
    const char *prompt = mr_mask_json(session->reach.mask, mr_text(order->prompt)).data;
    if (version && !mr_equal(known.digest, mr_sha256(mr_text(prompt))))
        return mr_fail(MOOR_CONFLICT, "turn \"%s\" was started with another prompt",
                       order->turn_id);
    if (version)
        return 0;
    if (step->state->run->phase == MR_STOPPED)
        mr_acp_start(step, mr_random_id());
    return mr_acp_prompt(step, order->turn_id, prompt);
}

/* A turn that waits only for the agent to be set up will be delivered soon. */
static bool awaits_setup(const mr_session_state *state, const char *turn_id)
{
    return !state->run->prompt_call && mr_find_turn(state, turn_id);
}

int mr_session_prompt(mr_host *host, const moor_session *self, const char *text,
                      const moor_prompt_options *options, moor_turn *out)
{
    if (options->turn_id)
        MR_TRY(mr_check_id(options->turn_id, "turn_id"));
    if (!*text || !mr_utf8_valid(mr_text(text)))
        return mr_fail(MOOR_INVALID, "text: %s", *text ? "is not UTF-8" : "is empty");
    prompt_order order = {
        .turn_id = options->turn_id ? options->turn_id : mr_random_id(),
        .prompt = mr_json_format("[{'type':'text','text':%s}]", text),
        .is_named = options->turn_id != NULL,
    };
    *out = (moor_turn){self->id, order.turn_id};

    mr_session *session;
    MR_TRY(mr_session_use(host, self->id, &session));
    MR_TRY(mr_session_catch_up(session));
    MR_TRY(mr_session_change(session, prompt_change, &order));
    MR_TRY(mr_session_check(session));
    mr_session_follow(session);
    while (awaits_setup(session->state, order.turn_id))
        MR_TRY(mr_session_wait(session));
    return 0;
}

typedef struct {
    int64_t request;
    const moor_answer_options *options;
} answer_order;

static int answer_change(mr_session *session, mr_step *step, void *arg)
{
    answer_order *order = arg;
    MR_TRY(mr_session_check(session));

    /* If this loses a race, it must not go on to answer the next request in its place. */
    if (!order->request && mr_length(step->state->run->requests))
        order->request = step->state->run->requests[0]->seq;
    return mr_acp_answer(step, order->request, order->options);
}

int mr_session_answer(mr_host *host, const moor_session *self, int64_t request,
                      const moor_answer_options *options)
{
    mr_session *session;
    MR_TRY(mr_session_use(host, self->id, &session));
    MR_TRY(mr_session_catch_up(session));
    return mr_session_change(session, answer_change, &(answer_order){request, options});
}

static int cancel_change(mr_session *session, mr_step *step, void *result)
{
    MR_TRY(mr_session_check(session));
    ((moor_cancel_result *)result)->was_running = mr_acp_cancel(step);
    return 0;
}

int mr_session_cancel(mr_host *host, const moor_session *self, moor_cancel_result *out)
{
    mr_session *session;
    MR_TRY(mr_session_use(host, self->id, &session));
    MR_TRY(mr_session_catch_up(session));
    MR_TRY(mr_session_change(session, cancel_change, out));
    MR_TRY(mr_session_check(session));
    while (session->state->run->cancelling)
        MR_TRY(mr_session_wait(session));
    return 0;
}
