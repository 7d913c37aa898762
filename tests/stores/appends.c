/* Appends events to a store, as a host does, and prints the seconds that it took. See bench.py. */
#include <err.h>
#include <semaphore.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "store/store.h"

static struct {
    const char *url, *message;
    long events, batch;
    mr_action start;
    sem_t done;
} job;

static int append_batch(mr_store *store, int64_t version)
{
    MR_SCOPE;
    mr_list *entries = mr_list_new();
    for (long i = 1; i <= job.batch; i++) {
        moor_log_entry *entry = MR_NEW(moor_log_entry);
        *entry = (moor_log_entry){sizeof *entry, version * job.batch + i, mr_wall_time(), 1, "turn",
                                  job.message,   strlen(job.message)};
        mr_list_add(entries, entry);
    }
    const moor_record_write *writes[] = {
        MOOR_INIT(moor_record_write, "bench", "log", version, version + 1, job.message), NULL};
    return mr_store_commit(store, MOOR_INIT(moor_commit, writes, "log", mr_items(entries)));
}

static int append_all(void *unused)
{
    (void)unused;
    mr_store *store = NULL;
    MR_TRY(mr_store_open(job.url, NULL, NULL, &store));
    int64_t began = mr_now();
    for (int64_t version = 0; version < job.events / job.batch; version++)
        MR_TRY(append_batch(store, version));
    printf("%.3f\n", (double)(mr_now() - began) / 1000);
    return 0;
}

static void finish(void *unused, const mr_failure *failure)
{
    (void)unused;
    if (failure)
        errx(1, "%s", failure->message);
    sem_post(&job.done);
}

static void start_task(mr_action *action)
{
    (void)action;
    if (!mr_task_start(append_all, NULL, finish))
        errx(1, "out of memory");
}

static int run_loop(void *unused)
{
    (void)unused;
    mr_loop *loop = NULL;
    MR_TRY(mr_loop_start(&loop));
    job.start.run = start_task;
    mr_loop_post(loop, &job.start);
    sem_wait(&job.done);
    mr_loop_stop(loop);
    mr_loop_free(loop);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 5 || (job.batch = strtol(argv[3], NULL, 10)) < 1)
        errx(2, "usage: bench-appends URL EVENTS BATCH MESSAGE");
    job.url = argv[1];
    job.events = strtol(argv[2], NULL, 10);
    job.message = argv[4];
    if (sodium_init() < 0 || sem_init(&job.done, 0, 0) < 0)
        errx(1, "cannot start");
    return mr_enter(run_loop, NULL, NULL);
}
