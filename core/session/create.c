/* Creating a session, and taking one up. */
#include "sandbox/environment.h"
#include "session/acp/acp.h"
#include "session/agents/agents.h"
#include "session/identity.h"
#include "session/profile/denials.h"
#include "session/profile/profile.h"
#include "session/secrets.h"

enum { DEFAULT_START_TIMEOUT = 60, RECAP_MESSAGES = 50, RECAP_BYTES = 12000 };
enum { MAX_METADATA = 16 * 1024 };

typedef struct {
    moor_session_options options; /* the caller's, with what they leave out filled in */
    const mr_sandbox *sandbox;
    const mr_agent *agent; /* NULL for a command of the user's */
    bool is_moving;        /* from a sandbox that has been destroyed */
    mr_launch launch;      /* without a command until it has been prepared */
    mr_session_profile *installed;
    bool keeps_agent; /* the options name another, which only joining a turn allows */
    int64_t secrets_version;
} session_order;

static int check_order(const moor_session_options *options)
{
    if (options->agent && options->agent_command)
        return mr_fail(MOOR_INVALID, "agent_command: cannot be given with agent");
    if (options->agent_command && !*options->agent_command)
        return mr_fail(MOOR_INVALID, "agent_command: is empty");
    MR_TRY(mr_check_variables(options->env, "env"));
    MR_TRY(mr_check_variables(options->secrets, "secrets"));
    if (strlen(mr_join(options->metadata, "")) > MAX_METADATA)
        return mr_fail(MOOR_LIMIT, "metadata: is larger than %d KiB", MAX_METADATA / 1024);
    if (options->recap_messages < 0 || options->recap_bytes < 0)
        return mr_fail(MOOR_INVALID, "recap_messages and recap_bytes must not be negative");
    return mr_check_rules(options->rules);
}

static int refuse_stored_secrets(const session_order *order)
{
    const moor_session_options *options = &order->options;
    MR_SCOPE;
    mr_mask *mask = mr_mask_new(options->secrets);
    if (mr_length(options->env) || mr_length(options->metadata))
        MR_TRY(mr_mask_load(mask, order->sandbox));
    MR_TRY(mr_mask_refuse_map(mask, "env", options->env));
    return mr_mask_refuse_map(mask, "metadata", options->metadata);
}

/* A session whose agent never got as far as a conversation may be tried again with another. */
static bool is_settled(const mr_session_state *state)
{
    return state && (state->run->phase != MR_STOPPED || state->has_history);
}

static int check_same_sandbox(const mr_session *session, const session_order *order)
{
    const mr_session_state *state = session->state;
    if (!is_settled(state) || mr_equal(state->sandbox, order->sandbox->id) ||
        (order->is_moving && state->run->phase == MR_STOPPED))
        return 0;
    const char *id = mr_strdup(state->sandbox), *difference = NULL;
    mr_sandbox *own;
    if (!mr_sandbox_find(session->client, id, &own))
        MR_TRY(mr_identity_contrast(own, order->sandbox, &difference));
    return mr_fail(MOOR_CONFLICT,
                   "session \"%s\" is in another sandbox, %s%s%s; use another session id, or "
                   "remove the old one first (`moorage rm`)",
                   session->id, id, difference ? ", which " : "", difference ? difference : "");
}

static bool has_other_agent(const mr_session_state *state, const session_order *order)
{
    return is_settled(state) &&
           !(order->agent ? mr_equal(state->agent, order->agent->name)
                          : mr_equal(state->command, order->options.agent_command));
}

static int refuse_other_agent(const mr_session *session)
{
    const mr_session_state *state = session->state;
    return mr_fail(MOOR_CONFLICT, "session \"%s\" has another agent, %s; use another session id",
                   session->id, state->agent ? state->agent : state->command);
}

/* An agent that is left out is the session's own. */
static int choose_agent(const mr_session *session, session_order *order)
{
    moor_session_options *options = &order->options;
    const mr_session_state *state = session->state;
    if (!options->agent && !options->agent_command && is_settled(state)) {
        options->agent = mr_strdup(state->agent);
        options->agent_command = state->agent ? NULL : mr_strdup(state->command);
    }
    if (options->agent_command)
        return 0;
    return mr_agent_resolve(session->client, options->agent ? options->agent : "claude",
                            &order->agent);
}

