/* Creating a session, and taking one up. */
#include "session/acp.h"
#include "session/catalogue.h"
#include "session/live.h"
#include "session/operations.h"

enum { DEFAULT_START_TIMEOUT = 60 };

typedef struct {
    const moor_session_options *options;
    mr_sandbox *sandbox;
    const mr_agent *agent; /* NULL for a command of the user's */
    mr_launch launch;      /* without a command until it has been prepared */
} session_order;

static int check_order(session_order *order)
{
    const moor_session_options *options = order->options;
    if (options->agent && options->agent_command)
        return mr_fail(MOOR_INVALID, "agent_command: cannot be given with agent");
    if (options->agent_command && !*options->agent_command)
        return mr_fail(MOOR_INVALID, "agent_command: is empty");
    MR_TRY(mr_check_variables(options->env, "env"));
    MR_TRY(mr_check_variables(options->secrets, "secrets"));
    if (options->agent_command)
        return 0;
    return mr_agent_find(options->agent ? options->agent : "claude", &order->agent);
}

/* A session whose agent never got as far as a conversation may be tried again with another. */
static int check_same(const mr_session *session, const session_order *order)
{
    const mr_session_state *state = session->state;
    if (!state || (state->run->phase == MR_STOPPED && !state->has_history))
        return 0;
    if (!mr_equal(state->sandbox, order->sandbox->id))
        return mr_fail(MOOR_CONFLICT, "session \"%s\" is in another sandbox, %s", session->id,
                       state->sandbox);
    if (order->agent ? mr_equal(state->agent, order->agent->name)
                     : mr_equal(state->command, order->options->agent_command))
        return 0;
    return mr_fail(MOOR_CONFLICT, "session \"%s\" has another agent, %s", session->id,
                   state->agent ? state->agent : state->command);
}

static int prepare_launch(const mr_session *session, session_order *order)
{
    const moor_session_options *options = order->options;
    mr_launch *launch = &order->launch;
    *launch = (mr_launch){options->agent_command, options->env, options->secrets};
    if (order->agent)
        MR_TRY(mr_agent_prepare(order->sandbox, order->agent, options, launch));
    if (mr_length(launch->secrets) == 0)
        return 0;
    return mr_secrets_save(order->sandbox, mr_session_secrets_file(session->id), launch->secrets);
}

static void describe_agent(mr_session_state *state, const session_order *order)
{
    const moor_session_options *options = order->options;
    const mr_agent *agent = order->agent;
    state->sandbox = order->sandbox->id;
    state->agent = agent ? agent->name : NULL;
    state->ask_mode = agent ? agent->ask_mode : NULL;
    state->allow_mode = agent ? agent->allow_mode : NULL;
    state->command = order->launch.command;
    state->env = order->launch.env;
    if (mr_length(order->launch.secrets))
        state->secret_names = mr_map_names(order->launch.secrets);
    state->start_timeout = options->start_timeout ? options->start_timeout : DEFAULT_START_TIMEOUT;
    state->answer_timeout = options->answer_timeout;
}

static int create_change(mr_session *session, mr_step *step, void *arg)
{
    const session_order *order = arg;
    mr_session_state *state = step->state;
    MR_TRY(check_same(session, order));
    if (!session->state && !order->launch.command)
        return mr_session_check(session);
    if (!session->state) {
        state->format = MR_SESSION_FORMAT;
        state->log = mr_random_id();
        state->created = step->now;
        state->permissions = MOOR_PERMISSIONS_ASK;
    }
    /* An agent that ended in mid-conversation is started again by the next prompt. */
    if (order->launch.command && (!session->state || state->run->phase == MR_STOPPED)) {
        describe_agent(state, order);
        step->changed = true;
        if (!state->has_history)
            mr_acp_start(step, mr_random_id());
    }
    if (order->options->permissions)
        mr_acp_set_permissions(step, order->options->permissions);
    return 0;
}

static int wait_until_started(mr_session *session)
{
    while (session->state->run->phase == MR_STARTING)
        MR_TRY(mr_session_wait(session));
    const mr_session_state *state = session->state;
    if (state->run->phase == MR_STOPPED && !state->has_history && state->run->error)
        return mr_fail_with(state->run->error);
    return 0;
}

int mr_sandbox_create_session(mr_host *host, const moor_sandbox *self,
                              const moor_session_options *options, moor_session *out)
{
    session_order order = {.options = options};
    mr_session *session;
    out->id = options->id ? options->id : mr_random_id();
    MR_TRY(check_order(&order));
    MR_TRY(mr_sandbox_load(host, self->id, &order.sandbox));
    MR_TRY(mr_session_hold(host, out->id, &session));
    MR_TRY(check_same(session, &order));

    if (!session->state || session->state->run->phase == MR_STOPPED) {
        MR_TRY(prepare_launch(session, &order));
        mr_progress progress = {options->on_progress, options->payload};
        const char *name = order.agent ? order.agent->name : "the agent";
        MR_TRY(mr_report(&progress, "start", mr_format("Starting %s", name)));
    }
    MR_TRY(mr_session_change(session, create_change, &order));
    MR_TRY(mr_session_check(session));
    mr_session_follow(session);
    return wait_until_started(session);
}

static int permissions_change(mr_session *session, mr_step *step, void *permissions)
{
    MR_TRY(mr_session_check(session));
    mr_acp_set_permissions(step, *(const moor_permissions *)permissions);
    return 0;
}

int mr_client_attach(mr_host *host, const char *id, const moor_attach_options *options,
                     moor_session *out)
{
    mr_session *session;
    out->id = id;
    MR_TRY(mr_session_use(host, id, &session));
    if (options->permissions) {
        MR_TRY(mr_session_change(session, permissions_change, (void *)&options->permissions));
        MR_TRY(mr_session_catch_up(session));
    }
    mr_session_follow(session);
    return 0;
}

int mr_session_close(mr_host *host, const moor_session *self)
{
    mr_session *session = mr_table_get(host->sessions, self->id);
    if (session) {
        session->following = false;
        mr_signal_raise(&session->wake);
    }
    return 0;
}
