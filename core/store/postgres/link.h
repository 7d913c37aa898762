/*
 * One connection to the server, for one task at a time. Every wait is the task's own.
 *
 * MOOR_UNAVAILABLE means that trying again may help. A link that can no longer be trusted closes
 * itself.
 */
#ifndef MR_STORE_POSTGRES_LINK_H
#define MR_STORE_POSTGRES_LINK_H

#include "store/postgres/server.h"
#include "store/postgres/values.h"

enum { MR_PG_MOST_PARAMETERS = 16, MR_PG_MOST_STATEMENTS = 8 };

typedef struct {
    mr_pg_server *server;
    pg_conn *conn; /* NULL while it is closed */
    bool busy;     /* whether an answer is owed */
    bool pooled;   /* it leads to a pooler, so nothing may outlast a transaction */
    const char *prepared[MR_PG_MOST_STATEMENTS];
} mr_pg_link;

int mr_pg_connect(mr_pg_link *link);
void mr_pg_close(mr_pg_link *link);

/* schema.c: connects, and enters the schema if it knows its version. `create` makes a missing one.
 */
int mr_pg_enter_schema(mr_pg_link *link, bool create);

/* Runs statements as one transaction. `rows` are those of the last one, as text. */
int mr_pg_script(mr_pg_link *link, const char *sql, mr_pg_rows *rows);

typedef struct {
    /* It is prepared once for each connection, and known by its address. An @ is the schema. */
    const char *sql;
    int count;
    mr_bytes parameters[MR_PG_MOST_PARAMETERS];
    const char *pooled_sql; /* takes the place of `sql` behind a pooler, unless it is NULL */
} mr_pg_query;

int mr_pg_run(mr_pg_link *link, const mr_pg_query *query, mr_pg_rows *rows);

/* Waits until `until` for the server to send something unasked, and takes it in. */
int mr_pg_receive(mr_pg_link *link, int64_t until);

/* Sleeps before another attempt, for longer each time. `*failures` starts at 0. */
int mr_pg_back_off(int *failures);

#endif
