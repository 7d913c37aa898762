/* Finding an agent's credentials and settings among the host's variables. */
#include "session/agents/catalogue.h"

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
