#include "store/postgres/pool.h"
#include "store/postgres/postgres.h"

enum {
    GATHER_MS = 5,        /* between reports, so that a busy store's news comes in batches */
    PING_EVERY_MS = 5000, /* a connection that died in silence would just seem quiet */
    POOLED_POLL_MS = 200,
};

typedef struct {
    mr_pg_pool *pool;
    mr_postgres_hearer hear;
    void *arg;
    mr_pg_link link;
    bool wanted;
    int failures;
    int64_t next_ping;
} news_listener;

static void take_notifications(const news_listener *listener, moor_changes *changes)
{
    const mr_libpq *pq = &listener->pool->server.pq;
    mr_list *logs = mr_list_new();
    for (pg_notification *news; (news = pq->notifies(listener->link.conn));) {
        mr_defer(pq->freemem, news);
        if (mr_after(news->payload, listener->pool->host))
            continue;
        const char *space = strchr(news->payload, ' ');
        if (space)
            mr_list_add(logs, space + 1);
        else
            changes->any = true;
    }
    changes->logs = mr_items(logs);
}

static int report_news(news_listener *listener)
{
    MR_SCOPE;
    moor_changes changes = {sizeof changes};
    MR_TRY(mr_sleep(GATHER_MS));
    MR_TRY(mr_pg_receive(&listener->link, listener->next_ping));
    if (mr_now() >= listener->next_ping) {
        MR_TRY(mr_pg_script(&listener->link, "SELECT", &(mr_pg_rows){0}));
        listener->next_ping = mr_now() + PING_EVERY_MS;
        listener->failures = 0;
    }
    take_notifications(listener, &changes);
    listener->wanted = listener->hear(&changes, listener->arg);
    return 0;
}

static void report_doubt(news_listener *listener)
{
    listener->wanted = listener->hear(MOOR_INIT(moor_changes, .any = true), listener->arg);
}

/* A pooler may pass on no notifications. The server's snapshot differs after any commit. */
static int poll_for_commits(news_listener *listener)
{
    for (mr_buf *seen = mr_buf_new(); listener->wanted;) {
        MR_SCOPE;
        mr_pg_rows rows = {0};
        MR_TRY(mr_pg_script(&listener->link, "SELECT txid_current_snapshot()", &rows));
        const char *snapshot = mr_pg_text_at(&rows, 0, 0).data;
        moor_changes changes = {sizeof changes, .any = !mr_equal(snapshot, seen->data)};
        mr_buf_set(seen, mr_text(snapshot));
        listener->failures = 0;
        listener->wanted = listener->hear(&changes, listener->arg);
        MR_TRY(mr_sleep(POOLED_POLL_MS));
    }
    return 0;
}

static void close_listener(void *link)
{
    mr_pg_close(link);
}

static int listen_until_lost(void *arg)
{
    news_listener *listener = arg;
    mr_defer(close_listener, &listener->link);
    MR_TRY(mr_pg_enter_schema(&listener->link, false));
    if (listener->link.pooled)
        return poll_for_commits(listener);
    MR_TRY(mr_pg_script(&listener->link, mr_format("LISTEN \"%s\"", listener->pool->server.schema),
                        &(mr_pg_rows){0}));
    listener->next_ping = 0;
    for (report_doubt(listener); listener->wanted;)
        MR_TRY(report_news(listener));
    return 0;
}

int mr_postgres_listen(void *self, mr_postgres_hearer hear, void *arg)
{
    mr_pg_pool *pool = self;
    news_listener listener = {pool, hear, arg, {&pool->server}, .wanted = true};
    /* While it cannot listen, the watchers look for themselves, and meet the store's error. */
    while (listener.wanted && mr_scoped(listen_until_lost, &listener)) {
        MR_TRY(mr_pg_back_off(&listener.failures));
        report_doubt(&listener);
    }
    return 0;
}
