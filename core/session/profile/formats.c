/*
 * Each agent's own format. Its launch text (guest/sh/agents) points it at these files. A JSON
 * string is also a string of YAML and of TOML.
 */
#include "session/profile/format.h"

/* A call waits for a host. This is 23 days, near the longest timer that JavaScript has. */
#define TOOL_PATIENCE_MS "2000000000"
#define TOOL_PATIENCE_S "2000000"

#define SYSTEM_FILE "system.md"

static const char *with_front_matter(const moor_named_prompt *prompt, const char *more)
{
    return mr_format("---\nname: %s\ndescription: %s\n%s---\n%s\n",
                     mr_json_format("%s", prompt->name), mr_json_format("%s", prompt->description),
                     more, prompt->prompt);
}

static const char *as_markdown(const moor_named_prompt *prompt)
{
    return with_front_matter(prompt, "");
}

static const char *as_opencode_subagent(const moor_named_prompt *prompt)
{
    return with_front_matter(prompt, "mode: subagent\n");
}

static const char *as_codex_subagent(const moor_named_prompt *prompt)
{
    return mr_json_format("name = %s\ndescription = %s\ndeveloper_instructions = %s\n",
                          prompt->name, prompt->description, prompt->prompt);
}

/* Agents expand variables in a URL or a header. Each of these gives JSON that stays as the text. */
typedef const char *(*literal_writer)(mr_rendering *rendering, const char *text);

/* Text that becomes `text` when it is expanded once. */
static const char *in_variable(mr_rendering *rendering, const char *text)
{
    if (!strchr(text, '$'))
        return text;
    const char *name = mr_format("MOORAGE_TEXT_%.16s", mr_sha256(mr_text(text)));
    mr_buf_printf(rendering->script, "export %s=%s\n", name, mr_shell_quote(text));
    return mr_format("${%s}", name);
}

/* Claude Code expands a header as it reads its settings, and again as it connects. */
static const char *in_two_variables(mr_rendering *rendering, const char *text)
{
    return mr_json_format("%s", in_variable(rendering, in_variable(rendering, text)));
}

/* So does Gemini, which the second time goes on until only escaped signs are left. */
static const char *escaped_in_variable(mr_rendering *rendering, const char *text)
{
    mr_buf *escaped = mr_buf_new();
    for (; *text; text++)
        mr_buf_printf(escaped, "%s%c", *text == '$' ? "\\" : "", *text);
    return mr_json_format("%s", in_variable(rendering, escaped->data));
}

/* opencode expands the file's text before it parses that. */
static const char *with_braces_escaped(mr_rendering *rendering, const char *text)
{
    (void)rendering;
    return mr_join(mr_items(mr_split(mr_text(mr_json_format("%s", text)), '{')), "\\u007b");
}

/* A secret header refers to its variable, which goes between `before` and "}". */
static const char *headers_json(mr_rendering *rendering, const moor_mcp_server *server,
                                literal_writer literal, const char *before)
{
    mr_list *members = mr_list_new();
    MR_EACH (const char, header, server->headers)
        mr_list_add(members, mr_json_format("%s:%j", mr_map_name(header),
                                            literal(rendering, strchr(header, '=') + 1)));
    MR_EACH (const char, header, server->secret_headers)
        mr_list_add(members, mr_json_format("%s:%s", mr_map_name(header),
                                            mr_format("%s%s}", before, strchr(header, '=') + 1)));
    return mr_json_object(members);
}

/* The `mcpServers` of Claude Code and Gemini. Each begins with the members in `more`. */
static const char *common_servers(mr_rendering *rendering, literal_writer header, const char *more)
{
    mr_list *members = mr_list_new();
    MR_EACH (const moor_mcp_server, server, mr_items(rendering->servers)) {
        if (server->url)
            mr_list_add(members,
                        mr_json_format("%s:{%j'type':'http','url':%s,'headers':%j}", server->name,
                                       more, in_variable(rendering, server->url),
                                       headers_json(rendering, server, header, "${")));
        else
            mr_list_add(members, mr_json_format(
                                     "%s:{%j'command':%s,'args':%j,'timeout':" TOOL_PATIENCE_MS "}",
                                     server->name, more, server->command[0],
                                     mr_json_strings(server->command + 1)));
    }
    return mr_json_object(members);
}