/* An agent that is started again keeps the variables and the login that are left out. */
static int recall_options(const mr_session *session, session_order *order)
{
    moor_session_options *options = &order->options;
    const mr_session_state *state = mr_copy(mr_session_kind.type, session->state);
    mr_list *env = mr_list_new();
    MR_EACH (const char, entry, state->env)
        if (!mr_is_agent_variable(state, mr_map_name(entry)))
            mr_list_add(env, entry);
    options->env = mr_variables_merge(mr_items(env), options->env);
    if (order->is_moving || mr_length(options->secrets))
        return 0;
    options->subscription |= mr_session_has_login(state);
    return mr_session_given_secrets(session, order->sandbox, &options->secrets);
}

static int prepare_launch(const mr_session *session, session_order *order)
{
    const moor_session_options *options = &order->options;
    mr_launch *launch = &order->launch;
    *launch = (mr_launch){options->agent_command, options->env, options->secrets};
    if (order->agent && order->agent->package)
        MR_TRY(mr_agent_prepare(order->sandbox, order->agent, session->id, options, launch));
    else if (order->agent)
        launch->command = order->agent->launch;
    const char *const *names = mr_length(launch->secrets) || !session->state
                                   ? mr_map_names(launch->secrets)
                                   : session->state->secret_names;
    if (order->installed)
        MR_TRY(mr_session_profile_check_secrets(order->installed, order->sandbox, names,
                                                launch->secrets));
    if (mr_length(launch->secrets) == 0)
        return 0;
    const char *file = mr_session_secrets_file(session->id);
    return session->state ? mr_secrets_replace(order->sandbox, file, launch->secrets)
                          : mr_secrets_save(order->sandbox, file, launch->secrets);
}

static void describe_agent(mr_session_state *state, const session_order *order)
{
    const moor_session_options *options = &order->options;
    const mr_agent *agent = order->agent;
    if (options->cwd || !mr_equal(state->sandbox, order->sandbox->id))
        state->cwd = mr_sandbox_path(order->sandbox, options->cwd);
    state->sandbox = order->sandbox->id;
    state->tenant = order->sandbox->record.tenant;
    state->agent = agent ? agent->name : NULL;
    state->ask_mode = agent ? agent->ask_mode : NULL;
    state->allow_mode = agent ? agent->allow_mode : NULL;
    state->command = order->launch.command;
    state->env = order->launch.env;
    state->secrets_version = order->secrets_version;
    if (mr_length(order->launch.secrets))
        state->secret_names = mr_map_names(order->launch.secrets);
}

/* What is not given stays as it was. */
static void take_preferences(mr_session_state *state, const moor_session_options *options)
{
    moor_configure_options settings = {.model = options->model,
                                       .mode = options->mode,
                                       .thought_level = options->thought_level,
                                       .settings = options->settings};
    const char *const *wanted = mr_order_settings(&settings);
    state->settings = *wanted || !state->has_history ? wanted : state->settings;
    state->metadata = mr_length(options->metadata) ? options->metadata : state->metadata;
    state->questions |= options->questions;
    state->start_timeout = options->start_timeout ? options->start_timeout : state->start_timeout;
    state->recap_messages =
        options->recap_messages ? options->recap_messages : state->recap_messages;
    state->recap_bytes = options->recap_bytes ? options->recap_bytes : state->recap_bytes;
}

/* Options come before the profile. */
static void fill_from_profile(moor_session_options *options, const moor_profile *profile)
{
    options->model = options->model ? options->model : profile->model;
    options->permissions = options->permissions ? options->permissions : profile->permissions;
    if (!options->rules && mr_length(profile->rules))
        options->rules = profile->rules;
}

/* Whoever adds a rule for one kind of tool does not mean to lift the denial of another. */
static const moor_rule *const *with_denials(const moor_rule *const *given,
                                            const moor_rule *const *stored)
{
    if (!mr_length(given))
        return given ? given : stored;
    const moor_rule *const *all = given;
    MR_EACH (const moor_rule, old, stored) {
        bool stays = old->decision == MOOR_DECISION_DENY;
        MR_EACH (const moor_rule, rule, given)
            stays &= !mr_equal(rule->kind, old->kind);
        all = stays ? mr_with(all, old) : all;
    }
    return all;
}

