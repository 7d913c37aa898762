/* OpenTelemetry's protocol. Everything is built as its JSON, and converted if need be. */
#ifndef MR_OBSERVE_OTLP_H
#define MR_OBSERVE_OTLP_H

#include "base/json.h"
#include "sandbox/client.h"

/* otlp_spans.c */

typedef struct {
    const char *trace_id;
    const char *resource; /* JSON */
    mr_list *spans;       /* the JSON of each */
    int64_t last_seq;
    bool more;
} mr_spans;

int mr_spans_read(mr_session *session, int64_t after, bool content, mr_spans *out);

/* An ExportTraceServiceRequest with some of the spans. */
const char *mr_spans_request(const mr_spans *spans, size_t first, size_t count);

/* Reads a variable that holds `a=1,b=2`, with percent escapes, as `NAME=value` strings. */
int mr_otel_pairs(const char *variable, mr_list *pairs);

/* otlp_protobuf.c */

mr_bytes mr_otlp_encode(const mr_json *request);

/* What an ExportTraceServiceResponse says was refused, and why. */
typedef struct {
    int64_t rejected;
    mr_bytes message;
} mr_partial_success;

mr_partial_success mr_otlp_decode(mr_bytes response);

#endif
