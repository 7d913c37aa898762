#include "provider/e2b/frames.h"

#include <arpa/inet.h>

#include "base/base64.h"
#include "base/json.h"

enum { FRAME_HEAD_SIZE = 5, COMPRESSED_FLAG = 1 };

mr_bytes mr_envd_frame(const char *message)
{
    uint32_t size = htonl((uint32_t)strlen(message));
    mr_buf *frame = mr_buf_new();
    mr_buf_add(frame, "", 1);
    mr_buf_add(frame, &size, sizeof size);
    mr_buf_puts(frame, message);
    return mr_buf_bytes(frame);
}

static int malformed_stream(const char *why)
{
    return mr_fail(MOOR_UNAVAILABLE, "the reply of E2B's daemon %s", why);
}

static int take_message(mr_bytes *rest, const mr_json **message)
{
    uint32_t size = 0;
    if (rest->size >= FRAME_HEAD_SIZE)
        memcpy(&size, rest->data + 1, sizeof size);
    size = ntohl(size);
    if (rest->size < FRAME_HEAD_SIZE || size > rest->size - FRAME_HEAD_SIZE)
        return malformed_stream("ended before its command did");
    mr_bytes text = {rest->data + FRAME_HEAD_SIZE, size};
    if (*rest->data & COMPRESSED_FLAG || mr_json_parse(text, message))
        return malformed_stream("is not JSON");
    *rest = (mr_bytes){text.data + size, rest->size - FRAME_HEAD_SIZE - size};
    return 0;
}

/* The last frame may hold an error, though the status was 200. */
static int stream_failure(const mr_json *error)
{
    const char *name = mr_json_string(mr_json_get(error, "code"));
    const char *message = mr_json_string(mr_json_get(error, "message"));
    int code = mr_equal(name, "invalid_argument") ? MOOR_INVALID
               : mr_equal(name, "unauthenticated") || mr_equal(name, "permission_denied")
                   ? MOOR_DENIED
                   : MOOR_UNAVAILABLE;
    return mr_fail(code, "E2B's daemon failed with %s: %s", name ? name : "no code",
                   message ? message : "");
}

static int add_output(const mr_json *encoded, mr_buf *output)
{
    mr_bytes data = {0};
    if (mr_base64_decode(mr_text(mr_json_string(encoded)), &data))
        return malformed_stream("has output that is not base64");
    mr_buf_add(output, data.data, data.size);
    return 0;
}

/* A zero is left out of a message, so an end without a code is a success. A signal gives -1. */
int mr_envd_read_run(mr_bytes stream, moor_exec_result *result)
{
    mr_buf *out = mr_buf_new(), *err = mr_buf_new();
    for (;;) {
        MR_SCOPE;
        const mr_json *message = NULL;
        MR_TRY(take_message(&stream, &message));
        if (mr_json_get(message, "error"))
            return stream_failure(mr_json_get(message, "error"));
        MR_TRY(add_output(mr_json_at(message, "event.data.stdout"), out));
        MR_TRY(add_output(mr_json_at(message, "event.data.stderr"), err));
        if (mr_json_is(mr_json_at(message, "event.end"), MR_JSON_OBJECT)) {
            result->exit_code =
                (int)(mr_json_int(mr_json_at(message, "event.end.exitCode")) & 0xff);
            break;
        }
    }
    result->out = out->data;
    result->out_size = out->size;
    result->err = err->data;
    result->err_size = err->size;
    return 0;
}
