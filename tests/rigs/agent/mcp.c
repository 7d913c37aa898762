/* A client for stdio MCP servers. It starts the server afresh for every call. */
#include "agent.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_WORDS 16

static char *known_servers;

void mcp_remember(const char *servers)
{
    if (!servers)
        return;
    free(known_servers);
    known_servers = must(strndup(servers, (size_t)json_length(servers)));
}

static _Noreturn void become_server(const char *server, int channel)
{
    char *argv[MAX_WORDS + 1] = {json_decode(json_get(server, "command"))};
    char *env[] = {NULL, NULL, NULL};
    const char *word = json_first(json_get(server, "args"));

    for (int i = 1; word && i < MAX_WORDS; word = json_next(word))
        argv[i++] = json_decode(word);
    dup2(channel, STDIN_FILENO);
    dup2(channel, STDOUT_FILENO);
    /* Real agents too pass on next to none of their variables. */
    if (asprintf(&env[0], "HOME=%s", getenv("HOME")) > 0 &&
        asprintf(&env[1], "PATH=%s", getenv("PATH")) > 0)
        execve(argv[0], argv, env);
    _exit(127);
}

static char *exchange(FILE *server, int id, const char *method, const char *params)
{
    char *line = NULL;
    size_t size = 0;

    dprintf(fileno(server), "{\"method\":\"%s\",\"params\":%s,\"jsonrpc\":\"2.0\",\"id\":%d}\n",
            method, params, id);
    if (getline(&line, &size, server) > 0)
        return line;
    free(line);
    return must(strdup("{\"error\":{\"code\":0}}"));
}

static char *describe_reply(const char *reply)
{
    const char *result = json_get(reply, "result");
    const char *tools = json_get(result, "tools"), *failed = json_get(result, "isError");
    char *text = json_decode(json_get(json_first(json_get(result, "content")), "text"));
    char *outcome;
    size_t size;
    FILE *out = must(open_memstream(&outcome, &size));

    if (!result)
        fprintf(out, "[error %d]", atoi(json_get(json_get(reply, "error"), "code")));
    else if (tools)
        fprintf(out, "%.*s", json_length(tools), tools);
    else
        fprintf(out, "%s%s", failed && *failed == 't' ? "[failed]" : "", text);
    fclose(out);
    free(text);
    return outcome;
}

static char *converse(FILE *server, const char *tool, const char *arguments)
{
    char *params = must(malloc(strlen(tool) + strlen(arguments) + 32));

    sprintf(params, "{\"name\":\"%s\",\"arguments\":%s}", tool, arguments);
    free(exchange(server, 0, "initialize",
                  "{\"protocolVersion\":\"2025-06-18\",\"capabilities\":{},"
                  "\"clientInfo\":{\"name\":\"scripted-agent\",\"version\":\"1\"}}"));
    dprintf(fileno(server), "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");

    char *reply = strcmp(tool, "?") == 0 ? exchange(server, 1, "tools/list", "{}")
                                         : exchange(server, 1, "tools/call", params);
    char *outcome = describe_reply(reply);

    free(reply);
    free(params);
    return outcome;
}

char *mcp_call(char *words)
{
    const char *name = strsep(&words, " "), *tool = strsep(&words, " ");
    const char *server = json_first(known_servers);
    int ends[2];

    while (server && !json_is(json_get(server, "name"), name))
        server = json_next(server);
    if (!server || !tool || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return must(strdup("[no server]"));

    pid_t pid = fork();

    if (pid == 0)
        become_server(server, ends[1]);
    close(ends[1]);

    FILE *channel = must(fdopen(ends[0], "r"));
    char *outcome = converse(channel, tool, words ? words : "{}");

    fclose(channel);
    waitpid(pid, NULL, 0);
    return outcome;
}
