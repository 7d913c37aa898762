/* What the machine takes for the same work with nothing around it. */
#include <err.h>
#include <spawn.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <yajl/yajl_parse.h>

#include "bench.h"

enum { BATCH = 1000 };

/* As the scripted agent writes them: 200 bytes with the newline. */
static const char event[] =
    "{\"jsonrpc\":\"2.0\",\"method\":\"session/update\",\"params\":{\"sessionId\":\"s1\","
    "\"update\":{\"sessionUpdate\":\"agent_message_chunk\",\"content\":{\"type\":\"text\","
    "\"text\":\"12345 xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx\"}}}}";
_Static_assert(sizeof event == 200, "an event has 200 bytes");

static void run_sql(sqlite3 *database, const char *sql)
{
    if (sqlite3_exec(database, sql, NULL, NULL, NULL))
        errx(1, "%s", sqlite3_errmsg(database));
}

static void parse_event(void)
{
    yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
    if (yajl_parse(parser, (const unsigned char *)event, sizeof event - 1) ||
        yajl_complete_parse(parser))
        errx(1, "the event is not JSON");
    yajl_free(parser);
}

void floor_events(long count, char **args)
{
    (void)args;
    sqlite3 *database;
    sqlite3_stmt *insert;
    sqlite3_open("bare.db", &database);
    run_sql(database,
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE events (seq INTEGER PRIMARY KEY, message TEXT); BEGIN");
    sqlite3_prepare_v2(database, "INSERT INTO events VALUES (?, ?)", -1, &insert, NULL);

    cost start = cost_so_far();
    for (long seq = 1; seq <= count; seq++) {
        parse_event();
        sqlite3_bind_int64(insert, 1, seq);
        sqlite3_bind_text(insert, 2, event, sizeof event - 1, SQLITE_STATIC);
        if (sqlite3_step(insert) != SQLITE_DONE)
            errx(1, "%s", sqlite3_errmsg(database));
        sqlite3_reset(insert);
        if (seq % BATCH == 0)
            run_sql(database, "COMMIT; BEGIN");
    }
    run_sql(database, "COMMIT");
    report_each(cost_since(start), sqlite3_total_changes(database));
    sqlite3_finalize(insert);
    sqlite3_close(database);
}

static cost spawn_once(void *arg)
{
    char **argv = (char **)arg;
    pid_t child = 0;
    int status = 0;
    cost start = cost_so_far();
    if (posix_spawnp(&child, argv[0], NULL, NULL, argv, environ) ||
        waitpid(child, &status, 0) < 0 || status)
        errx(1, "%s failed", argv[0]);
    return cost_since(start);
}

void floor_spawn(long count, char **argv)
{
    warm_memory();
    repeat(count, spawn_once, (void *)argv);
}

static void run_psql(char *url, char *command)
{
    spawn_once((void *)(char *[]){"psql", "-Xq", "-c", command, url, NULL});
}

/* Into a table like Moorage's, which an earlier run has made. psql's own start is taken off. */
void floor_copy(long count, char **url)
{
    FILE *rows = fopen("rows", "we");
    for (long seq = 1; rows && seq <= count; seq++)
        fprintf(rows, "1\t%ld\t1800000000000\t1\t0123456789abcdef\t%s\n", seq, event);
    if (!rows || fclose(rows))
        err(1, "cannot write the rows");
    run_psql(*url, "CREATE TABLE bare (LIKE moorage.entries INCLUDING ALL)");

    cost start = cost_so_far();
    run_psql(*url, "\\copy bare FROM /dev/null");
    cost empty = cost_since(start);
    start = cost_so_far();
    run_psql(*url, "\\copy bare FROM rows");
    cost full = cost_since(start);
    report_each((cost){full.cpu - empty.cpu, full.wall - empty.wall}, count);
    run_psql(*url, "DROP TABLE bare");
}
