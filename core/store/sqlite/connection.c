#include "store/sqlite/connection.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static pthread_mutex_t connections_mutex = PTHREAD_MUTEX_INITIALIZER;
static mr_chain connections;

/* Counters and naps stand in for a lock, which a signal handler may not take. */
static atomic_int connection_holds, connection_uses;

static void await_zero(const atomic_int *counter)
{
    while (*counter)
        poll(NULL, 0, 1);
}

static void begin_use(void)
{
    for (connection_uses++; connection_holds; connection_uses++) {
        connection_uses--;
        await_zero(&connection_holds);
    }
}

void mr_connections_hold(void)
{
    int saved = errno;
    connection_holds++;
    await_zero(&connection_uses);
    errno = saved;
}

void mr_connections_release(void)
{
    connection_holds--;
}

void mr_connection_lock(mr_connection *connection)
{
    pthread_mutex_lock(&connection->in_use);
    begin_use();
}

void mr_connection_unlock(mr_connection *connection)
{
    connection_uses--;
    pthread_mutex_unlock(&connection->in_use);
}

static void lock_for_fork(void)
{
    pthread_mutex_lock(&connections_mutex);
    for (mr_link *link = connections.first; link; link = link->next)
        pthread_mutex_lock(&MR_OWNER(link, mr_connection, link)->in_use);
}

static void unlock_after_fork(void)
{
    for (mr_link *link = connections.first; link; link = link->next)
        pthread_mutex_unlock(&MR_OWNER(link, mr_connection, link)->in_use);
    pthread_mutex_unlock(&connections_mutex);
}

static void watch_forks(void)
{
    pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);
}

static void drop_connection(mr_connection *connection)
{
    for (sqlite3_stmt *each; (each = sqlite3_next_stmt(connection->handle, NULL));)
        sqlite3_finalize(each);
    sqlite3_close(connection->handle);
    connection->handle = NULL;
    mr_unlink(&connection->link);
}

/* They come first in the chain, and must leave the parent's files as they are. */
static void drop_inherited_connections(void)
{
    while (connections.first) {
        mr_connection *oldest = MR_OWNER(connections.first, mr_connection, link);
        if (oldest->owner == getpid())
            return;
        sqlite3_db_config(oldest->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        drop_connection(oldest);
    }
}

int mr_connection_open(mr_connection *connection, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    *connection = (mr_connection){.in_use = PTHREAD_MUTEX_INITIALIZER, .owner = getpid()};

    pthread_mutex_lock(&connections_mutex);
    drop_inherited_connections();
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    int status = sqlite3_open_v2(name, &connection->handle, flags, NULL);
    if (connection->handle)
        mr_chain_append(&connections, &connection->link);
    pthread_mutex_unlock(&connections_mutex);
    return status;
}

/* Closing may checkpoint. It may also be on the host's thread, whose handler would wait for it. */
void mr_connection_close(mr_connection *connection)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_mutex_lock(&connections_mutex);
    begin_use();
    if (connection->handle)
        drop_connection(connection);
    connection_uses--;
    pthread_mutex_unlock(&connections_mutex);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
