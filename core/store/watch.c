/* News of other hosts' commits. One task gathers it for as long as anything watches the store. */
#include "base/table.h"
#include "store/driver.h"
#include "store/postgres/postgres.h"

enum {
    ASK_EVERY_MS = 20,    /* a driver that has `changes` */
    ASSUME_EVERY_MS = 100 /* one that has not; and any, once there has long been no news */
};

/*
 * Two clients may share one driver of the host's. It cannot tell them apart, so one may take the
 * news that the other needs. Now and then, everything is assumed to have changed.
 */
enum { DOUBT_EVERY_MS = 500 };

typedef struct {
    mr_link link;
    const char *log;
    bool *stale;
    mr_signal *signal;
} log_watch;

/* `changed` has the names of logs, or is NULL for all. It needs no memory. */
static void alarm_logs(const mr_store *store, const mr_table *changed)
{
    for (mr_link *link = store->watches.first; link; link = link->next) {
        log_watch *watch = MR_OWNER(link, log_watch, link);
        if (!changed || mr_table_get(changed, watch->log)) {
            *watch->stale = true;
            mr_signal_raise(watch->signal);
        }
    }
}

static void alarm_watches(const mr_store *store, const moor_changes *changes)
{
    if (changes->any)
        alarm_logs(store, NULL);
    if (changes->any || !mr_length(changes->logs))
        return;
    MR_SCOPE;
    mr_table *changed = mr_table_new();
    MR_EACH (const char, log, changes->logs)
        mr_table_set(changed, log, changed);
    alarm_logs(store, changed);
}

typedef struct {
    mr_store *store;
    bool doubt;
    int64_t last_news;
} store_poll;

static int ask_for_changes(void *arg)
{
    store_poll *poll = arg;
    moor_changes changes;
    MR_TRY(mr_store_changes(poll->store, &changes));
    if (changes.any || mr_length(changes.logs))
        poll->last_news = mr_now();
    changes.any |= poll->doubt;
    alarm_watches(poll->store, &changes);
    return 0;
}

static int64_t next_pause(const store_poll *poll)
{
    int64_t pause = ASK_EVERY_MS + (mr_now() - poll->last_news) / 50;
    return poll->store->driver->changes ? MR_MIN(pause, ASSUME_EVERY_MS) : ASSUME_EVERY_MS;
}

static int poll_store(void *arg)
{
    mr_store *store = arg;
    bool asks = store->driver->changes;
    /* The first answer is doubted too: a driver may only start to listen when it is first asked. */
    int64_t next_doubt = 0;
    store_poll poll = {store, .last_news = mr_now()};
    int code;
    while (!(code = mr_sleep(next_pause(&poll))) && store->watches.first) {
        poll.doubt = mr_now() >= next_doubt;
        if (poll.doubt)
            next_doubt = store->sort == MR_STORE_PLUGIN ? mr_now() + DOUBT_EVERY_MS : MR_NEVER;
        /* If the store is failing, the watchers meet its error when they look. */
        if (!asks || mr_scoped(ask_for_changes, &poll))
            alarm_logs(store, NULL);
    }
    return code;
}

static bool hear_changes(const moor_changes *changes, void *arg)
{
    const mr_store *store = arg;
    alarm_watches(store, changes);
    return store->watches.first;
}

static int listen_to_store(void *arg)
{
    mr_store *store = arg;
    return mr_postgres_listen(store->driver->self, hear_changes, store);
}

/* Nobody else would start it again for the watches that there are. */
static int gather_news(void *arg)
{
    mr_store *store = arg;
    mr_job gather = store->sort == MR_STORE_POSTGRES ? listen_to_store : poll_store;
    while (mr_scoped(gather, store) && !mr_sleep(ASSUME_EVERY_MS))
        alarm_logs(store, NULL);
    store->polling = false;
    return 0;
}

static void end_watch(void *watch)
{
    mr_unlink(&((log_watch *)watch)->link);
}

void mr_store_watch(mr_store *store, const char *log, bool *stale, mr_signal *signal)
{
    if (store->sort == MR_STORE_MEMORY)
        return;
    log_watch *watch = MR_NEW(log_watch);
    *watch = (log_watch){.log = mr_strdup(log), .stale = stale, .signal = signal};
    mr_defer(end_watch, watch);
    if (!store->polling && !mr_task_start(gather_news, store, NULL))
        mr_out_of_memory();
    store->polling = true;
    mr_chain_append(&store->watches, &watch->link);
}
