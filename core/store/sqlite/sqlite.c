#include "store/sqlite/sqlite.h"

#include "store/driver.h"
#include "store/sqlite/database.h"

#define LAST_SEQ INT64_C(0xFFFFFFFF)

/* One statement that inserts many rows costs far less than one for each. */
#define ONE_ROW "(?,?,?,?,?)"
#define FOUR_TIMES(rows) rows "," rows "," rows "," rows
enum { ENTRY_COLUMNS = 5, ROWS_AT_ONCE = 16 };

enum { PAGE_BYTES = 1 << 20, NEWS_KEPT = 512 };

typedef enum {
    SQL_BEGIN,
    SQL_COMMIT,
    SQL_ADD_RECORD,
    SQL_CHANGE_RECORD,
    SQL_DELETE_RECORD,
    SQL_GET_RECORD,
    SQL_LIST_RECORDS,
    SQL_ADD_LOG,
    SQL_FIND_LOG,
    SQL_DELETE_LOG,
    SQL_ADD_ENTRY,
    SQL_ADD_ENTRIES,
    SQL_READ_ENTRIES,
    SQL_DELETE_ENTRIES,
    SQL_ADD_NEWS,
    SQL_READ_NEWS,
    SQL_DELETE_NEWS,
    SQL_COUNT,
} sql_name;

static const char *const sql_texts[SQL_COUNT] = {
    [SQL_BEGIN] = "BEGIN IMMEDIATE",
    [SQL_COMMIT] = "COMMIT",
    [SQL_ADD_RECORD] = "INSERT OR IGNORE INTO records VALUES (?1, ?2, ?4, ?5)",
    [SQL_CHANGE_RECORD] =
        "UPDATE records SET version = ?4, data = ?5 WHERE kind = ?1 AND id = ?2 AND version = ?3",
    [SQL_DELETE_RECORD] = "DELETE FROM records WHERE kind = ?1 AND id = ?2 AND version = ?3",
    [SQL_GET_RECORD] = "SELECT id, version, data FROM records WHERE kind = ?1 AND id = ?2",
    [SQL_LIST_RECORDS] =
        "SELECT id, version, data FROM records WHERE kind = ?1 AND id > ?2 ORDER BY id LIMIT ?3",
    [SQL_ADD_LOG] = "INSERT INTO logs (name) VALUES (?1)",
    [SQL_FIND_LOG] = "SELECT number FROM logs WHERE name = ?1",
    [SQL_DELETE_LOG] = "DELETE FROM logs WHERE name = ?1",
    [SQL_ADD_ENTRY] = "INSERT OR FAIL INTO entries VALUES " ONE_ROW,
    [SQL_ADD_ENTRIES] = "INSERT OR FAIL INTO entries VALUES " FOUR_TIMES(FOUR_TIMES(ONE_ROW)),
    [SQL_READ_ENTRIES] =
        "SELECT key, time, source, turn, message FROM logs CROSS JOIN entries WHERE name = ?1"
        "  AND key > (number << 32) + ?2 AND key < (number + 1) << 32 ORDER BY key LIMIT ?3",
    [SQL_DELETE_ENTRIES] = "DELETE FROM entries WHERE key > ?1 << 32 AND key < (?1 + 1) << 32",
    [SQL_ADD_NEWS] = "INSERT INTO news (log) VALUES (?1)",
    [SQL_READ_NEWS] = "SELECT number, log FROM news WHERE number > ?1 ORDER BY number",
    [SQL_DELETE_NEWS] = "DELETE FROM news WHERE number <= ?1",
};

typedef struct {
    moor_store_driver driver;
    mr_database database;
    sqlite3_stmt *statements[SQL_COUNT];
    bool syncing; /* whether commits now wait for the disk */
    int64_t news_seen;
} sqlite_store;

typedef struct {
    sqlite_store *store;
    const void *args;
    void *result;
} sqlite_call;

/* Binds up to two strings, which must outlast the statement's use, as its first parameters. */
static int begin_statement(sqlite_store *store, sql_name name, const char *first,
                           const char *second, sqlite3_stmt **out)
{
    MR_TRY(mr_database_prepare(&store->database, sql_texts[name], &store->statements[name]));
    *out = store->statements[name];
    sqlite3_reset(*out);
    if (first)
        sqlite3_bind_text(*out, 1, first, -1, SQLITE_STATIC);
    if (second)
        sqlite3_bind_text(*out, 2, second, -1, SQLITE_STATIC);
    return 0;
}

