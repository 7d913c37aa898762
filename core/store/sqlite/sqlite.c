#include "store/sqlite/sqlite.h"

#include "store/driver.h"
#include "store/sqlite/database.h"

#define LAST_SEQ INT64_C(0xFFFFFFFF)

/* One statement that inserts many rows costs far less than one for each. */
#define ONE_ROW "(?,?,?,?,?)"
#define FOUR_TIMES(rows) rows "," rows "," rows "," rows
enum { ENTRY_COLUMNS = 5, ROWS_AT_ONCE = 16 };

enum { PAGE_BYTES = 1 << 20, NEWS_KEPT = 512 };

static const char find_log_sql[] = "SELECT number FROM logs WHERE name = ?1";
static const char add_entry_sql[] = "INSERT OR FAIL INTO entries VALUES " ONE_ROW;
static const char add_entries_sql[] =
    "INSERT OR FAIL INTO entries VALUES " FOUR_TIMES(FOUR_TIMES(ONE_ROW));

typedef struct {
    moor_store_driver driver;
    mr_database database;
    bool syncing; /* whether commits now wait for the disk */
    int64_t news_seen;
} sqlite_store;

/* A statement uses whichever of the parameters it needs. */
typedef struct {
    const char *sql;
    const char *names[2]; /* ?1 and ?2 */
    int64_t numbers[2];   /* ?3 and ?4 */
    const char *data;     /* ?5 */
} sqlite_query;

static int begin_query(const mr_database *database, sqlite_query query, sqlite3_stmt **out)
{
    MR_TRY(mr_database_prepare(database, query.sql, out));
    sqlite3_bind_text(*out, 1, query.names[0], -1, SQLITE_STATIC);
    sqlite3_bind_text(*out, 2, query.names[1], -1, SQLITE_STATIC);
    sqlite3_bind_int64(*out, 3, query.numbers[0]);
    sqlite3_bind_int64(*out, 4, query.numbers[1]);
    sqlite3_bind_text(*out, 5, query.data, -1, SQLITE_STATIC);
    return 0;
}

/* `*number` is 0 if there is no row. */
static int query_number(const mr_database *database, sqlite_query query, int64_t *number)
{
    sqlite3_stmt *statement;
    bool found;
    MR_TRY(begin_query(database, query, &statement));
    MR_TRY(mr_database_step(database, statement, &found));
    *number = found ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return 0;
}

static int run_query(const mr_database *database, sqlite_query query)
{
    return query_number(database, query, &(int64_t){0});
}

static int apply_write(const mr_database *database, const moor_record_write *write)
{
    /* A write that deletes what must not exist only asks whether it does. */
    bool asks = !write->expected && !write->version;
    sqlite_query query = {
        NULL, {write->kind, write->id}, {write->expected, write->version}, write->data};
    if (asks)
        query.sql = "SELECT count(*) FROM records WHERE kind = ?1 AND id = ?2";
    else if (!write->expected)
        query.sql = "INSERT OR IGNORE INTO records VALUES (?1, ?2, ?4, ?5)";
    else if (!write->version)
        query.sql = "DELETE FROM records WHERE kind = ?1 AND id = ?2 AND version = ?3";
    else
        query.sql =
            "UPDATE records SET version = ?4, data = ?5"
            "  WHERE kind = ?1 AND id = ?2 AND version = ?3";
    int64_t found;
    MR_TRY(query_number(database, query, &found));
    bool as_expected = asks ? !found : sqlite3_changes(database->connection.handle) == 1;
    return as_expected ? 0 : mr_store_refuse(write);
}

static int bind_entry(sqlite3_stmt *insert, int row, int64_t log, const moor_log_entry *entry)
{
    if (entry->seq < 1 || entry->seq > LAST_SEQ)
        return mr_fail(MOOR_LIMIT, "a log's entries are numbered from 1 to %lld",
                       (long long)LAST_SEQ);
    int at = row * ENTRY_COLUMNS;
    sqlite3_bind_int64(insert, at + 1, log << 32 | entry->seq);
    sqlite3_bind_int64(insert, at + 2, entry->time);
    sqlite3_bind_int64(insert, at + 3, entry->source);
    sqlite3_bind_text(insert, at + 4, entry->turn, -1, SQLITE_STATIC);
    if (sqlite3_bind_text64(insert, at + 5, entry->message ? entry->message : "",
                            entry->message_size, SQLITE_STATIC, SQLITE_UTF8))
        return mr_fail(MOOR_LIMIT, "an entry of %zu bytes is too large", entry->message_size);
    return 0;
}

