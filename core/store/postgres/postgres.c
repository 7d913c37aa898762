#include "store/postgres/postgres.h"

#include <sodium.h>

#include "store/driver.h"
#include "store/postgres/pool.h"

/* The server forgets a writer a day after its first commit, so none is used for nearly so long. */
enum { WRITER_LIFE_MS = 3600 * 1000 };

enum { LONGEST_NEWS = 4000, MOST_ROWS = 4096 };

static const char commit_sql[] =
    "CALL apply_commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, NULL)";

/*
 * Behind a pooler the settings are made for the transaction alone, by the last argument. They are
 * gone when the procedure comes to notify, so that is done here too.
 */
static const char pooled_commit_sql[] =
    "CALL @.apply_commit($1, $2, NULL, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15,"
    "  CASE WHEN concat(set_config('search_path', '@', true),"
    "    set_config('lock_timeout', '10s', true), set_config('enable_seqscan', 'off', true),"
    "    set_config('jit', 'off', true),"
    "    CASE WHEN $3::text IS NOT NULL THEN pg_notify(btrim('@', '\"'), $3)::text END) = ''"
    "  THEN 0 END)";

/* A page ends with the row that takes it past a mebibyte. */
#define PAGE_OF(columns, text, key, source)                                                        \
    "SELECT " columns " FROM (SELECT *, sum(octet_length(" text ")) OVER (ORDER BY " key           \
    " ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before FROM " source " AND " key        \
    " > $2 ORDER BY " key " LIMIT $3) page WHERE coalesce(before, 0) < 1048576 ORDER BY " key

static const char read_sql[] =
    PAGE_OF("seq, time, source, turn, message", "message", "seq",
            "@.entries WHERE log = (SELECT number FROM @.logs WHERE name = $1)");
static const char list_sql[] =
    PAGE_OF("id, version, data", "data", "id", "@.records WHERE kind = $1");
static const char get_sql[] = "SELECT id, version, data FROM @.records WHERE kind = $1 AND id = $2";
static const char clock_sql[] = "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint";

static void add_parameter(mr_pg_query *query, mr_bytes value)
{
    query->parameters[query->count++] = value;
}

static void add_arrays(mr_pg_query *query, mr_buf *const *arrays)
{
    MR_EACH (const mr_buf, array, arrays)
        add_parameter(query, mr_buf_bytes(array));
}

static void add_writes(mr_pg_query *query, const moor_record_write *const *writes)
{
    size_t count = mr_length(writes);
    mr_buf *kinds = mr_pg_array(PG_TEXT, count), *ids = mr_pg_array(PG_TEXT, count);
    mr_buf *expected = mr_pg_array(PG_BIGINT, count), *versions = mr_pg_array(PG_BIGINT, count);
    mr_buf *data = mr_pg_array(PG_TEXT, count);
    MR_EACH (const moor_record_write, write, writes) {
        mr_pg_add_text(kinds, mr_text(write->kind));
        mr_pg_add_text(ids, mr_text(write->id));
        mr_pg_add_bigint(expected, write->expected);
        mr_pg_add_bigint(versions, write->version);
        mr_pg_add_text(data, mr_text(write->data));
    }
    add_arrays(query, (mr_buf *[]){kinds, ids, expected, versions, data, NULL});
}

static void add_entries(mr_pg_query *query, const moor_log_entry *const *entries)
{
    size_t count = mr_length(entries);
    mr_buf *seqs = mr_pg_array(PG_BIGINT, count), *times = mr_pg_array(PG_BIGINT, count);
    mr_buf *sources = mr_pg_array(PG_BIGINT, count), *turns = mr_pg_array(PG_TEXT, count);
    mr_buf *messages = mr_pg_array(PG_TEXT, count);
    MR_EACH (const moor_log_entry, entry, entries) {
        mr_pg_add_bigint(seqs, entry->seq);
        mr_pg_add_bigint(times, entry->time);
        mr_pg_add_bigint(sources, entry->source);
        mr_pg_add_text(turns, mr_text(entry->turn));
        mr_pg_add_text(messages,
                       (mr_bytes){entry->message ? entry->message : "", entry->message_size});
    }
    add_arrays(query, (mr_buf *[]){seqs, times, sources, turns, messages, NULL});
}

static void add_commit_name(mr_pg_query *query, mr_pg_slot *slot)
{
    if (mr_now() >= slot->writer_ends) {
        randombytes_buf(&slot->writer, sizeof slot->writer);
        slot->serial = 0;
        slot->writer_ends = mr_now() + WRITER_LIFE_MS;
    }
    add_parameter(query, mr_pg_bigint(slot->writer));
    add_parameter(query, mr_pg_bigint(++slot->serial));
}

/* "HOST LOG", or HOST alone, which stands for any log, if the name is too long to send. */
static const char *news_of(const mr_pg_pool *pool, const char *log)
{
    if (!log)
        return NULL;
    return strlen(log) > LONGEST_NEWS ? pool->host : mr_format("%s %s", pool->host, log);
}

/*
 * Every commit waits for the disk, whatever its `sync`. Hosts outlive a crash of the server, and
 * one whose commit had been undone could take another's version of a record for its own.
 */
