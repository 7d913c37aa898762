/*
 * A scripted ACP v1 agent for tests. It needs only libc, so a static build runs in any sandbox.
 *
 *   --log FILE    append all that arrives on stdin to FILE, verbatim
 *   --mute        never answer
 *   --resume      offer session/resume; sessions are kept under $HOME
 *   --load        offer session/load, which replays the history before it answers
 *   --fail-load   fail both while the file $HOME/fail-load exists
 *   --modes       offer the modes default, plan and yolo, and the config options
 *                 model (small, large) and thought_level (low, high)
 *
 * The last text block of a prompt is a script: steps separated by ";", each trimmed.
 *
 *   say TEXT        one agent_message_chunk; JSON escapes in TEXT pass through
 *   think TEXT      one agent_thought_chunk
 *   count N [MS]    N chunks "0 ", "1 ", ..., MS milliseconds apart
 *   burst N         N chunks at full speed; each line is 200 bytes with its newline, and each
 *                   text starts with its index and a space
 *   tools N         N such lines that in turn start and complete the tool calls "0", "1", ...
 *   big BYTES       one chunk of that many x
 *   sleep MS        wait
 *   hang            wait until cancelled
 *   deaf MS         wait without reading stdin
 *   tool TITLE      a tool call of kind execute that completes
 *   failtool TITLE  one that fails
 *   ask TITLE       one that asks permission, with the options "yes" (allow_once), "always"
 *                   (allow_always) and "no" (reject_once); says "[OPTION]" or "[cancelled]".
 *                   In mode yolo it says "[yolo]" without asking
 *   question TEXT   a form with the one string field "answer"; says "[ACTION:ANSWER]"
 *   call METHOD     send that request to the client; says "[ok]" or "[error CODE]"
 *   plan A,B        a plan with those entries
 *   cost USD        add USD to the session's cost, and report the total in a usage_update
 *   sh COMMAND      run the command and say its stdout
 *   mcp SERVER TOOL ARGUMENTS
 *                   start that stdio MCP server, call its tool and say the result's text, after
 *                   "[failed]" for a tool's error, or say "[error CODE]". With the TOOL "?" it
 *                   says the list of tools as JSON
 *   raw TEXT        TEXT and a newline straight to stdout, with \xNN decoded
 *   stderr TEXT     TEXT and a newline to stderr
 *   child           leave `sleep 600` behind in a session of its own, holding stdout and stderr
 *   remember WORD   keep a word in the session, where it survives a resume or a load
 *   recall          say that word
 *   mode            say the current mode
 *   stop REASON     end the turn with that stopReason
 *   error TEXT      answer the prompt with the error -32603
 *   crash CODE      exit
 *   die             die of SIGKILL
 *
 * Any other step is said as it is. A turn ends with end_turn and a usage of 10 + 5 tokens. The
 * steps that wait (sleep, hang, count, ask, question, call) serve other requests meanwhile, and
 * session/cancel then ends the turn with `cancelled`. The agent exits 0 at the end of stdin.
 */
#include "agent.h"

#include <stdlib.h>
#include <string.h>

#define CHOICE(key, value) "{\"" key "\":\"" value "\",\"name\":\"" value "\"}"
#define SELECT(id, first, second)                                                                  \
    "{\"id\":\"" id "\",\"name\":\"" id "\",\"category\":\"" id                                    \
    "\",\"type\":\"select\","                                                                      \
    "\"currentValue\":\"%s\",\"options\":[" CHOICE("value", first) "," CHOICE("value",             \
                                                                              second) "]}"
#define CONFIG_OPTIONS                                                                             \
    "\"configOptions\":[" SELECT("model", "small", "large") "," SELECT("thought_level", "low",     \
                                                                       "high") "]"
#define MODES                                                                                      \
    "\"modes\":{\"currentModeId\":\"%s\",\"availableModes\":[" CHOICE("id", "default") "," CHOICE( \
        "id", "plan") "," CHOICE("id", "yolo") "]}"

struct options options;

/* Prompts that arrived during a turn, oldest first. */
static struct waiting {
    struct waiting *next;
    char *message;
} * waiting;

static const char *param(const char *request, const char *name)
{
    return json_get(json_get(request, "params"), name);
}

static void send_session(const char *request, const struct session *session)
{
    if (options.modes) {
        send_result(request, "{\"sessionId\":\"%s\"," MODES "," CONFIG_OPTIONS "}", session->id,
                    session->mode, session->model, session->thought_level);
    } else {
        send_result(request, "{\"sessionId\":\"%s\"}", session->id);
    }
}

