/* Reading a profile, and refusing one that could not mean what it says. */
#include "io/fd.h"
#include "io/pool.h"
#include "session/profile/denials.h"
#include "session/profile/format.h"

enum { LARGEST_PROFILE = 1 << 20, LONGEST_PROFILE_LIST = 256 };

/* A misspelt kind would let through what its rule was meant to stop. */
int mr_check_rules(const moor_rule *const *rules)
{
    MR_EACH (const moor_rule, rule, rules)
        if (!mr_contains(mr_tool_kinds, rule->kind))
            return mr_fail(MOOR_INVALID, "rules: kind: must be one of %s",
                           mr_join(mr_tool_kinds, ", "));
    return 0;
}

static int check_new_name(mr_list *seen, const char *name, const char *field)
{
    MR_TRY(mr_check_name(name, mr_format("%s: name", field)));
    if (mr_contains(mr_items(seen), name))
        return mr_fail(MOOR_INVALID, "%s: the name \"%s\" is taken", field, name);
    if (seen->count >= LONGEST_PROFILE_LIST)
        return mr_fail(MOOR_LIMIT, "%s: has more than %d", field, LONGEST_PROFILE_LIST);
    mr_list_add(seen, name);
    return 0;
}

static int check_prompts(const moor_named_prompt *const *prompts, const char *field)
{
    mr_list *seen = mr_list_new();
    MR_EACH (const moor_named_prompt, prompt, prompts)
        MR_TRY(check_new_name(seen, prompt->name, field));
    return 0;
}

static int check_server(const moor_mcp_server *server)
{
    bool is_local = mr_length(server->command) > 0;
    if (is_local == (server->url != NULL))
        return mr_fail(MOOR_INVALID, "give either command or url");
    if (is_local && mr_length(server->headers) + mr_length(server->secret_headers))
        return mr_fail(MOOR_INVALID, "headers go with url, not command");
    if (!is_local && mr_length(server->env) + mr_length(server->secrets))
        return mr_fail(MOOR_INVALID, "env and secrets go with command, not url");
    return mr_check_variables(server->env, "env");
}

static int check_profile_path(const char *path)
{
    const char *enclosed = mr_format("/%s/", path);
    if (strstr(enclosed, "//") || strstr(enclosed, "/../") || *path == '~')
        return mr_fail(MOOR_INVALID, "files: \"%.200s\" must be a relative path that stays in HOME",
                       path);
    return 0;
}

static int check_profile(const moor_profile *profile)
{
    if (strlen(mr_encode_text(&mr_profile_type, profile)) > LARGEST_PROFILE)
        return mr_fail(MOOR_LIMIT, "is larger than %d MiB", LARGEST_PROFILE >> 20);
    MR_TRY(mr_check_rules(profile->rules));
    MR_EACH (const char, tool, profile->disabled_tools)
        if (!mr_contains(mr_switch_names, tool))
            return mr_fail(MOOR_INVALID, "disabled_tools: \"%.100s\" is not one of %s", tool,
                           mr_join(mr_switch_names, ", "));
    mr_list *servers = mr_list_new();
    mr_list_add(servers, MR_TOOL_SERVER);
    MR_EACH (const moor_mcp_server, server, profile->mcp_servers) {
        MR_TRY(check_new_name(servers, server->name, "mcp_servers"));
        if (check_server(server))
            return mr_explain("mcp_servers: %s", server->name);
    }
    MR_EACH (const moor_profile_file, file, profile->files)
        MR_TRY(check_profile_path(file->path));
    MR_TRY(check_prompts(profile->skills, "skills"));
    MR_TRY(check_prompts(profile->subagents, "subagents"));
    return check_prompts(profile->commands, "commands");
}

typedef struct {
    const char *path;
    moor_profile *profile;
} profile_reading;

static int read_profile(void *arg)
{
    const profile_reading *reading = arg;
    mr_bytes text;
    const mr_json *json;
    MR_TRY(mr_read_file(reading->path, LARGEST_PROFILE, &text));
    MR_TRY(mr_json_parse(mr_without_bom(text), &json));
    return mr_decode(&mr_profile_type, json, (mr_bytes){0}, reading->profile);
}

int mr_profile_take(const mr_session_profile_order *order, const moor_profile **out)
{
    *out = order->profile;
    if (order->profile && order->profile_file)
        return mr_fail(MOOR_INVALID, "profile_file: cannot be given with profile");
    if (!order->profile_file)
        return *out && check_profile(*out) ? mr_explain("profile") : 0;

    profile_reading reading = {order->profile_file, MR_NEW(moor_profile)};
    *out = reading.profile;
    if (mr_offload(read_profile, &reading) || check_profile(*out))
        return mr_explain("the profile %s", reading.path);
    return 0;
}
