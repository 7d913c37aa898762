#include "provider/native/lifecycle.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "io/fd.h"
#include "provider/native/keeper_start.h"

enum { LIFE_REPLY_MS = 30000 };

int mr_lifecycle_create(const char *folder, const moor_sandbox_spec *spec)
{
    if (!spec->ttl && !spec->idle_pause)
        return 0;
    int64_t ttl = MR_MAX((int64_t)(spec->ttl * 1000), 1);
    mr_lifecycle lifecycle = {
        .version = MR_LIFECYCLE_VERSION,
        .expires = spec->ttl ? mr_wall_time() + ttl : 0,
        .renewal = spec->on_expiry == MOOR_EXPIRY_PAUSE ? ttl : 0,
        .idle_pause = (int64_t)(spec->idle_pause * 1000),
    };
    return mr_write_file(mr_format("%s/" MR_LIFECYCLE_FILE, folder),
                         (mr_bytes){(const char *)&lifecycle, sizeof lifecycle}, 0600);
}

/* The file is empty or missing until there is something to say. */
static int load_lifecycle(const char *folder, mr_lifecycle *lifecycle)
{
    MR_SCOPE;
    *lifecycle = (mr_lifecycle){0};
    int fd = *mr_own_fd(open(mr_format("%s/" MR_LIFECYCLE_FILE, folder), O_RDONLY | O_CLOEXEC));
    if (fd < 0 ? errno != ENOENT : read(fd, lifecycle, sizeof *lifecycle) < 0)
        return mr_fail_errno("cannot read %s/" MR_LIFECYCLE_FILE, folder);
    if (lifecycle->version > MR_LIFECYCLE_VERSION)
        return mr_fail(MOOR_UNSUPPORTED, "the sandbox is from a newer Moorage; upgrade Moorage");
    return 0;
}

int mr_lifecycle_read(const char *folder, mr_lifecycle *lifecycle)
{
    MR_TRY(load_lifecycle(folder, lifecycle));
    if (mr_lifecycle_is_over(lifecycle, mr_wall_time()))
        return mr_fail(MOOR_NOT_FOUND, "the sandbox expired: its time to live ran out");
    return 0;
}

int mr_lifecycle_status(const char *folder, mr_box_state *state)
{
    MR_SCOPE;
    mr_lifecycle lifecycle;
    int *keeper = mr_own_fd(-1);
    int code = mr_keeper_dial(folder, MR_LIFECYCLE_SOCKET, keeper);
    if (code && code != MOOR_NOT_FOUND)
        return code;
    MR_TRY(load_lifecycle(folder, &lifecycle));
    state->expires = lifecycle.expires;
    const char *filled = *keeper < 0 ? MR_FILLED_DISK : MR_FILLED_DISK_BEFORE;
    state->why_stopped = lifecycle.filled_disk ? filled : NULL;
    state->elsewhere = code == MOOR_NOT_FOUND;
    if (state->elsewhere || mr_lifecycle_is_over(&lifecycle, mr_wall_time()))
        state->status = MOOR_SANDBOX_STATUS_GONE;
    else if (*keeper < 0)
        state->status = MOOR_SANDBOX_STATUS_STOPPED;
    else
        state->status = lifecycle.pause ? MOOR_SANDBOX_STATUS_PAUSED : MOOR_SANDBOX_STATUS_RUNNING;
    return 0;
}

static int await_obedience(int keeper, bool *obeyed)
{
    struct pollfd reply = {.fd = keeper, .events = POLLIN};
    for (int64_t due = mr_now() + LIFE_REPLY_MS; !reply.revents && mr_now() < due;)
        MR_TRY(mr_poll(&reply, 1, due));
    unsigned char answer = 0;
    *obeyed = read(keeper, &answer, 1) == 1 && !answer;
    return answer == EPROTONOSUPPORT ? mr_keeper_mismatch() : 0;
}

int mr_lifecycle_send(const char *folder, mr_lifecycle_order order)
{
    MR_SCOPE;
    int *keeper = mr_own_fd(-1);
    bool obeyed = false;
    order.version = MR_LIFECYCLE_VERSION;
    MR_TRY(mr_keeper_dial(folder, MR_LIFECYCLE_SOCKET, keeper));
    if (*keeper >= 0 && mr_write(*keeper, (mr_bytes){(const char *)&order, sizeof order}) == 0)
        MR_TRY(await_obedience(*keeper, &obeyed));
    if (obeyed)
        return 0;
    mr_lifecycle lifecycle;
    MR_TRY(mr_lifecycle_read(folder, &lifecycle));
    return mr_fail(MOOR_UNAVAILABLE, "the sandbox's keeper does not answer, or its disk is full");
}
