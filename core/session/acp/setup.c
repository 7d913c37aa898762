/* Opening the agent's own session, anew or with its conversation. */
#include "session/acp/acp.h"

enum { LONGEST_SESSION_ID = 1024 };

void mr_acp_set_permissions(mr_step *step, moor_permissions permissions)
{
    mr_session_state *state = step->state;
    if (state->permissions != permissions) {
        step->changed = true;
        state->permissions = permissions;
        /* A mode that was chosen under the old policy could keep the agent from asking. */
        if (state->ask_mode)
            state->settings = mr_map_with(state->settings, "mode", NULL);
    }
    mr_acp_apply_settings(step);
    mr_acp_apply_policy(step);
}

static moor_restore way_to_restore(const mr_json *capabilities)
{
    if (mr_json_is(mr_json_at(capabilities, "sessionCapabilities.resume"), MR_JSON_OBJECT))
        return MOOR_RESTORE_RESUMED;
    bool loads = mr_json_is(mr_json_get(capabilities, "loadSession"), MR_JSON_TRUE);
    return loads ? MOOR_RESTORE_LOADED : MOOR_RESTORE_RECAP;
}

static void open_agent_session(mr_step *step, const mr_json *agent)
{
    mr_session_state *state = step->state;
    mr_run *run = state->run;
    const mr_json *version = mr_json_get(agent, "protocolVersion");
    const mr_json *capabilities = mr_json_get(agent, "agentCapabilities");
    const mr_json *takes = mr_json_get(capabilities, "promptCapabilities");
    if (version && mr_json_int(version) != 1) {
        mr_acp_stop(step, MOOR_UNSUPPORTED,
                    mr_format("the agent speaks ACP version %.20s, not 1", mr_json_text(version)));
        return;
    }
    run->takes_images = mr_json_is(mr_json_get(takes, "image"), MR_JSON_TRUE);
    run->takes_files = mr_json_is(mr_json_get(takes, "embeddedContext"), MR_JSON_TRUE);
    moor_restore way = way_to_restore(capabilities);
    run->can_restore = way == MOOR_RESTORE_RECAP ? NULL : "{}";
    if (state->has_history)
        run->restored = state->needs_recap ? MOOR_RESTORE_RECAP : way;
    state->needs_recap = run->restored == MOOR_RESTORE_RECAP;
    state->offers = NULL;

    const char *servers = state->mcp_servers ? state->mcp_servers : "[]";
    const char *meta =
        state->session_meta ? mr_json_format(",'_meta':%j", state->session_meta) : "";
    if (!run->restored || state->needs_recap)
        mr_acp_call_setup(
            step, "session/new",
            mr_json_format("{'cwd':%s,'mcpServers':%j%j}", state->cwd, servers, meta));
    else
        mr_acp_call_setup(step,
                          run->restored == MOOR_RESTORE_RESUMED ? "session/resume" : "session/load",
                          mr_json_format("{'sessionId':%s,'cwd':%s,'mcpServers':%j%j}",
                                         state->agent_session, state->cwd, servers, meta));
}

void mr_acp_setup_returned(mr_step *step, const mr_json *result)
{
    mr_session_state *state = step->state;
    const char *method = state->run->setup_method;
    state->run->setup_call = 0;
    if (mr_equal(method, "initialize")) {
        open_agent_session(step, result);
        return;
    }
    if (mr_equal(method, "session/new")) {
        const char *id = mr_json_string(mr_json_get(result, "sessionId"));
        if (!id || strlen(id) > LONGEST_SESSION_ID)
            mr_acp_stop(step, MOOR_AGENT, "the agent's reply to session/new has no sessionId");
        else
            state->agent_session = id;
    }
    mr_acp_take_offers(step, result);
    mr_acp_setting_returned(step);
    mr_acp_apply_settings(step);
}
