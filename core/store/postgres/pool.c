#include "store/postgres/pool.h"

/* A server that has never answered is more likely misspelt than restarting. */
enum { OPEN_PATIENCE_MS = 2000, OUTAGE_PATIENCE_MS = 30000 };

static void close_slots(void *arg)
{
    const mr_pg_pool *pool = arg;
    for (int i = 0; i < pool->server.connections; i++)
        mr_pg_close(&pool->slots[i].link);
}

int mr_pg_pool_open(mr_pg_pool *pool, const char *url)
{
    MR_TRY(mr_pg_server_parse(url, &pool->server));
    pool->host = mr_random_id();
    pool->slots = mr_alloc((size_t)pool->server.connections * sizeof *pool->slots);
    for (int i = 0; i < pool->server.connections; i++)
        pool->slots[i] = (mr_pg_slot){{&pool->server}, pool};
    mr_defer(close_slots, pool);

    int failures = 0;
    for (int64_t limit = mr_now() + OPEN_PATIENCE_MS;;) {
        int code = mr_pg_enter_schema(&pool->slots->link, true);
        if (code != MOOR_UNAVAILABLE || mr_now() >= limit)
            return code;
        MR_TRY(mr_pg_back_off(&failures));
    }
}

/* The first, so that a quiet host keeps to one connection. */
static mr_pg_slot *free_slot(const mr_pg_pool *pool)
{
    for (int i = 0; i < pool->server.connections; i++)
        if (!pool->slots[i].taken)
            return &pool->slots[i];
    return NULL;
}

static void release_slot(void *arg)
{
    mr_pg_slot *slot = arg;
    slot->taken = false;
    mr_signal_raise(&slot->pool->freed);
}

int mr_pg_pool_take(mr_pg_pool *pool, mr_pg_slot **slot)
{
    mr_arena **holder = mr_scope_here();
    MR_SCOPE;
    MR_TRY(mr_task_check());
    MR_TRY(mr_mutex_lock(&pool->queue));
    while (!(*slot = free_slot(pool)))
        MR_TRY(mr_signal_wait(&pool->freed, MR_NEVER));
    (*slot)->taken = true;
    MR_WITHIN(holder);
    mr_defer(release_slot, *slot);
    return 0;
}

static int attempt_query(mr_pg_link *link, const mr_pg_query *query, mr_pg_rows *rows)
{
    if (!link->conn)
        MR_TRY(mr_pg_enter_schema(link, false));
    return mr_pg_run(link, query, rows);
}

int mr_pg_persist(mr_pg_slot *slot, const mr_pg_query *query, mr_pg_rows *rows)
{
    mr_pg_pool *pool = slot->pool;
    int failures = 0;
    int64_t limit = MR_NEVER;
    int code;
    while ((code = attempt_query(&slot->link, query, rows)) == MOOR_UNAVAILABLE) {
        mr_pg_close(&slot->link);
        /* From the first failure, since this host may have been frozen during the attempt. */
        limit = MR_MIN(limit, mr_now() + OUTAGE_PATIENCE_MS);
        /* Those who queued behind a call that gave up try once, or each would wait as long. */
        if (mr_now() >= limit || (pool->gave_up && pool->queue.held)) {
            pool->gave_up = true;
            return code;
        }
        MR_TRY(mr_pg_back_off(&failures));
    }
    pool->gave_up &= code != 0;
    return code;
}
