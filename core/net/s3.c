/*
 * Requests are signed here, since older versions of libcurl leave out the x-amz- headers. Each
 * query is written in its canonical form: sorted, escaped, and with `=` after every name.
 */
#include "net/s3.h"

#include <sodium.h>
#include <time.h>
#include <unistd.h>

#include "io/pool.h"
#include "io/retry.h"

enum { SMALLEST_PART = 8 << 20, MAX_PARTS = 10000, FINISH_TRIES = 5, FINISH_PAUSE_MS = 400 };

static const char *first_variable(const char *const *names)
{
    MR_EACH (const char, name, names)
        if (mr_getenv(name))
            return mr_getenv(name);
    return NULL;
}

static bool is_host_label(const char *text)
{
    return *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-_.")];
}

static const char *bucket_url(const char *name, const char *region)
{
    const char *endpoint = first_variable(MOOR_LIST("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"));
    if (endpoint)
        return mr_format("%s%s%s/", endpoint, strrchr(endpoint, '\0')[-1] == '/' ? "" : "/", name);
    if (strchr(name, '.')) /* Amazon's certificate would not cover it as a host */
        return mr_format("https://s3.%s.amazonaws.com/%s/", region, name);
    return mr_format("https://%s.s3.%s.amazonaws.com/", name, region);
}

int mr_s3_open(const char *location, mr_s3 *out)
{
    const char *region = first_variable(MOOR_LIST("AWS_REGION", "AWS_DEFAULT_REGION"));
    region = region ? region : "us-east-1";
    const char *const *parts = mr_items(mr_split(mr_text(location), '/'));
    if (!*parts || !is_host_label(*parts) || !is_host_label(region))
        return mr_fail(MOOR_INVALID, "s3://%.100s in %.40s is not a bucket's name and region",
                       location, region);
    const char *key = mr_getenv("AWS_ACCESS_KEY_ID"), *secret = mr_getenv("AWS_SECRET_ACCESS_KEY");
    if (!key || !secret)
        return mr_fail(MOOR_DENIED, "s3://%s needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
                       *parts);
    mr_buf *prefix = mr_buf_new();
    MR_EACH (const char, part, parts + 1)
        if (*part)
            mr_buf_printf(prefix, "%s/", part);
    *out = (mr_s3){*parts, mr_buf_new(), prefix->data, key, secret, mr_getenv("AWS_SESSION_TOKEN")};
    mr_buf_puts(out->region, region);
    return 0;
}

static const char *object_path(const mr_s3 *bucket, const char *name)
{
    mr_list *parts = mr_list_new();
    MR_EACH (const char, part, mr_items(mr_split(mr_text(bucket->prefix), '/')))
        mr_list_add(parts, mr_url_escape(part));
    MR_EACH (const char, part, mr_items(mr_split(mr_text(name), '/')))
        mr_list_add(parts, mr_url_escape(part));
    return mr_join(mr_items(parts), "/");
}

static mr_bytes hmac_of(mr_bytes key, const char *text)
{
    unsigned char *digest = mr_alloc_raw(crypto_auth_hmacsha256_BYTES);
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)key.data, key.size);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)text, strlen(text));
    crypto_auth_hmacsha256_final(&state, digest);
    return (mr_bytes){(const char *)digest, crypto_auth_hmacsha256_BYTES};
}

typedef struct {
    const mr_s3 *bucket;
    mr_http_request *request;
} bucket_signing;

