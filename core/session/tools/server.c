/*
 * The sandbox's side of host tools. Each server that the agent starts has a folder of its own, with
 * a bell. Whoever has a message for the agent leaves it there and rings with its name, so one loop
 * writes all of the server's output and long messages never mix.
 */
#include "session/tools/tools.h"

#define POST_FUNCTION                                                                              \
    "post() {\n"                                                                                   \
    "  n=$((n + 1))\n"                                                                             \
    "  [ -p \"$1/bell\" ] && printf '%s\\n' \"$2\" >\"$1/$$.$n\" && echo $$.$n 1<>\"$1/bell\"\n"   \
    "}\n"

static const char relay_script[] =
    POST_FUNCTION "while read -r server reply; do post \"$0/$server\" \"$reply\"; done";

/*
 * Only `params` nests, so every other member is at the start or the end of the line. A call is
 * appended as one word, to be one write. MCP of 2025-03-26 alone has batches, so it is not offered.
 */
static const char server_script[] = POST_FUNCTION
    "member() {\n"
    "  value='(-?[0-9]+|\"([^\"\\\\]|\\\\.)*\")'; other='\"[a-z]+\" *: *'$value\n"
    "  printf '%s\\n' \"$line\" | LC_ALL=C sed -n -E \\\n"
    "    -e \"s/^ *[{] *($other *, *)*\\\"$1\\\" *: *$value.*/\\\\4/p\" -e t \\\n"
    "    -e \"s/.*\\\"$1\\\" *: *$value( *, *$other)* *[}][[:space:]]*\\$/\\\\1/p\"\n"
    "}\n"
    "reply() { [ -z \"$id\" ] || post \"$me\" '{\"jsonrpc\":\"2.0\",\"id\":'\"$id,$1}\"; }\n"
    "refuse() { reply '\"error\":{\"code\":'$1',\"message\":\"'\"$2\"'\"}'; }\n"
    "forward() {\n"
    "  printf %s '{\"server\":\"'\"${me##*/}\"'\",\"id\":'\"${id:-null}\"',\"message\":'\"$line}\n"
    "\" >>\"$journal\"\n"
    "}\n"
    "me=$(mktemp -d \"$control/XXXXXX\") && mkfifo \"$me/bell\" || exit\n"
    "exec 3<>\"$me/bell\"\n"
    "(while read -r name && [ -n \"$name\" ] && cat \"$me/$name\"; do rm \"$me/$name\"; done\n"
    " rm -rf \"$me\") <&3 &\n" /* with /dev/null for input it would look like a command */
    "trap 'echo >&3' EXIT; trap exit HUP INT TERM\n"
    "while IFS= read -r line; do\n"
    "  id=$(member id)\n"
    "  case $(member method) in\n"
    "  '\"initialize\"')\n"
    "    case $line in\n"
    "    *'\"2024-11-05\"'* | *'\"2025-03-26\"'*) version=2024-11-05 ;;\n"
    "    *'\"2025-06-18\"'*) version=2025-06-18 ;;\n"
    "    *) version=2025-11-25 ;;\n"
    "    esac\n"
    "    reply "
    "'\"result\":{\"protocolVersion\":\"'$version'\",\"capabilities\":{\"tools\":{}},'\\\n"
    "'\"serverInfo\":{\"name\":\"moorage\",\"version\":\"" MOOR_VERSION
    "\"}}' ;;\n"
    "  '\"ping\"') reply '\"result\":{}' ;;\n"
    "  '\"tools/list\"') reply '\"result\":{\"tools\":'\"$tools}\" ;;\n"
    "  '\"tools/call\"')\n"
    "    if [ $(printf %s \"$line\" | wc -c) -le $limit ]; then forward\n"
    "    else refuse -32602 \"The call is larger than $limit bytes\"; fi ;;\n"
    "  '\"notifications/cancelled\"') forward ;;\n"
    "  ?*) refuse -32601 'Method not found' ;;\n"
    "  esac\n"
    "done\n";

const char *mr_tool_server(const mr_journal *journal, const mr_tool_spec *const *tools)
{
    mr_list *listed = mr_list_new();
    MR_EACH (const mr_tool_spec, tool, tools)
        mr_list_add(listed, mr_json_format("{'name':%s,'description':%s,'inputSchema':%j}",
                                           tool->name, tool->description, tool->schema));
    return mr_format("journal=%s control=%s limit=%d tools=[%s]\n%s",
                     mr_shell_quote(journal->output), mr_shell_quote(journal->control),
                     MR_TOOL_MESSAGE_MAX, mr_shell_quote(mr_join(mr_items(listed), ",")),
                     server_script);
}

int mr_tool_relay_launch(mr_journal *journal)
{
    return mr_journal_launch(
        journal, &(mr_command){.argv = MOOR_LIST("sh", "-c", relay_script, journal->control)});
}
