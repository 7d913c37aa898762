/*
 * One budget for a task's retries, however its loops nest or follow each other. An outage starts
 * with the last sign of life before a failure, and ends with an answer. Once the budget is spent,
 * each request has one brief try, so a call that meets a dead service ends within a minute.
 */
#ifndef MR_IO_RETRY_H
#define MR_IO_RETRY_H

#include "io/task.h"

/*
 * The pause after so many failed tries: `first`, doubled for each further one, up to `longest`. It
 * is up to a quarter more or less than that, so that hosts do not all come back at once.
 */
int64_t mr_backoff(int tries, int64_t first, int64_t longest);

/* One loop. It remembers the outage, which an answer to some lesser request does not end. */
typedef struct {
    int64_t since;
} mr_retry;

/* Before the first try. */
mr_retry mr_retry_begin(void);

/* Notes that a try found the service unavailable, and gives whether one fits after `pause`. */
bool mr_retry_fits(const mr_retry *retry, int64_t pause);
int mr_retry_sleep(const mr_retry *retry, int64_t pause);

/* Those two together: fails as the try did, unless there is to be another. */
int mr_retry_after(const mr_retry *retry, int64_t pause);

/* For a wait that is no try of a loop: nothing has been heard since then. */
void mr_outage_note(int64_t since);

void mr_outage_end(void);

/* When the task's outage began, or MR_NEVER. */
int64_t mr_outage_since(void);

/* How long a service that may work for `work`, and then be silent for `idle`, is waited for now. */
int64_t mr_outage_patience(int64_t work, int64_t idle);

#endif
