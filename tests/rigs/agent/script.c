/* The steps of a prompt's script. main.c says what each does. */
#include "agent.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define BURST_LINE 200
#define CHUNK(kind, text)                                                                          \
    "\"sessionUpdate\":\"" kind "\",\"content\":{\"type\":\"text\",\"text\":\"" text "\"}"
#define MESSAGE(text) CHUNK("agent_message_chunk", text)
#define TOOL_CALL                                                                                  \
    "\"toolCallId\":\"call-%d\",\"title\":\"%s\",\"kind\":\"execute\",\"status\":\"pending\""

struct turn {
    struct session *session;
    const char *request;
    char *text;    /* the argument of the current step */
    char *escaped; /* the same, ready to go between JSON quotes */
    bool answered;
};

static int next_request_id;

static void say_bytes(struct turn *turn, const char *bytes, size_t length)
{
    char *escaped = json_escape(bytes, length, false);

    session_update(turn->session, MESSAGE("%s"), escaped);
    free(escaped);
}

static void say_text(struct turn *turn, const char *text)
{
    say_bytes(turn, text, strlen(text));
}

static void end_turn(struct turn *turn, const char *reason)
{
    send_result(turn->request,
                "{\"stopReason\":\"%s\","
                "\"usage\":{\"inputTokens\":10,\"outputTokens\":5,\"totalTokens\":15}}",
                reason);
    turn->answered = true;
}

static void wait_until(struct turn *turn, long long deadline)
{
    char *message;

    while (!turn->session->cancelled && (message = read_line(deadline)))
        serve_in_turn(message);
}

/* The reply to the request just sent, which the caller frees, or NULL if the turn is cancelled. */
static char *await_reply(struct turn *turn)
{
    int wanted = next_request_id++;

    while (!turn->session->cancelled) {
        char *message = read_line(FOREVER);
        const char *id = json_get(message, "id");

        if (id && isdigit((unsigned char)*id) && atoi(id) == wanted && !json_get(message, "method"))
            return message;
        serve_in_turn(message);
    }
    return NULL;
}

/* Says "[error CODE]" and returns true if the reply is an error. */
static bool report_error(struct turn *turn, const char *reply)
{
    const char *code = json_get(json_get(reply, "error"), "code");

    if (code)
        session_update(turn->session, MESSAGE("[error %d]"), atoi(code));
    return code != NULL;
}

static int start_tool(struct turn *turn)
{
    static int calls;

    session_update(turn->session, "\"sessionUpdate\":\"tool_call\"," TOOL_CALL, ++calls,
                   turn->escaped);
    return calls;
}

static void end_tool(struct turn *turn, int call, bool completed)
{
    session_update(turn->session,
                   "\"sessionUpdate\":\"tool_call_update\",\"toolCallId\":\"call-%d\","
                   "\"status\":\"%s\"",
                   call, completed ? "completed" : "failed");
}

static void step_say(struct turn *turn)
{
    session_update(turn->session, MESSAGE("%s"), turn->escaped);
}

static void step_think(struct turn *turn)
{
    session_update(turn->session, CHUNK("agent_thought_chunk", "%s"), turn->escaped);
}

static void step_count(struct turn *turn)
{
    char *rest;
    long count = strtol(turn->text, &rest, 10);
    long gap = atol(rest);

    for (long i = 0; i < count && !turn->session->cancelled; i++) {
        session_update(turn->session, MESSAGE("%ld "), i);
        wait_until(turn, now_ms() + (i + 1 < count ? gap : 0));
    }
}

static void step_burst(struct turn *turn)
{
    size_t room = BURST_LINE - session_update_overhead(turn->session) - strlen(MESSAGE(""));
    long count = atol(turn->text);
    char text[BURST_LINE];

    memset(text, 'x', sizeof(text));
    for (long i = 0; i < count; i++) {
        text[sprintf(text, "%ld", i)] = ' ';
        session_update(turn->session, MESSAGE("%.*s"), (int)room, text);
    }
}

static void step_tools(struct turn *turn)
{
    long count = atol(turn->text);

    for (long i = 0; i < count; i++) {
        if (i % 2)
            session_update(turn->session,
                           "\"sessionUpdate\":\"tool_call_update\",\"toolCallId\":\"%ld\","
                           "\"status\":\"completed\",\"rawOutput\":{\"exit_code\":0}",
                           i / 2);
        else
            session_update(turn->session,
                           "\"sessionUpdate\":\"tool_call\",\"toolCallId\":\"%ld\","
                           "\"title\":\"cat %ld.txt\",\"kind\":\"execute\",\"status\":\"pending\"",
                           i / 2, i);
    }
}

