/* A store in two tables of a database of your own. */
#include <sqlite3.h>
#include <stdarg.h>
#include <string.h>

#include "plugins.h"

static const char schema[] =
    "CREATE TABLE IF NOT EXISTS records (kind TEXT, id TEXT, version INT, data TEXT,"
    "  PRIMARY KEY (kind, id));"
    "CREATE TABLE IF NOT EXISTS entries (log TEXT, seq INT, time INT, source INT, turn TEXT,"
    "  message TEXT, PRIMARY KEY (log, seq))";

/* Makes a struct of a row, or gives NULL if memory runs out. */
typedef void *(*row_reader)(sqlite3_stmt *row);

/* A list that ends with NULL, in the memory of the method that is running. */
typedef struct {
    row_reader read;
    void **items;
    size_t count;
} rows;

static bool add_row(rows *found, sqlite3_stmt *row)
{
    if ((found->count & (found->count - 1)) == 0) { /* it is full at each power of two */
        void **larger = moor_plugin_alloc((2 * found->count + 2) * sizeof *larger);
        if (!larger)
            return false;
        if (found->count)
            memcpy(larger, found->items, found->count * sizeof *larger);
        found->items = larger;
    }
    return (found->items[found->count++] = found->read(row)) != NULL;
}

/* Runs a statement. Methods may run on several threads, so each takes the connection's lock. */
static int query(sqlite3 *db, rows *found, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *sql = sqlite3_vmprintf(format, values); /* %Q quotes a string */
    va_end(values);

    sqlite3_stmt *row = NULL;
    sqlite3_mutex_enter(sqlite3_db_mutex(db));
    int status = sql ? sqlite3_prepare_v2(db, sql, -1, &row, NULL) : SQLITE_NOMEM;
    while (status == SQLITE_OK && (status = sqlite3_step(row)) == SQLITE_ROW)
        status = found && add_row(found, row) ? SQLITE_OK : SQLITE_NOMEM;
    sqlite3_finalize(row);
    sqlite3_mutex_leave(sqlite3_db_mutex(db));
    sqlite3_free(sql);
    return status == SQLITE_DONE ? 0 : moor_plugin_fail(MOOR_STORE, sqlite3_errstr(status));
}

static bool read_text(sqlite3_stmt *row, int column, const char **out)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    char *copy = text ? moor_plugin_alloc(strlen(text) + 1) : NULL;
    *out = copy ? strcpy(copy, text) : NULL;
    return copy || !text;
}

static void *read_record(sqlite3_stmt *row)
{
    moor_record *record = moor_plugin_alloc(sizeof *record);
    if (!record)
        return NULL;
    *record = *MOOR_INIT(moor_record, .version = sqlite3_column_int64(row, 2));
    return read_text(row, 1, &record->id) && read_text(row, 3, &record->data) ? record : NULL;
}

static void *read_entry(sqlite3_stmt *row)
{
    moor_log_entry *entry = moor_plugin_alloc(sizeof *entry);
    if (!entry)
        return NULL;
    *entry =
        *MOOR_INIT(moor_log_entry, .seq = sqlite3_column_int64(row, 1),
                   .time = sqlite3_column_int64(row, 2), .source = sqlite3_column_int64(row, 3),
                   .message_size = (size_t)sqlite3_column_bytes(row, 5));
    return read_text(row, 4, &entry->turn) && read_text(row, 5, &entry->message) ? entry : NULL;
}

static int get(void *db, const moor_record_key *key, moor_record *record)
{
    rows found = {read_record};
    int code =
        query(db, &found, "SELECT * FROM records WHERE kind = %Q AND id = %Q", key->kind, key->id);
    if (!code)
        *record =
            found.count ? *(moor_record *)found.items[0] : *MOOR_INIT(moor_record, .id = key->id);
    return code;
}

static int list(void *db, const moor_record_query *wanted, moor_record_page *page)
{
    rows found = {read_record};
    int code = query(
        db, &found, "SELECT * FROM records WHERE kind = %Q AND id > %Q ORDER BY id LIMIT %lld",
        wanted->kind, wanted->after ? wanted->after : "", wanted->limit ? wanted->limit : -1LL);
    page->records = (const moor_record **)found.items;
    return code;
}

static int read_log(void *db, const moor_log_query *wanted, moor_log_page *page)
{
    rows found = {read_entry};
    int code = query(db, &found,
                     "SELECT * FROM entries WHERE log = %Q AND seq > %lld ORDER BY seq LIMIT %lld",
                     wanted->log, (long long)wanted->after, wanted->limit ? wanted->limit : -1LL);
    page->entries = (const moor_log_entry **)found.items;
    return code;
}

static int write_record(sqlite3 *db, const moor_record_write *write)
{
    moor_record old;
    int code = get(db, MOOR_INIT(moor_record_key, .kind = write->kind, .id = write->id), &old);
    if (code || old.version != write->expected)
        return code ? code : moor_plugin_fail(MOOR_CONFLICT, "the record has changed");
    if (!write->version)
        return query(db, NULL, "DELETE FROM records WHERE kind = %Q AND id = %Q", write->kind,
                     write->id);
    return query(db, NULL, "REPLACE INTO records VALUES (%Q, %Q, %lld, %Q)", write->kind, write->id,
                 (long long)write->version, write->data);
}

static int append(sqlite3 *db, const char *log, const moor_log_entry *entry)
{
    return query(db, NULL, "INSERT INTO entries VALUES (%Q, %lld, %lld, %lld, %Q, '%.*q')", log,
                 (long long)entry->seq, (long long)entry->time, (long long)entry->source,
                 entry->turn, (int)entry->message_size, entry->message);
}

static int commit(void *db, const moor_commit *changes)
{
    sqlite3_mutex_enter(sqlite3_db_mutex(db));
    int code = query(db, NULL, "BEGIN IMMEDIATE");
    for (size_t i = 0; !code && changes->writes && changes->writes[i]; i++)
        code = write_record(db, changes->writes[i]);
    for (size_t i = 0; !code && changes->entries && changes->entries[i]; i++)
        code = append(db, changes->log, changes->entries[i]);
    if (!code && changes->drop_log)
        code = query(db, NULL, "DELETE FROM entries WHERE log = %Q", changes->log);
    if (code || (code = query(db, NULL, "COMMIT")))
        sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    sqlite3_mutex_leave(sqlite3_db_mutex(db));
    return code;
}

bool table_store_open(const char *path, moor_store_driver *out)
{
    sqlite3 *db;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_FULLMUTEX;
    if (sqlite3_open_v2(path, &db, flags, NULL) || sqlite3_busy_timeout(db, 10000) ||
        sqlite3_exec(db, schema, NULL, NULL, NULL)) {
        sqlite3_close(db);
        return false;
    }
    *out = *MOOR_INIT(moor_store_driver, .self = db, .commit = commit, .read = read_log, .get = get,
                      .list = list);
    return true;
}

void table_store_close(moor_store_driver *driver)
{
    sqlite3_close(driver->self);
}
