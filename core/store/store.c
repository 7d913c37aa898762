#include "store/driver.h"

#include <sodium.h>

#include "io/fd.h"
#include "io/pool.h"
#include "store/postgres/postgres.h"
#include "store/sqlite/sqlite.h"

enum { BUSY_PATIENCE_MS = 30000, HURRIED_PATIENCE_MS = 500, BUSY_PAUSE_MS = 10 };
enum { REPEATED_WITHIN_MS = 3000 };
enum { SCAN_PAGE = 256, FEW_ROWS = 8 };

typedef enum { CALL_OPEN, CALL_COMMIT, CALL_READ, CALL_GET, CALL_LIST, CALL_CHANGES } driver_method;

typedef struct {
    const moor_store_driver *driver;
    driver_method method;
    const void *args;
    void *result;
} driver_call;

static int call_method(void *arg)
{
    const driver_call *call = arg;
    const moor_store_driver *driver = call->driver;
    switch (call->method) {
    case CALL_OPEN:
        return mr_sqlite_open(driver->self);
    case CALL_COMMIT:
        return driver->commit(driver->self, call->args);
    case CALL_READ:
        return driver->read(driver->self, call->args, call->result);
    case CALL_GET:
        return driver->get(driver->self, call->args, call->result);
    case CALL_LIST:
        return driver->list(driver->self, call->args, call->result);
    default:
        return driver->changes(driver->self, call->result);
    }
}

/* A reader waits for no lock, and a few rows take less time than the way to the pool and back. */
static bool is_brief(const driver_call *call)
{
    if (call->method == CALL_READ)
        return ((const moor_log_query *)call->args)->limit <= FEW_ROWS;
    return call->method == CALL_GET || call->method == CALL_CHANGES;
}

static int run_alone(mr_store *store, driver_call *call)
{
    mr_arena **results = mr_scope_here();
    MR_SCOPE;
    MR_TRY(mr_mutex_lock(&store->mutex));
    MR_WITHIN(results);
    if (!is_brief(call))
        return mr_offload(call_method, call);
    MR_TRY(mr_task_check());
    return call_method(call);
}

void mr_store_hurry_on(mr_store *store, const atomic_bool *flag)
{
    store->is_hurried = flag;
}

/* All calls count from the same moment, so that a row of clean-ups does not wait once each. */
static int64_t time_locked(mr_store *store)
{
    int64_t now = mr_now();
    if (now > store->locked_until + HURRIED_PATIENCE_MS)
        store->locked_since = now;
    store->locked_until = now;
    return now - store->locked_since;
}

static int run_on_file(mr_store *store, driver_call *call)
{
    for (int64_t limit = mr_now() + BUSY_PATIENCE_MS;;) {
        int code = run_alone(store, call);
        if (!code && call->method == CALL_COMMIT)
            store->locked_until = 0;
        if (code != MOOR_UNAVAILABLE || mr_now() >= limit)
            return code;
        if (time_locked(store) >= HURRIED_PATIENCE_MS && store->is_hurried && *store->is_hurried)
            return mr_no_retry(code); /* or a session's task would wait all the same */
        MR_TRY(mr_sleep(1 + randombytes_uniform(BUSY_PAUSE_MS)));
    }
}

static int run_call(mr_store *store, driver_method method, const void *args, void *result)
{
    driver_call call = {store->driver, method, args, result};
    if (store->sort == MR_STORE_FILE)
        return run_on_file(store, &call);
    if (store->sort == MR_STORE_MEMORY)
        MR_TRY(mr_yield());
    /* No lock: a host's driver may call back into the library while its call is open. */
    return call_method(&call);
}

static int64_t time_unanswered(const mr_store_calls *calls, int64_t now)
{
    return calls->open || now < calls->retry_until ? now - calls->since : 0;
}

int64_t mr_store_waited(const mr_store *store)
{
    int64_t now = mr_now();
    return MR_MAX(time_unanswered(&store->commits, now), time_unanswered(&store->reads, now));
}

static void close_call(void *calls)
{
    ((mr_store_calls *)calls)->open--;
}

static int call_driver(mr_store *store, driver_method method, const void *args, void *result)
{
    mr_store_calls *calls = method == CALL_COMMIT ? &store->commits : &store->reads;
    mr_arena **results = mr_scope_here();
    MR_SCOPE;
    int64_t now = mr_now();
    calls->since = now - time_unanswered(calls, now);
    calls->open++;
    mr_defer(close_call, calls);
    MR_WITHIN(results);
    int code = run_call(store, method, args, result);
    if (code == MOOR_UNAVAILABLE)
        calls->retry_until = mr_now() + REPEATED_WITHIN_MS;
    else if (code != MOOR_CANCELLED && code != MOOR_DEADLINE)
        *calls = (mr_store_calls){calls->open, mr_now()};
    return code;
}

/* Only the scheme is quoted, because the rest may hold a password. */
static int refuse_url(const char *url)
{
    static const char remedy[] = "use sqlite:PATH, postgresql://HOST/DATABASE or memory:";
    int length = (int)strspn(url, "abcdefghijklmnopqrstuvwxyz0123456789+");
    if (url[length] != ':' || mr_contains(MOOR_LIST("sqlite", "memory", "postgresql", "postgres"),
                                          mr_memdup(url, (size_t)length)))
        return mr_fail(MOOR_INVALID, "the store's URL is not valid; %s", remedy);
    return mr_fail(MOOR_UNSUPPORTED, "there is no store for \"%.*s:\" URLs; %s", length, url,
                   remedy);
}

