/*
 * Older versions of libcurl sign a query as it is written. So each here is already canonical:
 * sorted, escaped, and with `=` after every name.
 */
#include "io/bucket.h"

#include <unistd.h>

#include "io/pool.h"

enum { SMALLEST_PART = 8 << 20, MAX_PARTS = 10000 };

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

int mr_bucket_open(const char *location, mr_bucket *out)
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
    *out = (mr_bucket){bucket_url(*parts, region),
                       prefix->data,
                       mr_getenv("AWS_SESSION_TOKEN"),
                       {.ca_file = mr_getenv("AWS_CA_BUNDLE"),
                        .aws_signature = mr_format("aws:amz:%s:s3", region),
                        .login = mr_format("%s:%s", key, secret)}};
    return 0;
}

static const char *object_url(const mr_bucket *bucket, const char *name)
{
    mr_list *parts = mr_list_new();
    MR_EACH (const char, part, mr_items(mr_split(mr_text(bucket->prefix), '/')))
        mr_list_add(parts, mr_url_escape(part));
    mr_list_add(parts, mr_url_escape(name));
    return mr_format("%s%s", bucket->url, mr_join(mr_items(parts), "/"));
}

static int add_body_hash(void *arg)
{
    mr_http_request *request = arg;
    mr_list *headers = mr_list_new();
    mr_list_add(headers, mr_format("x-amz-content-sha256: %s", mr_sha256(request->body)));
    mr_list_extend(headers, request->headers);
    request->headers = mr_items(headers);
    return 0;
}

static int prepare_bucket_request(const mr_bucket *bucket, mr_http_request *request)
{
    request->route = bucket->route;
    request->repeatable = true;
    request->body.data = request->body.data ? request->body.data : "";
    request->headers =
        MOOR_LIST("Content-Type: application/octet-stream",
                  bucket->token ? mr_format("x-amz-security-token: %s", bucket->token) : NULL);
    return mr_offload(add_body_hash, request);
}

/* Either result may be NULL. */
static int call_bucket(const mr_bucket *bucket, mr_http_request request, mr_http **http,
                       mr_bytes *reply)
{
    MR_TRY(prepare_bucket_request(bucket, &request));
    return mr_http_fetch(&request, http, reply);
}

typedef struct {
    const mr_bucket *bucket;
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
                       NULL);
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
    mr_http_request end = {"POST", upload_url(upload), .body = mr_buf_bytes(parts)};
    MR_TRY(call_bucket(upload->bucket, end, NULL, &reply));
    const char *refusal = mr_xml_next(&reply, "Message"); /* it may come with a status of 200 */
    if (refusal)
        return mr_fail(MOOR_UNAVAILABLE, "the storage did not finish the upload: %s", refusal);
    upload->unfinished = NULL;
    return 0;
}

int mr_bucket_put(const mr_bucket *bucket, const char *name, int fd)
{
    MR_SCOPE;
    bucket_upload upload = {bucket, object_url(bucket, name), fd, lseek(fd, 0, SEEK_END)};
    upload.part_size = MR_MAX(SMALLEST_PART, upload.size / MAX_PARTS + 1);
    upload.buffer = mr_alloc_raw((size_t)MR_MIN(upload.part_size, upload.size));
    return upload.size > upload.part_size ? put_in_parts(&upload)
                                          : put_upload_part(&upload, upload.url, NULL);
}

static int read_object(void *http, mr_bytes *piece)
{
    return mr_http_read(http, piece);
}

int mr_bucket_get(const mr_bucket *bucket, const char *name, mr_sink sink)
{
    MR_SCOPE;
    mr_http_request request = {"GET", object_url(bucket, name)};
    mr_http *http;
    MR_TRY(prepare_bucket_request(bucket, &request));
    MR_TRY(mr_http_open(&request, &http));
    return mr_pour((mr_source){read_object, http}, sink);
}

int mr_bucket_delete(const mr_bucket *bucket, const char *name)
{
    MR_SCOPE;
    return call_bucket(bucket, (mr_http_request){"DELETE", object_url(bucket, name)}, NULL, NULL);
}

int mr_bucket_list(const mr_bucket *bucket, mr_list *names)
{
    for (const char *from = ""; from;) {
        const char *url = mr_format("%s?%sdelimiter=%%2F&list-type=2&prefix=%s", bucket->url, from,
                                    mr_url_escape(bucket->prefix));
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