/* Its settings have no system prompt. A snapshot of one would outlast a change of profile. */
static void configure_claude(mr_rendering *rendering)
{
    const char *system_prompt = rendering->installed->profile->system_prompt;
    mr_list *settings = mr_list_new();
    if (system_prompt)
        rendering->acp_meta = mr_json_format(
            "{'claudeCode':{'options':{'systemPrompt':"
            "{'type':'custom','prompt':%s,'snapshot':false}}}}",
            system_prompt);
    if (rendering->switches->count)
        mr_list_add(settings, mr_json_format("'permissions':{'deny':%j}",
                                             mr_json_strings(mr_items(rendering->switches))));
    if (rendering->hooks)
        mr_list_add(settings, mr_json_format("'hooks':%j", rendering->hooks));
    if (settings->count)
        mr_render_file(rendering, "settings.json", mr_json_object(settings));

    /* Otherwise its first turn may begin before it has the servers' tools. */
    const char *servers = common_servers(rendering, in_two_variables, "\"alwaysLoad\":true,");
    mr_render_file(rendering, ".claude.json",
                   mr_json_format("{'hasCompletedOnboarding':true,'mcpServers':%j}", servers));
}

static void add_codex_headers(mr_list *lines, const char *table, const char *const *headers)
{
    MR_EACH (const char, header, headers)
        mr_list_add(lines, mr_json_format("%j.%s = %s", table, mr_map_name(header),
                                          strchr(header, '=') + 1));
}

static void configure_codex(mr_rendering *rendering)
{
    mr_list *lines = rendering->switches;
    if (rendering->installed->profile->system_prompt)
        mr_list_add(lines, "model_instructions_file = '" SYSTEM_FILE "'");
    MR_EACH (const moor_mcp_server, server, mr_items(rendering->servers)) {
        mr_list_add(lines, mr_format("[mcp_servers.%s]\nrequired = true", server->name));
        if (server->url)
            mr_list_add(lines, mr_json_format("url = %s", server->url));
        else
            mr_list_add(lines, mr_json_format(
                                   "command = %s\nargs = %j\ntool_timeout_sec = " TOOL_PATIENCE_S,
                                   server->command[0], mr_json_strings(server->command + 1)));
        add_codex_headers(lines, "http_headers", server->headers);
        add_codex_headers(lines, "env_http_headers", server->secret_headers);
    }
    mr_render_file(rendering, "profile.toml", mr_join(mr_items(lines), "\n"));

    mr_list *denied = mr_list_new();
    if (mr_contains(rendering->installed->profile->disabled_tools, "shell"))
        mr_list_add(denied, "\"features\":{\"shell_tool\":false}");
    if (mr_contains(rendering->installed->profile->disabled_tools, "web_search"))
        mr_list_add(denied, "\"web_search\":\"disabled\"");
    mr_render_file(rendering, "denied", mr_join(mr_items(denied), ","));
}

static void configure_opencode(mr_rendering *rendering)
{
    mr_list *servers = mr_list_new();
    MR_EACH (const moor_mcp_server, server, mr_items(rendering->servers)) {
        if (server->url)
            mr_list_add(
                servers,
                mr_json_format("%s:{'type':'remote','url':%j,'headers':%j}", server->name,
                               with_braces_escaped(rendering, server->url),
                               headers_json(rendering, server, with_braces_escaped, "{env:")));
        else
            mr_list_add(servers, mr_json_format("%s:{'type':'local','command':%j}", server->name,
                                                mr_json_strings(server->command)));
    }
    const char *agent = rendering->installed->profile->system_prompt
                            ? "{\"prompt\":\"{file:./" SYSTEM_FILE "}\"}"
                            : "{}";
    mr_render_file(rendering, "opencode.json",
                   mr_json_format("{'mcp':%j,'agent':{'ask':%j,'allow':%j},"
                                  "'experimental':{'mcp_timeout':" TOOL_PATIENCE_MS "}}",
                                  mr_json_object(servers), agent, agent));
    mr_render_file(rendering, "denied", mr_json_strings(mr_items(rendering->switches)));
}

/*
 * Its own system prompt is what lists skills and subagents, so another has to as well. The settings
 * are members, which its launch text joins to its own.
 */
