/*
 * The streams of envd, the daemon in an E2B sandbox: the Connect protocol with JSON. A frame is a
 * byte of flags, a size in four bytes, and a message. Nothing here waits.
 */
#ifndef MR_PROVIDER_E2B_FRAMES_H
#define MR_PROVIDER_E2B_FRAMES_H

#include "io/process.h"

mr_bytes mr_envd_frame(const char *message);

/* Reads the reply of process.Process/Start. MOOR_UNAVAILABLE unless it has the command's end. */
int mr_envd_read_run(mr_bytes stream, moor_exec_result *result);

#endif