static int append_entries(const mr_database *database, const char *name,
                          const moor_log_entry *const *entries)
{
    int64_t log;
    MR_TRY(query_number(database, (sqlite_query){find_log_sql, {name}}, &log));
    if (!log) {
        MR_TRY(run_query(database, (sqlite_query){"INSERT INTO logs (name) VALUES (?1)", {name}}));
        log = sqlite3_last_insert_rowid(database->connection.handle);
    }
    for (size_t left = mr_length(entries); left;) {
        int rows = left >= ROWS_AT_ONCE ? ROWS_AT_ONCE : 1;
        sqlite3_stmt *insert;
        MR_TRY(mr_database_prepare(database, rows > 1 ? add_entries_sql : add_entry_sql, &insert));
        for (int row = 0; row < rows; row++, left--)
            MR_TRY(bind_entry(insert, row, log, *entries++));
        MR_TRY(mr_database_step(database, insert, NULL));
    }
    return 0;
}

static int drop_log(const mr_database *database, const char *name)
{
    const char *sql = "DELETE FROM entries WHERE key > ?3 << 32 AND key < (?3 + 1) << 32";
    int64_t log;
    MR_TRY(query_number(database, (sqlite_query){find_log_sql, {name}}, &log));
    MR_TRY(run_query(database, (sqlite_query){sql, .numbers = {log}}));
    return run_query(database, (sqlite_query){"DELETE FROM logs WHERE name = ?1", {name}});
}

static int choose_durability(sqlite_store *store, bool sync)
{
    if (sync != store->syncing)
        MR_TRY(mr_database_exec(&store->database, sync ? "PRAGMA synchronous = FULL"
                                                       : "PRAGMA synchronous = NORMAL"));
    store->syncing = sync;
    return 0;
}

static int commit_with_news(sqlite_store *store, const char *log)
{
    const mr_database *database = &store->database;
    const char *forget_sql = "DELETE FROM news WHERE number <= ?3";
    MR_TRY(run_query(database, (sqlite_query){"INSERT INTO news (log) VALUES (?1)", {log}}));
    int64_t number = sqlite3_last_insert_rowid(database->connection.handle);
    if (number % NEWS_KEPT == 0)
        MR_TRY(run_query(database, (sqlite_query){forget_sql, .numbers = {number - NEWS_KEPT}}));
    MR_TRY(run_query(database, (sqlite_query){"COMMIT"}));
    if (number == store->news_seen + 1) /* its own commits are no news to a host */
        store->news_seen = number;
    return 0;
}

static int sqlite_commit(void *self, const moor_commit *commit)
{
    sqlite_store *store = self;
    mr_database *database = &store->database;
    MR_SCOPE;
    MR_TRY(mr_database_hold(database));
    MR_TRY(choose_durability(store, commit->sync));
    MR_TRY(run_query(database, (sqlite_query){"BEGIN IMMEDIATE"}));
    if (commit->sync)
        mr_database_extend_wal(database);
    MR_EACH (const moor_record_write, write, commit->writes)
        MR_TRY(apply_write(database, write));
    if (commit->log && commit->drop_log)
        MR_TRY(drop_log(database, commit->log));
    else if (commit->log && commit->entries && commit->entries[0])
        MR_TRY(append_entries(database, commit->log, commit->entries));
    MR_TRY(commit->log ? commit_with_news(store, commit->log)
                       : run_query(database, (sqlite_query){"COMMIT"}));
    if (commit->drop_log)
        mr_database_shrink(database);
    return 0;
}

static mr_bytes copy_column(sqlite3_stmt *row, int column)
{
    if (sqlite3_column_type(row, column) == SQLITE_NULL)
        return (mr_bytes){0};
    /* As a blob, because SQLite would copy text in order to end it with a NUL. */
    const void *data = sqlite3_column_blob(row, column);
    size_t size = (size_t)sqlite3_column_bytes(row, column);
    return (mr_bytes){mr_memdup(data, size), size};
}

/* Each makes an item of a row, and adds its size to `*bytes`. */
typedef void *(*row_reader)(sqlite3_stmt *row, size_t *bytes);

static void *entry_of_row(sqlite3_stmt *row, size_t *bytes)
{
    moor_log_entry *entry = mr_alloc_raw(sizeof *entry);
    mr_bytes message = copy_column(row, 4);
    *entry = (moor_log_entry){
        .struct_size = sizeof *entry,
        .seq = sqlite3_column_int64(row, 0) & LAST_SEQ,
        .time = sqlite3_column_int64(row, 1),
        .source = sqlite3_column_int64(row, 2),
        .turn = copy_column(row, 3).data,
        .message = message.data ? message.data : "",
        .message_size = message.size,
    };
    *bytes += sizeof *entry + message.size;
    return entry;
}

