/* What all formats share: files of text, hooks, and how MCP servers are started. */
#include "session/profile/format.h"

/* Agents expand variables in their settings, so users' shell text goes in a file instead. */
static const char *render_command(mr_rendering *rendering, const char *path, const char *text)
{
    mr_render_file(rendering, path, text);
    return mr_format(". ~/%s/%s", rendering->installed->folder, path);
}

static void render_text(mr_rendering *rendering, const char *part, const char *path,
                        const char *text)
{
    if (text && path)
        mr_render_file(rendering, path, text);
    else if (text)
        mr_render_unsupported(rendering, part);
}

static void render_prompts(mr_rendering *rendering, const char *part, const mr_prompt_format *place,
                           const moor_named_prompt *const *prompts)
{
    MR_EACH (const moor_named_prompt, prompt, prompts) {
        if (place->folder)
            mr_render_file(rendering,
                           mr_format("%s/%s%s", place->folder, prompt->name, place->suffix),
                           place->text(prompt));
        else
            mr_render_unsupported(rendering, part);
    }
}

static void render_switches(mr_rendering *rendering)
{
    for (int i = 0; i < MR_SWITCH_COUNT; i++) {
        if (!mr_contains(rendering->installed->profile->disabled_tools, mr_switch_names[i]))
            continue;
        mr_list_extend(rendering->switches, rendering->format->switches[i]);
        if (!rendering->format->switches[i])
            mr_render_unsupported(rendering, mr_format("disabled_tools.%s", mr_switch_names[i]));
    }
}

static void render_hooks(mr_rendering *rendering)
{
    mr_list *events = mr_list_new();
    for (int event = 1; event < MR_HOOK_COUNT; event++) {
        const char *name = rendering->format->hook_events[event];
        mr_list *hooks = mr_list_new();
        MR_EACH (const moor_hook, hook, rendering->installed->profile->hooks) {
            if ((int)hook->event != event)
                continue;
            const char *path = mr_format("hook/%d.%zu", event, hooks->count);
            mr_list_add(hooks, mr_json_format("{'type':'command','command':%s}",
                                              render_command(rendering, path, hook->command)));
        }
        if (hooks->count && name)
            mr_list_add(events, mr_json_format("%s:[{'hooks':%j}]", name, mr_json_array(hooks)));
        else if (hooks->count)
            mr_render_unsupported(rendering, "hooks");
    }
    rendering->hooks = events->count ? mr_json_object(events) : NULL;
}

/* Agents hide their own variables from a server, so it reads its secrets from their files. */
static const char *server_starter(const moor_mcp_server *server, const mr_session *session)
{
    const mr_sandbox *sandbox = session->link.sandbox;
    mr_buf *text = mr_buf_new();
    MR_EACH (const char, entry, server->env)
        mr_buf_printf(text, "export %s\n", mr_shell_quote(entry));
    if (mr_length(server->secrets))
        mr_buf_printf(
            text, "set -- %s %s %s\n%s",
            mr_shell_quote(mr_secrets_path(sandbox, MR_SANDBOX_SECRETS)),
            mr_shell_quote(mr_secrets_path(sandbox, mr_session_secrets_file(session->id))),
            mr_join(server->secrets, " "), mr_sh_session_export_secrets);
    mr_buf_puts(text, "exec");
    MR_EACH (const char, word, server->command)
        mr_buf_printf(text, " %s", mr_shell_quote(word));
    return text->data;
}

static void render_local_server(mr_rendering *rendering, const char *name, const char *text)
{
    const char *command = render_command(rendering, mr_format("mcp/%s", name), text);
    moor_mcp_server server = {.name = name, .command = MOOR_LIST("/bin/sh", "-c", command)};
    mr_list_add(rendering->servers, mr_copy(&mr_mcp_server_type, &server));
}

static void render_servers(mr_rendering *rendering, const mr_session *session)
{
    const mr_session_profile *installed = rendering->installed;
    if (mr_length(installed->tools))
        render_local_server(rendering, MR_TOOL_SERVER,
                            session ? mr_tool_server(session->link.tools, installed->tools) : "");
    MR_EACH (const moor_mcp_server, server, installed->profile->mcp_servers) {
        if (server->url)
            mr_list_add(rendering->servers, server);
        else
            render_local_server(rendering, server->name,
                                session ? server_starter(server, session) : "");
    }
}

mr_rendering *mr_profile_render(const mr_session_profile *installed, const char *agent,
                                const mr_session *session)
{
    const moor_profile *profile = installed->profile;
    const mr_profile_format *format = mr_profile_format_of(agent);
    mr_rendering *rendering = MR_NEW(mr_rendering);
    *rendering = (mr_rendering){installed,
                                format,
                                mr_buf_new(),
                                mr_list_new(),
                                .servers = mr_list_new(),
                                .switches = mr_list_new()};
    mr_buf_printf(rendering->script, "export MOORAGE_PROFILE=\"$HOME/%s\"\n%s", installed->folder,
                  mr_sh_session_profile);
    MR_EACH (const moor_profile_file, file, profile->files) {
        mr_render_in_home(rendering, file->path, file->text ? file->text : "");
        if (file->executable)
            mr_buf_printf(rendering->script, "chmod +x ~/%s\n", mr_shell_quote(file->path));
    }
    render_text(rendering, "system_prompt", format->system_prompt, profile->system_prompt);
    render_text(rendering, "instructions", format->instructions, profile->instructions);
    render_switches(rendering);
    render_servers(rendering, session);
    render_prompts(rendering, "skills", &format->skills, profile->skills);
    render_prompts(rendering, "subagents", &format->subagents, profile->subagents);
    render_prompts(rendering, "commands", &format->commands, profile->commands);
    render_hooks(rendering);
    format->configure(rendering);
    return rendering;
}
