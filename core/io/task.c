#include "io/task.h"

#include <stdlib.h>

#include "io/fibre.h"

enum { SPARE_TASKS = 16, CLEAN_UP_MS = 15000, NOTABLE_WAIT_MS = 1000 };

struct mr_task {
    mr_fibre fibre;
    mr_context context;
    mr_link link;     /* among the live or the spare */
    mr_action resume; /* in the loop's queue while it is ready to run */
    mr_timer timer;

    mr_job job; /* NULL tells a spare task to end */
    void *arg;
    void (*done)(void *arg, const mr_failure *failure);
    mr_task *parent;

    int64_t deadline;
    mr_outage outage;
    int cancelled;
    int shields;
    int outcome;
    bool ended;
};

static _Thread_local struct {
    mr_fibre fibre;
    mr_task *running;
    mr_chain live, spare;
    int spare_count;
} scheduler;

/* A fibre runs one job after another, since a new stack costs more than most jobs. */
static void task_main(void)
{
    mr_task *task = scheduler.running;
    mr_fibre_arrive(&scheduler.fibre);
    while (task->job) {
        task->outcome = mr_scoped(task->job, task->arg);
        task->ended = true;
        mr_fibre_switch(&task->fibre, &scheduler.fibre, false);
    }
    mr_fibre_switch(&task->fibre, &scheduler.fibre, true);
}

static void switch_to(mr_task *task)
{
    mr_task *outer = scheduler.running;
    mr_context *context = mr_context_swap(&task->context);
    scheduler.running = task;
    mr_fibre_switch(&scheduler.fibre, &task->fibre, false);
    scheduler.running = outer;
    mr_context_swap(context);
}

static void destroy_spare(void)
{
    mr_task *task = MR_OWNER(mr_chain_take(&scheduler.spare), mr_task, link);
    scheduler.spare_count--;
    task->job = NULL;
    switch_to(task);
    mr_fibre_destroy(&task->fibre);
    free(task);
}

static void retire(mr_task *task)
{
    mr_chain_insert(&scheduler.spare, NULL, &task->link);
    scheduler.spare_count++;
}

static void resume_task(mr_action *action)
{
    mr_task *task = MR_OWNER(action, mr_task, resume);
    switch_to(task);
    if (task->ended) {
        mr_unlink(&task->resume.link);
        mr_unlink(&task->link);
        if (task->parent) {
            mr_task_wake(task->parent);
            return;
        }
        if (task->done)
            task->done(task->arg, task->outcome ? &task->context.failure : NULL);
        retire(task);
    }
    while (scheduler.spare_count > SPARE_TASKS)
        destroy_spare();
}

static void timer_expired(mr_action *action)
{
    mr_task_wake(MR_OWNER(action, mr_task, timer.action));
}

static mr_task *take_task(void)
{
    if (scheduler.spare.first) {
        scheduler.spare_count--;
        return MR_OWNER(mr_chain_take(&scheduler.spare), mr_task, link);
    }
    mr_task *task = calloc(1, sizeof *task);
    if (!task || !mr_fibre_create(&task->fibre, task_main)) {
        free(task);
        return NULL;
    }
    task->resume.run = resume_task;
    task->timer.action.run = timer_expired;
    return task;
}

mr_task *mr_task_start(mr_job job, void *arg, void (*done)(void *arg, const mr_failure *failure))
{
    mr_task *task = take_task();
    if (!task)
        return NULL;
    task->job = job;
    task->arg = arg;
    task->done = done;
    task->parent = NULL;
    task->deadline = MR_NEVER;
    task->outage = scheduler.running ? scheduler.running->outage : (mr_outage){0};
    task->cancelled = 0;
    task->ended = false;
    mr_chain_append(&scheduler.live, &task->link);
    mr_task_wake(task);
    return task;
}

static void reap_child(void *child)
{
    mr_task *task = child;
    mr_task_cancel(task, MOOR_CANCELLED);
    while (!task->ended)
        mr_wait_regardless();
    retire(task);
}

mr_task *mr_task_fork(mr_job job, void *arg)
{
    mr_task *task = mr_task_start(job, arg, NULL);
    if (!task)
        mr_out_of_memory();
    task->parent = scheduler.running;
    mr_defer(reap_child, task);
    return task;
}

/* It has an arena of its own, since it and its parent may allocate on two threads of the pool. */
typedef struct {
    mr_job job;
    void *arg;
    mr_arena *arena;
} keeping_job;

static int run_keeping(void *arg)
{
    keeping_job *keeping = arg;
    MR_WITHIN(&keeping->arena);
    return keeping->job(keeping->arg);
}

static void free_kept(void *keeping)
{
    mr_arena_free(((keeping_job *)keeping)->arena);
}

mr_task *mr_task_fork_keeping(mr_job job, void *arg)
{
    keeping_job *keeping = MR_NEW(keeping_job);
    *keeping = (keeping_job){job, arg};
    mr_defer(free_kept, keeping);
    return mr_task_fork(run_keeping, keeping);
}

bool mr_task_ended(const mr_task *task)
{
    return task->ended;
}

int mr_task_join(mr_task *task)
{
    while (!task->ended)
        MR_TRY(mr_wait(MR_NEVER));
    if (!task->outcome)
        return 0;
    if (mr_now() < task->outage.known_until)
        scheduler.running->outage = task->outage;
    return mr_fail_as(&task->context.failure);
}

void mr_task_cancel(mr_task *task, int code)
{
    if (task->cancelled)
        return;
    task->cancelled = code;
    mr_task_wake(task);
}

mr_task *mr_task_current(void)
{
    return scheduler.running;
}

