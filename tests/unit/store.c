#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>

#include "api/checks/checks.h"
#include "io/fd.h"
#include "store/driver.h"
#include "store/sqlite/sqlite.h"
#include "support.h"

static const char *scratch_path(void)
{
    return mr_format("%s/store.db", scratch_folder());
}

static int open_file(const char *path, mr_store **store)
{
    return mr_store_open(mr_format("sqlite:%s", path), NULL, NULL, store);
}

static int create_record(mr_store *store, const char *id)
{
    const moor_record_write *writes[] = {MOOR_INIT(moor_record_write, "k", id, 0, 1, "x"), NULL};
    return mr_store_commit(store, &(moor_commit){.writes = writes, .log = "log"});
}

static void close_connection(void *connection)
{
    sqlite3_close(connection);
}

/* As another program would, on a connection that lasts as long as the scope. */
static int run_sql(const char *path, const char *sql)
{
    sqlite3 *connection;
    CHECK(sqlite3_open(path, &connection) == SQLITE_OK);
    mr_defer(close_connection, connection);
    CHECK(sqlite3_exec(connection, sql, NULL, NULL, NULL) == SQLITE_OK);
    return 0;
}

static int note_failure(const moor_check *check, void *failures)
{
    if (!check->ok)
        mr_buf_printf(failures, "%s: %s\n", check->name, check->detail);
    return 0;
}

static const char *failed_checks(mr_store *store)
{
    mr_buf *failures = mr_buf_new();
    if (mr_client_check_store(&(mr_client){.store = store}, note_failure, failures))
        return mr_failed()->message;
    return failures->data;
}

TASK_TEST(store, memory_passes_the_checks)
{
    mr_store *store;
    MR_TRY(mr_store_open("memory:", NULL, NULL, &store));
    CHECK_TEXT(failed_checks(store), "");
    return 0;
}

TASK_TEST(store, a_file_passes_the_checks_which_leave_nothing)
{
    const char *path = scratch_path();
    mr_store *store;
    MR_TRY(open_file(path, &store));
    CHECK_TEXT(failed_checks(store), "");
    return run_sql(path,
                   "CREATE TEMP TABLE remains (count CHECK (count = 0));"
                   "INSERT INTO remains SELECT count(*) FROM records UNION "
                   "SELECT count(*) FROM logs UNION SELECT count(*) FROM entries");
}

/* Drivers as a host might write them: the memory store, with one method gone wrong. */
static moor_store_driver sound;

static int make_sound_driver(void)
{
    sound = *mr_sqlite_driver(NULL);
    return mr_sqlite_open(sound.self);
}

static int commit_piecemeal(void *self, const moor_commit *commit)
{
    MR_EACH (const moor_record_write, write, commit->writes)
        MR_TRY(
            sound.commit(self, &(moor_commit){.writes = (const moor_record_write *[]){write, 0}}));
    moor_commit rest = *commit;
    rest.writes = NULL;
    return sound.commit(self, &rest);
}

static int commit_without_dropping(void *self, const moor_commit *commit)
{
    moor_commit kept = *commit;
    kept.drop_log = false;
    return sound.commit(self, &kept);
}

/* It looks, waits, and then writes over whatever is there by then. */
static int commit_without_locking(void *self, const moor_commit *commit)
{
    if (mr_length(commit->writes) != 1)
        return sound.commit(self, commit);
    moor_record_write write = *commit->writes[0];
    moor_record_key key = {.kind = write.kind, .id = write.id};
    moor_record before = {0}, after = {0};
    MR_TRY(sound.get(self, &key, &before));
    if (before.version != write.expected)
        return mr_fail(MOOR_CONFLICT, "stale");
    MR_TRY(mr_yield());
    MR_TRY(sound.get(self, &key, &after));
    moor_commit forced = {.writes = (const moor_record_write *[]){&write, NULL}};
    write.expected = after.version;
    return sound.commit(self, after.version == before.version ? commit : &forced);
}

static int read_without_limit(void *self, const moor_log_query *query, moor_log_page *page)
{
    return sound.read(self, MOOR_INIT(moor_log_query, query->log, query->after, 9999), page);
}

static int read_from_the_start(void *self, const moor_log_query *query, moor_log_page *page)
{
    return sound.read(self, MOOR_INIT(moor_log_query, query->log, 0, query->limit), page);
}

static int get_small_versions(void *self, const moor_record_key *key, moor_record *record)
{
    MR_TRY(sound.get(self, key, record));
    record->version = (int32_t)record->version;
    return 0;
}

static int list_from_the_start(void *self, const moor_record_query *query, moor_record_page *page)
{
    return sound.list(self, MOOR_INIT(moor_record_query, query->kind, "", query->limit), page);
}

static int clock_in_seconds(void *self, moor_clock *clock)
{
    (void)self;
    clock->now = mr_wall_time() / 1000;
    return 0;
}

