/* Many sessions in one host, each with a live agent and a listener that follows its events. */
#include <err.h>
#include <moorage/async.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "bench.h"

/* Long enough for an idle session to look at its agent once. */
enum { IDLE_SECONDS = 6 };

/* The sandbox's processes, their proportional memory in KiB, and their CPU time in ticks. */
static const char census[] =
    "cat /proc/[0-9]*/smaps_rollup /proc/[0-9]*/stat 2>/dev/null | awk -v own=$$ '"
    "$1 == \"Pss:\" { kib += $2 } $2 ~ /^\\(/ && $6 != own { count++; ticks += $14 + $15 }"
    "END { print count, kib, ticks }'";

typedef struct {
    double processes, memory, cpu;
} sandbox_side;

static sandbox_side look_inside(moor_sandbox *sandbox)
{
    moor_exec_result *result;
    must(moor_sandbox_exec(sandbox, MOOR_LIST("sh", "-c", census), NULL, &result));
    char *rest;
    sandbox_side side = {.processes = strtod(result->out, &rest)};
    side.memory = strtod(rest, &rest) * 1024;
    side.cpu = strtod(rest, NULL) / (double)sysconf(_SC_CLK_TCK);
    moor_exec_result_free(result);
    return side;
}

/* Returns once a listener has had the end of a turn. */
static void await_turn_end(moor_client *client)
{
    for (bool ended = false; !ended;) {
        moor_message *message;
        while (!(message = moor_receive(client)))
            poll(&(struct pollfd){.fd = moor_client_fd(client), .events = POLLIN}, 1, -1);
        if (message->kind != MOOR_MESSAGE_ITEMS)
            errx(1, "a listener stopped: %s", message->json);
        ended = strstr(message->json, "\"status\":\"completed\"");
        moor_message_free(message);
    }
}

static void add_session(moor_client *client, moor_sandbox *sandbox, long number)
{
    moor_session *session = open_session(sandbox);
    char call[256];
    int size = snprintf(call, sizeof call, "{\"self\":{\"id\":\"%s\"},\"follow\":true}",
                        moor_session_id(session));
    must(moor_submit(client, (uint64_t)number, "session.events", call, (size_t)size, NULL, 0));
    must(moor_session_prompt(session, "burst 500", NULL, NULL));
    await_turn_end(client);
    moor_session_close(session);
}

void bench_sessions(long count, char **args)
{
    (void)args;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    /* The first pays for what any number of them share. */
    moor_client *client = open_client(NULL);
    moor_sandbox *sandbox = open_sandbox(client);
    add_session(client, sandbox, 0);
    long memory = own_status("RssAnon"), threads = own_status("Threads"), live = 0;
    sandbox_side first = look_inside(sandbox);

    cost start = cost_so_far();
    while (live < count)
        add_session(client, sandbox, ++live);
    report_each(cost_since(start), live);
    report("memory", (double)(own_status("RssAnon") - memory) * 1024 / (double)live);
    report("threads", (double)(own_status("Threads") - threads));

    sandbox_side before = look_inside(sandbox);
    start = cost_so_far();
    sleep(IDLE_SECONDS);
    cost idle = cost_since(start);
    report("idle", idle.cpu / idle.wall);
    report("sandbox_idle", (look_inside(sandbox).cpu - before.cpu) / idle.wall);
    report("sandbox_memory", (before.memory - first.memory) / (double)live);
    report("sandbox_processes", (before.processes - first.processes) / (double)live);
}
