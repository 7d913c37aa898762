/*
 * Letting a catalogued agent reach its model: its credentials and settings, from the host's
 * variables, and behind an allow-list its hosts, with its key kept outside.
 */
#include "interface/network.h"
#include "sandbox/network.h"
#include "session/acp/acp.h"
#include "session/agents/catalogue.h"

typedef struct {
    const char *key_name, *url_name, *url;
} model_api;

static const model_api model_apis[] = {
    {"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"},
    {"CODEX_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1"},
    {"OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1"},
    {"GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"},
};

static const char *launch_value(const mr_sandbox *sandbox, const mr_launch *launch,
                                const char *name)
{
    const char *value = mr_map_get(launch->secrets, name);
    value = value ? value : mr_map_get(launch->env, name);
    return value ? value : mr_map_get(sandbox->record.env, name);
}

static bool launch_has(const mr_sandbox *sandbox, const mr_launch *launch, const char *name)
{
    return launch_value(sandbox, launch, name) || mr_contains(sandbox->record.secret_names, name);
}

/* Of the host's keys the sandbox gets only one. */
static int find_api_key(const mr_sandbox *sandbox, const mr_agent *agent, mr_launch *launch)
{
    MR_EACH (const char, name, agent->key_names)
        if (launch_has(sandbox, launch, name))
            return 0;
    MR_EACH (const char, name, agent->key_names) {
        if (mr_getenv(name)) {
            launch->secrets = mr_map_with(launch->secrets, name, mr_getenv(name));
            return 0;
        }
    }
    return mr_fail(MOOR_DENIED, "%s has no credentials: set %s to an API key, or %s", agent->name,
                   mr_join(agent->key_names, " or "),
                   agent->add_login ? "sign in with your subscription (--subscription)"
                                    : "use a subscription with an agent whose vendor allows that "
                                      "(--agent codex --subscription)");
}

static int find_login(const mr_agent *agent, mr_launch *launch)
{
    if (agent->add_login)
        return agent->add_login(&launch->secrets);
    return mr_fail(MOOR_UNSUPPORTED,
                   "%s cannot use a subscription here, since the vendor does not allow other "
                   "programs to carry its login; set %s to an API key",
                   agent->name, mr_join(agent->key_names, " or "));
}

/* An agent would take another vendor's URL as a sign to use that vendor. */
static bool is_url_of_own_key(const mr_sandbox *sandbox, const mr_agent *agent,
                              const mr_launch *launch, const char *url_name)
{
    for (const model_api *api = model_apis; api < model_apis + MR_COUNT(model_apis); api++)
        if (mr_equal(api->url_name, url_name) && mr_contains(agent->key_names, api->key_name) &&
            launch_has(sandbox, launch, api->key_name))
            return true;
    return false;
}

static int find_variables(const mr_sandbox *sandbox, const mr_agent *agent,
                          const moor_session_options *options, mr_launch *launch)
{
    *launch = (mr_launch){NULL, options->env, options->secrets};
    MR_TRY(options->subscription ? find_login(agent, launch)
                                 : find_api_key(sandbox, agent, launch));
    MR_EACH (const char, name, agent->settings) {
        const char *value = mr_getenv(name);
        if (!value || launch_has(sandbox, launch, name) ||
            !(options->subscription || is_url_of_own_key(sandbox, agent, launch, name)))
            continue;
        /* A URL with a password or a query in it may be a credential, so it is not stored. */
        const char *const **map = strpbrk(value, "@?") ? &launch->secrets : &launch->env;
        *map = mr_map_with(*map, name, value);
    }
    return 0;
}

/* A key from the host's environment must never take the place of one that the caller gave. */
static const char *key_owner(const char *session, bool is_given)
{
    return mr_format("%s %s", is_given ? "given" : "found", session);
}

static int move_key_outside(const mr_sandbox *sandbox, const moor_outside_key *key,
                            const char *owner, mr_launch *launch)
{
    mr_list *env = mr_list_new();
    mr_list_extend(env, mr_map_with(launch->env, key->url_variable, NULL));
    MR_TRY(mr_key_hold(sandbox, key, owner, env));
    launch->env = mr_items(env);
    launch->secrets =
        mr_map_with(mr_map_with(launch->secrets, key->name, NULL), key->url_variable, NULL);
    return 0;
}

/* Adds the hosts of the APIs that the agent has a key for, and the keys that can stay outside. */
static int plan_model_apis(const mr_sandbox *sandbox, const mr_agent *agent,
                           const mr_launch *launch, mr_list *hosts, mr_list *keys)
{
    for (const model_api *api = model_apis; api < model_apis + MR_COUNT(model_apis); api++) {
        if (!mr_contains(agent->key_names, api->key_name) ||
            !launch_has(sandbox, launch, api->key_name))
            continue;
        const char *url = launch_value(sandbox, launch, api->url_name);
        if (url && mr_is_key_url(url))
            continue; /* the sandbox's own key leads there already */
        url = url ? url : api->url;
        if (mr_url_hosts(url, hosts))
            return mr_explain("%s", api->url_name);
        moor_outside_key *key = MR_NEW(moor_outside_key);
        *key = (moor_outside_key){.name = api->key_name,
                                  .value = mr_map_get(launch->secrets, api->key_name),
                                  .host = url,
                                  .url_variable = api->url_name};
        if (key->value && sandbox->box.provider->filter->hold_key)
            mr_list_add(keys, key);
    }
    return 0;
}

