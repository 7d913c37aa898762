/* The few messages of opentelemetry-proto that an export of spans needs. */
#include <sodium.h>
#include <stdlib.h>

#include "observe/otlp.h"

enum { PB_VARINT = 0, PB_FIXED64 = 1, PB_SIZED = 2, PB_FIXED32 = 5 };

typedef enum { PB_MESSAGE, PB_STRING, PB_HEX, PB_INTEGER, PB_TIME, PB_DOUBLE } pb_type;

/* A message is a list of these, ending with a NULL name. */
typedef struct pb_field {
    const char *name; /* in JSON */
    unsigned number;
    pb_type type;
    const struct pb_field *message;
} pb_field;

static const pb_field pb_string_value[] = {{"stringValue", 1, PB_STRING}, {0}};
static const pb_field pb_array[] = {{"values", 1, PB_MESSAGE, pb_string_value}, {0}};
static const pb_field pb_value[] = {
    {"stringValue", 1, PB_STRING},
    {"intValue", 3, PB_INTEGER},
    {"doubleValue", 4, PB_DOUBLE},
    {"arrayValue", 5, PB_MESSAGE, pb_array},
    {0},
};
static const pb_field pb_pair[] = {{"key", 1, PB_STRING}, {"value", 2, PB_MESSAGE, pb_value}, {0}};
static const pb_field pb_status[] = {{"message", 2, PB_STRING}, {"code", 3, PB_INTEGER}, {0}};
static const pb_field pb_span[] = {
    {"traceId", 1, PB_HEX},
    {"spanId", 2, PB_HEX},
    {"parentSpanId", 4, PB_HEX},
    {"name", 5, PB_STRING},
    {"kind", 6, PB_INTEGER},
    {"startTimeUnixNano", 7, PB_TIME},
    {"endTimeUnixNano", 8, PB_TIME},
    {"attributes", 9, PB_MESSAGE, pb_pair},
    {"status", 15, PB_MESSAGE, pb_status},
    {0},
};
static const pb_field pb_scope[] = {{"name", 1, PB_STRING}, {"version", 2, PB_STRING}, {0}};
static const pb_field pb_scope_spans[] = {
    {"scope", 1, PB_MESSAGE, pb_scope}, {"spans", 2, PB_MESSAGE, pb_span}, {0}};
static const pb_field pb_resource[] = {{"attributes", 1, PB_MESSAGE, pb_pair}, {0}};
static const pb_field pb_resource_spans[] = {
    {"resource", 1, PB_MESSAGE, pb_resource}, {"scopeSpans", 2, PB_MESSAGE, pb_scope_spans}, {0}};
static const pb_field pb_request[] = {{"resourceSpans", 1, PB_MESSAGE, pb_resource_spans}, {0}};

static void pb_put_varint(mr_buf *out, uint64_t value)
{
    do {
        uint8_t byte = (uint8_t)((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
        mr_buf_add(out, &byte, 1);
    } while (value >>= 7);
}

static void pb_put_fixed(mr_buf *out, unsigned number, uint64_t value)
{
    pb_put_varint(out, number << 3 | PB_FIXED64);
    for (int shift = 0; shift < 64; shift += 8)
        mr_buf_add(out, &(uint8_t){(uint8_t)(value >> shift)}, 1);
}

static void pb_put_sized(mr_buf *out, unsigned number, mr_bytes value)
{
    pb_put_varint(out, number << 3 | PB_SIZED);
    pb_put_varint(out, value.size);
    mr_buf_add(out, value.data, value.size);
}

static mr_bytes pb_from_hex(mr_bytes hex)
{
    unsigned char *bytes = mr_alloc(hex.size + 1);
    size_t size = 0;
    sodium_hex2bin(bytes, hex.size, hex.data, hex.size, NULL, &size, NULL);
    return (mr_bytes){(const char *)bytes, size};
}

static uint64_t pb_double_bits(double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static mr_bytes pb_encode(const pb_field *fields, const mr_json *object);

static void pb_put_field(mr_buf *out, const pb_field *field, const mr_json *value)
{
    MR_SCOPE;
    switch (field->type) {
    case PB_MESSAGE:
        pb_put_sized(out, field->number, pb_encode(field->message, value));
        break;
    case PB_STRING:
        pb_put_sized(out, field->number, value->text);
        break;
    case PB_HEX:
        pb_put_sized(out, field->number, pb_from_hex(value->text));
        break;
    case PB_INTEGER:
        pb_put_varint(out, field->number << 3 | PB_VARINT);
        pb_put_varint(out, strtoull(value->text.data, NULL, 10));
        break;
    case PB_TIME:
        pb_put_fixed(out, field->number, strtoull(value->text.data, NULL, 10));
        break;
    case PB_DOUBLE:
        pb_put_fixed(out, field->number, pb_double_bits(mr_json_float(value)));
        break;
    }
}

static mr_bytes pb_encode(const pb_field *fields, const mr_json *object)
{
    mr_buf *out = mr_buf_new();
    for (const pb_field *field = fields; field->name; field++) {
        const mr_json *value = mr_json_get(object, field->name);
        if (mr_json_is(value, MR_JSON_ARRAY)) {
            MR_JSON_EACH (item, value)
                pb_put_field(out, field, item);
        } else if (value) {
            pb_put_field(out, field, value);
        }
    }
    return mr_buf_bytes(out);
}

mr_bytes mr_otlp_encode(const mr_json *request)
{
    return pb_encode(pb_request, request);
}

static mr_bytes pb_take(mr_bytes *in, uint64_t size)
{
    mr_bytes taken = {in->data, (size_t)MR_MIN(size, in->size)};
    *in = (mr_bytes){in->data + taken.size, in->size - taken.size};
    return taken;
}

static uint64_t pb_take_varint(mr_bytes *in)
{
    uint64_t value = 0;
    for (int shift = 0; in->size && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)*pb_take(in, 1).data;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* The bytes of a field's value; none if the message lacks it. */
static mr_bytes pb_find(mr_bytes in, unsigned number, unsigned wire_type)
{
    while (in.size) {
        uint64_t tag = pb_take_varint(&in);
        mr_bytes value = in;
        if ((tag & 7) == PB_VARINT)
            pb_take_varint(&in);
        else if ((tag & 7) == PB_SIZED)
            value = pb_take(&in, pb_take_varint(&in));
        else
            pb_take(&in, (tag & 7) == PB_FIXED32 ? 4 : 8);
        if (tag == (number << 3 | wire_type))
            return value;
    }
    return in;
}

mr_partial_success mr_otlp_decode(mr_bytes response)
{
    mr_bytes partial = pb_find(response, 1, PB_SIZED), rejected = pb_find(partial, 1, PB_VARINT);
    return (mr_partial_success){(int64_t)pb_take_varint(&rejected), pb_find(partial, 2, PB_SIZED)};
}
