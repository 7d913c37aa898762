/* Sends spans to a collector by OTLP/HTTP. */
#include <stdlib.h>
#include <strings.h>
#include <zlib.h>

#include "io/fd.h"
#include "net/http.h"
#include "observe/otlp.h"

enum { BATCH_SPANS = 512, BATCH_BYTES = 1 << 20, EXPORT_TIMEOUT_MS = 10000 };
enum { LARGEST_PEM = 1 << 20, GZIP_WINDOW = 15 + 16, GZIP_MEMORY_LEVEL = 8 };

#define HEADER_NAME_CHARACTERS                                                                     \
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"

typedef struct {
    mr_http_request request; /* all but its body */
    bool json, gzip;
    int64_t timeout_ms; /* for one batch, with its retries; 0 for none */
} otlp_collector;

/* No error here quotes a value, since headers hold keys. */
int mr_otel_pairs(const char *variable, mr_list *pairs)
{
    MR_EACH (const char, item, mr_items(mr_split(mr_text(mr_getenv(variable)), ','))) {
        const char *equals = strchr(item, '=');
        if (!*mr_trim(mr_text(item)))
            continue;
        const char *name = equals ? mr_trim((mr_bytes){item, (size_t)(equals - item)}) : "";
        if (!*name)
            return mr_fail(MOOR_INVALID, "%s: expected NAME=value,NAME=value", variable);
        char *value = curl_easy_unescape(NULL, mr_trim(mr_text(equals + 1)), 0, NULL);
        if (!value)
            mr_out_of_memory();
        mr_defer(curl_free, value);
        mr_list_add(pairs, mr_format("%s=%s", name, value));
    }
    return 0;
}

/* The variable that holds a setting: the one for traces if it is set, or else the general one. */
static const char *otlp_variable(const char *setting)
{
    const char *specific = mr_format("OTEL_EXPORTER_OTLP_TRACES_%s", setting);
    return mr_getenv(specific) ? specific : mr_format("OTEL_EXPORTER_OTLP_%s", setting);
}

static bool variable_is(const char *variable, const char *word)
{
    return strcasecmp(mr_trim(mr_text(mr_getenv(variable))), word) == 0;
}

static int read_either(const char *setting, const char *usual, const char *other, bool *is_other)
{
    const char *variable = otlp_variable(setting);
    *is_other = variable_is(variable, other);
    if (*is_other || variable_is(variable, usual) || variable_is(variable, ""))
        return 0;
    return mr_fail(MOOR_INVALID, "%s: expected %s or %s, not \"%s\"", variable, usual, other,
                   mr_getenv(variable));
}

static int read_collector_url(const char *given, const char **url)
{
    const char *base = mr_getenv("OTEL_EXPORTER_OTLP_ENDPOINT");
    base = base ? base : "http://localhost:4318";
    *url = given ? given : mr_getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT");
    if (!*url)
        *url = mr_format("%s%sv1/traces", base, base[strlen(base) - 1] == '/' ? "" : "/");
    if (mr_after(*url, "http://") || mr_after(*url, "https://"))
        return 0;
    return mr_fail(MOOR_INVALID, "%s: must start with http:// or https://",
                   given ? "endpoint" : otlp_variable("ENDPOINT"));
}

static int read_collector_headers(otlp_collector *collector)
{
    const char *variable = otlp_variable("HEADERS");
    mr_list *pairs = mr_list_new(), *headers = mr_list_new();
    MR_TRY(mr_otel_pairs(variable, pairs));
    MR_EACH (const char, pair, mr_items(pairs)) {
        const char *equals = pair + strspn(pair, HEADER_NAME_CHARACTERS);
        if (*equals != '=' || strpbrk(equals, "\r\n"))
            return mr_fail(MOOR_INVALID, "%s: header %zu has a character that HTTP forbids",
                           variable, headers->count + 1);
        mr_list_add(headers, mr_format("%s: %s", mr_map_name(pair), equals + 1));
    }
    mr_list_add(headers, collector->json ? "Content-Type: application/json"
                                         : "Content-Type: application/x-protobuf");
    if (collector->gzip)
        mr_list_add(headers, "Content-Encoding: gzip");
    collector->request.headers = mr_items(headers);
    return 0;
}

static int read_export_timeout(int64_t *timeout_ms)
{
    const char *variable = otlp_variable("TIMEOUT"), *text = mr_trim(mr_text(mr_getenv(variable)));
    char *end;
    int64_t given = strtoll(text, &end, 10);
    if (*end || given < 0 || given > INT32_MAX)
        return mr_fail(MOOR_INVALID, "%s: expected milliseconds, not \"%s\"", variable, text);
    *timeout_ms = *text ? given : EXPORT_TIMEOUT_MS;
    return 0;
}

static int read_pem_setting(const char *setting, mr_bytes *pem)
{
    const char *variable = otlp_variable(setting), *path = mr_getenv(variable);
    return path && mr_read_file(path, LARGEST_PEM, pem) ? mr_explain("%s", variable) : 0;
}

