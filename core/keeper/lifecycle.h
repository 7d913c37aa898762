/*
 * A sandbox's pauses, its time to live, and its end if it fills the disk. The keeper sees to them,
 * so they hold with no host alive. It keeps them in a file that the sandbox cannot see, where hosts
 * read them.
 */
#ifndef MR_KEEPER_LIFECYCLE_H
#define MR_KEEPER_LIFECYCLE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define MR_LIFECYCLE_SOCKET "life.sock" /* in the sandbox's folder */

enum { MR_LIFECYCLE_VERSION = 1 }; /* of the file and of an order */
enum { MR_AWAKE, MR_PAUSED, MR_PAUSED_FOR_IDLENESS };

/*
 * The file, in the machine's byte order. What is missing at its end is 0. Times are in
 * milliseconds, and 0 is none. Once it exists only the keeper writes it.
 */
typedef struct {
    int64_t version;
    int64_t expires; /* since 1970 */
    int64_t renewal; /* if set, expiry is a pause, and waking from it gives this much more time */
    int64_t idle_pause;
    int32_t pause;
    int32_t ended;       /* so that a clock which is set back revives nothing */
    int64_t filled_disk; /* it was stopped for that, and the disk has had no room since */
} mr_lifecycle;

static inline bool mr_lifecycle_is_over(const mr_lifecycle *lifecycle, int64_t now)
{
    return lifecycle->ended ||
           (lifecycle->expires && !lifecycle->renewal && now >= lifecycle->expires);
}

enum {
    MR_LIFECYCLE_PAUSE = 1,
    MR_LIFECYCLE_RESUME,
    MR_LIFECYCLE_TOUCH,
    MR_LIFECYCLE_EXTEND,
    MR_LIFECYCLE_END_COMMANDS,
};

/* What a host sends on a connection to that socket. One byte answers it: 0, or an errno. */
typedef struct {
    int32_t type;
    int32_t version;
    int64_t expires;
} mr_lifecycle_order;

/* The rest is for the keeper. */
void mr_lifecycle_begin(void);

/* Does what is due. Returns false if the sandbox must end; or else sets a timeout for poll(). */
bool mr_lifecycle_go_on(int *timeout);

void mr_lifecycle_take_order(void);

/* These act on all that descends from the keeper, apart from its own workers. */
void mr_keeper_freeze(void);
void mr_keeper_thaw(void);
void mr_keeper_end_commands(void);
void mr_keeper_each_command(void (*visit)(pid_t pid));
int64_t mr_keeper_cpu_time(void); /* in milliseconds */

#endif
