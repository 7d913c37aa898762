/* One try of one request. */
#include "net/http.h"

#include <strings.h>
#include <unistd.h>

#include "io/retry.h"

enum { INFLOW_SIZE = 64 * 1024, HEAD_SIZE = 16 * 1024 };
enum { CONNECT_SECONDS = 20 };

struct mr_http {
    mr_transfer *transfer;
    const mr_http_request *pinged; /* the request, if it has a ping */
    const char *endpoint;
    int64_t idle_ms, work_ms, last_heard;
    struct curl_slist *headers;
    curl_off_t uploaded;
    long status;
    char head[HEAD_SIZE]; /* as many of the response's headers as fit */
    size_t head_size;

    /* libcurl fills one buffer while the reader has the other. */
    char *filling, *lent;
    size_t filled;
    bool paused;
};

static size_t take_header_line(char *line, size_t one, size_t size, void *arg)
{
    (void)one;
    mr_http *http = arg;
    if (size <= HEAD_SIZE - http->head_size) {
        memcpy(http->head + http->head_size, line, size);
        http->head_size += size;
    }
    long status = 0;
    curl_easy_getinfo(http->transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    if (size <= 2 && (*line == '\r' || *line == '\n') && status >= 200)
        http->status = status;
    mr_signal_raise(&http->transfer->progress);
    return size;
}

static size_t take_body(char *data, size_t one, size_t size, void *arg)
{
    (void)one;
    mr_http *http = arg;
    if (size > INFLOW_SIZE - http->filled) {
        http->paused = true;
        return CURL_WRITEFUNC_PAUSE;
    }
    memcpy(http->filling + http->filled, data, size);
    http->filled += size;
    mr_signal_raise(&http->transfer->progress);
    return size;
}

/* A large upload is not silence. */
static int note_progress(void *arg, curl_off_t to_get, curl_off_t got, curl_off_t to_put,
                         curl_off_t put)
{
    (void)to_get, (void)got, (void)to_put;
    mr_http *http = arg;
    if (put != http->uploaded)
        mr_signal_raise(&http->transfer->progress);
    http->uploaded = put;
    return 0;
}

/* A libcurl that was built elsewhere, as in a wheel, may look for the bundle in the wrong place. */
const char *mr_http_ca_file(void)
{
    MR_EACH (const char, name, MOOR_LIST("MOORAGE_CA_FILE", "SSL_CERT_FILE"))
        if (mr_getenv(name))
            return mr_getenv(name);
    MR_EACH (const char, path,
             MOOR_LIST("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                       "/etc/ssl/cert.pem"))
        if (access(path, R_OK) == 0)
            return path;
    return NULL;
}

static void set_pem(CURL *easy, CURLoption option, mr_bytes pem)
{
    struct curl_blob blob = {(void *)pem.data, pem.size, CURL_BLOB_COPY};
    if (pem.size)
        curl_easy_setopt(easy, option, &blob);
}

void mr_http_configure(mr_transfer *transfer, const char *url, const mr_http_route *route)
{
    CURL *easy = transfer->easy;
    const char *ca_file = route->ca_file ? route->ca_file : mr_http_ca_file();
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, route->unix_socket);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY, route->unix_socket ? "" : route->proxy);
    if (route->proxy)
        curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    if (ca_file)
        curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file);
    if (route->ca_file || route->ca.size)
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    set_pem(easy, CURLOPT_CAINFO_BLOB, route->ca);
    set_pem(easy, CURLOPT_SSLCERT_BLOB, route->certificate);
    set_pem(easy, CURLOPT_SSLKEY_BLOB, route->key);
}

static void free_headers(void *http)
{
    curl_slist_free_all(((mr_http *)http)->headers);
}

int mr_http_check_header(const char *header)
{
    if (strpbrk(header, "\r\n"))
        return mr_fail(MOOR_INVALID, "the header %.*s has a line break in it",
                       (int)strcspn(header, ":\r\n"), header);
    return 0;
}

static int add_header(mr_http *http, const char *header)
{
    MR_TRY(mr_http_check_header(header));
    struct curl_slist *longer = curl_slist_append(http->headers, header);
    if (!longer)
        mr_out_of_memory();
    http->headers = longer;
    return 0;
}

static void set_body(mr_http *http, const mr_http_request *request, const char *method)
{
    CURL *easy = http->transfer->easy;
    if (request->body.size || mr_contains(MOOR_LIST("POST", "PUT", "PATCH"), method)) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body.size ? request->body.data : "");
    }
    if (mr_equal(method, "HEAD"))
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
}

/* Without the user, password or query of the URL. */
int mr_http_name_endpoint(const char *method, const char *url, const char **out)
{
    const char *host = mr_after(url, "https://") ? url + 8 : mr_after(url, "http://");
    if (!host)
        return mr_fail(MOOR_INVALID, "a URL must start with http:// or https://");
    size_t authority = strcspn(host, "/?#");
    const char *at = memrchr(host, '@', authority), *shown = at ? at + 1 : host;
    *out =
        mr_format("%s %.*s%.*s", method, (int)(host - url), url, (int)strcspn(shown, "?#"), shown);
    return 0;
}

bool mr_http_is_repeatable(const mr_http_request *request)
{
    return request->repeatable || !request->method ||
           mr_contains(MOOR_LIST("GET", "HEAD", "PUT", "DELETE"), request->method);
}