static void step_big(struct turn *turn)
{
    size_t size = strtoul(turn->text, NULL, 10);
    char *text = must(calloc(size + 1, 1));

    memset(text, 'x', size);
    session_update(turn->session, MESSAGE("%s"), text);
    free(text);
}

static void step_sleep(struct turn *turn)
{
    wait_until(turn, now_ms() + atol(turn->text));
}

static void step_hang(struct turn *turn)
{
    wait_until(turn, FOREVER);
}

static void step_deaf(struct turn *turn)
{
    long ms = atol(turn->text);

    nanosleep(&(struct timespec){.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000}, NULL);
}

static void step_tool(struct turn *turn)
{
    end_tool(turn, start_tool(turn), true);
}

static void step_failtool(struct turn *turn)
{
    end_tool(turn, start_tool(turn), false);
}

static bool get_permission(struct turn *turn, int call)
{
    send_message(
        "\"id\":%d,\"method\":\"session/request_permission\",\"params\":{"
        "\"sessionId\":\"%s\",\"toolCall\":{" TOOL_CALL
        "},\"options\":["
        "{\"optionId\":\"yes\",\"name\":\"Yes\",\"kind\":\"allow_once\"},"
        "{\"optionId\":\"always\",\"name\":\"Always\",\"kind\":\"allow_always\"},"
        "{\"optionId\":\"no\",\"name\":\"No\",\"kind\":\"reject_once\"}]}",
        next_request_id, turn->session->id, call, turn->escaped);

    char *reply = await_reply(turn);
    const char *option = json_get(json_get(json_get(reply, "result"), "outcome"), "optionId");
    bool allowed = json_is(option, "yes") || json_is(option, "always");

    if (option && *option == '"')
        session_update(turn->session, MESSAGE("[%.*s]"), json_length(option) - 2, option + 1);
    else if (!report_error(turn, reply))
        say_text(turn, "[cancelled]");
    free(reply);
    return allowed;
}

static void step_ask(struct turn *turn)
{
    int call = start_tool(turn);
    bool yolo = strcmp(turn->session->mode, "yolo") == 0;

    if (yolo)
        say_text(turn, "[yolo]");
    end_tool(turn, call, yolo || get_permission(turn, call));
}

static void say_answer(struct turn *turn, const char *result)
{
    char *action = json_decode(json_get(result, "action"));
    char *answer = json_decode(json_get(json_get(result, "content"), "answer"));
    char *text = must(malloc(strlen(action) + strlen(answer) + sizeof("[:]")));

    sprintf(text, "[%s:%s]", action, answer);
    say_text(turn, text);
    free(text);
    free(answer);
    free(action);
}

static void step_question(struct turn *turn)
{
    send_message(
        "\"id\":%d,\"method\":\"elicitation/create\",\"params\":{\"sessionId\":\"%s\","
        "\"mode\":\"form\",\"message\":\"%s\",\"requestedSchema\":{\"type\":\"object\","
        "\"properties\":{\"answer\":{\"type\":\"string\"}},\"required\":[\"answer\"]}}",
        next_request_id, turn->session->id, turn->escaped);

    char *reply = await_reply(turn);

    if (!reply)
        say_text(turn, "[cancel:]");
    else if (!report_error(turn, reply))
        say_answer(turn, json_get(reply, "result"));
    free(reply);
}

static void step_call(struct turn *turn)
{
    send_message("\"id\":%d,\"method\":\"%s\",\"params\":{\"sessionId\":\"%s\"}", next_request_id,
                 turn->escaped, turn->session->id);

    char *reply = await_reply(turn);

    if (reply && !report_error(turn, reply))
        say_text(turn, "[ok]");
    free(reply);
}

static void step_plan(struct turn *turn)
{
    char *entries;
    size_t size;
    FILE *out = must(open_memstream(&entries, &size));

    for (char *entry = strtok(turn->escaped, ","); entry; entry = strtok(NULL, ",")) {
        fprintf(out, "%s{\"content\":\"%s\",\"priority\":\"medium\",\"status\":\"pending\"}",
                ftell(out) ? "," : "", entry + strspn(entry, " "));
    }
    fclose(out);
    session_update(turn->session, "\"sessionUpdate\":\"plan\",\"entries\":[%s]", entries);
    free(entries);
}

static void step_cost(struct turn *turn)
{
    turn->session->cost += atof(turn->text);
    session_update(turn->session,
                   "\"sessionUpdate\":\"usage_update\",\"used\":15,\"size\":1000,"
                   "\"cost\":{\"amount\":%.10g,\"currency\":\"USD\"}",
                   turn->session->cost);
}

