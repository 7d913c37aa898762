/*
 * HTTP, for every service. Certificates are always verified, the usual proxy variables apply, and
 * no redirect is followed, so credentials reach only the host that they were meant for. Errors
 * name the method and the URL without its query, which may hold a token.
 */
#ifndef MR_NET_HTTP_H
#define MR_NET_HTTP_H

#include "base/text.h"
#include "io/curl.h"
#include "io/stream.h"

enum { MR_HTTP_IDLE_MS = 40000 };

/* How to reach a service. Zero is the default for each field. */
typedef struct {
    const char *unix_socket;
    const char *ca_file;           /* default: $MOORAGE_CA_FILE, $SSL_CERT_FILE, or the system's */
    mr_bytes ca, certificate, key; /* PEM */
    const char *proxy;             /* a URL, in place of the usual variables */
} mr_http_route;

typedef struct {
    const char *method; /* default: GET */
    const char *url;
    const char *const *headers; /* "Name: value" */
    mr_bytes body;
    bool repeatable;  /* sending it twice is harmless, as it is for GET, HEAD, PUT and DELETE */
    bool single_try;  /* the caller has retries of its own */
    int64_t idle_ms;  /* how long the service may be silent; default: MR_HTTP_IDLE_MS */
    int64_t work_ms;  /* and how long it may work before that counts */
    const char *ping; /* or NULL: a URL that tells its long work from its silence */
    mr_http_route route;
} mr_http_request;

/* When a wait that ends at `due` should next ping, or MR_NEVER. `request` may be NULL. */
int64_t mr_http_ping_due(const mr_http_request *request, int64_t due);

/* For a wait that has heard nothing since then: fails unless the request's `ping` is answered. */
int mr_http_ping(const mr_http_request *request, int64_t since);

bool mr_http_is_repeatable(const mr_http_request *request);

/* One request and its response. It belongs to the scope that started it, as must the request. */
typedef struct mr_http mr_http;

/* The steps of one try. A status of any kind is a success here. */
int mr_http_start(const mr_http_request *request, mr_http **out);
int mr_http_await(mr_http *http); /* for the status and headers */

long mr_http_status(const mr_http *http); /* 0 until there is one, and for NULL */
const char *mr_http_header(const mr_http *http, const char *name);

/* The body, a piece at a time. */
mr_source mr_http_source(mr_http *http);

/* The rest of the body, followed by a NUL. */
int mr_http_read_all(mr_http *http, size_t limit, mr_bytes *out);

/* Whether a try that failed never reached the service. */
bool mr_http_was_unsent(const mr_http *http);

/* Whether it was neither that nor refused with a 4xx. `http` is NULL if no try was made. */
bool mr_http_may_have_acted(const mr_http *http);

/* When it last sent or took anything, or else when the try began. */
int64_t mr_http_last_heard(const mr_http *http);

/* "GET https://host/path" */
const char *mr_http_endpoint(const mr_http *http);

/* The file of certificates that a route trusts by default, or NULL for libcurl's own choice. */
const char *mr_http_ca_file(void);

/* Sets what every kind of connection shares: the URL, the route and the time to connect. */
void mr_http_configure(mr_transfer *transfer, const char *url, const mr_http_route *route);

/* More that they share. The endpoint is named as in errors; `head` is a reply's header lines. */
int mr_http_name_endpoint(const char *method, const char *url, const char **out);
int mr_http_check_header(const char *header);
const char *mr_http_find_header(mr_bytes head, const char *name);

/* Fails with why a transfer to `endpoint` did. */
int mr_http_transfer_failure(const mr_transfer *transfer, const char *endpoint);

/* http_request.c */

/* Fails, for a status that is not 2xx, with the endpoint, that and the service's own message. */
int mr_http_refusal(const char *endpoint, long status, mr_bytes body);

/*
 * Starts a request and waits for a 2xx status. It tries again, with backoff and by Retry-After,
 * only where a repeat is safe and within the budget of io/retry.h. After a failure `*out` is the
 * last try, for its status.
 */
int mr_http_open(const mr_http_request *request, mr_http **out);

/* The same with the whole body, of up to 64 MiB. Either result may be NULL. */
int mr_http_fetch(const mr_http_request *request, mr_http **out, mr_bytes *body);

/* The text of the next such element in a service's XML, as it is written, or NULL. */
const char *mr_xml_next(mr_bytes *rest, const char *element);

/* One segment of a path, or one value in a query. */
const char *mr_url_escape(const char *text);

#endif
