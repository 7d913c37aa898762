#include "store/driver.h"

#include <sodium.h>

#include "io/fd.h"
#include "io/pool.h"
#include "store/postgres/postgres.h"
#include "store/sqlite/sqlite.h"

enum { BUSY_PATIENCE_MS = 30000, HURRIED_PATIENCE_MS = 500, BUSY_PAUSE_MS = 10 };
enum { SCAN_PAGE = 256, FEW_ROWS = 8 };

typedef struct {
    const moor_store_driver *driver;
    const void *args;
    void *result;
} driver_call;

static int call_commit(void *arg)
{
    const driver_call *call = arg;
    return call->driver->commit(call->driver->self, call->args);
}

static int call_read(void *arg)
{
    const driver_call *call = arg;
    return call->driver->read(call->driver->self, call->args, call->result);
}

static int call_get(void *arg)
{
    const driver_call *call = arg;
    return call->driver->get(call->driver->self, call->args, call->result);
}

static int call_list(void *arg)
{
    const driver_call *call = arg;
    return call->driver->list(call->driver->self, call->args, call->result);
}

static int call_changes(void *arg)
{
    const driver_call *call = arg;
    return call->driver->changes(call->driver->self, call->result);
}

/* A reader waits for no lock, and a few rows take less time than the way to the pool and back. */
static bool is_brief(mr_job job, const driver_call *call)
{
    if (job == call_read)
        return ((const moor_log_query *)call->args)->limit <= FEW_ROWS;
    return job == call_get || job == call_changes;
}

static int run_alone(mr_store *store, mr_job job, void *arg)
{
    mr_arena **results = mr_scope_here();
    MR_SCOPE;
    MR_TRY(mr_mutex_lock(&store->mutex));
    MR_WITHIN(results);
    if (!is_brief(job, arg))
        return mr_offload(job, arg);
    MR_TRY(mr_task_check());
    return job(arg);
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

static int run_on_file(mr_store *store, mr_job job, void *arg)
{
    for (int64_t limit = mr_now() + BUSY_PATIENCE_MS;;) {
        int code = run_alone(store, job, arg);
        if (!code && job == call_commit)
            store->locked_until = 0;
        if (code != MOOR_UNAVAILABLE || mr_now() >= limit)
            return code;
        if (time_locked(store) >= HURRIED_PATIENCE_MS && store->is_hurried && *store->is_hurried) {
            mr_failed()->retryable = false; /* or a session's driver would wait all the same */
            return code;
        }
        MR_TRY(mr_sleep(1 + randombytes_uniform(BUSY_PAUSE_MS)));
    }
}

static int run_on_store(mr_store *store, mr_job job, void *arg)
{
    /* No lock: a host's driver may call back into the library while its call is open. */
    if (store->sort == MR_STORE_PLUGIN || store->sort == MR_STORE_POSTGRES)
        return job(arg);
    if (store->sort == MR_STORE_MEMORY) {
        MR_TRY(mr_yield());
        return job(arg);
    }
    return run_on_file(store, job, arg);
}

static int call_driver(mr_store *store, mr_job method, const void *args, void *result)
{
    return run_on_store(store, method, &(driver_call){store->driver, args, result});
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
    return run_on_store(store, mr_sqlite_open, store->driver->self);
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
    return call_driver(store, call_commit, commit, NULL);
}

int mr_store_read(mr_store *store, const char *log, int64_t after, int64_t limit,
                  const moor_log_entry *const **entries)
{
    static const moor_log_entry *const none[] = {NULL};
    moor_log_page page = {sizeof page};
    if (limit > 0)
        MR_TRY(call_driver(store, call_read, MOOR_INIT(moor_log_query, log, after, limit), &page));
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
    MR_TRY(call_driver(store, call_get, MOOR_INIT(moor_record_key, kind, id), record));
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
    MR_TRY(call_driver(store, call_list,
                       MOOR_INIT(moor_record_query, scan->kind, cursor->data, SCAN_PAGE), &page));
    MR_EACH (const moor_record, record, page.records) {
        if (strcmp(record->id, cursor->data) <= 0)
            return mr_fail(MOOR_STORE, "the store listed \"%s\" after \"%s\", not in byte order",
                           record->id, cursor->data);
        if (scan->prefix && !mr_after(record->id, scan->prefix))
            return MR_SCAN_STOP;
        MR_TRY(visit_record(scan, record));
        mr_buf_resize(cursor, 0);
        mr_buf_puts(cursor, record->id);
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
    return call_driver(store, call_changes, NULL, changes);
}
