/* What a catalogued agent needs before it starts in a sandbox. */
#include "session/agents/catalogue.h"
#include "session/agents/model_access.h"

typedef struct {
    const mr_sandbox *sandbox;
    const mr_agent *agent;
    mr_list *env, *secrets;
} launch_plan;

static bool launch_has_variable(const launch_plan *plan, const char *name)
{
    const mr_sandbox_record *record = &plan->sandbox->record;
    return mr_map_get(mr_items(plan->secrets), name) || mr_map_get(mr_items(plan->env), name) ||
           mr_contains(record->secret_names, name) || mr_map_get(record->env, name);
}

/* Of the host's keys the sandbox gets only one. */
static int plan_api_key(launch_plan *plan)
{
    const mr_agent *agent = plan->agent;
    MR_EACH (const char, name, agent->key_names)
        if (launch_has_variable(plan, name))
            return 0;
    MR_EACH (const char, name, agent->key_names) {
        if (mr_getenv(name)) {
            mr_list_add(plan->secrets, mr_format("%s=%s", name, mr_getenv(name)));
            return 0;
        }
    }
    return mr_fail(MOOR_DENIED, "%s has no credentials: set %s to an API key, or %s", agent->name,
                   mr_join(agent->key_names, " or "),
                   agent->add_login ? "sign in with your subscription (--subscription)"
                                    : "use a subscription with an agent whose vendor allows that "
                                      "(--agent codex --subscription)");
}

static int plan_subscription(launch_plan *plan)
{
    const mr_agent *agent = plan->agent;
    if (agent->add_login)
        return agent->add_login(plan->secrets);
    return mr_fail(MOOR_UNSUPPORTED,
                   "%s cannot use a subscription here, since the vendor does not allow other "
                   "programs to carry its login; set %s to an API key",
                   agent->name, mr_join(agent->key_names, " or "));
}

/* A URL with a password or a query in it may be a credential, so it is not stored. */
static void plan_settings(launch_plan *plan)
{
    MR_EACH (const char, name, plan->agent->settings) {
        const char *value = mr_getenv(name);
        if (value && !launch_has_variable(plan, name))
            mr_list_add(strpbrk(value, "@?") ? plan->secrets : plan->env,
                        mr_format("%s=%s", name, value));
    }
}

/*
 * The agent runs on the Node that it was installed with. Its commands get that Node only if the
 * sandbox has no other.
 */
static const char start_shared_agent[] =
    "export PATH=\"$PATH:$installed/bin\"\n"
    "start() {\n"
    "  ! head -c 19 \"$1\" | grep -qx '#!/usr/bin/env node' || set -- \"$installed/bin/node\" "
    "\"$@\"\n"
    "  exec \"$@\"\n"
    "}";

/* Each of these two gives shell text that sets $program, and defines `start`. */
static int use_shared_agent(const launch_plan *plan, const mr_progress *progress, const char **text)
{
    MR_TRY(mr_agent_install(plan->sandbox->client, plan->agent, progress));
    const char *folder = mr_shell_quote(mr_format(
        "%s/%s", plan->sandbox->box.provider->agents_folder, mr_agent_folder(plan->agent)));
    *text = mr_format("installed=%s; program=$installed/node_modules/%s\n%s", folder,
                      plan->agent->program, start_shared_agent);
    return 0;
}

static int use_own_agent(const launch_plan *plan, const mr_progress *progress, const char **text)
{
    const char *path;
    MR_TRY(
        mr_agent_install_inside(plan->sandbox, plan->agent, mr_items(plan->env), progress, &path));
    *text = mr_format("program=%s; start() { exec \"$@\"; }", mr_shell_quote(path));
    return 0;
}

int mr_agent_variables(const mr_sandbox *sandbox, const mr_agent *agent,
                       const moor_session_options *options, mr_launch *out)
{
    launch_plan plan = {sandbox, agent, mr_list_new(), mr_list_new()};
    mr_list_extend(plan.env, options->env);
    mr_list_extend(plan.secrets, options->secrets);
    MR_TRY(options->subscription ? plan_subscription(&plan) : plan_api_key(&plan));
    plan_settings(&plan);
    *out = (mr_launch){NULL, mr_items(plan.env), mr_items(plan.secrets)};
    return 0;
}

int mr_agent_prepare(const mr_sandbox *sandbox, const mr_agent *agent, const char *session,
                     const moor_session_options *options, mr_launch *out)
{
    launch_plan plan = {sandbox, agent, mr_list_new(), mr_list_new()};
    MR_TRY(mr_agent_variables(sandbox, agent, options, out));
    MR_TRY(mr_agent_reach_model(sandbox, agent, session, options, out));
    mr_list_extend(plan.env, out->env);

    const char *text = NULL;
    mr_progress progress = {options->on_progress, options->payload};
    MR_TRY((sandbox->box.provider->agents_folder ? use_shared_agent
                                                 : use_own_agent)(&plan, &progress, &text));
    out->command = mr_format("%s\n%s", text, agent->launch);
    return 0;
}