/* All in one step, or a new policy would allow what the rules given with it are meant to stop. */
static int take_policy(mr_step *step, const moor_attach_options *policy)
{
    mr_session_state *state = step->state;
    const moor_rule *const *before = state->rules;
    state->rules = with_denials(policy->rules, state->rules);
    state->answer_timeout = policy->answer_timeout ? policy->answer_timeout : state->answer_timeout;
    step->changed |= policy->rules || policy->answer_timeout;
    mr_acp_set_permissions(step, policy->permissions ? policy->permissions : state->permissions);
    return policy->rules || policy->permissions ? mr_rules_check(state, before) : 0;
}

static int create_change(mr_session *session, mr_step *step, void *arg)
{
    const session_order *order = arg;
    const moor_session_options *options = &order->options;
    mr_session_state *state = step->state;
    MR_TRY(check_same_sandbox(session, order));
    if (!order->keeps_agent && has_other_agent(session->state, order))
        return refuse_other_agent(session);
    if (!session->state && !order->launch.command)
        return mr_session_check(session);
    if (!session->state) {
        state->log = mr_random_id();
        state->created = step->now;
        state->permissions = options->permissions ? options->permissions : MOOR_PERMISSIONS_ASK;
        state->start_timeout = DEFAULT_START_TIMEOUT;
        state->recap_messages = RECAP_MESSAGES;
        state->recap_bytes = RECAP_BYTES;
    }
    /* An agent that ended in mid-conversation is started again by the next prompt. */
    if (order->launch.command && (!session->state || state->run->phase == MR_STOPPED)) {
        if (order->is_moving && !mr_equal(state->sandbox, order->sandbox->id))
            MR_TRY(mr_session_note_move(session, order->sandbox, state));
        describe_agent(state, order);
        take_preferences(state, options);
        state->rules = with_denials(options->rules, state->rules);
        step->changed = true;
        if (order->installed)
            mr_session_profile_adopt(step, order->installed);
        if (!state->has_history)
            mr_acp_start(step, mr_random_id());
    }
    if (options->keep_alive && options->keep_alive != state->keep_alive) {
        state->keep_alive = options->keep_alive;
        step->changed = true;
    }
    MR_TRY(take_policy(step, &(moor_attach_options){.permissions = options->permissions,
                                                    .rules = options->rules,
                                                    .answer_timeout = options->answer_timeout}));
    return order->launch.command ? mr_rules_check(state, state->rules) : 0;
}

static int notice_lost_sandbox(mr_session *session, session_order *order)
{
    mr_sandbox *old;
    if (!session->state || mr_equal(session->state->sandbox, order->sandbox->id))
        return 0;
    int code = mr_sandbox_find(session->client, mr_strdup(session->state->sandbox), &old);
    order->is_moving = code == MOOR_NOT_FOUND;
    if (!order->is_moving)
        return code;
    {
        /* A journal that is streamed may not have heard yet that its sandbox has gone. */
        MR_SCOPE;
        MR_TRY(mr_mutex_lock(&session->lock));
        mr_session_let_go(session);
    }
    return mr_session_catch_up(session);
}

static int prepare_start(mr_session *session, session_order *order)
{
    const moor_session_options given = order->options;
    mr_session_profile_order installed = {given.profile, given.profile_file, given.tools};
    mr_origin origin;
    if (is_settled(session->state))
        MR_TRY(recall_options(session, order));
    MR_TRY(mr_session_profile_plan(session, &installed, &order->installed));
    if (order->installed && order->installed->is_new)
        fill_from_profile(&order->options, order->installed->profile);
    MR_TRY(mr_origin_load(order->sandbox, &origin));
    order->secrets_version = origin.secrets_version;
    MR_TRY(prepare_launch(session, order));
    mr_progress progress = {given.on_progress, given.payload};
    MR_TRY(mr_secrets_report_short(given.secrets, order->sandbox->record.secret_names, &progress));
    const char *name = order->agent ? order->agent->name : "the agent";
    return mr_report(&progress, "start", mr_format("Starting %s", name));
}

/* Gives a live agent what it can take, and lists what it cannot. */
static int take_up_agent(mr_session *session, const session_order *order, mr_list *differences)
{
    const moor_session_options *options = &order->options;
    mr_session_profile_order installed = {options->profile, options->profile_file, options->tools};
    mr_list_extend(differences,
                   mr_items(mr_session_differences(session->state, order->sandbox, options)));
    MR_TRY(mr_session_profile_compare(session, &installed, differences));
    MR_TRY(mr_session_replace_secrets(session, order->sandbox, options->secrets, differences));
    MR_TRY(mr_session_check(session));
    return mr_agent_renew_keys(order->sandbox, session->id, session->state, options);
}