static void step_sh(struct turn *turn)
{
    char *command = must(malloc(strlen(turn->text) + sizeof("exec </dev/null; ")));
    char *output, block[4096];
    size_t size, count;
    FILE *out = must(open_memstream(&output, &size));

    /* The command must not eat the client's messages. */
    sprintf(command, "exec </dev/null; %s", turn->text);
    FILE *in = must(popen(command, "r"));

    while ((count = fread(block, 1, sizeof(block), in)) > 0)
        fwrite(block, 1, count, out);
    pclose(in);
    fclose(out);
    say_bytes(turn, output, size);
    free(output);
    free(command);
}

static void step_mcp(struct turn *turn)
{
    char *outcome = mcp_call(turn->text);

    say_text(turn, outcome);
    free(outcome);
}

static void step_raw(struct turn *turn)
{
    for (const unsigned char *p = (unsigned char *)turn->text; *p; p++) {
        if (p[0] == '\\' && p[1] == 'x' && isxdigit(p[2]) && isxdigit(p[3])) {
            putchar((int)strtol((char[]){(char)p[2], (char)p[3], '\0'}, NULL, 16));
            p += 3;
        } else {
            putchar(*p);
        }
    }
    putchar('\n');
}

static void step_stderr(struct turn *turn)
{
    fprintf(stderr, "%s\n", turn->text);
}

/* Forks twice, so that the sleeper has left this session before the next step runs. */
static void step_child(struct turn *turn)
{
    pid_t pid = fork();

    (void)turn;
    if (pid != 0) {
        waitpid(pid, NULL, 0);
        return;
    }
    setsid();
    if (fork() == 0) {
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        execlp("sleep", "sleep", "600", (char *)NULL);
    }
    _exit(0);
}

static void step_remember(struct turn *turn)
{
    session_remember(turn->session, turn->text);
}

static void step_recall(struct turn *turn)
{
    say_text(turn, turn->session->memory);
}

static void step_mode(struct turn *turn)
{
    say_text(turn, turn->session->mode);
}

static void step_stop(struct turn *turn)
{
    end_turn(turn, turn->escaped);
}

static void step_error(struct turn *turn)
{
    send_error(turn->request, -32603, turn->escaped);
    turn->answered = true;
}

static void step_crash(struct turn *turn)
{
    _exit(atoi(turn->text));
}

static void step_die(struct turn *turn)
{
    (void)turn;
    raise(SIGKILL);
}

static const struct step {
    const char *name;
    void (*run)(struct turn *turn);
} steps[] = {
    {"say", step_say},       {"think", step_think},
    {"count", step_count},   {"burst", step_burst},
    {"big", step_big},       {"sleep", step_sleep},
    {"hang", step_hang},     {"deaf", step_deaf},
    {"tool", step_tool},     {"failtool", step_failtool},
    {"ask", step_ask},       {"question", step_question},
    {"call", step_call},     {"plan", step_plan},
    {"cost", step_cost},     {"sh", step_sh},
    {"raw", step_raw},       {"stderr", step_stderr},
    {"child", step_child},   {"remember", step_remember},
    {"recall", step_recall}, {"mode", step_mode},
    {"stop", step_stop},     {"error", step_error},
    {"crash", step_crash},   {"die", step_die},
    {"mcp", step_mcp},       {"tools", step_tools},
};

static char *trim(char *text)
{
    size_t length = strlen(text);

    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static void run_step(struct turn *turn, char *line)
{
    size_t length = strcspn(line, " ");

    for (const struct step *step = steps; step < steps + COUNT(steps); step++) {
        if (strlen(step->name) == length && memcmp(step->name, line, length) == 0) {
            turn->text = trim(line + length);
            turn->escaped = json_escape(turn->text, strlen(turn->text), true);
            step->run(turn);
            free(turn->escaped);
            return;
        }
    }
    if (*line)
        say_text(turn, line);
}

static const char *last_text(const char *blocks)
{
    const char *text = NULL;

    for (const char *block = json_first(blocks); block; block = json_next(block)) {
        if (json_is(json_get(block, "type"), "text"))
            text = json_get(block, "text");
    }
    return text;
}

void run_prompt(struct session *session, const char *request)
{
    struct turn turn = {.session = session, .request = request};
    const char *text = last_text(json_get(json_get(request, "params"), "prompt"));
    char *script = json_decode(text);

    session->cancelled = false;
    session_record_prompt(session, text);
    for (char *rest = script; rest && !turn.answered && !session->cancelled;) {
        run_step(&turn, trim(strsep(&rest, ";")));
        fflush(NULL);
    }
    if (!turn.answered)
        end_turn(&turn, session->cancelled ? "cancelled" : "end_turn");
    free(script);
}
