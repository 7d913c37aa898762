#include "provider/e2b/frames.h"

#include "support.h"

static mr_bytes stream_of(const char *const *messages)
{
    mr_buf *stream = mr_buf_new();
    MR_EACH (const char, message, messages) {
        mr_bytes frame = mr_envd_frame(message);
        mr_buf_add(stream, frame.data, frame.size);
    }
    return mr_buf_bytes(stream);
}

TASK_TEST(e2b_frames, only_a_whole_stream_is_a_result)
{
    mr_bytes stream = stream_of(MOOR_LIST(
        "{\"event\":{\"start\":{\"pid\":7}}}", "{\"event\":{\"data\":{\"stdout\":\"YQD/\"}}}",
        "{\"event\":{\"keepalive\":{}}}", "{\"event\":{\"data\":{\"stderr\":\"ZQ==\"}}}",
        "{\"event\":{\"end\":{\"exited\":true}}}"));
    moor_exec_result result = {.exit_code = 1};
    MR_TRY(mr_envd_read_run(stream, &result));
    CHECK(result.exit_code == 0 && result.out_size == 3 && memcmp(result.out, "a\0\xff", 3) == 0);
    CHECK_TEXT(result.err, "e");
    while (stream.size--)
        CHECK_FAILS(mr_envd_read_run(stream, &result), MOOR_UNAVAILABLE, "ended before");
    return 0;
}

TASK_TEST(e2b_frames, failures_are_named)
{
    moor_exec_result result = {0};
    const char *error = "{\"error\":{\"code\":\"invalid_argument\",\"message\":\"no cwd\"}}";
    CHECK_FAILS(mr_envd_read_run(stream_of(MOOR_LIST(error)), &result), MOOR_INVALID, "no cwd");
    CHECK_FAILS(mr_envd_read_run(stream_of(MOOR_LIST("<html>")), &result), MOOR_UNAVAILABLE,
                "not JSON");
    const char *garbled = "{\"event\":{\"data\":{\"stdout\":\"!\"}}}";
    CHECK_FAILS(mr_envd_read_run(stream_of(MOOR_LIST(garbled)), &result), MOOR_UNAVAILABLE,
                "not base64");
    MR_TRY(
        mr_envd_read_run(stream_of(MOOR_LIST("{\"event\":{\"end\":{\"exitCode\":-1}}}")), &result));
    CHECK(result.exit_code != 0);
    return 0;
}