static void initialize(const char *request)
{
    send_result(request,
                "{\"protocolVersion\":1,"
                "\"agentInfo\":{\"name\":\"scripted-agent\",\"version\":\"1\"},"
                "\"agentCapabilities\":{\"loadSession\":%s,\"sessionCapabilities\":{%s},"
                "\"promptCapabilities\":{\"image\":true,\"embeddedContext\":true}},"
                "\"authMethods\":[]}",
                options.load ? "true" : "false", options.resume ? "\"resume\":{}" : "");
}

static void restore(const char *request, bool replay)
{
    struct session *session;

    if (options.fail_load && home_has("fail-load")) {
        send_error(request, -32603, "The session cannot be loaded");
    } else if (!(session = session_restore(param(request, "sessionId")))) {
        send_error(request, -32002, "No such session");
    } else {
        if (replay)
            session_replay(session);
        send_session(request, session);
    }
}

/* Changes the setting if the value is among the choices, which end with NULL. */
static bool choose(const char **setting, const char *value, const char *const *choices)
{
    while (*choices && !json_is(value, *choices))
        choices++;
    if (*choices)
        *setting = *choices;
    return *choices != NULL;
}

static void set_mode(struct session *session, const char *request)
{
    static const char *const modes[] = {"default", "plan", "yolo", NULL};

    if (choose(&session->mode, param(request, "modeId"), modes))
        send_result(request, "{}");
    else
        send_error(request, -32602, "No such mode");
}

static void set_config_option(struct session *session, const char *request)
{
    static const char *const models[] = {"small", "large", NULL};
    static const char *const levels[] = {"low", "high", NULL};
    const char *id = param(request, "configId");
    const char *value = param(request, "value");

    if ((json_is(id, "model") && choose(&session->model, value, models)) ||
        (json_is(id, "thought_level") && choose(&session->thought_level, value, levels)))
        send_result(request, "{" CONFIG_OPTIONS "}", session->model, session->thought_level);
    else
        send_error(request, -32602, "No such option or value");
}

static void with_session(const char *request, void (*handle)(struct session *, const char *))
{
    struct session *session = session_find(param(request, "sessionId"));

    if (session)
        handle(session, request);
    else
        send_error(request, -32002, "No such session");
}

static void serve_request(const char *request, const char *method)
{
    mcp_remember(param(request, "mcpServers"));
    if (json_is(method, "initialize"))
        initialize(request);
    else if (json_is(method, "authenticate"))
        send_result(request, "{}");
    else if (json_is(method, "session/new"))
        send_session(request, session_new());
    else if (json_is(method, "session/prompt"))
        with_session(request, run_prompt);
    else if (json_is(method, "session/resume") && options.resume)
        restore(request, false);
    else if (json_is(method, "session/load") && options.load)
        restore(request, true);
    else if (json_is(method, "session/set_mode") && options.modes)
        with_session(request, set_mode);
    else if (json_is(method, "session/set_config_option") && options.modes)
        with_session(request, set_config_option);
    else
        send_error(request, -32601, "Method not found");
}

/* Stray replies, unknown notifications and noise are ignored, as real agents ignore them. */
static void serve(char *message)
{
    const char *method = options.mute ? NULL : json_get(message, "method");

    if (method && json_get(message, "id")) {
        serve_request(message, method);
    } else if (json_is(method, "session/cancel")) {
        struct session *session = session_find(param(message, "sessionId"));

        if (session)
            session->cancelled = true;
    }
    free(message);
}

void serve_in_turn(char *message)
{
    struct waiting **last = &waiting;

    if (!json_is(json_get(message, "method"), "session/prompt")) {
        serve(message);
        return;
    }
    while (*last)
        last = &(*last)->next;
    *last = must(calloc(1, sizeof(**last)));
    (*last)->message = message;
}

static char *next_message(void)
{
    struct waiting *first = waiting;

    if (!first)
        return read_line(FOREVER);

    char *message = first->message;

    waiting = first->next;
    free(first);
    return message;
}

static bool parse_options(char **args)
{
    for (; *args; args++) {
        if (strcmp(*args, "--log") == 0 && args[1])
            log_input_to(*++args);
        else if (strcmp(*args, "--mute") == 0)
            options.mute = true;
        else if (strcmp(*args, "--resume") == 0)
            options.resume = true;
        else if (strcmp(*args, "--load") == 0)
            options.load = true;
        else if (strcmp(*args, "--fail-load") == 0)
            options.fail_load = true;
        else if (strcmp(*args, "--modes") == 0)
            options.modes = true;
        else
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    static char output[65536];

    if (argc < 1 || !parse_options(argv + 1)) {
        fputs(
            "usage: scripted-agent [--log FILE] [--mute] [--resume] [--load] [--fail-load]"
            " [--modes]\n",
            stderr);
        return 2;
    }
    setvbuf(stdout, output, _IOFBF, sizeof(output));
    for (;;)
        serve(next_message());
}
