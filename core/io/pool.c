#include "io/pool.h"

#include "io/task.h"

enum { POOL_THREADS = 3 };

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
    mr_loop *loop;
    pthread_t threads[POOL_THREADS];
    int thread_count;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    mr_chain queue;
    bool ending;
} thread_pool;

static _Thread_local thread_pool loop_pool = {
    .mutex = PTHREAD_MUTEX_INITIALIZER,
    .changed = PTHREAD_COND_INITIALIZER,
};

static pool_work *next_work(thread_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    while (!pool->queue.first && !pool->ending)
        pthread_cond_wait(&pool->changed, &pool->mutex);
    mr_link *link = mr_chain_take(&pool->queue);
    pthread_mutex_unlock(&pool->mutex);
    return link ? MR_OWNER(link, pool_work, finished.link) : NULL;
}

static void *run_worker(void *arg)
{
    thread_pool *pool = arg;
    for (pool_work *work; (work = next_work(pool));) {
        mr_context_swap(work->context);
        work->outcome = mr_protect(work->job, work->arg);
        mr_loop_post(pool->loop, &work->finished);
    }
    return NULL;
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
    for (; pool->thread_count < POOL_THREADS; pool->thread_count++)
        MR_TRY(mr_thread_start(&pool->threads[pool->thread_count], run_worker, pool));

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
    while (!work.done)
        mr_wait_regardless();
    return work.outcome;
}

void mr_pool_end(void)
{
    thread_pool *pool = &loop_pool;
    pthread_mutex_lock(&pool->mutex);
    pool->ending = true;
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_broadcast(&pool->changed);
    while (pool->thread_count)
        pthread_join(pool->threads[--pool->thread_count], NULL);
}
