#include "base/stored.h"
#include "session/profile/format.h"
#include "session/profile/rules.h"

static const mr_field outfit_fields[] = {
    MR_FIELD(mr_outfit, type, MR_STRING, 0, NULL),
    MR_FIELD(mr_outfit, folder, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_outfit, profile, MR_STRUCT, MR_REQUIRED, &mr_profile_type),
    MR_FIELD(mr_outfit, tools, MR_STRUCT, MR_LIST, &mr_tool_spec_type),
    MR_FIELD(mr_outfit, unsupported, MR_STRING, MR_LIST, NULL),
    {0},
};
static const mr_type outfit_type = MR_RECORD_TYPE(mr_outfit, outfit_fields);

static bool has_outfit(const mr_session *session)
{
    return session->state && session->state->profile_seq;
}

static int load_outfit(const mr_session *session, mr_outfit *outfit)
{
    if (!has_outfit(session)) {
        *outfit =
            (mr_outfit){"profile", mr_format(".moorage/%s", mr_random_id()), MR_NEW(moor_profile)};
        return 0;
    }
    const mr_json *event;
    MR_TRY(mr_session_read_event(session, session->state->profile_seq, &event));
    if (mr_decode_stored(&outfit_type, mr_json_text(event), outfit))
        return mr_explain("the session's profile");
    return 0;
}

static bool orders_nothing(const mr_outfit_order *order)
{
    return !order->profile && !order->profile_file && !order->tools;
}

int mr_outfit_plan(mr_session *session, const mr_outfit_order *order, mr_outfit **out)
{
    const moor_profile *profile;
    *out = NULL;
    if (orders_nothing(order) && !has_outfit(session))
        return 0;
    MR_TRY(mr_profile_take(order, &profile));
    mr_outfit *outfit = *out = MR_NEW(mr_outfit);
    MR_TRY(load_outfit(session, outfit));
    outfit->profile = profile ? profile : outfit->profile;
    outfit->is_new = profile != NULL;
    return order->tools ? mr_tools_describe(session->host, order->tools, &outfit->tools) : 0;
}

static const char *const *tool_names(const mr_outfit *outfit)
{
    mr_list *names = mr_list_new();
    MR_EACH (const mr_tool_spec, tool, outfit->tools)
        mr_list_add(names, tool->name);
    return mr_items(names);
}

/* A tool's description may differ between hosts, as it does during a deploy. */
static const char *outfit_identity(const mr_outfit *outfit)
{
    return mr_format("%s %s",
                     mr_encode_text(&mr_profile_type, mr_copy(&mr_profile_type, outfit->profile)),
                     mr_join(tool_names(outfit), " "));
}

int mr_outfit_confirm(mr_session *session, const mr_outfit_order *order)
{
    mr_outfit present = {0}, *wanted;
    if (orders_nothing(order))
        return 0;
    MR_TRY(load_outfit(session, &present));
    MR_TRY(mr_outfit_plan(session, order, &wanted));
    if (mr_equal(outfit_identity(&present), outfit_identity(wanted)))
        return 0;
    return mr_fail(MOOR_CONFLICT,
                   "session \"%s\" has another profile, or other tools; `restart` changes them",
                   session->id);
}

int mr_outfit_check_secrets(const mr_outfit *outfit, const mr_sandbox *sandbox,
                            const char *const *names, const char *const *secrets)
{
    MR_EACH (const moor_mcp_server, server, outfit->profile->mcp_servers) {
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
    MR_TRY(mr_mask_load(mask, sandbox, MR_SANDBOX_SECRETS, sandbox->record.secret_names));
    return mr_mask_refuse(mask, "the profile", mr_encode_text(&outfit_type, outfit));
}

void mr_outfit_adopt(mr_step *step, mr_outfit *outfit)
{
    mr_session_state *state = step->state;
    mr_rendering *rendering = mr_profile_render(outfit, state->agent, NULL);
    state->unsupported = outfit->unsupported = mr_items(rendering->unsupported);
    state->mcp_servers = rendering->acp_servers;
    state->session_meta = rendering->acp_meta;
    state->tools = tool_names(outfit);
    state->profile_folder = outfit->folder;
    state->profile_seq =
        mr_step_log(step, MOOR_SOURCE_SYSTEM, NULL, mr_text(mr_encode_text(&outfit_type, outfit)));
}

/* The agent's own process runs the script, so it runs once however many hosts launch it. */
int mr_outfit_install(mr_session *session, const char **command)
{
    const mr_reach *reach = &session->reach;
    mr_outfit outfit = {0};
    *command = session->state->command;
    if (!has_outfit(session) && !mr_length(session->state->run->switched_off))
        return 0;
    MR_TRY(load_outfit(session, &outfit));
    if (!has_outfit(session))
        outfit.folder = mr_format(".moorage/%s", session->state->log);
    moor_profile profile = *outfit.profile;
    profile.disabled_tools = mr_rules_add_switches(session->state, profile.disabled_tools);
    outfit.profile = &profile;
    const char *path = mr_format("%s/profile", reach->journal->control);
    mr_rendering *rendering = mr_profile_render(&outfit, session->state->agent, session);
    MR_TRY(mr_sandbox_save(reach->sandbox, "saving the profile", path,
                           mr_buf_bytes(rendering->script)));
    *command = mr_format(". %s\n%s", mr_shell_quote(path), *command);
    return reach->tools ? mr_tool_relay_launch(reach->tools) : 0;
}
