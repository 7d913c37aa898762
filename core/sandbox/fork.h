/* Filling a new sandbox from another. */
#ifndef MR_SANDBOX_FORK_H
#define MR_SANDBOX_FORK_H

#include "sandbox/sandbox.h"

/* As mr_client_create_sandbox(), with the files and secrets of `source` unless that is NULL. */
int mr_sandbox_create(mr_client *client, const moor_sandbox_options *options,
                      const mr_sandbox *source, moor_sandbox *out);

/* `is_copied` says that its provider was given the source, and so has brought the files. */
int mr_fork_fill(const mr_sandbox *sandbox, const mr_sandbox *source, bool is_copied);

/* For a whole copy that a provider made: leaves in it only what a fork carries. */
int mr_fork_detach(const mr_sandbox *sandbox, const mr_sandbox *source);

#endif