/* Amazon's Signature Version 4. For the pool, since it hashes the body. */
static int sign_request(void *arg)
{
    const mr_s3 *bucket = ((const bucket_signing *)arg)->bucket;
    mr_http_request *request = ((const bucket_signing *)arg)->request;
    const char *host = strstr(request->url, "//");
    host = host ? host + 2 : request->url;
    const char *path = strchrnul(host, '/'), *query = strchrnul(path, '?');
    const char *hash = mr_sha256(request->body);
    char now[sizeof "20260101T000000Z"];
    strftime(now, sizeof now, "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));

    mr_list *headers = mr_list_new();
    mr_list_add(headers, mr_format("host:%.*s", (int)(path - host), host));
    mr_list_add(headers, mr_format("x-amz-content-sha256:%s", hash));
    mr_list_add(headers, mr_format("x-amz-date:%s", now));
    if (bucket->token)
        mr_list_add(headers, mr_format("x-amz-security-token:%s", bucket->token));
    const char *names = mr_format("host;x-amz-content-sha256;x-amz-date%s",
                                  bucket->token ? ";x-amz-security-token" : "");
    const char *canonical =
        mr_format("%s\n%.*s\n%s\n%s\n\n%s\n%s", request->method, (int)(query - path), path,
                  query + (*query == '?'), mr_join(mr_items(headers), "\n"), names, hash);

    const char *scope = mr_format("%.8s/%s/s3/aws4_request", now, bucket->region->data);
    mr_bytes key = mr_text(mr_format("AWS4%s", bucket->secret));
    MR_EACH (const char, part, mr_items(mr_split(mr_text(scope), '/')))
        key = hmac_of(key, part);
    key = hmac_of(
        key, mr_format("AWS4-HMAC-SHA256\n%s\n%s\n%s", now, scope, mr_sha256(mr_text(canonical))));
    char signature[2 * crypto_auth_hmacsha256_BYTES + 1];
    sodium_bin2hex(signature, sizeof signature, (const unsigned char *)key.data, key.size);
    mr_list_add(headers, mr_format("Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, "
                                   "SignedHeaders=%s, Signature=%s",
                                   bucket->key, scope, names, signature));
    mr_list_add(headers, "Content-Type: application/octet-stream");
    request->headers = mr_items(headers);
    return 0;
}

static int send_to_bucket(const mr_s3 *bucket, const mr_http_request *wanted, mr_http **http,
                          mr_bytes *reply)
{
    mr_http_request *request = MR_NEW(mr_http_request);
    *request = *wanted;
    request->url = mr_format("%s%s", bucket_url(bucket->name, bucket->region->data), wanted->url);
    request->route.ca_file = mr_getenv("AWS_CA_BUNDLE");
    request->repeatable = true;
    request->body.data = request->body.data ? request->body.data : "";
    MR_TRY(mr_offload(sign_request, &(bucket_signing){bucket, request}));
    return reply ? mr_http_fetch(request, http, reply) : mr_http_open(request, http);
}

/*
 * The request's URL is what follows the bucket's. With no `reply` the body is left unread. A
 * refusal may name the bucket's true region.
 */
static int call_bucket(const mr_s3 *bucket, mr_http_request request, mr_http **http,
                       mr_bytes *reply)
{
    mr_http *own = NULL;
    http = http ? http : &own;
    *http = NULL;
    int code = send_to_bucket(bucket, &request, http, reply);
    const char *region = code && *http ? mr_http_header(*http, "x-amz-bucket-region") : NULL;
    if (!region || !is_host_label(region) || strchr(region, '.') ||
        mr_equal(region, bucket->region->data))
        return code;
    mr_buf_set(bucket->region, mr_text(region));
    return send_to_bucket(bucket, &request, http, reply);
}

typedef struct {
    const mr_s3 *bucket;
    const char *url;
    int fd;
    int64_t size, part_size, offset;
    char *buffer;
    mr_bytes part;
    const char *unfinished; /* the escaped id of an upload in parts */
} bucket_upload;

static int read_upload_part(void *arg)
{
    bucket_upload *upload = arg;
    size_t size = (size_t)MR_MIN(upload->part_size, upload->size - upload->offset);
    if (pread(upload->fd, upload->buffer, size, upload->offset) != (ssize_t)size)
        return mr_fail_errno("cannot read what is to be uploaded");
    upload->part = (mr_bytes){upload->buffer, size};
    upload->offset += (int64_t)size;
    return 0;
}

static int put_upload_part(bucket_upload *upload, const char *url, mr_http **http)
{
    MR_TRY(mr_offload(read_upload_part, upload));
    return call_bucket(upload->bucket, (mr_http_request){"PUT", url, .body = upload->part}, http,
                       &(mr_bytes){0});
}

static const char *upload_url(const bucket_upload *upload)
{
    return mr_format("%s?uploadId=%s", upload->url, upload->unfinished);
}

static int abort_upload(void *arg)
{
    const bucket_upload *upload = arg;
    return call_bucket(upload->bucket, (mr_http_request){"DELETE", upload_url(upload)}, NULL, NULL);
}

/* Parts that are left behind cost money, and no listing shows them. */
static void release_upload(void *upload)
{
    if (((bucket_upload *)upload)->unfinished)
        mr_clean_up(abort_upload, upload);
}

/* A failure here may come with a status of 200. */
static int finish_upload(bucket_upload *upload, mr_bytes parts)
{
    mr_retry retry = mr_retry_begin();
    for (int tries = 1;; tries++) {
        mr_bytes reply = {0};
        mr_http_request end = {"POST", upload_url(upload), .body = parts};
        MR_TRY(call_bucket(upload->bucket, end, NULL, &reply));
        const char *code = mr_xml_next(&(mr_bytes){reply.data, reply.size}, "Code");
        const char *refusal = mr_xml_next(&reply, "Message");
        if (!code && !refusal)
            break;
        mr_fail(MOOR_UNAVAILABLE, "the storage did not finish the upload: %s",
                refusal ? refusal : code);
        if (tries == FINISH_TRIES || !code ||
            !mr_contains(MOOR_LIST("InternalError", "SlowDown", "ServiceUnavailable"), code))
            return MOOR_UNAVAILABLE;
        MR_TRY(mr_retry_after(&retry, mr_backoff(tries, FINISH_PAUSE_MS, MR_NEVER)));
    }
    upload->unfinished = NULL;
    return 0;
}

static int put_in_parts(bucket_upload *upload)
{
    mr_bytes reply;
    mr_http_request begin = {"POST", mr_format("%s?uploads=", upload->url)};
    MR_TRY(call_bucket(upload->bucket, begin, NULL, &reply));
    const char *id = mr_xml_next(&reply, "UploadId");
    if (!id)
        return mr_fail(MOOR_UNAVAILABLE, "the storage gave the upload no id");
    upload->unfinished = mr_url_escape(id);
    MR_SCOPE;
    mr_defer(release_upload, upload);

    mr_buf *parts = mr_buf_new();
    mr_buf_puts(parts, "<CompleteMultipartUpload>");
    for (int number = 1; upload->offset < upload->size; number++) {
        MR_SCOPE;
        mr_http *http;
        const char *url =
            mr_format("%s?partNumber=%d&uploadId=%s", upload->url, number, upload->unfinished);
        MR_TRY(put_upload_part(upload, url, &http));
        const char *tag = mr_http_header(http, "ETag");
        mr_buf_printf(parts, "<Part><PartNumber>%d</PartNumber><ETag>%s</ETag></Part>", number,
                      tag ? tag : "");
    }
    mr_buf_puts(parts, "</CompleteMultipartUpload>");
    return finish_upload(upload, mr_buf_bytes(parts));
}

int mr_s3_put(const mr_s3 *bucket, const char *name, int fd)
{
    MR_SCOPE;
    bucket_upload upload = {bucket, object_path(bucket, name), fd, lseek(fd, 0, SEEK_END)};
    upload.part_size = MR_MAX(SMALLEST_PART, upload.size / MAX_PARTS + 1);
    upload.buffer = mr_alloc_raw((size_t)MR_MIN(upload.part_size, upload.size));
    return upload.size > upload.part_size ? put_in_parts(&upload)
                                          : put_upload_part(&upload, upload.url, NULL);
}

int mr_s3_get(const mr_s3 *bucket, const char *name, mr_sink sink)
{
    MR_SCOPE;
    mr_http *http;
    MR_TRY(call_bucket(bucket, (mr_http_request){"GET", object_path(bucket, name)}, &http, NULL));
    return mr_pour(mr_http_source(http), sink);
}

int mr_s3_delete(const mr_s3 *bucket, const char *name)
{
    MR_SCOPE;
    return call_bucket(bucket, (mr_http_request){"DELETE", object_path(bucket, name)}, NULL, NULL);
}

int mr_s3_list(const mr_s3 *bucket, const char *start, mr_list *names)
{
    for (const char *from = ""; from;) {
        const char *url = mr_format("?%sdelimiter=%%2F&list-type=2&prefix=%s", from,
                                    mr_url_escape(mr_format("%s%s", bucket->prefix, start)));
        mr_bytes reply;
        MR_TRY(call_bucket(bucket, (mr_http_request){"GET", url}, NULL, &reply));
        mr_bytes rest = reply;
        for (const char *key; (key = mr_xml_next(&rest, "Key"));)
            mr_list_add(names, strrchr(key, '/') ? strrchr(key, '/') + 1 : key);
        const char *token = mr_xml_next(&reply, "NextContinuationToken");
        from = token && *token ? mr_format("continuation-token=%s&", mr_url_escape(token)) : NULL;
    }
    return 0;
}
