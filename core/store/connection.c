#include "store/connection.h"

#include <unistd.h>

static pthread_mutex_t connections_mutex = PTHREAD_MUTEX_INITIALIZER;
static mr_chain connections;

static void hold_connections(void)
{
    pthread_mutex_lock(&connections_mutex);
    for (mr_link *link = connections.first; link; link = link->next)
        pthread_mutex_lock(&MR_OWNER(link, mr_connection, link)->in_use);
}

static void release_connections(void)
{
    for (mr_link *link = connections.first; link; link = link->next)
        pthread_mutex_unlock(&MR_OWNER(link, mr_connection, link)->in_use);
    pthread_mutex_unlock(&connections_mutex);
}

static void watch_forks(void)
{
    pthread_atfork(hold_connections, release_connections, release_connections);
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

void mr_connection_close(mr_connection *connection)
{
    pthread_mutex_lock(&connections_mutex);
    if (connection->handle)
        drop_connection(connection);
    pthread_mutex_unlock(&connections_mutex);
}
