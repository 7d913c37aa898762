/* The typed C API: a call whose thread waits for it, and runs its callbacks meanwhile. */
#ifndef MR_API_BLOCKING_H
#define MR_API_BLOCKING_H

#include "api/operation.h"

/* `args` has the positional arguments; `options` is the caller's struct, or NULL. */
moor_error *mr_blocking_call(moor_client *client, const mr_operation *operation, void *args,
                             const void *options, void **out);

/* The same on a new client. */
moor_error *mr_blocking_open(const mr_operation *operation, void *args, const void *options,
                             moor_client **out);

#endif
