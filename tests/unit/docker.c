#include "provider/docker/frames.h"

#include "support.h"

/* What each stream said, with | between, or "not frames". The input comes `step` bytes at a time.
 */
static const char *unframe(mr_bytes input, size_t step)
{
    mr_docker_frames frames = {0};
    mr_buf *said[2] = {mr_buf_new(), mr_buf_new()};
    for (size_t at = 0; at < input.size; at += step) {
        for (mr_bytes piece = {input.data + at, MR_MIN(step, input.size - at)}; piece.size;) {
            moor_output output = {0};
            if (!mr_docker_frames_next(&frames, &piece, &output))
                return "not frames";
            if (output.stream)
                mr_buf_add(said[output.stream == MOOR_STREAM_STDERR], output.data,
                           output.data_size);
        }
    }
    return mr_format("%s|%s", said[0]->data, said[1]->data);
}

TASK_TEST(docker, frames_mean_the_same_however_they_are_cut)
{
    static const char input[] =
        "\1\0\0\0\0\0\0\3one"
        "\2\0\0\0\0\0\0\0"
        "\2\0\0\0\0\0\0\4oops"
        "\3\0\0\0\0\0\0\1!"
        "\1\0\0\0\xff\xff\xff\xff and more";
    for (size_t step = 1; step < sizeof input; step++)
        CHECK_TEXT(unframe((mr_bytes){input, sizeof input - 1}, step), "one and more|oops!");
    return 0;
}

TASK_TEST(docker, other_bytes_are_not_frames)
{
    CHECK_TEXT(unframe(mr_text("HTTP/1.1 200 OK"), 3), "not frames");
    CHECK_TEXT(unframe((mr_bytes){"\1\0\1\0\0\0\0\1x", 9}, 9), "not frames");
    return 0;
}