/* A login is refreshed by the agent, so it has to be inside. */
static int plan_login_hosts(const mr_sandbox *sandbox, const mr_agent *agent,
                            const mr_launch *launch, mr_list *hosts)
{
    MR_EACH (const char, host, agent->hosts)
        MR_TRY(mr_url_hosts(host, hosts));
    MR_EACH (const char, name, agent->settings) {
        const char *url = launch_value(sandbox, launch, name);
        if (url && mr_url_hosts(url, hosts))
            return mr_explain("%s", name);
    }
    return 0;
}

int mr_agent_reach_model(const mr_sandbox *sandbox, const mr_agent *agent, const char *session,
                         const moor_session_options *options, mr_launch *launch)
{
    MR_TRY(find_variables(sandbox, agent, options, launch));
    moor_network network = sandbox->record.layout->network;
    if (!sandbox->box.provider->filter && network == MOOR_NETWORK_NONE)
        return mr_fail(MOOR_INVALID,
                       "%s has to reach its model (%s), but the sandbox has no network; create it "
                       "with --network host",
                       agent->name, agent->hosts[0]);
    if (!sandbox->box.provider->filter || network == MOOR_NETWORK_HOST)
        return 0;

    mr_list *hosts = mr_list_new(), *keys = mr_list_new();
    MR_TRY(options->subscription ? plan_login_hosts(sandbox, agent, launch, hosts)
                                 : plan_model_apis(sandbox, agent, launch, hosts, keys));
    if (mr_network_require(sandbox, mr_items(hosts)))
        return mr_explain("%s has to reach its model", agent->name);
    MR_EACH (const moor_outside_key, key, mr_items(keys)) {
        const char *owner = key_owner(session, mr_map_get(options->secrets, key->name));
        MR_TRY(move_key_outside(sandbox, key, owner, launch));
    }
    return 0;
}

/* One that came from the host's variables comes from there again, if it can, so as to be renewed.
 */
static int recall_api_key(const mr_sandbox *sandbox, const char *session, const char *const *env,
                          const model_api *api, moor_session_options *fork)
{
    mr_bound_key held;
    MR_TRY(mr_key_recall(sandbox, mr_map_get(env, api->key_name), &held));
    const char *stand_in = mr_map_get(env, api->url_name);
    if (!held.value || !stand_in || !strstr(stand_in, held.id))
        return 0;
    const char *path = strstr(stand_in, held.id) + strlen(held.id);
    moor_outside_key key = {.name = api->key_name,
                            .host = mr_format("%s://%s%s", held.scheme, held.host, path)};
    if (!mr_map_get(fork->secrets, api->url_name))
        fork->env = mr_map_with(fork->env, api->url_name, key.host);
    if (!mr_map_get(fork->secrets, key.name) &&
        (!mr_getenv(key.name) || mr_key_was_held(&key, key_owner(session, true), env)))
        fork->secrets = mr_map_with(fork->secrets, key.name, held.value);
    return 0;
}

int mr_agent_recall_keys(const mr_sandbox *sandbox, const char *session, const char *const *env,
                         moor_session_options *fork)
{
    for (const model_api *api = model_apis; api < model_apis + MR_COUNT(model_apis); api++)
        MR_TRY(recall_api_key(sandbox, session, env, api, fork));
    return 0;
}

int mr_agent_renew_keys(const mr_sandbox *sandbox, const char *session,
                        const mr_session_state *state, const moor_session_options *options)
{
    const mr_agent *agent;
    mr_launch launch;
    mr_list *keys = mr_list_new();
    /* A host needs no credentials to take up a session. */
    if (!state->agent || !sandbox->box.provider->filter ||
        sandbox->record.layout->network != MOOR_NETWORK_ALLOW_LIST ||
        mr_agent_find(state->agent, &agent) || find_variables(sandbox, agent, options, &launch) ||
        plan_model_apis(sandbox, agent, &launch, mr_list_new(), keys))
        return 0;
    mr_list *env = mr_list_new(); /* the state may be replaced during a wait */
    MR_EACH (const char, entry, state->env)
        mr_list_add(env, mr_strdup(entry));
    MR_EACH (const moor_outside_key, key, mr_items(keys)) {
        const char *given =
            mr_map_get(options->secrets, key->name) ? key_owner(session, true) : NULL;
        MR_EACH (const char, owner, MOOR_LIST(key_owner(session, false), given))
            if (mr_key_was_held(key, owner, mr_items(env)))
                MR_TRY(mr_key_hold(sandbox, key, owner, mr_list_new()));
    }
    return 0;
}
