/* A command in a remote sandbox, for as long as one connection to it lasts. */
#ifndef MR_PROVIDER_REMOTE_STREAMED_H
#define MR_PROVIDER_REMOTE_STREAMED_H

#include "interface/provider.h"

/* As a provider's `spawn`, for a command that does not detach. */
int mr_streamed_start(const mr_box *box, const mr_command *command, mr_process **out);

/* As a remote's `run`. */
int mr_streamed_run(const mr_box *box, const char *const *argv, mr_bytes input,
                    moor_exec_result *result);

#endif