static int open_built_in(mr_store *store, const char *url, const char *home)
{
    if (mr_after(url, "postgresql://") || mr_after(url, "postgres://")) {
        store->sort = MR_STORE_POSTGRES;
        return mr_postgres_open(url, &store->driver);
    }
    const char *path = mr_after(url, "sqlite:");
    if (!url) {
        MR_TRY(mr_make_folders(home));
        path = mr_format("%s/store.db", home);
    } else if (path ? !*path : !mr_equal(url, "memory:")) {
        return refuse_url(url);
    }
    store->sort = path ? MR_STORE_FILE : MR_STORE_MEMORY;
    store->driver = mr_sqlite_driver(path);
    return call_driver(store, CALL_OPEN, NULL, NULL);
}

int mr_store_open(const char *url, const char *home, const moor_store_driver *driver,
                  mr_store **out)
{
    mr_store *store = MR_NEW(mr_store);
    if (driver)
        *store = (mr_store){mr_copy(&mr_store_driver_type, driver), MR_STORE_PLUGIN};
    else
        MR_TRY(open_built_in(store, url, home));
    *out = store;
    return 0;
}

int mr_store_refuse(const moor_record_write *write)
{
    return mr_fail(MOOR_CONFLICT, "the record of %s \"%s\" has changed", write->kind, write->id);
}

int mr_store_commit(mr_store *store, const moor_commit *commit)
{
    return call_driver(store, CALL_COMMIT, commit, NULL);
}

int mr_store_read(mr_store *store, const char *log, int64_t after, int64_t limit,
                  const moor_log_entry *const **entries)
{
    static const moor_log_entry *const none[] = {NULL};
    moor_log_page page = {sizeof page};
    if (limit > 0)
        MR_TRY(call_driver(store, CALL_READ, MOOR_INIT(moor_log_query, log, after, limit), &page));
    *entries = page.entries ? page.entries : none;

    /* Readers go on from the last number that they saw, so a wrong one would make them spin. */
    MR_EACH (const moor_log_entry, entry, *entries)
        if (entry->seq != ++after)
            return mr_fail(MOOR_STORE,
                           "the store gave entry %lld of the log \"%s\" in place of %lld",
                           (long long)entry->seq, log, (long long)after);
    return 0;
}

int mr_store_get(mr_store *store, const char *kind, const char *id, moor_record *record)
{
    *record = (moor_record){sizeof *record};
    MR_TRY(call_driver(store, CALL_GET, MOOR_INIT(moor_record_key, kind, id), record));
    record->id = mr_strdup(id);
    return 0;
}

static int visit_record(const mr_store_scan *scan, const moor_record *record)
{
    MR_SCOPE;
    return scan->visit(record, scan->arg);
}

/* Drivers list what follows an id, so the record whose id is the prefix itself is asked for. */
static int visit_prefix_itself(mr_store *store, const mr_store_scan *scan)
{
    MR_SCOPE;
    moor_record record;
    MR_TRY(mr_store_get(store, scan->kind, scan->prefix, &record));
    return record.version ? visit_record(scan, &record) : 0;
}

static int visit_page(mr_store *store, const mr_store_scan *scan, mr_buf *cursor)
{
    MR_SCOPE;
    moor_record_page page = {sizeof page};
    MR_TRY(call_driver(store, CALL_LIST,
                       MOOR_INIT(moor_record_query, scan->kind, cursor->data, SCAN_PAGE), &page));
    MR_EACH (const moor_record, record, page.records) {
        if (strcmp(record->id, cursor->data) <= 0)
            return mr_fail(MOOR_STORE, "the store listed \"%s\" after \"%s\", not in byte order",
                           record->id, cursor->data);
        if (scan->prefix && !mr_after(record->id, scan->prefix))
            return MR_SCAN_STOP;
        MR_TRY(visit_record(scan, record));
        mr_buf_set(cursor, mr_text(record->id));
    }
    return mr_length(page.records) ? 0 : MR_SCAN_STOP;
}

int mr_store_each(mr_store *store, const mr_store_scan *scan)
{
    MR_SCOPE;
    const char *after = scan->after ? scan->after : "";
    bool from_prefix = scan->prefix && strcmp(after, scan->prefix) < 0;
    mr_buf *cursor = mr_buf_new();
    mr_buf_puts(cursor, from_prefix ? scan->prefix : after);

    int code = from_prefix ? visit_prefix_itself(store, scan) : 0;
    while (!code)
        code = visit_page(store, scan, cursor);
    return code == MR_SCAN_STOP ? 0 : code;
}

int mr_store_now(mr_store *store, int64_t *now)
{
    moor_clock clock = {sizeof clock, mr_wall_time()};
    if (store->driver->clock)
        MR_TRY(store->driver->clock(store->driver->self, &clock));
    *now = clock.now;
    return 0;
}

int mr_store_changes(mr_store *store, moor_changes *changes)
{
    *changes = (moor_changes){sizeof *changes};
    return run_call(store, CALL_CHANGES, NULL, changes); /* it may wait for news */
}
