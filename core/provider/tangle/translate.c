/* Arguments that Tangle's SDK takes in one shape and sends in another. */
#include "base/base64.h"
#include "provider/tangle/json_object.h"
#include "provider/tangle/service_calls.h"

static const char *json_at(const mr_json *object, const char *path)
{
    return mr_json_text(mr_json_at(object, path));
}

static const char *json_unless_empty(const mr_json *container)
{
    return mr_json_first(container) ? mr_json_text(container) : NULL;
}

/* A command is a list, or words with spaces between. */
static mr_list *mcp_command(const mr_json *server)
{
    const mr_json *command = mr_json_get(server, "command");
    mr_list *words = mr_list_new();
    MR_EACH (const char, word, mr_items(mr_split(mr_text(mr_json_string(command)), ' ')))
        if (*word)
            mr_list_add(words, mr_json_format("%s", word));
    MR_JSON_EACH (word, command)
        mr_list_add(words, mr_json_text(word));
    return words;
}

static const char *translate_mcp_server(const mr_json *given)
{
    const char *transport = mr_json_string(mr_json_get(given, "transport"));
    mr_list *command = mcp_command(given);
    mr_members server = mr_members_new();
    mr_members_copy(server, given, MOOR_LIST("enabled", "timeout"));
    if (mr_equal(transport, "http") || mr_equal(transport, "sse") ||
        (mr_json_get(given, "url") && !command->count)) {
        mr_members_set(server, "type", "\"remote\"");
        mr_members_copy(server, given, MOOR_LIST("url", "headers"));
        return mr_members_text(server);
    }
    MR_JSON_EACH (word, mr_json_get(given, "args"))
        mr_list_add(command, mr_json_text(word));
    mr_members_set(server, "type", "\"local\"");
    mr_members_set(server, "command", mr_json_array(command));
    mr_members_set(server, "environment", json_at(given, "env"));
    return mr_members_text(server);
}

/* Tangle refuses a permission that it does not know, so any other switches the tool of its name. */
static int translate_permissions(const mr_json *given, mr_members profile)
{
    static const char *const known[] = {
        "edit", "bash", "webfetch", "mcp", "doom_loop", "external_directory", NULL};
    mr_members permissions = mr_members_new(), tools = mr_members_new();
    const mr_json *rules = mr_json_get(given, "permissions");
    MR_JSON_EACH (rule, mr_json_is(rules, MR_JSON_OBJECT) ? rules : NULL) {
        const char *name = mr_equal(rule->key.data, "network") ? "webfetch" : rule->key.data;
        if (mr_contains(known, name))
            mr_members_set(permissions, name, mr_json_text(rule));
        else if (mr_json_string(rule))
            mr_members_set(tools, name, mr_equal(mr_json_string(rule), "deny") ? "false" : "true");
        else
            return mr_fail(MOOR_INVALID, "arguments: the permission %.100s must be a string", name);
    }
    mr_members_copy(tools, mr_json_get(given, "tools"), NULL);
    mr_members_set(profile, "permission", mr_members_text(permissions));
    mr_members_set(profile, "tools", mr_members_text(tools));
    return 0;
}

static int translate_profile(const mr_json *given, mr_members backend)
{
    mr_members profile = mr_members_new(), servers = mr_members_new();
    mr_members_copy(
        profile, given,
        MOOR_LIST("name", "connections", "subagents", "resources", "hooks", "modes", "extensions"));
    mr_members_set(profile, "model", json_at(given, "model.default"));
    mr_members_set(profile, "systemPrompt", json_at(given, "prompt.systemPrompt"));
    mr_members_set(profile, "instructions",
                   json_unless_empty(mr_json_at(given, "prompt.instructions")));
    MR_TRY(translate_permissions(given, profile));
    const mr_json *mcp = mr_json_get(given, "mcp");
    MR_JSON_EACH (server, mr_json_is(mcp, MR_JSON_OBJECT) ? mcp : NULL)
        mr_members_set(servers, server->key.data, translate_mcp_server(server));
    mr_members_set(profile, "mcp", mr_members_text(servers));
    mr_members_set(backend, "profile", NULL);
    mr_members_set(backend, "inlineProfile", mr_members_text(profile));
    return 0;
}

static int translate_backend(const mr_json *given, mr_members run)
{
    mr_members backend = mr_members_new();
    const char *model = mr_json_string(mr_json_get(given, "model"));
    const char *slash = model ? strchr(model, '/') : NULL;
    if (slash)
        mr_members_set(backend, "model",
                       mr_json_format("{'provider':%s,'model':%s}",
                                      mr_memdup(model, (size_t)(slash - model)), slash + 1));
    else if (model)
        mr_members_set(backend, "model", mr_json_format("{'model':%s}", model));
    mr_members_copy(backend, mr_json_get(given, "backend"), NULL);
    const mr_json *profile = mr_json_at(given, "backend.profile");
    if (mr_json_is(profile, MR_JSON_OBJECT))
        MR_TRY(translate_profile(profile, backend));
    mr_members_set(run, "model", NULL);
    mr_members_set(run, "backend", mr_members_text(backend));
    return 0;
}

/* Text travels in base64, since Tangle's firewall refuses what looks like shell. */
static const char *translate_part(const mr_json *part)
{
    bool is_text = mr_equal(mr_json_string(mr_json_get(part, "type")), "text");
    const mr_json *text = is_text ? mr_json_get(part, "text") : part;
    if (!mr_json_string(text))
        return mr_json_text(part);
    return mr_json_format("{'type':'text','text':%s}", mr_base64(text->text));
}

int mr_tangle_translate_run(const mr_box *box, const mr_json *given, const char **json)
{
    (void)box;
    const mr_json *prompt = mr_json_get(given, "prompt");
    mr_list *parts = mr_list_new();
    if (mr_json_string(prompt))
        mr_list_add(parts, translate_part(prompt));
    MR_JSON_EACH (part, mr_json_is(prompt, MR_JSON_ARRAY) ? prompt : NULL)
        mr_list_add(parts, translate_part(part));
    if (!parts->count)
        return mr_fail(MOOR_INVALID, "arguments: prompt must be text, or a list of parts");

    mr_members run = mr_members_new();
    mr_members_set(run, "identifier", "\"default\"");
    mr_members_copy(run, given, NULL);
    mr_members_set(run, "prompt", NULL);
    mr_members_set(run, "parts", mr_json_array(parts));
    MR_TRY(translate_backend(given, run));
    *json = mr_members_text(run);
    return 0;
}

int mr_tangle_translate_report(const mr_box *box, const mr_json *given, const char **json)
{
    const char *const *of_subject = MOOR_LIST("window", "compareTo");
    mr_members report = mr_members_new(), subject = mr_members_new();
    mr_members_set(subject, "type", "\"sandbox\"");
    mr_members_set(subject, "id", mr_json_format("%s", mr_tangle_id(box)));
    mr_members_copy(subject, given, of_subject);
    mr_members_copy(report, given, NULL);
    MR_EACH (const char, name, of_subject)
        mr_members_set(report, name, NULL);
    mr_members_set(report, "subject", mr_members_text(subject));
    *json = mr_members_text(report);
    return 0;
}
