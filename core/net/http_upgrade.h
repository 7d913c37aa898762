/* An HTTP/1.1 connection that has been upgraded to another protocol. */
#ifndef MR_NET_HTTP_UPGRADE_H
#define MR_NET_HTTP_UPGRADE_H

#include "net/http.h"

/* It belongs to the scope that opened it. One task may read while another writes. */
typedef struct mr_http_upgrade mr_http_upgrade;

/*
 * Sends the request once, adding the headers that ask for `protocol`, and waits for a 101. Any
 * other reply fails as in mr_http_refusal(), and `*out` then has its status. `idle_ms` limits only
 * this wait. With a `ping`, reads and writes fail too once the service is silent, and the request
 * must last as long as the connection.
 */
int mr_http_upgrade_open(const mr_http_request *request, const char *protocol,
                         mr_http_upgrade **out);

long mr_http_upgrade_status(const mr_http_upgrade *upgraded); /* 0 if no reply came */
const char *mr_http_upgrade_header(const mr_http_upgrade *upgraded, const char *name);

/* The next piece, valid until the next read; it is empty at the end. */
int mr_http_upgrade_read(mr_http_upgrade *upgraded, mr_bytes *out);

/* Writes all of it. MOOR_CLOSED if the connection has ended. */
int mr_http_upgrade_write(mr_http_upgrade *upgraded, mr_bytes data);

#endif
