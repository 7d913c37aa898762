/* Sessions whose agents have exited, so that each has a journal for the reaper to clear away. */
#include <stddef.h>

#include "bench.h"

static void add_stopped_session(moor_sandbox *sandbox)
{
    moor_session *session = open_session(sandbox);
    moor_turn *turn;
    moor_result *result;
    must(moor_session_prompt(session, "crash 0", NULL, &turn));
    must(moor_turn_result(turn, NULL, &result));
    moor_result_free(result);
    moor_turn_close(turn);
    moor_session_close(session);
}

static int count_session(const moor_session_info *info, void *count)
{
    (void)info;
    ++*(long *)count;
    return 0;
}

static int count_pruned(const moor_reaping *reaping, void *count)
{
    *(long *)count += reaping->action == MOOR_REAP_ACTION_PRUNED;
    return 0;
}

void bench_reap(long count, char **args)
{
    (void)args;
    moor_sandbox *sandbox = open_sandbox(open_client(NULL));
    for (long i = 0; i < count; i++)
        add_stopped_session(sandbox);

    moor_client *stranger;
    long listed = 0, pruned = 0;
    must(moor_client_open(NULL, &stranger));
    cost start = cost_so_far();
    must(moor_client_sessions(stranger, count_session, &listed, NULL));
    double listing = cost_since(start).wall;
    start = cost_so_far();
    must(moor_client_reap(stranger, count_pruned, &pruned, NULL));
    double reaping = cost_since(start).wall;
    moor_client_close(stranger);

    report("count", (double)(listed == count ? pruned : listed));
    report("listing", listing);
    report("reaping", reaping);
    report("ratio", reaping / listing);
}