static int run_statement(sqlite_store *store, sql_name name, const char *parameter)
{
    sqlite3_stmt *statement;
    MR_TRY(begin_statement(store, name, parameter, NULL, &statement));
    return mr_database_step(&store->database, statement, NULL);
}

static int run_with_number(sqlite_store *store, sql_name name, int64_t parameter)
{
    sqlite3_stmt *statement;
    MR_TRY(begin_statement(store, name, NULL, NULL, &statement));
    sqlite3_bind_int64(statement, 1, parameter);
    return mr_database_step(&store->database, statement, NULL);
}

/* `*number` is 0 if there is no row. */
static int select_number(sqlite_store *store, sql_name name, const char *parameter, int64_t *number)
{
    sqlite3_stmt *select;
    bool found;
    MR_TRY(begin_statement(store, name, parameter, NULL, &select));
    MR_TRY(mr_database_step(&store->database, select, &found));
    *number = found ? sqlite3_column_int64(select, 0) : 0;
    sqlite3_reset(select);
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

static int apply_write(sqlite_store *store, const moor_record_write *write)
{
    /* A write that deletes what must not exist only asks whether it does. */
    bool asks = !write->expected && !write->version, found;
    sql_name name = asks               ? SQL_GET_RECORD
                    : !write->expected ? SQL_ADD_RECORD
                    : write->version   ? SQL_CHANGE_RECORD
                                       : SQL_DELETE_RECORD;
    sqlite3_stmt *statement;
    MR_TRY(begin_statement(store, name, write->kind, write->id, &statement));
    if (write->expected)
        sqlite3_bind_int64(statement, 3, write->expected);
    if (write->version) {
        sqlite3_bind_int64(statement, 4, write->version);
        sqlite3_bind_text(statement, 5, write->data, -1, SQLITE_STATIC);
    }
    MR_TRY(mr_database_step(&store->database, statement, &found));
    bool as_expected = asks ? !found : sqlite3_changes(store->database.connection.handle) == 1;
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

static int append_entries(sqlite_store *store, const char *name,
                          const moor_log_entry *const *entries)
{
    int64_t log;
    MR_TRY(select_number(store, SQL_FIND_LOG, name, &log));
    if (!log) {
        MR_TRY(run_statement(store, SQL_ADD_LOG, name));
        log = sqlite3_last_insert_rowid(store->database.connection.handle);
    }
    for (size_t left = mr_length(entries); left;) {
        int rows = left >= ROWS_AT_ONCE ? ROWS_AT_ONCE : 1;
        sqlite3_stmt *insert;
        MR_TRY(begin_statement(store, rows > 1 ? SQL_ADD_ENTRIES : SQL_ADD_ENTRY, NULL, NULL,
                               &insert));
        for (int row = 0; row < rows; row++, left--)
            MR_TRY(bind_entry(insert, row, log, *entries++));
        MR_TRY(mr_database_step(&store->database, insert, NULL));
    }
    return 0;
}

static int drop_log(sqlite_store *store, const char *name)
{
    int64_t log;
    MR_TRY(select_number(store, SQL_FIND_LOG, name, &log));
    MR_TRY(run_with_number(store, SQL_DELETE_ENTRIES, log));
    return run_statement(store, SQL_DELETE_LOG, name);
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
    MR_TRY(run_statement(store, SQL_ADD_NEWS, log));
    int64_t number = sqlite3_last_insert_rowid(store->database.connection.handle);
    if (number % NEWS_KEPT == 0)
        MR_TRY(run_with_number(store, SQL_DELETE_NEWS, number - NEWS_KEPT));
    MR_TRY(run_statement(store, SQL_COMMIT, NULL));
    if (number == store->news_seen + 1) /* its own commits are no news to a host */
        store->news_seen = number;
    return 0;
}

static int apply_commit(void *arg)
{
    const sqlite_call *call = arg;
    sqlite_store *store = call->store;
    const moor_commit *commit = call->args;

    MR_TRY(choose_durability(store, commit->sync));
    MR_TRY(run_statement(store, SQL_BEGIN, NULL));
    MR_EACH (const moor_record_write, write, commit->writes)
        MR_TRY(apply_write(store, write));
    if (commit->log && commit->drop_log)
        MR_TRY(drop_log(store, commit->log));
    else if (commit->log && commit->entries && commit->entries[0])
        MR_TRY(append_entries(store, commit->log, commit->entries));
    MR_TRY(commit->log ? commit_with_news(store, commit->log)
                       : run_statement(store, SQL_COMMIT, NULL));
    if (commit->drop_log)
        mr_database_shrink(&store->database);
    return 0;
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

static int read_rows(sqlite_store *store, sqlite3_stmt *select, row_reader reader, mr_list *items)
{
    for (size_t bytes = 0; bytes < PAGE_BYTES;) {
        bool found;
        MR_TRY(mr_database_step(&store->database, select, &found));
        if (!found)
            break;
        mr_list_add(items, reader(select, &bytes));
    }
    return 0;
}

static int select_entries(void *arg)
{
    const sqlite_call *call = arg;
    const moor_log_query *query = call->args;
    mr_list *entries = mr_list_new();
    sqlite3_stmt *select;
    MR_TRY(begin_statement(call->store, SQL_READ_ENTRIES, query->log, NULL, &select));
    sqlite3_bind_int64(select, 2, MR_MAX(0, MR_MIN(query->after, LAST_SEQ)));
    sqlite3_bind_int64(select, 3, query->limit);
    MR_TRY(read_rows(call->store, select, entry_of_row, entries));
    ((moor_log_page *)call->result)->entries = mr_items(entries);
    return 0;
}

static int select_records(void *arg)
{
    const sqlite_call *call = arg;
    const moor_record_query *query = call->args;
    mr_list *records = mr_list_new();
    sqlite3_stmt *select;
    MR_TRY(begin_statement(call->store, SQL_LIST_RECORDS, query->kind, query->after, &select));
    sqlite3_bind_int64(select, 3, query->limit);
    MR_TRY(read_rows(call->store, select, record_of_row, records));
    ((moor_record_page *)call->result)->records = mr_items(records);
    return 0;
}

static int select_record(void *arg)
{
    const sqlite_call *call = arg;
    const moor_record_key *key = call->args;
    sqlite3_stmt *select;
    bool found;
    MR_TRY(begin_statement(call->store, SQL_GET_RECORD, key->kind, key->id, &select));
    MR_TRY(mr_database_step(&call->store->database, select, &found));
    if (found)
        *(moor_record *)call->result = *(moor_record *)record_of_row(select, &(size_t){0});
    return 0;
}

static int select_changes(void *arg)
{
    const sqlite_call *call = arg;
    moor_changes *changes = call->result;
    int64_t seen = call->store->news_seen;
    mr_list *logs = mr_list_new();
    sqlite3_stmt *select;
    MR_TRY(begin_statement(call->store, SQL_READ_NEWS, NULL, NULL, &select));
    sqlite3_bind_int64(select, 1, seen);
    for (bool found;;) {
        MR_TRY(mr_database_step(&call->store->database, select, &found));
        if (!found)
            break;
        int64_t number = sqlite3_column_int64(select, 0);
        changes->any |= number != seen + 1; /* some was deleted before it was read */
        seen = number;
        mr_list_add(logs, copy_column(select, 1).data);
    }
    changes->logs = mr_items(logs);
    call->store->news_seen = seen;
    return 0;
}

static int use_database(sqlite_store *store, mr_job job, const void *args, void *result)
{
    return mr_database_use(&store->database, job, &(sqlite_call){store, args, result});
}

static int sqlite_commit(void *self, const moor_commit *commit)
{
    return use_database(self, apply_commit, commit, NULL);
}

static int sqlite_read(void *self, const moor_log_query *query, moor_log_page *page)
{
    return use_database(self, select_entries, query, page);
}

static int sqlite_get(void *self, const moor_record_key *key, moor_record *record)
{
    return use_database(self, select_record, key, record);
}

static int sqlite_list(void *self, const moor_record_query *query, moor_record_page *page)
{
    return use_database(self, select_records, query, page);
}

static int sqlite_changes(void *self, moor_changes *changes)
{
    return use_database(self, select_changes, NULL, changes);
}

static void close_sqlite(void *self)
{
    mr_database_close(&((sqlite_store *)self)->database);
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
