#include "io/pool.h"

#include "io/task.h"

/*
 * Three threads do while jobs are short. When long ones, such as removing a large tree, keep them
 * all and the queue stands still, a spare thread serves the queue until it is empty.
 */
enum { POOL_THREADS = 3, SPARE_THREADS = 64, STALL_MS = 20 };

typedef struct {
    mr_action finished; /* its link is first in the pool's queue, then in the loop's */
    mr_job job;
    void *arg;
    mr_task *task;
    mr_context *context;
    int outcome;
    bool done;
} pool_work;

typedef struct {
    pthread_t thread;
    struct thread_pool *pool; /* NULL unless there is a thread to join */
    bool is_working;          /* guarded by the pool's mutex */
} pool_thread;

typedef struct thread_pool {
    mr_loop *loop;
    pool_thread threads[POOL_THREADS + SPARE_THREADS];
    int job_count;  /* queued or running */
    mr_timer stall; /* runs while there are more of those than threads */

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    mr_chain queue;
    bool has_moved; /* a job has left the queue since the timer last ran out */
    bool ending;
} thread_pool;

static void check_for_stall(mr_action *action);

static _Thread_local thread_pool loop_pool = {
    .stall.action.run = check_for_stall,
    .mutex = PTHREAD_MUTEX_INITIALIZER,
    .changed = PTHREAD_COND_INITIALIZER,
};

/* NULL when the thread should end. A spare one does not wait for more. */
static pool_work *next_work(pool_thread *self)
{
    thread_pool *pool = self->pool;
    bool is_spare = self >= pool->threads + POOL_THREADS;
    pthread_mutex_lock(&pool->mutex);
    while (!pool->queue.first && !pool->ending && !is_spare)
        pthread_cond_wait(&pool->changed, &pool->mutex);
    mr_link *link = mr_chain_take(&pool->queue);
    self->is_working = link;
    pool->has_moved = true;
    pthread_mutex_unlock(&pool->mutex);
    return link ? MR_OWNER(link, pool_work, finished.link) : NULL;
}

static void *serve_queue(void *arg)
{
    pool_thread *self = arg;
    for (pool_work *work; (work = next_work(self));) {
        mr_context_swap(work->context);
        work->outcome = mr_protect(work->job, work->arg);
        mr_loop_post(self->pool->loop, &work->finished);
    }
    return NULL;
}

static void join_thread(pool_thread *thread)
{
    if (thread->pool)
        pthread_join(thread->thread, NULL);
    thread->pool = NULL;
}

static int start_thread(void *arg)
{
    pool_thread *thread = arg;
    join_thread(thread);
    *thread = (pool_thread){.pool = &loop_pool, .is_working = true};
    int code = mr_thread_start(&thread->thread, serve_queue, thread);
    if (code)
        *thread = (pool_thread){0};
    return code;
}

static void check_for_stall(mr_action *action)
{
    thread_pool *pool = MR_OWNER(action, thread_pool, stall.action);
    pool_thread *spare = pool->threads + POOL_THREADS, *end = spare + SPARE_THREADS;
    pthread_mutex_lock(&pool->mutex);
    bool has_stalled = pool->queue.first && !pool->has_moved;
    pool->has_moved = false;
    while (spare < end && spare->is_working)
        spare++;
    pthread_mutex_unlock(&pool->mutex);
    if (has_stalled && spare < end)
        mr_enter(start_thread, spare, NULL); /* if none can start, the queue only waits longer */
    if (pool->job_count > POOL_THREADS)
        mr_timer_start(&pool->stall, mr_now() + STALL_MS);
}

static void work_finished(mr_action *action)
{
    pool_work *work = MR_OWNER(action, pool_work, finished);
    work->done = true;
    mr_task_wake(work->task);
}

int mr_offload(mr_job job, void *arg)
{
    thread_pool *pool = &loop_pool;
    MR_TRY(mr_task_check());
    if (!pool->loop)
        pool->loop = mr_loop_current();
    for (int i = 0; i < POOL_THREADS; i++)
        if (!pool->threads[i].pool)
            MR_TRY(start_thread(&pool->threads[i]));

    pool_work work = {
        .finished.run = work_finished,
        .job = job,
        .arg = arg,
        .task = mr_task_current(),
        .context = mr_context_current(),
    };
    pthread_mutex_lock(&pool->mutex);
    mr_chain_append(&pool->queue, &work.finished.link);
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_signal(&pool->changed);
    if (++pool->job_count > POOL_THREADS && !pool->stall.action.link.chain)
        mr_timer_start(&pool->stall, mr_now() + STALL_MS);
    while (!work.done)
        mr_wait_regardless();
    pool->job_count--;
    return work.outcome;
}

void mr_pool_end(void)
{
    thread_pool *pool = &loop_pool;
    pthread_mutex_lock(&pool->mutex);
    pool->ending = true;
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_broadcast(&pool->changed);
    for (size_t i = 0; i < MR_COUNT(pool->threads); i++)
        join_thread(&pool->threads[i]);
    mr_unlink(&pool->stall.action.link);
}
