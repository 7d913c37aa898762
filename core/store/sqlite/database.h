/* A connection to one of our SQLite databases: its schema, its statements and its errors. */
#ifndef MR_STORE_SQLITE_DATABASE_H
#define MR_STORE_SQLITE_DATABASE_H

#include "base/text.h"
#include "store/sqlite/connection.h"

typedef struct {
    const char *path; /* NULL for memory */
    mr_connection connection;
    sqlite3_stmt *rollback;
    bool shrinking; /* the file gets shorter only at a checkpoint, so one is due */
    int wal_pages;  /* as of this connection's last commit */
} mr_database;

/* Opens it, and creates it if it is new. After MOOR_UNAVAILABLE it may be called again. */
int mr_database_open(mr_database *database);

/*
 * Takes the connection, which the calls below need, until the current scope ends. Then, however
 * that ended, every statement is reset and any open transaction is dropped.
 */
int mr_database_hold(mr_database *database);

int mr_database_exec(const mr_database *database, const char *sql);

/* Gives the statement with this text, which the connection prepares once and keeps. */
int mr_database_prepare(const mr_database *database, const char *sql, sqlite3_stmt **statement);

/* `row`, which may be NULL, tells whether there is one. */
int mr_database_step(const mr_database *database, sqlite3_stmt *statement, bool *row);

/* Between transactions: gives free pages back to the disk, or leaves that for later. */
void mr_database_shrink(mr_database *database);

/*
 * Keeps the write-ahead log's file ahead of its contents, since a sync takes twice as long when the
 * file has grown. It needs the lock of writers, and spares a host that commits little.
 */
void mr_database_extend_wal(const mr_database *database);

#endif
