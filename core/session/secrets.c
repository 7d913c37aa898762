#include "session/secrets.h"

#include "sandbox/environment.h"
#include "sandbox/origin.h"
#include "session/acp/acp.h"
#include "session/agents/catalogue.h"

/* No sandbox's secrets have this version. */
enum { OWN_SECRETS_REPLACED = -1 };

bool mr_session_has_login(const mr_session_state *state)
{
    return mr_contains(state->secret_names, "MOORAGE_LOGIN");
}

bool mr_is_agent_variable(const mr_session_state *state, const char *name)
{
    const mr_agent *agent;
    return state->agent && !mr_agent_find(state->agent, &agent) &&
           (mr_contains(agent->key_names, name) || mr_contains(agent->settings, name) ||
            mr_after(name, "MOORAGE_"));
}

/* Another session of the sandbox may have brought a secret since. */
static int update_mask(mr_session *session, const mr_origin *origin)
{
    mr_agent_link *link = &session->link;
    if (!link->run || !origin->is_whole || link->secrets_saved == origin->secrets_saved) {
        link->mask_checked = mr_now();
        return 0;
    }
    MR_SCOPE;
    MR_TRY(mr_mutex_lock(&session->lock));
    link->mask_checked = 0;
    return link->run && session->state ? mr_session_update_mask(session) : 0;
}

/* A name may have outlived its value. */
static int load_own_secrets(const char *id, const mr_session_state *state,
                            const mr_sandbox *sandbox, mr_list *current)
{
    mr_list *all = mr_list_new();
    MR_TRY(mr_secrets_load(sandbox, mr_session_secrets_file(id), state->secret_names, all));
    MR_EACH (const char, entry, mr_items(all))
        if (strchr(entry, '=')[1])
            mr_list_add(current, entry);
    return 0;
}

int mr_session_given_secrets(const mr_session *session, const mr_sandbox *sandbox,
                             const char *const **out)
{
    const mr_session_state *state = mr_copy(mr_session_kind.type, session->state);
    mr_list *current = mr_list_new(), *given = mr_list_new();
    MR_TRY(load_own_secrets(session->id, state, sandbox, current));
    MR_EACH (const char, entry, mr_items(current))
        if (!mr_is_agent_variable(state, mr_map_name(entry)))
            mr_list_add(given, entry);
    *out = mr_items(given);
    return 0;
}

/* An agent's key that is not inside already is kept outside, or else the agent lacks it. */
static const char *const *plan_secrets(const mr_session_state *state, const char *const *current,
                                       const char *const *given, mr_list *differences)
{
    mr_list *planned = mr_list_new();
    MR_EACH (const char, entry, current)
        if (mr_is_agent_variable(state, mr_map_name(entry)))
            mr_list_add(planned, entry);
    MR_EACH (const char, entry, given) {
        const char *name = mr_map_name(entry);
        if (!mr_is_agent_variable(state, name) || mr_contains(state->secret_names, name))
            mr_list_add(planned, entry);
        else if (!mr_map_get(state->env, name))
            mr_list_add(differences, mr_format("secrets %s", name));
    }
    return mr_variables_merge(NULL, mr_items(planned));
}

static int name_secrets_change(mr_session *session, mr_step *step, void *names)
{
    MR_TRY(mr_session_check(session));
    mr_session_state *state = step->state;
    state->secret_names = mr_union(state->secret_names, names);
    state->secrets_version = OWN_SECRETS_REPLACED;
    step->changed = true;
    return 0;
}

int mr_session_replace_secrets(mr_session *session, const mr_sandbox *sandbox,
                               const char *const *secrets, mr_list *differences)
{
    if (!mr_length(secrets))
        return 0;
    MR_TRY(mr_session_check(session));
    const mr_session_state *state = mr_copy(mr_session_kind.type, session->state);
    mr_list *current = mr_list_new();
    MR_TRY(load_own_secrets(session->id, state, sandbox, current));
    const char *const *planned = plan_secrets(state, mr_items(current), secrets, differences);

    bool changed = false;
    MR_EACH (const char, entry, planned)
        changed |= strchr(entry, '=')[1] && !mr_contains(mr_items(current), entry);
    MR_EACH (const char, entry, mr_items(current))
        changed |= !mr_contains(planned, entry);
    if (!changed)
        return 0;
    /* The names come first, so that a host which dies between the two finds the change again. */
    MR_TRY(mr_session_change(session, name_secrets_change, (void *)mr_map_names(planned)));
    return mr_secrets_replace(sandbox, mr_session_secrets_file(session->id), planned);
}

static int stop_outdated_change(mr_session *session, mr_step *step, void *unused)
{
    (void)unused;
    MR_TRY(mr_session_check(session));
    if (!mr_length(step->state->turns))
        mr_acp_stop(step, MOOR_CANCELLED, "the agent was stopped, to be given new secrets");
    return 0;
}

/* The old names go only once no agent that has them is left. */
static int drop_old_secrets_change(mr_session *session, mr_step *step, void *version)
{
    MR_TRY(mr_session_check(session));
    mr_session_state *state = step->state;
    if (state->run->phase != MR_STOPPED)
        return 0;
    if (state->secrets_version == OWN_SECRETS_REPLACED) {
        mr_sandbox *sandbox;
        mr_list *current = mr_list_new();
        MR_TRY(mr_sandbox_load(session->client, state->sandbox, &sandbox));
        MR_TRY(load_own_secrets(session->id, state, sandbox, current));
        state->secret_names = mr_map_names(mr_items(current));
    }
    state->secrets_version = *(const int64_t *)version;
    step->changed = true;
    return 0;
}

int mr_session_take_new_secrets(mr_session *session)
{
    MR_SCOPE;
    mr_origin origin;
    MR_TRY(mr_session_check(session));
    mr_sandbox sandbox = {session->client, mr_strdup(session->state->sandbox)};
    MR_TRY(mr_origin_load(&sandbox, &origin));
    MR_TRY(update_mask(session, &origin));
    MR_TRY(mr_session_check(session));
    if (session->state->secrets_version == origin.secrets_version)
        return 0;
    MR_TRY(mr_session_change(session, stop_outdated_change, NULL));
    MR_TRY(mr_session_change(session, drop_old_secrets_change, &origin.secrets_version));

    /* What is masked is read afresh, since the prompt may quote a new secret. */
    MR_TRY(mr_mutex_lock(&session->lock));
    if (session->state && session->state->run->phase == MR_STOPPED)
        mr_session_let_go(session);
    return 0;
}