static void configure_gemini(mr_rendering *rendering)
{
    const char *system_prompt = rendering->installed->profile->system_prompt;
    if (system_prompt)
        mr_render_file(rendering, SYSTEM_FILE,
                       mr_format("%s\n\n${AgentSkills}\n${SubAgents}\n", system_prompt));
    mr_render_file(rendering, "settings",
                   mr_json_format("'mcpServers':%j,'tools':{'exclude':%j}",
                                  common_servers(rendering, escaped_in_variable, ""),
                                  mr_json_strings(mr_items(rendering->switches))));
}

static const char *acp_server(const moor_mcp_server *server)
{
    if (!server->url)
        return mr_json_format("{'name':%s,'command':%s,'args':%j,'env':[]}", server->name,
                              server->command[0], mr_json_strings(server->command + 1));
    mr_list *headers = mr_list_new();
    MR_EACH (const char, header, server->headers)
        mr_list_add(headers, mr_json_format("{'name':%s,'value':%s}", mr_map_name(header),
                                            strchr(header, '=') + 1));
    return mr_json_format("{'type':'http','name':%s,'url':%s,'headers':%j}", server->name,
                          server->url, mr_json_array(headers));
}

/* ACP has no way to name a secret, and its messages are stored. */
static void configure_by_acp(mr_rendering *rendering)
{
    mr_list *servers = mr_list_new();
    MR_EACH (const moor_mcp_server, server, mr_items(rendering->servers)) {
        if (mr_length(server->secret_headers))
            mr_render_unsupported(rendering, mr_format("mcp_servers.%s", server->name));
        else
            mr_list_add(servers, acp_server(server));
    }
    rendering->acp_servers = mr_json_array(servers);
}

/* Switches are in the order of mr_switch_names. */
static const mr_profile_format profile_formats[] = {
    {
        .agent = "claude",
        .system_prompt = SYSTEM_FILE,
        .instructions = "CLAUDE.md",
        .skills = {"skills", "/SKILL.md", as_markdown},
        .subagents = {"agents", ".md", as_markdown},
        .commands = {"commands", ".md", as_markdown},
        .switches = {MOOR_LIST("Bash"), MOOR_LIST("Read"),
                     MOOR_LIST("Edit", "Write", "NotebookEdit"), MOOR_LIST("Glob", "Grep"),
                     MOOR_LIST("WebFetch"), MOOR_LIST("WebSearch"), MOOR_LIST("Agent")},
        .hook_events = {NULL, "SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse",
                        "Stop"},
        .configure = configure_claude,
    },
    {
        .agent = "codex",
        .system_prompt = SYSTEM_FILE,
        .instructions = "AGENTS.md",
        .skills = {"skills", "/SKILL.md", as_markdown},
        .subagents = {"agents", ".toml", as_codex_subagent},
        .switches = {MOOR_LIST("features.shell_tool = false"), NULL, NULL, NULL, NULL,
                     MOOR_LIST("web_search = 'disabled'")},
        .configure = configure_codex,
    },
    {
        .agent = "opencode",
        .system_prompt = SYSTEM_FILE,
        .instructions = "AGENTS.md",
        .skills = {"skills", "/SKILL.md", as_markdown},
        .subagents = {"agents", ".md", as_opencode_subagent},
        .commands = {"commands", ".md", as_markdown},
        .switches = {MOOR_LIST("bash"), MOOR_LIST("read"), MOOR_LIST("edit"),
                     MOOR_LIST("glob", "grep"), MOOR_LIST("webfetch"), MOOR_LIST("websearch"),
                     MOOR_LIST("task")},
        .configure = configure_opencode,
    },
    {
        .agent = "gemini",
        .system_prompt = SYSTEM_FILE,
        .instructions = ".gemini/GEMINI.md",
        .skills = {".gemini/skills", "/SKILL.md", as_markdown},
        .subagents = {".gemini/agents", ".md", as_markdown},
        .switches = {MOOR_LIST("run_shell_command"), MOOR_LIST("read_file", "read_many_files"),
                     MOOR_LIST("replace", "write_file"),
                     MOOR_LIST("glob", "grep_search", "list_directory"), MOOR_LIST("web_fetch"),
                     MOOR_LIST("google_web_search"), MOOR_LIST("invoke_agent")},
        .configure = configure_gemini,
    },
    {.configure = configure_by_acp},
};

const mr_profile_format *mr_profile_format_of(const char *agent)
{
    const mr_profile_format *format = profile_formats;
    while (format->agent && !mr_equal(format->agent, agent))
        format++;
    return format;
}
