/* Where a PostgreSQL store is, as its URL tells. */
#ifndef MR_STORE_POSTGRES_SERVER_H
#define MR_STORE_POSTGRES_SERVER_H

#include <stddef.h>

#include "store/postgres/libpq.h"

typedef struct {
    const char *host, *port; /* NULL leaves them to libpq */
} mr_pg_address;

typedef struct {
    mr_libpq pq;
    const char *url;    /* for libpq, without our own parameters; it may hold a password */
    const char *schema; /* safe between quotes of either kind */
    int connections;
    mr_pg_address *addresses;
    size_t address_count;
    size_t latest; /* the address that last took a connection, which is tried first */
} mr_pg_server;

/* Loads libpq too. No failure quotes the URL. */
int mr_pg_server_parse(const char *url, mr_pg_server *server);

#endif
