/*
 * Host tools. The agent starts an MCP server that is only shell, which appends calls
 * to a second journal of the run, and gets the replies from its inbox, so the agent's own two rules
 * hold here too: a call is stored with the offset after it, and a reply before it is written.
 */
#ifndef MR_SESSION_TOOLS_TOOLS_H
#define MR_SESSION_TOOLS_TOOLS_H

#include "session/session.h"

#define MR_TOOL_SERVER "host"

enum { MR_TOOL_MESSAGE_MAX = 1 << 20 };

/* What the agent is told of a tool. */
typedef struct {
    const char *name;
    const char *description;
    const char *schema;
} mr_tool_spec;

extern const mr_type mr_tool_spec_type;

/* registry.c: those of this client. */

typedef struct {
    const mr_tool_spec *spec;
    const moor_tool *methods;
} mr_host_tool;

/* Fails unless each is registered. */
int mr_tools_describe(const mr_client *client, const char *const *names,
                      const mr_tool_spec *const **out);

/* jobs.c: runs the function in a task, unless this client lacks it or is already at it. */
void mr_tools_start(mr_session *session, const mr_open_call *call);

/* server.c */

/* The version of MCP that `initialize` agrees on, and for older clients a map of ASKED=GIVEN. */
#define MR_MCP_VERSION "2025-11-25"
extern const char *const mr_older_mcp_versions[];

/* Shell text that serves MCP on stdio. */
const char *mr_tool_server(const mr_journal *journal, const mr_tool_spec *const *tools);

/* Starts the process that hands each reply to the server which asked. */
int mr_tool_relay_launch(const mr_sandbox *sandbox, mr_journal *journal);

/* exchange.c, with the lock held. */

/* Delivers stored replies, and stores new calls. Once it has read them all, it sets `*ready`. */
int mr_tools_exchange(mr_session *session, bool *progressed, const mr_open_call *const **ready);

const char *mr_call_id(const mr_session_state *state, int64_t seq);
const mr_open_call *mr_find_call(const mr_session_state *state, const char *id);

/* Stores and delivers the result, unless the call has one. */
int mr_tools_finish(mr_session *session, const char *id, const char *text, bool failed);

#endif