int mr_http_start(const mr_http_request *request, mr_http **out)
{
    const char *method = request->method ? request->method : "GET", *url = request->url;
    mr_http *http = *out = MR_NEW(mr_http);
    mr_defer(free_headers, http);
    http->transfer = mr_transfer_new();
    MR_TRY(mr_http_name_endpoint(method, url, &http->endpoint));
    http->idle_ms = request->idle_ms ? request->idle_ms : MR_HTTP_IDLE_MS;
    http->pinged = request->ping ? request : NULL;
    http->work_ms = request->work_ms;
    http->last_heard = mr_now();
    http->filling = mr_alloc_raw(INFLOW_SIZE);
    http->lent = mr_alloc_raw(INFLOW_SIZE);
    MR_EACH (const char, header, request->headers)
        MR_TRY(add_header(http, header));
    MR_TRY(add_header(http, "Expect:"));

    CURL *easy = http->transfer->easy;
    mr_http_configure(http->transfer, url, &request->route);
    set_body(http, request, method);
    /* libcurl sends a request again, unasked, if a connection that it reused ends with no reply. */
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)!mr_http_is_repeatable(request));
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "moorage/" MOOR_VERSION);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, http->headers);
    /* Over HTTP/2 libcurl buffers without bound what a paused stream is sent. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header_line);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, http);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, http);
    curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, note_progress);
    curl_easy_setopt(easy, CURLOPT_XFERINFODATA, http);
    curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
    return mr_transfer_start(http->transfer);
}

int mr_http_transfer_failure(const mr_transfer *transfer, const char *endpoint)
{
    CURLcode outcome = transfer->outcome;
    const char *why = *transfer->reason ? transfer->reason : curl_easy_strerror(outcome);
    int code = MOOR_UNAVAILABLE;
    if (outcome == CURLE_PEER_FAILED_VERIFICATION)
        code = MOOR_DENIED;
    else if (outcome == CURLE_URL_MALFORMAT || outcome == CURLE_SSL_CACERT_BADFILE ||
             outcome == CURLE_SSL_CERTPROBLEM)
        code = MOOR_INVALID;
    else if (outcome == CURLE_OUT_OF_MEMORY)
        code = MOOR_NO_MEMORY;
    return mr_fail(code, "%s: %s", endpoint, why);
}

static int await_progress(mr_http *http)
{
    mr_signal *progress = &http->transfer->progress;
    int64_t patience = mr_outage_patience(http->work_ms, http->idle_ms);
    int64_t due = patience == MR_NEVER ? MR_NEVER : mr_now() + patience;
    for (uint64_t seen = progress->count; seen == progress->count;) {
        if (mr_now() >= due)
            return mr_fail(MOOR_UNAVAILABLE, "%s: silent for %d s", http->endpoint,
                           (int)(patience / 1000));
        int64_t ping_due = mr_http_ping_due(http->pinged, due);
        MR_TRY(mr_signal_wait(progress, MR_MIN(due, ping_due)));
        if (seen == progress->count && mr_now() >= ping_due) {
            MR_TRY(mr_http_ping(http->pinged, http->last_heard));
            http->last_heard = mr_now();
        }
    }
    http->last_heard = mr_now();
    return 0;
}

int mr_http_await(mr_http *http)
{
    while (!http->status && !http->transfer->ended)
        MR_TRY(await_progress(http));
    return http->status ? 0 : mr_http_transfer_failure(http->transfer, http->endpoint);
}

static int read_response(void *self, mr_bytes *out)
{
    mr_http *http = self;
    while (http->filled == 0 && !http->transfer->ended)
        MR_TRY(await_progress(http));
    if (http->filled == 0 && http->transfer->outcome != CURLE_OK)
        return mr_http_transfer_failure(http->transfer, http->endpoint);
    *out = (mr_bytes){http->filling, http->filled};
    char *emptied = http->lent;
    http->lent = http->filling;
    http->filling = emptied;
    http->filled = 0;
    if (http->paused && !http->transfer->ended) {
        http->paused = false;
        curl_easy_pause(http->transfer->easy, CURLPAUSE_CONT);
    }
    return 0;
}

mr_source mr_http_source(mr_http *http)
{
    return (mr_source){read_response, http};
}

int mr_http_read_all(mr_http *http, size_t limit, mr_bytes *out)
{
    mr_buf *body = mr_buf_new();
    mr_bytes piece = {0};
    do {
        MR_TRY(read_response(http, &piece));
        if (piece.size > limit - body->size)
            return mr_fail(MOOR_LIMIT, "%s: the reply is larger than %zu bytes", http->endpoint,
                           limit);
        mr_buf_add(body, piece.data, piece.size);
    } while (piece.size);
    *out = mr_buf_bytes(body);
    return 0;
}

long mr_http_status(const mr_http *http)
{
    return http ? http->status : 0;
}

const char *mr_http_find_header(mr_bytes head, const char *name)
{
    const char *value = NULL;
    size_t length = strlen(name);
    MR_EACH (const char, line, mr_items(mr_split(head, '\n')))
        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            value = mr_trim(mr_text(line + length + 1));
    return value;
}

const char *mr_http_header(const mr_http *http, const char *name)
{
    return mr_http_find_header((mr_bytes){http->head, http->head_size}, name);
}

bool mr_http_may_have_acted(const mr_http *http)
{
    return http && mr_http_status(http) / 100 != 4 && !mr_http_was_unsent(http);
}

bool mr_http_was_unsent(const mr_http *http)
{
    long sent = 0;
    curl_easy_getinfo(http->transfer->easy, CURLINFO_REQUEST_SIZE, &sent);
    return sent == 0;
}

int64_t mr_http_last_heard(const mr_http *http)
{
    return http->last_heard;
}

const char *mr_http_endpoint(const mr_http *http)
{
    return http->endpoint;
}
