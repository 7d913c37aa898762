#include "base/versioned_json.h"
#include "session/profile/denials.h"
#include "session/profile/format.h"

static const mr_field session_profile_fields[] = {
    MR_FIELD(mr_session_profile, type, MR_STRING, 0, NULL),
    MR_FIELD(mr_session_profile, folder, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_session_profile, profile, MR_STRUCT, MR_REQUIRED, &mr_profile_type),
    MR_FIELD(mr_session_profile, tools, MR_STRUCT, MR_LIST, &mr_tool_spec_type),
    MR_FIELD(mr_session_profile, unsupported, MR_STRING, MR_LIST, NULL),
    {0},
};
static const mr_type session_profile_type =
    MR_RECORD_TYPE(mr_session_profile, session_profile_fields);

static bool has_profile(const mr_session *session)
{
    return session->state && session->state->profile_seq;
}

static int load_session_profile(const mr_session *session, mr_session_profile *installed)
{
    if (!has_profile(session)) {
        *installed = (mr_session_profile){"profile", mr_format(".moorage/%s", mr_random_id()),
                                          MR_NEW(moor_profile)};
        return 0;
    }
    const mr_json *event;
    MR_TRY(mr_session_read_event(session, session->state->profile_seq, &event));
    if (mr_decode_stored(&session_profile_type, mr_json_text(event), installed))
        return mr_explain("the session's profile");
    return 0;
}

static bool orders_nothing(const mr_session_profile_order *order)
{
    return !order->profile && !order->profile_file && !order->tools;
}

int mr_session_profile_plan(mr_session *session, const mr_session_profile_order *order,
                            mr_session_profile **out)
{
    const moor_profile *profile;
    *out = NULL;
    if (orders_nothing(order) && !has_profile(session))
        return 0;
    MR_TRY(mr_profile_take(order, &profile));
    mr_session_profile *installed = *out = MR_NEW(mr_session_profile);
    MR_TRY(load_session_profile(session, installed));
    installed->profile = profile ? profile : installed->profile;
    installed->is_new = profile != NULL;
    return order->tools ? mr_tools_describe(session->client, order->tools, &installed->tools) : 0;
}

static const char *const *tool_names(const mr_session_profile *installed)
{
    mr_list *names = mr_list_new();
    MR_EACH (const mr_tool_spec, tool, installed->tools)
        mr_list_add(names, tool->name);
    return mr_items(names);
}

/* A tool's description may differ between hosts, as it does during a deploy. */
static const char *profile_identity(const mr_session_profile *installed)
{
    return mr_format(
        "%s %s", mr_encode_text(&mr_profile_type, mr_copy(&mr_profile_type, installed->profile)),
        mr_join(tool_names(installed), " "));
}

int mr_session_profile_compare(mr_session *session, const mr_session_profile_order *order,
                               mr_list *differences)
{
    mr_session_profile present = {0}, *wanted;
    if (orders_nothing(order))
        return 0;
    MR_TRY(load_session_profile(session, &present));
    MR_TRY(mr_session_profile_plan(session, order, &wanted));
    if (!mr_equal(profile_identity(&present), profile_identity(wanted)))
        mr_list_add(differences, "profile or tools");
    return 0;
}

int mr_session_profile_check_secrets(const mr_session_profile *installed, const mr_sandbox *sandbox,
                                     const char *const *names, const char *const *secrets)
{
    MR_EACH (const moor_mcp_server, server, installed->profile->mcp_servers) {
        mr_list *needed = mr_list_new();
        mr_list_extend(needed, server->secrets);
        MR_EACH (const char, header, server->secret_headers)
            mr_list_add(needed, strchr(header, '=') + 1);
        /* The name is not quoted, since it may be a value that was put there by mistake. */
        MR_EACH (const char, name, mr_items(needed))
            if (!mr_contains(names, name) && !mr_contains(sandbox->record.secret_names, name))
                return mr_fail(MOOR_INVALID,
                               "the MCP server %s names a secret that is not among the session's "
                               "or the sandbox's `secrets` (--secret)",
                               server->name);
    }
    mr_mask *mask = mr_mask_new(secrets);
    MR_TRY(mr_mask_load(mask, sandbox));
    return mr_mask_refuse(mask, "the profile", mr_encode_text(&session_profile_type, installed));
}

void mr_session_profile_adopt(mr_step *step, mr_session_profile *installed)
{
    mr_session_state *state = step->state;
    mr_rendering *rendering = mr_profile_render(installed, state->agent, NULL);
    state->unsupported = installed->unsupported = mr_items(rendering->unsupported);
    state->mcp_servers = rendering->acp_servers;
    state->session_meta = rendering->acp_meta;
    state->tools = tool_names(installed);
    state->profile_folder = installed->folder;
    state->profile_seq = mr_step_log(step, MOOR_SOURCE_SYSTEM, NULL,
                                     mr_text(mr_encode_text(&session_profile_type, installed)));
}

/* The agent's own process runs the script, so it runs once however many hosts launch it. */
int mr_session_profile_install(mr_session *session, const char **command)
{
    const mr_agent_link *link = &session->link;
    mr_session_profile installed = {0};
    *command = session->state->command;
    if (!has_profile(session) && !mr_length(session->state->run->switched_off))
        return 0;
    MR_TRY(load_session_profile(session, &installed));
    if (!has_profile(session))
        installed.folder = mr_format(".moorage/%s", session->state->log);
    moor_profile profile = *installed.profile;
    profile.disabled_tools = mr_rules_add_switches(session->state, profile.disabled_tools);
    installed.profile = &profile;
    const char *path = mr_format("%s/profile", link->journal->control);
    mr_rendering *rendering = mr_profile_render(&installed, session->state->agent, session);
    MR_TRY(mr_sandbox_save(link->sandbox, "saving the profile", path,
                           mr_buf_bytes(rendering->script)));
    *command = mr_format(". %s\n%s", mr_shell_quote(path), *command);
    return link->tools ? mr_tool_relay_launch(link->sandbox, link->tools) : 0;
}
