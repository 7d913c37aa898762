#include "provider/docker/frames.h"

/* Stream 0 is shown as stdout. Stream 3 has the engine's own errors. */
enum { STDOUT_FRAME = 1, LAST_KIND_OF_FRAME = 3 };

static const char *take_input(mr_bytes *input, size_t size)
{
    const char *taken = input->data;
    *input = (mr_bytes){taken + size, input->size - size};
    return taken;
}

bool mr_docker_frames_next(mr_docker_frames *frames, mr_bytes *input, moor_output *out)
{
    unsigned char *head = frames->head;
    out->stream = 0;
    while (input->size && !frames->unread) {
        head[frames->head_size++] = (unsigned char)*take_input(input, 1);
        if (frames->head_size < sizeof frames->head)
            continue;
        frames->head_size = 0;
        if (head[0] > LAST_KIND_OF_FRAME || head[1] || head[2] || head[3])
            return false;
        for (int i = 4; i < 8; i++)
            frames->unread = frames->unread << 8 | head[i];
    }
    if (input->size) {
        out->stream = head[0] <= STDOUT_FRAME ? MOOR_STREAM_STDOUT : MOOR_STREAM_STDERR;
        out->data_size = MR_MIN(input->size, frames->unread);
        out->data = take_input(input, out->data_size);
        frames->unread -= (uint32_t)out->data_size;
    }
    return true;
}
