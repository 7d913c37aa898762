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
} mr_database;

/* Opens it, and creates it if it is new. After MOOR_UNAVAILABLE it may be called again. */
int mr_database_open(mr_database *database);
void mr_database_close(mr_database *database);

/* Turns a status of SQLite's into 0 or a failure that names the store. */
int mr_database_check(const mr_database *database, int status);

int mr_database_exec(const mr_database *database, const char *sql);

/* Prepares `*statement` unless it has been. The connection owns it. */
int mr_database_prepare(const mr_database *database, const char *sql, sqlite3_stmt **statement);

/* `row`, which may be NULL, tells whether there is one. */
int mr_database_step(const mr_database *database, sqlite3_stmt *statement, bool *row);

/* For a job, between transactions: gives free pages back to the disk, or leaves that for later. */
void mr_database_shrink(mr_database *database);

/* Runs `job`, and then, however it ended, resets every statement and drops any open transaction. */
int mr_database_use(mr_database *database, mr_job job, void *arg);

#endif
