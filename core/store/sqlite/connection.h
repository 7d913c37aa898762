/*
 * SQLite connections that are safe across fork(), and when the process is stopped.
 *
 * SQLite notes once for each process which file locks it holds. A child inherits the notes but not
 * the locks, so a connection that it opens takes none, and the parent may then delete the
 * write-ahead log from under it. So fork() waits until no connection is in use, and a child closes
 * those that it inherited before it opens its own.
 */
#ifndef MR_STORE_SQLITE_CONNECTION_H
#define MR_STORE_SQLITE_CONNECTION_H

#include <pthread.h>
#include <sqlite3.h>
#include <sys/types.h>

#include "base/chain.h"

typedef struct {
    sqlite3 *handle;
    pthread_mutex_t in_use; /* held around each use of the handle */
    pid_t owner;
    mr_link link;
} mr_connection;

/* Returns a status of SQLite's. It must be closed even if this fails. */
int mr_connection_open(mr_connection *connection, const char *name);

/* Around each use of the handle, on a thread that takes no signals. */
void mr_connection_lock(mr_connection *connection);
void mr_connection_unlock(mr_connection *connection);

/* Between these the process holds no lock that a writer needs. Safe in a signal handler. */
void mr_connections_hold(void);
void mr_connections_release(void);

/* Finalizes its statements too. Accepts a zeroed one. */
void mr_connection_close(mr_connection *connection);

#endif