void mr_task_wake(mr_task *task)
{
    if (!task->ended)
        mr_loop_soon(&task->resume);
}

int mr_task_check(void)
{
    const mr_task *task = scheduler.running;
    if (task->cancelled == MOOR_CLOSED && !task->shields)
        return mr_fail(MOOR_CLOSED, "the client is closed");
    if (task->cancelled && !task->shields)
        return mr_fail(MOOR_CANCELLED, "the call was cancelled");
    if (task->deadline != MR_NEVER && task->deadline <= mr_now())
        return mr_fail(MOOR_DEADLINE, "the deadline passed");
    return 0;
}

void mr_wait_regardless(void)
{
    mr_fibre_switch(&scheduler.running->fibre, &scheduler.fibre, false);
}

int mr_wait(int64_t until)
{
    mr_task *task = scheduler.running;
    MR_TRY(mr_task_check());
    until = MR_MIN(until, task->deadline);
    if (until != MR_NEVER)
        mr_timer_start(&task->timer, until);
    mr_wait_regardless();
    mr_unlink(&task->timer.action.link);
    return mr_task_check();
}

int mr_sleep(int64_t milliseconds)
{
    for (int64_t until = mr_now() + milliseconds; mr_now() < until;)
        MR_TRY(mr_wait(until));
    return 0;
}

int mr_yield(void)
{
    return mr_wait(0);
}

static void restore_deadline(void *saved)
{
    scheduler.running->deadline = *(int64_t *)saved;
}

void mr_deadline(int64_t due)
{
    mr_task *task = scheduler.running;
    if (due >= task->deadline)
        return;
    mr_defer(restore_deadline, mr_memdup(&task->deadline, sizeof task->deadline));
    task->deadline = due;
}

static int run_shielded(int (*run)(mr_job, void *), mr_job job, void *arg, int64_t until)
{
    mr_task *task = scheduler.running;
    int64_t deadline = task->deadline;
    task->deadline = until;
    task->shields++;
    int code = run(job, arg);
    task->shields--;
    task->deadline = deadline;
    return code;
}

void mr_clean_up(mr_job job, void *arg)
{
    mr_failure failure = *mr_failed();
    run_shielded(mr_scoped, job, arg, mr_now() + CLEAN_UP_MS);
    *mr_failed() = failure;
}

int mr_see_through(mr_job job, void *arg)
{
    MR_TRY(mr_task_check());
    return run_shielded(mr_protect, job, arg, MR_NEVER);
}

bool mr_task_is_cleaning_up(const mr_task *task)
{
    return task->shields;
}

mr_outage *mr_task_outage(void)
{
    return &scheduler.running->outage;
}

typedef struct {
    mr_link link;
    mr_task *task;
    int64_t since; /* for a mutex */
} task_waiter;

static void wake_first(mr_chain *waiters)
{
    mr_task_wake(MR_OWNER(mr_chain_take(waiters), task_waiter, link)->task);
}

void mr_signal_raise(mr_signal *signal)
{
    signal->count++;
    while (signal->waiters.first)
        wake_first(&signal->waiters);
}

int mr_signal_wait(mr_signal *signal, int64_t until)
{
    task_waiter waiter = {.task = scheduler.running};
    mr_chain_append(&signal->waiters, &waiter.link);
    int code = mr_wait(until);
    mr_unlink(&waiter.link);
    return code;
}

/* Waiting for a task that meets an outage is waiting for that outage, and uses up the same time. */
static void pass_on_outage(const mr_chain *waiters)
{
    const mr_outage *met = &scheduler.running->outage;
    int64_t now = mr_now();
    for (mr_link *link = waiters->first; link && now < met->known_until; link = link->next) {
        const task_waiter *waiter = MR_OWNER(link, task_waiter, link);
        mr_outage *own = &waiter->task->outage;
        int64_t since = MR_MAX(met->since, waiter->since);
        if (now - since >= NOTABLE_WAIT_MS)
            *own = (mr_outage){waiter->since < own->known_until ? MR_MIN(own->since, since) : since,
                               met->known_until};
    }
}

/* The mutex passes straight to the first waiter, which learns so by being out of the chain. */
static void unlock_mutex(void *held)
{
    mr_mutex *mutex = held;
    mutex->held = mutex->waiters.first;
    if (!mutex->held)
        return;
    pass_on_outage(&mutex->waiters);
    wake_first(&mutex->waiters);
}

int mr_mutex_lock(mr_mutex *mutex)
{
    task_waiter waiter = {.task = scheduler.running, .since = mutex->held ? mr_now() : 0};
    int code = 0;
    if (mutex->held)
        mr_chain_append(&mutex->waiters, &waiter.link);
    while (waiter.link.chain && !code)
        code = mr_wait(MR_NEVER);
    if (waiter.link.chain) {
        mr_unlink(&waiter.link);
        return code;
    }
    mutex->held = true;
    mr_defer(unlock_mutex, mutex);
    return code;
}

void mr_tasks_begin(void)
{
    mr_fibre_adopt(&scheduler.fibre);
}

static void close_task(mr_task *task)
{
    mr_task_cancel(task, MOOR_CLOSED);
    if (task->shields && task->deadline == MR_NEVER) {
        task->deadline = mr_now() + CLEAN_UP_MS;
        mr_task_wake(task);
    }
}

bool mr_tasks_cancel_all(void)
{
    bool any = false;
    for (mr_link *link = scheduler.live.first; link; link = link->next) {
        mr_task *task = MR_OWNER(link, mr_task, link);
        if (task != scheduler.running) {
            close_task(task);
            any = true;
        }
    }
    return any;
}

void mr_tasks_end(void)
{
    while (scheduler.spare.first)
        destroy_spare();
}
