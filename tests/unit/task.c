#include "io/pool.h"
#include "io/retry.h"
#include "support.h"

static int wait_for_ever(void *ended)
{
    int code;
    while (!(code = mr_wait(MR_NEVER)))
        continue;
    *(int *)ended = code;
    return code;
}

TASK_TEST(task, a_child_is_cancelled_and_waited_for_when_its_scope_ends)
{
    int started = 0, unstarted = 0;
    {
        MR_SCOPE;
        mr_task_fork(wait_for_ever, &started);
        MR_TRY(mr_yield());
        mr_task_fork(wait_for_ever, &unstarted);
    }
    CHECK(started == MOOR_CANCELLED && unstarted == MOOR_CANCELLED);
    return 0;
}

static int ended_by_the_loop;

static int start_and_leave(void *unused)
{
    (void)unused;
    CHECK(mr_task_start(wait_for_ever, &ended_by_the_loop, NULL));
    return 0;
}

Test(task, stopping_the_loop_ends_every_task)
{
    run_in_task(start_and_leave, NULL);
    cr_assert(ended_by_the_loop == MOOR_CLOSED);
}

TASK_TEST(task, the_soonest_deadline_holds_until_its_scope_ends)
{
    {
        MR_SCOPE;
        mr_deadline(mr_now() + 10);
        mr_deadline(mr_now() + 600000);
        CHECK_FAILS(mr_sleep(600000), MOOR_DEADLINE, "deadline");
        CHECK(mr_failed()->retryable);
    }
    return mr_sleep(1);
}

static int wait_and_fail(void *finished)
{
    *(bool *)finished = mr_sleep(5) == 0;
    return mr_fail(MOOR_IO, "a failure of the clean-up");
}

static int clean_up_after_cancel(void *finished)
{
    int code = mr_sleep(600000);
    mr_clean_up(wait_and_fail, finished);
    return code;
}

TASK_TEST(task, clean_up_waits_in_a_cancelled_task_and_keeps_its_failure)
{
    bool finished = false;
    mr_task *task = mr_task_fork(clean_up_after_cancel, &finished);
    mr_task_cancel(task, MOOR_CANCELLED);
    CHECK_FAILS(mr_task_join(task), MOOR_CANCELLED, "cancelled");
    CHECK(finished);
    return 0;
}

static mr_mutex mutex;
static char order[8];

static int pass_through(void *name)
{
    MR_TRY(mr_mutex_lock(&mutex));
    order[strlen(order)] = *(char *)name;
    return mr_yield();
}

TASK_TEST(task, a_mutex_is_fair_and_survives_cancelled_waiters)
{
    mr_arena **outer = mr_scope_here();
    mr_task *tasks[4];
    {
        MR_SCOPE;
        MR_TRY(mr_mutex_lock(&mutex));
        MR_WITHIN(outer);
        for (int i = 0; i < 4; i++)
            tasks[i] = mr_task_fork(pass_through, &"abcd"[i]);
        MR_TRY(mr_yield());
        mr_task_cancel(tasks[2], MOOR_CANCELLED);
        CHECK_FAILS(mr_task_join(tasks[2]), MOOR_CANCELLED, "");
    }
    /* The first has been handed the mutex, but has not run yet. */
    mr_task_cancel(tasks[0], MOOR_CANCELLED);
    MR_TRY(mr_task_join(tasks[3]));
    CHECK_TEXT(order, "bd");
    CHECK(!mutex.held);
    return 0;
}

static int64_t last_due;

static int wake_in_order(void *arg)
{
    int64_t due = *(int64_t *)arg;
    MR_TRY(mr_wait(due));
    CHECK(due >= last_due);
    last_due = due;
    return 0;
}

TASK_TEST(task, timers_fire_in_order)
{
    static int64_t dues[100];
    mr_task *tasks[MR_COUNT(dues)];
    unsigned seed = 1;
    /* All are in the past, so that the order does not depend on the machine's load. */
    for (size_t i = 0; i < MR_COUNT(dues); i++) {
        dues[i] = rand_r(&seed) % 50;
        tasks[i] = mr_task_fork(wake_in_order, &dues[i]);
    }
    for (size_t i = 0; i < MR_COUNT(dues); i++)
        MR_TRY(mr_task_join(tasks[i]));
    return 0;
}

static int fail_elsewhere(void *text)
{
    *(const char **)text = mr_strdup(mr_loop_current() ? "on the loop" : "on the pool");
    return mr_fail(MOOR_IO, "as the task would");
}

static int offload_once(void *unused)
{
    (void)unused;
    const char *text;
    CHECK_FAILS(mr_offload(fail_elsewhere, (void *)&text), MOOR_IO, "as the task would");
    CHECK_TEXT(text, "on the pool");
    return 0;
}

TASK_TEST(task, many_tasks_share_the_pool)
{
    mr_task *tasks[200];
    for (size_t i = 0; i < MR_COUNT(tasks); i++)
        tasks[i] = mr_task_fork(offload_once, NULL);
    for (size_t i = 0; i < MR_COUNT(tasks); i++)
        MR_TRY(mr_task_join(tasks[i]));
    return 0;
}

TASK_TEST(task, a_pause_doubles_up_to_its_longest)
{
    const int64_t usual[] = {100, 200, 400, 800, 1000};
    for (int tries = 1; tries < 100; tries++) {
        int64_t pause = mr_backoff(tries, 100, 1000), middle = usual[MR_MIN(tries - 1, 4)];
        CHECK(pause >= middle * 3 / 4 && pause <= middle * 5 / 4);
    }
    return 0;
}
