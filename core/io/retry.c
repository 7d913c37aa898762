#include "io/retry.h"

#include <sodium.h>

enum {
    RETRY_BUDGET_MS = 50000, /* the rest of the minute is for cleaning up */
    LAST_TRY_MS = 1000,
    OUTAGE_FORGOTTEN_MS = 5000, /* a task that comes back later starts afresh */
    MOST_DOUBLINGS = 16,
};

int64_t mr_backoff(int tries, int64_t first, int64_t longest)
{
    int64_t pause = MR_MIN(first << MR_MIN(tries - 1, MOST_DOUBLINGS), longest);
    return pause - pause / 4 + randombytes_uniform((uint32_t)(pause / 2 + 1));
}

int64_t mr_outage_since(void)
{
    const mr_outage *outage = mr_task_outage();
    return mr_now() < outage->known_until ? outage->since : MR_NEVER;
}

void mr_outage_end(void)
{
    *mr_task_outage() = (mr_outage){0};
}

static void note_outage(int64_t since)
{
    *mr_task_outage() = (mr_outage){since, mr_now() + OUTAGE_FORGOTTEN_MS};
}

void mr_outage_note(int64_t since)
{
    note_outage(MR_MIN(since, mr_outage_since()));
}

mr_retry mr_retry_begin(void)
{
    return (mr_retry){MR_MIN(mr_outage_since(), mr_now())};
}

bool mr_retry_fits(const mr_retry *retry, int64_t pause)
{
    note_outage(retry->since);
    return pause < retry->since + RETRY_BUDGET_MS - mr_now();
}

int mr_retry_sleep(const mr_retry *retry, int64_t pause)
{
    MR_TRY(mr_sleep(pause));
    note_outage(retry->since);
    return 0;
}

int mr_retry_after(const mr_retry *retry, int64_t pause)
{
    return mr_retry_fits(retry, pause) ? mr_retry_sleep(retry, pause) : mr_failed()->code;
}

int64_t mr_outage_patience(int64_t work, int64_t idle)
{
    int64_t since = mr_outage_since();
    if (idle == MR_NEVER)
        return MR_NEVER;
    if (since == MR_NEVER)
        return work + idle;
    int64_t left = since + RETRY_BUDGET_MS - mr_now();
    return left > 0 ? work + MR_MIN(idle, MR_MAX(left, LAST_TRY_MS)) : LAST_TRY_MS;
}
