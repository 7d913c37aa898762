/* A command in a remote sandbox, for as long as one connection to it lasts. */
#ifndef MR_PROVIDER_REMOTE_STREAMED_H
#define MR_PROVIDER_REMOTE_STREAMED_H

#include "interface/provider.h"

/* As a provider's `spawn`, for a command that does not detach. */
int mr_streamed_start(const mr_box *box, const mr_command *command, mr_process **out);

/* As a remote's `run`. */
int mr_streamed_run(const mr_box *box, const char *const *argv, mr_bytes input,
                    moor_exec_result *result);

/*
 * Podman and Kubernetes can lose the last output of a command that ends with input unread. This
 * gives one that runs `argv` and then stays, and reads, until the host hangs up. It keeps stdout
 * open, since containerd takes the end of that for the end of the input too.
 */
const char *const *mr_streamed_draining(const char *const *argv);

/* For another shell that prints the same marks. The process is only for reading. */
mr_process *mr_streamed_new(const mr_box *box, mr_process *connection, const char *token);

/* Sends the text that leads to the first mark, and waits for that. */
int mr_streamed_begin(mr_process *process, const char *request);

#endif
