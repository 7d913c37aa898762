/*
 * Tasks: straight-line code that waits without holding a thread. All run on the loop's thread, one
 * at a time, so shared state changes only while a task waits.
 *
 * Every wait fails, with MOOR_CANCELLED, MOOR_CLOSED or MOOR_DEADLINE, once its task is cancelled
 * or past its deadline. Every wait may also return early, so callers wait in a loop.
 */
#ifndef MR_IO_TASK_H
#define MR_IO_TASK_H

#include "io/loop.h"

typedef struct mr_task mr_task;

/*
 * Starts a task that nobody waits for. `done`, which may be NULL, is run by the loop with the
 * failure (or NULL) once the job's scope has ended. Returns NULL if memory runs out.
 */
mr_task *mr_task_start(mr_job job, void *arg, void (*done)(void *arg, const mr_failure *failure));

/* Starts a child task, which is cancelled and waited for when the current scope ends. */
mr_task *mr_task_fork(mr_job job, void *arg);

/* The same, but what the job allocates lasts until then too, so that it can leave results. */
mr_task *mr_task_fork_keeping(mr_job job, void *arg);

/* For a child. Its end wakes its parent. */
bool mr_task_ended(const mr_task *task);

/* Waits for a child, and fails as it did. */
int mr_task_join(mr_task *task);

/* `code` is what its waits fail with from now on. */
void mr_task_cancel(mr_task *task, int code);

mr_task *mr_task_current(void);
void mr_task_wake(mr_task *task);

/* Fails if the task should stop. */
int mr_task_check(void);

/* Waits to be woken, or for the time `until` (of mr_now(), or MR_NEVER). */
int mr_wait(int64_t until);

/* Waits to be woken, whatever happens: for work that still uses the task's memory. */
void mr_wait_regardless(void);

int mr_sleep(int64_t milliseconds);

/* Lets the other tasks and the loop have a turn. */
int mr_yield(void);

/* Until the current scope ends, waits fail with MOOR_DEADLINE after the time `due`. */
void mr_deadline(int64_t due);

/* Runs clean-up that may wait, even in a cancelled task, for a while. The failure is kept. */
void mr_clean_up(mr_job job, void *arg);

/*
 * Runs, in the current scope, work that cannot be undone without its outcome. Once begun it ignores
 * a cancel and the deadline, as clean-up does, and has a time limit only once the client closes.
 */
int mr_see_through(mr_job job, void *arg);

/* Whether it is inside either of those. */
bool mr_task_is_cleaning_up(const mr_task *task);

/* The current task's, for io/retry.h. It passes to tasks that it starts, and that wait for it. */
typedef struct {
    int64_t since, known_until;
} mr_outage;

mr_outage *mr_task_outage(void);

/* Wakes the tasks that wait for some state to change. Zeroed, it is ready for use. */
typedef struct {
    mr_chain waiters;
    uint64_t count; /* of raises, to tell whether one came while you were busy */
} mr_signal;

void mr_signal_raise(mr_signal *signal);
int mr_signal_wait(mr_signal *signal, int64_t until);

/* Lets one task at a time through, in order. Zeroed, it is unlocked. */
typedef struct {
    mr_chain waiters;
    bool held;
} mr_mutex;

/* Holds it until the current scope ends. */
int mr_mutex_lock(mr_mutex *mutex);

/* Cancels every task but the current one with MOOR_CLOSED, and returns whether any is left. */
bool mr_tasks_cancel_all(void);

/* For the loop. */
void mr_tasks_begin(void);
void mr_tasks_end(void);

#endif