/* One that was only idle is taken up as it was, so a host needs no credentials for that either. */
static bool has_its_agent(const mr_session_state *state, const session_order *order)
{
    return state && (state->run->phase != MR_STOPPED ||
                     (mr_acp_ended_idle(state) && state->has_history && !order->is_moving));
}

/* With no turn to join, any prompt would start a new one, so a difference is refused at once. */
static int prepare_session(mr_session *session, session_order *order)
{
    const mr_session_state *state = session->state;
    bool has_turns = state && (state->last_turn || mr_length(state->turns));
    mr_list *differences = mr_list_new();
    mr_differences_note(session->client, &mr_session_kind, session->id, NULL);
    if (!has_turns)
        MR_TRY(mr_session_check_differences(session, order->sandbox->id));
    if (has_other_agent(state, order)) {
        if (!has_turns || order->is_moving)
            return refuse_other_agent(session);
        mr_list_add(differences, mr_format("agent (it has %.200s)",
                                           state->agent ? state->agent : state->command));
        order->keeps_agent = true;
    } else if (has_its_agent(state, order)) {
        MR_TRY(take_up_agent(session, order, differences));
    } else {
        return prepare_start(session, order);
    }
    mr_differences_note(session->client, &mr_session_kind, session->id, mr_items(differences));
    return has_turns ? 0 : mr_session_check_differences(session, order->sandbox->id);
}

static int update_settings(mr_session *session, const moor_session_options *options)
{
    moor_configure_options wanted = {.model = options->model,
                                     .mode = options->mode,
                                     .thought_level = options->thought_level,
                                     .settings = options->settings};
    MR_EACH (const char, entry, mr_order_settings(&wanted))
        if (!mr_contains(session->state->settings, entry))
            return mr_session_configure(session, &wanted);
    return 0;
}

int mr_sandbox_create_session(const mr_sandbox *sandbox, const moor_session_options *options,
                              moor_session *out)
{
    session_order order = {.options = *options, .sandbox = sandbox};
    mr_session *session;
    out->id = options->id ? options->id : mr_random_id();
    MR_TRY(check_order(options));
    MR_TRY(refuse_stored_secrets(&order));
    MR_TRY(mr_session_hold(sandbox->client, out->id, &session));
    MR_TRY(choose_agent(session, &order));
    MR_TRY(notice_lost_sandbox(session, &order));
    MR_TRY(check_same_sandbox(session, &order));
    MR_TRY(prepare_session(session, &order));
    MR_TRY(mr_session_change(session, create_change, &order));
    MR_TRY(mr_session_check(session));
    mr_session_follow(session);
    if (!order.launch.command && session->state->run->phase == MR_STARTING)
        MR_TRY(mr_session_wake_sandbox(session)); /* another host began it */
    if (!session->state->has_history)
        MR_TRY(mr_session_await_start(session));
    return order.launch.command || order.keeps_agent ? 0 : update_settings(session, options);
}

static int policy_change(mr_session *session, mr_step *step, void *policy)
{
    MR_TRY(mr_session_check(session));
    return take_policy(step, policy);
}

int mr_client_attach(mr_client *client, const char *id, const moor_attach_options *options,
                     moor_session *out)
{
    mr_session *session;
    out->id = id;
    MR_TRY(mr_check_rules(options->rules));
    MR_TRY(mr_session_use(client, id, &session));
    if (options->permissions || options->rules || options->answer_timeout) {
        MR_TRY(mr_session_change(session, policy_change, (void *)options));
        MR_TRY(mr_session_catch_up(session));
    } else {
        /* By its id alone, a session is taken as it is. */
        mr_differences_note(client, &mr_session_kind, id, NULL);
        mr_differences_note(client, &mr_sandbox_kind, session->state->sandbox, NULL);
    }
    mr_session_follow(session);
    return 0;
}

int mr_session_close(mr_client *client, const moor_session *self)
{
    mr_session *session = mr_table_get(client->sessions, self->id);
    if (session)
        mr_session_unfollow(session);
    return 0;
}