static void *record_of_row(sqlite3_stmt *row, size_t *bytes)
{
    moor_record *record = mr_alloc_raw(sizeof *record);
    mr_bytes data = copy_column(row, 2);
    *record = (moor_record){sizeof *record, copy_column(row, 0).data, sqlite3_column_int64(row, 1),
                            data.data};
    *bytes += sizeof *record + data.size;
    return record;
}

/* A page ends with the row that takes it past PAGE_BYTES. */
static int query_page(sqlite_store *store, sqlite_query query, row_reader reader, mr_list *items)
{
    mr_arena **results = mr_scope_here();
    MR_SCOPE;
    sqlite3_stmt *select;
    MR_TRY(mr_database_hold(&store->database));
    MR_TRY(begin_query(&store->database, query, &select));
    MR_WITHIN(results);
    for (size_t bytes = 0; bytes < PAGE_BYTES;) {
        bool found;
        MR_TRY(mr_database_step(&store->database, select, &found));
        if (!found)
            break;
        mr_list_add(items, reader(select, &bytes));
    }
    return 0;
}

static int sqlite_read(void *self, const moor_log_query *wanted, moor_log_page *page)
{
    const char *sql =
        "SELECT key, time, source, turn, message FROM logs CROSS JOIN entries WHERE name = ?1"
        "  AND key > (number << 32) + ?3 AND key < (number + 1) << 32 ORDER BY key LIMIT ?4";
    int64_t after = MR_MAX(0, MR_MIN(wanted->after, LAST_SEQ));
    sqlite_query query = {sql, {wanted->log}, {after, wanted->limit}};
    mr_list *entries = mr_list_new();
    MR_TRY(query_page(self, query, entry_of_row, entries));
    page->entries = mr_items(entries);
    return 0;
}

static int sqlite_list(void *self, const moor_record_query *wanted, moor_record_page *page)
{
    const char *sql =
        "SELECT id, version, data FROM records WHERE kind = ?1 AND id > ?2 ORDER BY id LIMIT ?3";
    sqlite_query query = {sql, {wanted->kind, wanted->after}, {wanted->limit}};
    mr_list *records = mr_list_new();
    MR_TRY(query_page(self, query, record_of_row, records));
    page->records = mr_items(records);
    return 0;
}

static int sqlite_get(void *self, const moor_record_key *key, moor_record *record)
{
    const char *sql = "SELECT id, version, data FROM records WHERE kind = ?1 AND id = ?2";
    mr_list *found = mr_list_new();
    MR_TRY(query_page(self, (sqlite_query){sql, {key->kind, key->id}}, record_of_row, found));
    if (found->count)
        *record = *(const moor_record *)found->items[0];
    return 0;
}

/* A piece of news is read as a record, whose id is its log and whose version is its number. */
static int sqlite_changes(void *self, moor_changes *changes)
{
    sqlite_store *store = self;
    const char *sql = "SELECT log, number, NULL FROM news WHERE number > ?3 ORDER BY number";
    int64_t seen = store->news_seen;
    mr_list *news = mr_list_new(), *logs = mr_list_new();
    MR_TRY(query_page(store, (sqlite_query){sql, .numbers = {seen}}, record_of_row, news));
    MR_EACH (const moor_record, piece, mr_items(news)) {
        changes->any |= piece->version != seen + 1; /* some was deleted before it was read */
        seen = piece->version;
        mr_list_add(logs, piece->id);
    }
    changes->logs = mr_items(logs);
    store->news_seen = seen;
    return 0;
}

static void close_sqlite(void *self)
{
    mr_connection_close(&((sqlite_store *)self)->database.connection);
}

const moor_store_driver *mr_sqlite_driver(const char *path)
{
    sqlite_store *store = MR_NEW(sqlite_store);
    store->database.path = mr_strdup(path);
    store->driver = (moor_store_driver){
        .struct_size = sizeof store->driver,
        .self = store,
        .commit = sqlite_commit,
        .read = sqlite_read,
        .get = sqlite_get,
        .list = sqlite_list,
        .changes = sqlite_changes,
    };
    mr_defer(close_sqlite, store);
    return &store->driver;
}

int mr_sqlite_open(void *self)
{
    return mr_database_open(&((sqlite_store *)self)->database);
}
