/* Long jobs on the pool, such as destroying a large sandbox, hold up nothing else. */
#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

#include "io/fd.h"
#include "io/pool.h"
#include "store/store.h"
#include "support.h"

typedef struct {
    atomic_bool released;
    atomic_int ended;
} long_jobs;

/* It gives up after ten seconds, so that a pool which waits for it fails and does not hang. */
static int work_until_released(void *arg)
{
    long_jobs *jobs = arg;
    for (int i = 0; i < 10000 && !jobs->released; i++)
        usleep(1000);
    jobs->ended++;
    return 0;
}

static int offload_long_job(void *jobs)
{
    return mr_offload(work_until_released, jobs);
}

static int count_threads(void)
{
    MR_SCOPE;
    int count = 0;
    for (DIR *threads = mr_open_folder(AT_FDCWD, "/proc/self/task"); mr_next_name(threads);)
        count++;
    return count;
}

TASK_TEST(pool, long_jobs_hold_up_no_commit_and_leave_no_threads)
{
    mr_store *store;
    MR_TRY(mr_store_open(NULL, scratch_folder(), NULL, &store));
    int threads = count_threads();
    for (size_t count = 3; count <= 6; count += 3) {
        long_jobs jobs = {0};
        mr_task *tasks[6];
        for (size_t i = 0; i < count; i++)
            tasks[i] = mr_task_fork(offload_long_job, &jobs);
        MR_TRY(mr_sleep(1));
        const moor_record_write *writes[] = {MOOR_INIT(moor_record_write, .kind = "note",
                                                       .id = mr_random_id(), .version = 1,
                                                       .data = "{}"),
                                             NULL};
        int code = mr_store_commit(store, &(moor_commit){.writes = writes}), ended = jobs.ended;
        jobs.released = true;
        for (size_t i = 0; i < count; i++)
            MR_TRY(mr_task_join(tasks[i]));
        CHECK(code == 0 && ended == 0);
        while (count_threads() > threads)
            MR_TRY(mr_sleep(1));
    }
    return 0;
}