static int read_collector(const char *endpoint, otlp_collector *collector)
{
    /* A repeated span has the same id, and OTLP asks for retries. */
    *collector = (otlp_collector){.request = {.method = "POST", .repeatable = true}};
    mr_http_route *route = &collector->request.route;
    bool plain;
    MR_TRY(read_either("PROTOCOL", "http/protobuf", "http/json", &collector->json));
    MR_TRY(read_either("COMPRESSION", "gzip", "none", &plain));
    collector->gzip = !plain;
    MR_TRY(read_collector_url(endpoint, &collector->request.url));
    MR_TRY(read_collector_headers(collector));
    MR_TRY(read_export_timeout(&collector->timeout_ms));
    MR_TRY(read_pem_setting("CERTIFICATE", &route->ca));
    MR_TRY(read_pem_setting("CLIENT_CERTIFICATE", &route->certificate));
    return read_pem_setting("CLIENT_KEY", &route->key);
}

static mr_bytes gzip_body(mr_bytes plain)
{
    /* Allocated first, so that nothing jumps out while zlib holds memory. */
    enum { GZIP_FRAME = 32 };
    uLong room = deflateBound(NULL, plain.size) + GZIP_FRAME;
    Bytef *packed = mr_alloc_raw(room);
    z_stream stream = {.next_in = (Bytef *)plain.data,
                       .avail_in = (uInt)plain.size,
                       .next_out = packed,
                       .avail_out = (uInt)room};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        mr_out_of_memory();
    deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
    return (mr_bytes){(const char *)packed, stream.total_out};
}

static mr_partial_success read_json_response(mr_bytes body)
{
    const mr_json *response;
    mr_json_parse(body, &response);
    /* A 64-bit integer may come as a number or as a string. */
    const mr_json *rejected = mr_json_at(response, "partialSuccess.rejectedSpans");
    return (mr_partial_success){
        rejected && rejected->text.size ? strtoll(rejected->text.data, NULL, 10) : 0,
        mr_text(mr_json_string(mr_json_at(response, "partialSuccess.errorMessage")))};
}

static int post_spans(const otlp_collector *collector, const char *json, mr_partial_success *out)
{
    mr_http_request *request = MR_NEW(mr_http_request);
    *request = collector->request;
    request->body = mr_text(json);
    if (!collector->json) {
        const mr_json *tree;
        MR_TRY(mr_json_parse(request->body, &tree));
        request->body = mr_otlp_encode(tree);
    }
    if (collector->gzip)
        request->body = gzip_body(request->body);
    request->idle_ms = collector->timeout_ms;
    if (collector->timeout_ms)
        mr_deadline(mr_now() + collector->timeout_ms);
    mr_bytes response;
    MR_TRY(mr_http_fetch(request, NULL, &response));
    *out = collector->json ? read_json_response(response) : mr_otlp_decode(response);
    return 0;
}

static size_t next_batch_size(const mr_list *spans, size_t first)
{
    size_t count = 0, bytes = 0;
    while (first + count < spans->count && count < BATCH_SPANS && bytes < BATCH_BYTES)
        bytes += strlen(spans->items[first + count++]);
    return count;
}

static int send_batch(const otlp_collector *collector, const mr_spans *spans,
                      moor_export_result *result)
{
    mr_arena **outer = mr_scope_here();
    MR_SCOPE;
    size_t first = (size_t)result->spans, count = next_batch_size(spans->spans, first);
    mr_partial_success partial = {0};
    if (post_spans(collector, mr_spans_request(spans, first, count), &partial))
        return mr_explain("the collector took %zu of %zu spans", first, spans->spans->count);
    result->spans += (int64_t)count;
    result->rejected += MR_MAX(0, MR_MIN(partial.rejected, (int64_t)count));
    if (partial.message.size && !result->warning) {
        mr_bytes message = mr_utf8_repair(mr_utf8_prefix(partial.message, MR_MESSAGE_MAX));
        MR_WITHIN(outer);
        result->warning = mr_memdup(message.data, message.size);
    }
    return 0;
}

int mr_session_export_trace(mr_session *session, const moor_export_options *options,
                            moor_export_result *out)
{
    mr_spans spans;
    otlp_collector collector;
    MR_TRY(mr_spans_read(session, options->after, options->content, &spans));
    *out = (moor_export_result){.id = spans.trace_id, .last_seq = options->after};
    if (variable_is("OTEL_SDK_DISABLED", "true")) {
        out->warning = "nothing was sent, because OTEL_SDK_DISABLED is true";
        return 0;
    }
    MR_TRY(read_collector(options->endpoint, &collector));
    while ((size_t)out->spans < spans.spans->count)
        MR_TRY(send_batch(&collector, &spans, out));
    out->last_seq = spans.last_seq;
    if (spans.more && !out->warning)
        out->warning = "the session is too long for one export: go on after its last event";
    return 0;
}