static int postgres_commit(void *pool, const moor_commit *commit)
{
    MR_SCOPE;
    mr_pg_slot *slot = NULL;
    mr_pg_query query = {commit_sql, .pooled_sql = pooled_commit_sql};
    mr_pg_rows rows = {0};
    MR_TRY(mr_pg_pool_take(pool, &slot));
    add_commit_name(&query, slot);
    add_parameter(&query, mr_text(news_of(pool, commit->log)));
    add_parameter(&query, mr_text(commit->log));
    add_parameter(&query, mr_pg_bigint(commit->drop_log));
    add_writes(&query, commit->writes);
    add_entries(&query, commit->log ? commit->entries : NULL);

    int code = mr_pg_persist(slot, &query, &rows);
    if (code) {
        slot->writer_ends = 0; /* it may still be under way, and the next must not wait for it */
        return code;
    }
    int64_t refused = mr_pg_bigint_at(&rows, 0, 0);
    return refused ? mr_store_refuse(commit->writes[refused - 1]) : 0;
}

static int select_rows(mr_pg_pool *pool, const mr_pg_query *query, mr_pg_rows *rows)
{
    mr_arena **results = mr_scope_here();
    MR_SCOPE;
    mr_pg_slot *slot = NULL;
    MR_TRY(mr_pg_pool_take(pool, &slot));
    MR_WITHIN(results);
    return mr_pg_persist(slot, query, rows);
}

static int select_page(mr_pg_pool *pool, const char *sql, const char *name, mr_bytes after,
                       int64_t limit, mr_pg_rows *rows)
{
    mr_pg_query query = {sql, 3, {mr_text(name), after, mr_pg_bigint(MR_MIN(limit, MOST_ROWS))}};
    return select_rows(pool, &query, rows);
}

static int postgres_read(void *pool, const moor_log_query *query, moor_log_page *page)
{
    mr_pg_rows rows = {0};
    mr_list *entries = mr_list_new();
    MR_TRY(
        select_page(pool, read_sql, query->log, mr_pg_bigint(query->after), query->limit, &rows));
    for (int row = 0; row < rows.count; row++) {
        mr_bytes message = mr_pg_text_at(&rows, row, 4);
        moor_log_entry *entry = MR_NEW(moor_log_entry);
        *entry = (moor_log_entry){
            .struct_size = sizeof *entry,
            .seq = mr_pg_bigint_at(&rows, row, 0),
            .time = mr_pg_bigint_at(&rows, row, 1),
            .source = mr_pg_bigint_at(&rows, row, 2),
            .turn = mr_pg_text_at(&rows, row, 3).data,
            .message = message.data,
            .message_size = message.size,
        };
        mr_list_add(entries, entry);
    }
    page->entries = mr_items(entries);
    return 0;
}

static moor_record *record_at(const mr_pg_rows *rows, int row)
{
    moor_record *record = MR_NEW(moor_record);
    *record = (moor_record){sizeof *record, mr_pg_text_at(rows, row, 0).data,
                            mr_pg_bigint_at(rows, row, 1), mr_pg_text_at(rows, row, 2).data};
    return record;
}

static int postgres_get(void *pool, const moor_record_key *key, moor_record *record)
{
    mr_pg_rows rows = {0};
    MR_TRY(select_rows(pool, &(mr_pg_query){get_sql, 2, {mr_text(key->kind), mr_text(key->id)}},
                       &rows));
    if (rows.count)
        *record = *record_at(&rows, 0);
    return 0;
}

static int postgres_list(void *pool, const moor_record_query *query, moor_record_page *page)
{
    mr_pg_rows rows = {0};
    mr_list *records = mr_list_new();
    MR_TRY(select_page(pool, list_sql, query->kind, mr_text(query->after), query->limit, &rows));
    for (int row = 0; row < rows.count; row++)
        mr_list_add(records, record_at(&rows, row));
    page->records = mr_items(records);
    return 0;
}

static int postgres_clock(void *pool, moor_clock *clock)
{
    MR_SCOPE;
    mr_pg_rows rows = {0};
    MR_TRY(select_rows(pool, &(mr_pg_query){clock_sql}, &rows));
    clock->now = mr_pg_bigint_at(&rows, 0, 0);
    return 0;
}

/* These last through a failover, and do not depend on the name by which the server is reached. */
int mr_postgres_place(void *pool, const char **place)
{
    static const char sql[] =
        "SELECT concat_ws(' ', d.oid, v.tableoid, v.xmin) FROM @.moorage_version v, pg_database d"
        " WHERE d.datname = current_database()";
    mr_pg_rows rows = {0};
    MR_TRY(select_rows(pool, &(mr_pg_query){sql}, &rows));
    *place = rows.count ? mr_trim(mr_pg_text_at(&rows, 0, 0)) : NULL;
    return 0;
}

int mr_postgres_open(const char *url, const moor_store_driver **out)
{
    moor_store_driver *driver = MR_NEW(moor_store_driver);
    *driver = (moor_store_driver){
        .struct_size = sizeof *driver,
        .self = MR_NEW(mr_pg_pool),
        .commit = postgres_commit,
        .read = postgres_read,
        .get = postgres_get,
        .list = postgres_list,
        .clock = postgres_clock,
    };
    *out = driver;
    return mr_pg_pool_open(driver->self, url);
}
