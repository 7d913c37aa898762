#include "keeper/lifecycle.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "keeper/full_disk.h"
#include "keeper/keeper.h"

enum {
    LONGEST_NAP_MS = 10000, /* poll() does not count the time for which the machine is suspended */
    ORDER_PATIENCE_MS = 1000,
    LOOKS_PER_IDLE_PERIOD = 4,
    IDLE_CPU_PERCENT = 2,
    CPU_TICK_MS = 10,
};

static mr_lifecycle own_life;

static struct {
    int64_t busy_at, looked_at; /* on the monotonic clock */
    int64_t cpu_time;           /* at the last look */
} activity;

static bool save_life(void)
{
    return pwrite(MR_KEEPER_LIFECYCLE_FILE_FD, &own_life, sizeof own_life, 0) == sizeof own_life;
}

static bool is_past_expiry(void)
{
    return own_life.expires && mr_wall_time() >= own_life.expires;
}

static bool pause_life(int reason)
{
    mr_keeper_freeze();
    own_life.pause = reason;
    return save_life();
}

static bool wake_life(void)
{
    activity.busy_at = mr_now();
    bool renew = own_life.renewal && is_past_expiry();
    if (!own_life.pause && !renew)
        return true;
    if (renew)
        own_life.expires = mr_wall_time() + own_life.renewal;
    own_life.pause = MR_AWAKE;
    mr_keeper_thaw();
    return save_life();
}

/* Synced, since a crash that lost the new time would cost the sandbox its files. */
static bool extend_life(int64_t expires)
{
    if (expires <= own_life.expires)
        return true;
    own_life.expires = expires;
    return save_life() && fdatasync(MR_KEEPER_LIFECYCLE_FILE_FD) == 0;
}

void mr_lifecycle_begin(void)
{
    if (pread(MR_KEEPER_LIFECYCLE_FILE_FD, &own_life, sizeof own_life, 0) < 0)
        own_life = (mr_lifecycle){0};
    own_life.version = MR_LIFECYCLE_VERSION;
    wake_life();
    save_life(); /* now, since a full disk would have no block for it */
    activity.looked_at = activity.busy_at;
}

/* Returns how long it is until the next look. */
static int64_t watch_for_idleness(void)
{
    int64_t now = mr_now(), since = now - activity.looked_at;
    int64_t interval = own_life.idle_pause / LOOKS_PER_IDLE_PERIOD;
    if (since < interval)
        return interval - since;

    int64_t cpu_time = mr_keeper_cpu_time();
    int64_t used = llabs(cpu_time - activity.cpu_time); /* it falls when a process ends */
    if (used > CPU_TICK_MS && used * 100 > since * IDLE_CPU_PERCENT)
        activity.busy_at = now;
    activity.cpu_time = cpu_time;
    activity.looked_at = now;
    if (now - activity.busy_at >= own_life.idle_pause)
        pause_life(MR_PAUSED_FOR_IDLENESS);
    return interval;
}

static void wake_within(int *timeout, int64_t delay)
{
    delay = delay < 0 ? 0 : delay > LONGEST_NAP_MS ? LONGEST_NAP_MS : delay;
    if (*timeout < 0 || delay < *timeout)
        *timeout = (int)delay;
}

/* Returns whether the sandbox may go on. */
static bool watch_disk(int *timeout)
{
    int64_t delay;
    mr_disk_news news = mr_disk_watch(mr_now(), &delay);
    wake_within(timeout, delay);
    if (news != MR_DISK_NO_NEWS && own_life.filled_disk != (news == MR_DISK_FILLED)) {
        own_life.filled_disk = news == MR_DISK_FILLED;
        save_life();
    }
    return news != MR_DISK_FILLED;
}

bool mr_lifecycle_go_on(int *timeout)
{
    int64_t now = mr_wall_time();
    if (mr_lifecycle_is_over(&own_life, now)) {
        own_life.ended = true;
        save_life();
        return false;
    }
    *timeout = -1;
    if (now < own_life.expires)
        wake_within(timeout, own_life.expires - now);
    else if (own_life.expires && own_life.pause != MR_PAUSED)
        pause_life(MR_PAUSED);
    if (own_life.idle_pause && !own_life.pause)
        wake_within(timeout, watch_for_idleness());
    return watch_disk(timeout);
}

static bool obey_order(const mr_lifecycle_order *order)
{
    switch (order->version == MR_LIFECYCLE_VERSION ? order->type : 0) {
    case MR_LIFECYCLE_PAUSE:
        return pause_life(MR_PAUSED);
    case MR_LIFECYCLE_RESUME:
        return wake_life();
    case MR_LIFECYCLE_TOUCH:
        return own_life.pause == MR_PAUSED || wake_life();
    case MR_LIFECYCLE_EXTEND:
        return extend_life(order->expires);
    case MR_LIFECYCLE_END_COMMANDS:
        mr_keeper_end_commands();
        return true;
    default:
        errno = EPROTONOSUPPORT;
        return false;
    }
}

void mr_lifecycle_take_order(void)
{
    int connection = accept4(MR_KEEPER_LIFECYCLE_FD, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection < 0)
        return;
    mr_lifecycle_order order;
    poll(&(struct pollfd){connection, POLLIN, 0}, 1, ORDER_PATIENCE_MS);
    if (recv(connection, &order, sizeof order, 0) == sizeof order &&
        !mr_lifecycle_is_over(&own_life, mr_wall_time())) {
        errno = ENOSPC; /* a short write sets none */
        unsigned char answer = obey_order(&order) ? 0 : (unsigned char)errno;
        send(connection, &answer, 1, MSG_NOSIGNAL);
    }
    close(connection);
}
