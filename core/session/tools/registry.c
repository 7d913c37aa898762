/* The tools of this client. */
#include "session/tools/tools.h"

static const mr_field tool_spec_fields[] = {
    MR_FIELD(mr_tool_spec, name, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_tool_spec, description, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_tool_spec, schema, MR_JSON, MR_REQUIRED, NULL),
    {0},
};
const mr_type mr_tool_spec_type = MR_RECORD_TYPE(mr_tool_spec, tool_spec_fields);

int mr_client_register_tool(mr_client *client, const char *name, const char *description,
                            const moor_tool *tool, const moor_tool_options *options)
{
    const mr_json *schema;
    MR_TRY(mr_check_name(name, "name"));
    MR_TRY(mr_json_parse(mr_text(options->schema ? options->schema : "{\"type\":\"object\"}"),
                         &schema));
    if (!mr_equal(mr_json_string(mr_json_get(schema, "type")), "object"))
        return mr_fail(MOOR_INVALID, "schema: must have \"type\": \"object\"");
    if (mr_table_get(client->tools, name))
        return mr_fail(MOOR_CONFLICT, "there is already a tool named \"%s\"", name);

    mr_tool_spec spec = {name, description, mr_json_text(schema)};
    MR_WITHIN(&client->arena);
    mr_host_tool *added = MR_NEW(mr_host_tool);
    *added = (mr_host_tool){mr_copy(&mr_tool_spec_type, &spec), tool};
    mr_table_set(client->tools, name, added);
    return 0;
}

int mr_tools_describe(const mr_client *client, const char *const *names,
                      const mr_tool_spec *const **out)
{
    mr_list *specs = mr_list_new();
    MR_EACH (const char, name, names) {
        const mr_host_tool *tool = mr_table_get(client->tools, name);
        if (!tool)
            return mr_fail(MOOR_NOT_FOUND, "tools: \"%.100s\" is not registered with this client",
                           name);
        if (!mr_contains(name_at + 1, name))
            mr_list_add(specs, tool->spec);
    }
    *out = mr_items(specs);
    return 0;
}
