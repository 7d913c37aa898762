/* Starting turns, and cancelling them. */
#include "session/acp/acp.h"
#include "session/changes.h"
#include "session/cursor.h"
#include "session/identity.h"
#include "session/profile/denials.h"
#include "session/prompt.h"

typedef struct {
    moor_prompt_options options; /* with a turn id */
    mr_prompt prompt;
    const char *given_id; /* the caller's own turn id, which may have been sent before; or NULL */
} prompt_order;

static int prompt_change(mr_session *session, mr_step *step, void *arg)
{
    const prompt_order *order = arg;
    MR_TRY(mr_session_check(session));
    mr_turn_record known;
    MR_TRY(mr_turn_load(session->client->store, step->state, order->given_id, &known));
    if (known.digest && mr_equal(known.digest, mr_sha256(mr_text(order->prompt.json))))
        return 0;

    MR_TRY(mr_session_link(session));
    const mr_mask *mask = session->link.mask;
    const char *prompt = order->prompt.json;
    /* Version 1 masked a prompt before it took the digest. */
    if (known.digest &&
        !mr_equal(known.digest, mr_sha256(mr_mask_json(mr_mask_literal(mask), mr_text(prompt)))))
        return mr_fail(MOOR_CONFLICT, "turn \"%s\" was started with another prompt",
                       order->options.turn_id);
    if (known.digest)
        return 0;
    MR_TRY(mr_mask_refuse(mask, "the prompt", prompt));
    const mr_run *run = step->state->run;
    if (order->prompt.has_images && run->phase == MR_READY && !run->takes_images)
        return mr_fail(MOOR_UNSUPPORTED, "attachments: this agent takes no images");
    if (order->prompt.has_files && run->phase == MR_READY && !run->takes_files)
        return mr_fail(MOOR_UNSUPPORTED,
                       "attachments: this agent takes no files; put it in the sandbox and give its "
                       "sandbox_path");
    if (run->phase == MR_STOPPED)
        mr_acp_start(step, mr_random_id());
    return mr_acp_prompt(step, &order->options, prompt);
}

/* An agent's tools are fixed when it starts. */
static bool has_old_rules(const mr_session_state *state)
{
    return state && !mr_length(state->turns) && mr_rules_need_restart(state);
}

static int stop_for_rules_change(mr_session *session, mr_step *step, void *unused)
{
    (void)unused;
    if (has_old_rules(session->state))
        mr_acp_stop(step, MOOR_CANCELLED, "the agent was stopped, to be given new rules");
    return 0;
}

static bool is_queued(const mr_session_state *state, const char *turn_id)
{
    const mr_open_turn *turn = mr_find_turn(state, turn_id);
    return turn && turn != mr_current_turn(state);
}

static int place_order(mr_session *session, prompt_order *order)
{
    MR_TRY(mr_session_catch_up(session));
    MR_TRY(mr_session_admit(session, order->given_id));
    if (has_old_rules(session->state))
        MR_TRY(mr_session_change(session, stop_for_rules_change, NULL));
    MR_TRY(mr_session_change(session, prompt_change, order));
    MR_TRY(mr_session_check(session));
    mr_session_follow(session);
    return is_queued(session->state, order->options.turn_id) ? mr_session_wake_sandbox(session) : 0;
}

int mr_session_submit(mr_session *session, const mr_prompt *prompt,
                      const moor_prompt_options *options)
{
    return place_order(session, &(prompt_order){*options, *prompt});
}

/* A turn that waits only for the agent to be set up will be delivered soon. */
static bool awaits_setup(const mr_session_state *state, const char *turn_id)
{
    return !state->run->prompt_call && mr_find_turn(state, turn_id);
}

static int start_turn(mr_session *session, const char *text, const moor_prompt_options *options,
                      bool may_wait, moor_turn *out)
{
    if (options->turn_id)
        MR_TRY(mr_check_id(options->turn_id, "turn_id"));
    prompt_order order = {.options = *options, .given_id = options->turn_id};
    order.options.turn_id = options->turn_id ? options->turn_id : mr_random_id();
    *out = (moor_turn){session->id, order.options.turn_id};

    MR_TRY(
        mr_prompt_build(text, options->attachments, mr_strdup(session->state->cwd), &order.prompt));
    if (options->refresh) /* a prompt that will be refused must bring nothing in */
        MR_TRY(mr_session_admit(session, options->turn_id));
    MR_TRY(mr_session_prepare_workspace(session, options, may_wait));
    MR_TRY(place_order(session, &order));
    while (awaits_setup(session->state, order.options.turn_id))
        MR_TRY(mr_session_wait(session));
    return 0;
}

int mr_session_prompt(mr_session *session, const char *text, const moor_prompt_options *options,
                      moor_turn *out)
{
    return start_turn(session, text, options, true, out);
}

static int await_cancel(mr_session *session)
{
    MR_TRY(mr_session_check(session));
    while (session->state->run->cancelling)
        MR_TRY(mr_session_wait(session));
    return 0;
}

int mr_session_drive(mr_session *session, const char *turn_id, const char *text,
                     const moor_drive_options *options, moor_result *out)
{
    moor_prompt_options prompt = {.turn_id = turn_id,
                                  .attachments = options->attachments,
                                  .timeout = options->timeout,
                                  .idle_timeout = options->idle_timeout,
                                  .refresh = options->refresh};
    moor_turn turn;
    MR_TRY(start_turn(session, text, &prompt, false, &turn));
    MR_TRY(await_cancel(session)); /* no later pass would know how long the agent has had */
    return mr_turn_peek(session->client, &turn, out);
}

typedef struct {
    const char *turn_id;
    moor_cancel_result *result;
} cancel_order;

static int cancel_change(mr_session *session, mr_step *step, void *arg)
{
    const cancel_order *order = arg;
    MR_TRY(mr_session_check(session));
    order->result->was_running = mr_acp_cancel(step, order->turn_id);
    return 0;
}

static int cancel_turns(mr_session *session, cancel_order order)
{
    int code = mr_session_catch_up_briefly(session);
    MR_TRY(code == MOOR_STORE ? code : mr_task_check());
    /* If the agent is out of reach the cancel is stored all the same, for the next host to send. */
    mr_failure unreachable = *mr_failed();
    int sending = mr_session_change(session, cancel_change, &order);
    if (!code && !sending)
        return await_cancel(session);
    if (!sending)
        mr_fail_as(&unreachable);
    bool is_stored = session->state && session->state->run->cancelling;
    return is_stored ? mr_explain("the cancel waits for a host that can reach the agent")
                     : mr_failed()->code;
}

int mr_session_cancel(mr_session *session, moor_cancel_result *out)
{
    return cancel_turns(session, (cancel_order){NULL, out});
}

int mr_turn_cancel(mr_client *client, const moor_turn *self, moor_cancel_result *out)
{
    mr_cursor known;
    MR_TRY(mr_cursor_at_turn(client, self, &known));
    return cancel_turns(known.session, (cancel_order){self->id, out});
}