#define CAUGHT(method, fault, words)                                                               \
    TASK_TEST(store, the_checks_catch_##fault)                                                     \
    {                                                                                              \
        MR_TRY(make_sound_driver());                                                               \
        moor_store_driver broken = sound;                                                          \
        broken.method = fault;                                                                     \
        mr_store *store;                                                                           \
        MR_TRY(mr_store_open(NULL, NULL, &broken, &store));                                        \
        CHECK(strstr(failed_checks(store), words));                                                \
        return 0;                                                                                  \
    }

CAUGHT(commit, commit_piecemeal, "changes nothing: after a commit that failed")
CAUGHT(commit, commit_without_dropping, "a dropped log is gone")
CAUGHT(commit, commit_without_locking, "a commit that lost a race succeeded")
CAUGHT(read, read_without_limit, "a read of at most 77 entries gave 1000")
CAUGHT(read, read_from_the_start, "gave entry 1 of the log")
CAUGHT(get, get_small_versions, "has version 1, not 4503599627370497")
CAUGHT(list, list_from_the_start, "not in byte order")
CAUGHT(clock, clock_in_seconds, "is not milliseconds")

TASK_TEST(store, a_bad_url_is_refused_without_its_password)
{
    mr_store *store;
    CHECK_FAILS(mr_store_open("mysql://me:hunter2@db/x", NULL, NULL, &store), MOOR_UNSUPPORTED,
                "\"mysql:\"");
    CHECK(!strstr(mr_failed()->message, "hunter2"));
    MR_EACH (const char, url, MOOR_LIST("password=hunter2", "sqlite:", "memory:x", "store.db")) {
        CHECK_FAILS(mr_store_open(url, NULL, NULL, &store), MOOR_INVALID, "sqlite:PATH");
        CHECK(!strstr(mr_failed()->message, "hunter2"));
    }
    CHECK_FAILS(open_file(mr_format("%s/no/x.db", scratch_folder()), &store), MOOR_NOT_FOUND,
                "no/x.db");
    return 0;
}

TASK_TEST(store, the_default_is_private_and_lasts)
{
    const char *home = mr_format("%s/new/home", scratch_folder());
    mr_store *store;
    {
        MR_SCOPE;
        MR_TRY(mr_store_open(NULL, home, NULL, &store));
        MR_TRY(create_record(store, "a"));
        MR_EACH (const char, name, MOOR_LIST("", "store.db", "store.db-wal", "store.db-shm")) {
            struct stat file;
            CHECK(stat(mr_format("%s/%s", home, name), &file) == 0 && !(file.st_mode & 077));
        }
    }
    MR_TRY(mr_store_open(NULL, home, NULL, &store));
    CHECK_FAILS(create_record(store, "a"), MOOR_CONFLICT, "\"a\"");
    return 0;
}

static int check_refused(const char *path, const char *words)
{
    mr_bytes before, after;
    MR_TRY(mr_read_file(path, 1 << 20, &before));
    {
        MR_SCOPE;
        mr_store *store;
        CHECK_FAILS(open_file(path, &store), MOOR_STORE, words);
        CHECK(strstr(mr_failed()->message, path));
    }
    MR_TRY(mr_read_file(path, 1 << 20, &after));
    CHECK_TEXT(mr_sha256(after), mr_sha256(before));
    return 0;
}

TASK_TEST(store, what_is_not_ours_is_refused_and_left_alone)
{
    const char *foreign = scratch_path(), *newer = scratch_path(), *text = scratch_path();
    {
        MR_SCOPE;
        mr_store *store;
        MR_TRY(run_sql(foreign, "CREATE TABLE recipes (name)"));
        MR_TRY(open_file(newer, &store));
        MR_TRY(run_sql(newer, "PRAGMA user_version = 99"));
    }
    FILE *file = fopen(text, "w");
    CHECK(file && fputs("my notes\n", file) >= 0 && fclose(file) == 0);

    MR_TRY(check_refused(foreign, "another program's"));
    MR_TRY(check_refused(newer, "newer Moorage"));
    return check_refused(text, "not a SQLite database");
}

static int open_and_write(void *path)
{
    mr_store *store;
    MR_TRY(open_file(path, &store));
    return create_record(store, mr_random_id());
}

static int note_id(const moor_record *record, void *ids)
{
    mr_buf_printf(ids, "%s ", record->id);
    return mr_equal(record->id, "stop") ? MR_SCAN_STOP : 0;
}

static const char *scan(mr_store *store, const char *prefix, const char *after)
{
    mr_buf *ids = mr_buf_new();
    return mr_store_each(store, &(mr_store_scan){"k", prefix, after, note_id, ids}) ? NULL
                                                                                    : ids->data;
}

TASK_TEST(store, hosts_may_create_it_at_the_same_moment)
{
    for (int round = 0; round < 10; round++) {
        MR_SCOPE;
        const char *path = scratch_path();
        mr_task *hosts[6];
        for (size_t i = 0; i < MR_COUNT(hosts); i++)
            hosts[i] = mr_task_fork(open_and_write, (void *)path);
        for (size_t i = 0; i < MR_COUNT(hosts); i++)
            MR_TRY(mr_task_join(hosts[i]));
        mr_store *store;
        MR_TRY(open_file(path, &store));
        CHECK(mr_split(mr_text(scan(store, NULL, NULL)), ' ')->count == MR_COUNT(hosts));
    }
    return 0;
}

TASK_TEST(store, a_locked_file_is_waited_for_until_the_deadline)
{
    const char *path = scratch_path();
    mr_store *store;
    MR_TRY(open_file(path, &store));
    {
        MR_SCOPE;
        MR_TRY(run_sql(path, "BEGIN IMMEDIATE"));
        mr_deadline(mr_now() + 300);
        CHECK_FAILS(create_record(store, "a"), MOOR_DEADLINE, "");
    }
    return create_record(store, "a");
}

TASK_TEST(store, scans_keep_to_their_prefix)
{
    mr_store *store;
    MR_TRY(mr_store_open("memory:", NULL, NULL, &store));
    MR_EACH (const char, id, MOOR_LIST("a", "b", "b/1", "b/2", "c", "stop", "z"))
        MR_TRY(create_record(store, id));
    CHECK_TEXT(scan(store, "b", NULL), "b b/1 b/2 ");
    CHECK_TEXT(scan(store, "b/", "a"), "b/1 b/2 ");
    CHECK_TEXT(scan(store, "b", "b/1"), "b/2 ");
    CHECK_TEXT(scan(store, "d", NULL), "");
    CHECK_TEXT(scan(store, NULL, "b/2"), "c stop ");
    return 0;
}

TASK_TEST(store, a_page_is_bounded_but_never_empty)
{
    enum { SIZE = 2 << 20 };
    const char *text = memset(mr_alloc(SIZE + 1), 'x', SIZE);
    const moor_log_entry *entries[] = {&(moor_log_entry){.seq = 1, .message = text, SIZE},
                                       &(moor_log_entry){.seq = 2, .message = text, SIZE}, NULL};
    const moor_log_entry *const *page;
    mr_store *store;
    MR_TRY(mr_store_open("memory:", NULL, NULL, &store));
    MR_TRY(mr_store_commit(store, &(moor_commit){.log = "log", .entries = entries}));
    MR_TRY(mr_store_read(store, "log", 0, 100, &page));
    CHECK(mr_length(page) == 1 && page[0]->message_size == SIZE);
    CHECK_FAILS(mr_store_commit(store, &(moor_commit){.log = "log", .entries = entries}),
                MOOR_CONFLICT, "already");
    return 0;
}

static int watch_commits(mr_store *watcher, mr_store *writer)
{
    bool stale;
    mr_signal signal = {0};
    MR_SCOPE;
    mr_store_watch(watcher, "log", &stale, &signal);
    mr_deadline(mr_now() + 20000);
    for (int i = 0; i < 3; i++) {
        stale = false;
        MR_TRY(create_record(writer, mr_random_id()));
        while (!stale)
            MR_TRY(mr_signal_wait(&signal, MR_NEVER));
    }
    return 0;
}

static int check_watch(mr_store *watcher, mr_store *writer)
{
    int code = watch_commits(watcher, writer);
    /* As a client does when it closes: no task may outlive a store. */
    while (mr_tasks_cancel_all())
        MR_TRY(mr_sleep(1));
    return code;
}

TASK_TEST(store, a_watch_hears_of_another_connection)
{
    const char *path = scratch_path();
    mr_store *watcher, *writer;
    MR_TRY(open_file(path, &watcher));
    MR_TRY(open_file(path, &writer));
    MR_TRY(check_watch(watcher, writer));
    return check_watch(writer, watcher);
}

static int check_news(mr_store *store, bool any, const char *const *logs)
{
    moor_changes changes;
    MR_TRY(mr_store_changes(store, &changes));
    CHECK(changes.any == any);
    CHECK(any || mr_equal(mr_join(changes.logs, " "), mr_join(logs, " ")));
    return 0;
}

TASK_TEST(store, the_news_names_only_the_logs_that_others_changed)
{
    const char *path = scratch_path();
    mr_store *reader, *writer;
    MR_TRY(open_file(path, &reader));
    MR_TRY(open_file(path, &writer));
    MR_TRY(mr_store_commit(reader, &(moor_commit){.log = "own"}));
    MR_TRY(mr_store_commit(writer, &(moor_commit){.log = "first"}));
    MR_TRY(mr_store_commit(writer, &(moor_commit){.log = "second"}));
    MR_TRY(check_news(reader, false, MOOR_LIST("first", "second")));
    MR_TRY(check_news(reader, false, NULL));

    /* More than is kept. */
    for (int i = 0; i < 1100; i++)
        MR_TRY(mr_store_commit(writer, &(moor_commit){.log = "first"}));
    MR_TRY(check_news(reader, true, NULL));
    return check_news(reader, false, NULL);
}

TASK_TEST(store, clients_that_share_a_driver_hear_of_each_other)
{
    mr_store *first, *second;
    MR_TRY(make_sound_driver());
    MR_TRY(mr_store_open(NULL, NULL, &sound, &first));
    sound.changes = NULL;
    MR_TRY(mr_store_open(NULL, NULL, &sound, &second));
    MR_TRY(check_watch(first, second));
    return check_watch(second, first);
}
