/*
 * The ready-made tools over MCP. Up to 2025-11-25 a client agrees on a version in `initialize`;
 * after that each request names its own. Either way nothing need be remembered.
 */
#include "sandbox/toolbox.h"
#include "serve/rpc.h"
#include "session/tools/tools.h"

#define STATELESS_VERSION "2026-07-28"
#define MCP_META "io.modelcontextprotocol/"
#define MCP_SERVER "{'name':'moorage','version':'" MOOR_VERSION "'}"
#define MCP_VERSIONS "['" STATELESS_VERSION "','2025-11-25','2025-06-18','2024-11-05']"

enum { UNSUPPORTED_VERSION = -32022 };

typedef struct {
    mr_client *client;
    const moor_sandbox *sandbox;
    int64_t max_output;
} mcp_server;

static const char *greet_mcp_client(const mr_json *params)
{
    const char *asked = mr_json_string(mr_json_get(params, "protocolVersion"));
    const char *older = asked ? mr_map_get(mr_older_mcp_versions, asked) : NULL;
    return mr_json_format(
        "'protocolVersion':%s,'capabilities':{'tools':{}},'serverInfo':" MCP_SERVER,
        older ? older : MR_MCP_VERSION);
}

static int add_mcp_tool(const moor_tool_definition *tool, void *listed)
{
    mr_list_add(listed, mr_json_format("{'name':%s,'description':%s,'inputSchema':%j,"
                                       "'annotations':{'readOnlyHint':%j}}",
                                       tool->name, tool->description, tool->schema,
                                       tool->read_only ? "true" : "false"));
    return 0;
}

static int list_mcp_tools(const mcp_server *server, const char **members)
{
    mr_list *listed = mr_list_new();
    MR_TRY(mr_sandbox_tool_definitions(server->client, server->sandbox, add_mcp_tool, listed));
    *members = mr_json_format("'tools':[%j]", mr_join(mr_items(listed), ","));
    return 0;
}

static int call_mcp_tool(const mcp_server *server, const mr_json *params, const char **members)
{
    const char *name = mr_json_string(mr_json_get(params, "name"));
    if (!mr_toolbox_has(name))
        return mr_fail(MOOR_INVALID, "Unknown tool: %.100s", name ? name : "(no name)");
    const mr_json *arguments = mr_json_get(params, "arguments");
    moor_call_tool_options options = {
        .arguments = mr_json_is(arguments, MR_JSON_NULL) ? NULL : mr_json_text(arguments),
        .max_output = server->max_output};
    moor_tool_output output = {0};
    if (mr_sandbox_call_tool(server->client, server->sandbox, name, &options, &output))
        output = (moor_tool_output){.text = mr_rpc_failure_text(), .failed = true};
    *members = mr_json_format("'content':[{'type':'text','text':%s}],'isError':%j", output.text,
                              output.failed ? "true" : "false");
    return mr_task_check();
}

/* `*members` stays NULL for an unknown method. */
static int answer_mcp(const mr_rpc_call *call, bool stateless, const char **members)
{
    if (mr_equal(call->method, "tools/list"))
        return list_mcp_tools(call->server, members);
    if (mr_equal(call->method, "tools/call"))
        return call_mcp_tool(call->server, call->params, members);
    if (stateless && mr_equal(call->method, "server/discover"))
        *members =
            mr_json_format("'supportedVersions':" MCP_VERSIONS ",'capabilities':{'tools':{}}");
    else if (!stateless && mr_equal(call->method, "initialize"))
        *members = greet_mcp_client(call->params);
    else if (!stateless && mr_equal(call->method, "ping"))
        *members = "";
    return 0;
}

static const char *stateless_members(const char *method)
{
    return mr_json_format(
        ",'resultType':'complete','_meta':{'" MCP_META "serverInfo':" MCP_SERVER "}%j",
        mr_equal(method, "tools/call") ? ""
                                       : mr_json_format(",'ttlMs':3600000,'cacheScope':'public'"));
}

static int handle_mcp(mr_rpc_call *call)
{
    if (mr_equal(call->method, "notifications/cancelled"))
        mr_rpc_cancel(call->rpc, mr_json_get(call->params, "requestId"), 0);
    if (!call->id)
        return 0;

    const mr_json *meta = mr_json_get(call->params, "_meta");
    const char *version = mr_json_string(mr_json_get(meta, MCP_META "protocolVersion"));
    bool stateless = mr_equal(version, STATELESS_VERSION);
    if (version && !strstr(MCP_VERSIONS, mr_format("'%s'", version))) {
        mr_rpc_refuse(call, UNSUPPORTED_VERSION, "Unsupported protocol version",
                      mr_json_format("{'supported':" MCP_VERSIONS ",'requested':%s}", version));
        return 0;
    }
    if (stateless && !mr_json_is(mr_json_get(meta, MCP_META "clientCapabilities"), MR_JSON_OBJECT))
        return mr_fail(MOOR_INVALID, "_meta: lacks " MCP_META "clientCapabilities");

    const char *members = NULL;
    MR_TRY(answer_mcp(call, stateless, &members));
    if (members)
        mr_rpc_reply(
            call, mr_format("{%s%s}", members, stateless ? stateless_members(call->method) : ""));
    else
        mr_rpc_refuse(call, MR_RPC_NO_METHOD, "Method not found", NULL);
    return 0;
}

int mr_sandbox_serve_mcp(mr_client *client, const moor_sandbox *self, int64_t input_fd,
                         int64_t output_fd, const moor_serve_mcp_options *options)
{
    MR_TRY(mr_toolbox_check_limit(options->max_output));
    return mr_rpc_serve(input_fd, output_fd, handle_mcp,
                        &(mcp_server){client, self, options->max_output});
}
