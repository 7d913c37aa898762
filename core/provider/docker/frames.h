/*
 * The engine sends a command's two outputs on one connection, in frames: a byte for the stream,
 * three zeros, a big-endian size in four, and that many bytes.
 */
#ifndef MR_PROVIDER_DOCKER_FRAMES_H
#define MR_PROVIDER_DOCKER_FRAMES_H

#include <moorage/sandbox.h>

#include "base/buffer.h"

/* Zeroed, it is at the start of a connection. */
typedef struct {
    unsigned char head[8];
    size_t head_size;
    uint32_t unread; /* of the current frame */
} mr_docker_frames;

/*
 * Takes the next output from the front of `input`, and points `out` at it. `out->stream` is 0 if
 * `input` ran out first. False if these are not frames. It allocates nothing.
 */
bool mr_docker_frames_next(mr_docker_frames *frames, mr_bytes *input, moor_output *out);

#endif
