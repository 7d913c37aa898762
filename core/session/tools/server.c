/* Starting the sandbox's side of host tools, which is in guest/sh/tools. */
#include "session/tools/tools.h"

/* 2025-03-26 alone has batches, so its clients are offered the version before. */
const char *const mr_older_mcp_versions[] = {"2024-11-05=2024-11-05", "2025-03-26=2024-11-05",
                                             "2025-06-18=2025-06-18", NULL};

const char *mr_tool_server(const mr_journal *journal, const mr_tool_spec *const *tools)
{
    mr_list *listed = mr_list_new();
    MR_EACH (const mr_tool_spec, tool, tools)
        mr_list_add(listed, mr_json_format("{'name':%s,'description':%s,'inputSchema':%j}",
                                           tool->name, tool->description, tool->schema));
    return mr_format("set -- %s %s %d %s " MOOR_VERSION " " MR_MCP_VERSION " '%s'\n%s",
                     mr_shell_quote(journal->output), mr_shell_quote(journal->control),
                     MR_TOOL_MESSAGE_MAX, mr_shell_quote(mr_json_array(listed)),
                     mr_join(mr_older_mcp_versions, " "), mr_sh_tools_server);
}

int mr_tool_relay_launch(const mr_sandbox *sandbox, mr_journal *journal)
{
    mr_script relay = {.text = mr_sh_tools_relay, MOOR_LIST(journal->control)};
    mr_command command = {.argv = mr_script_argv(&relay)};
    return mr_journal_launch(journal, mr_sandbox_command(sandbox, &command));
}
