/* Moorage through its blocking C calls, with its defaults: bubblewrap and SQLite. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench.h"

enum { ATTACHES = 21 };

static moor_client *own_client;
static moor_sandbox *own_sandbox;

static void clean_up(void)
{
    if (own_sandbox && !getenv("SANDBOX"))
        moor_error_free(moor_sandbox_destroy(own_sandbox, NULL));
    moor_sandbox_close(own_sandbox);
    moor_client_close(own_client);
}

moor_client *open_client(const char *store)
{
    must(moor_client_open(MOOR_INIT(moor_client_options, .store = store), &own_client));
    atexit(clean_up);
    return own_client;
}

moor_sandbox *open_sandbox(moor_client *client)
{
    const moor_mount *mounts[] = {
        MOOR_INIT(moor_mount, .host = getenv("AGENT"), .path = "/opt/agent"), NULL};
    /* A thousand sessions in one sandbox are more than the default allows. */
    const moor_sandbox_options *options =
        MOOR_INIT(moor_sandbox_options, .mounts = mounts, .max_processes = 16384);
    const char *given = getenv("SANDBOX");
    must(given ? moor_client_sandbox(client, given, NULL, &own_sandbox)
               : moor_client_create_sandbox(client, options, &own_sandbox));
    return own_sandbox;
}

moor_session *open_session(moor_sandbox *sandbox)
{
    moor_session *session;
    must(moor_sandbox_create_session(
        sandbox, MOOR_INIT(moor_session_options, .agent_command = "exec /opt/agent"), &session));
    return session;
}

/* A text starts with its index, and a tool call has two events. */
static int count_in_order(const moor_event *event, void *arg)
{
    long *count = arg;
    if ((event->text_size && strtol(event->text, NULL, 10) != (*count)++) ||
        (event->tool_call && strtol(event->tool_call->id, NULL, 10) != (*count)++ / 2))
        errx(1, "event %ld is missing", *count - 1);
    return 0;
}

static long burst(moor_session *session, const char *step, long count)
{
    char prompt[32];
    snprintf(prompt, sizeof prompt, "%s %ld", step, count);
    moor_turn *turn;
    long seen = 0;
    must(moor_session_prompt(session, prompt, NULL, &turn));
    must(moor_turn_events(turn, count_in_order, &seen, NULL));
    moor_turn_close(turn);
    return seen;
}

static void time_burst(const char *step, long count, const char *store)
{
    moor_session *session = open_session(open_sandbox(open_client(store)));
    cost start = cost_so_far();
    long seen = burst(session, step, count);
    report_each(cost_since(start), seen);
    moor_session_close(session);
}

void bench_events(long count, char **store)
{
    time_burst("burst", count, *store);
}

void bench_tools(long count, char **store)
{
    time_burst("tools", count, *store);
}

static cost start_sandbox(void *client)
{
    const moor_sandbox_options *options = MOOR_INIT(moor_sandbox_options, .image = getenv("IMAGE"));
    cost start = cost_so_far();
    must(moor_client_create_sandbox(client, options, &own_sandbox));
    exec_true(own_sandbox);
    cost taken = cost_since(start);
    must(moor_sandbox_destroy(own_sandbox, NULL));
    moor_sandbox_close(own_sandbox);
    own_sandbox = NULL;
    return taken;
}

void bench_start(long count, char **args)
{
    (void)args;
    repeat(count, start_sandbox, open_client(NULL));
}

/* With a new client, which knows nothing of the session. */
static cost attach_and_prompt(void *id)
{
    moor_client *client;
    moor_session *session;
    cost start = cost_so_far();
    must(moor_client_open(NULL, &client));
    must(moor_client_attach(client, id, NULL, &session));
    take_turn(session);
    cost taken = cost_since(start);
    moor_session_close(session);
    moor_client_close(client);
    return taken;
}

void bench_attach(long events, char **args)
{
    (void)args;
    moor_session *session = open_session(open_sandbox(open_client(NULL)));
    long seen = burst(session, "burst", events);
    repeat(ATTACHES, attach_and_prompt, (void *)moor_session_id(session));
    report("count", (double)seen);
    moor_session_close(session);
}

/* Both copy ../source into the sandbox, and from there to `copy`. */
static void copy_through(cost *in, cost *out)
{
    moor_sandbox *sandbox = open_sandbox(open_client(NULL));
    warm_memory();
    cost start = cost_so_far();
    must(moor_sandbox_upload(sandbox, "../source", "copy", NULL, NULL));
    *in = cost_since(start);
    warm_memory();
    start = cost_so_far();
    must(moor_sandbox_download(sandbox, "copy", "copy", NULL, NULL));
    *out = cost_since(start);
}

void bench_upload(long count, char **args)
{
    (void)args;
    cost in, out;
    copy_through(&in, &out);
    report_each(in, count);
}

void bench_download(long count, char **args)
{
    (void)args;
    cost in, out;
    copy_through(&in, &out);
    report_each(out, count);
}
