/* A few threads for the disk and database work that would stall the loop. */
#ifndef MR_IO_POOL_H
#define MR_IO_POOL_H

#include "base/memory.h"

/*
 * Runs `job` on one of them while the task waits. It allocates and fails as the task would, but
 * must not use io/task.h. It cannot be interrupted, but a long one holds up no other.
 */
int mr_offload(mr_job job, void *arg);

/* For the loop, as it stops. */
void mr_pool_end(void);

#endif
