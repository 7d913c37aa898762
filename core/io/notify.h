/* News that an open file has changed. */
#ifndef MR_IO_NOTIFY_H
#define MR_IO_NOTIFY_H

#include "io/task.h"

/*
 * Raises `signal` after each write to the file, until the current scope ends. False if the system
 * has no more watches to give, so that the caller has to poll.
 */
bool mr_notify(int fd, mr_signal *signal);

/* For the loop, as it stops. */
void mr_notify_end(void);

#endif
