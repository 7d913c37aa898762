/* A store's few connections, which are opened as they are needed and opened again when lost. */
#ifndef MR_STORE_POSTGRES_POOL_H
#define MR_STORE_POSTGRES_POOL_H

#include "io/task.h"
#include "store/postgres/link.h"

typedef struct {
    mr_pg_link link;
    struct mr_pg_pool *pool;
    bool taken;
    /* What names its commits to the server, across connections. */
    int64_t writer, serial, writer_ends;
} mr_pg_slot;

typedef struct mr_pg_pool {
    mr_pg_server server;
    const char *host; /* starts this client's notifications, so that it can pass over them */
    mr_pg_slot *slots;
    mr_mutex queue;
    mr_signal freed;
    bool gave_up; /* on the server, which has not answered since */
} mr_pg_pool;

/* Makes the first connection, and the schema if need be. The pool belongs to the current scope. */
int mr_pg_pool_open(mr_pg_pool *pool, const char *url);

/* Waits for a slot, and holds it until the current scope ends. */
int mr_pg_pool_take(mr_pg_pool *pool, mr_pg_slot **slot);

/* Runs a query that is safe to repeat, for a while if the server cannot be reached. */
int mr_pg_persist(mr_pg_slot *slot, const mr_pg_query *query, mr_pg_rows *rows);

#endif
