/* A caller's answer to what an agent has asked. */
#include "session/acp/acp.h"
#include "session/session.h"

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
    if (order->options->content) {
        MR_TRY(mr_session_link(session));
        MR_TRY(mr_mask_refuse(session->link.mask, "the answer", order->options->content));
    }
    return mr_acp_answer(step, order->request, order->options);
}

int mr_session_answer(mr_client *client, const moor_session *self, int64_t request,
                      const moor_answer_options *options)
{
    mr_session *session;
    MR_TRY(mr_session_use(client, self->id, &session));
    MR_TRY(mr_session_catch_up(session));
    return mr_session_change(session, answer_change, &(answer_order){request, options});
}
