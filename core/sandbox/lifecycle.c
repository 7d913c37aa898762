/* Pausing a sandbox, and keeping it alive. */
#include "sandbox/lifecycle.h"

#include <inttypes.h>

enum {
    LONGEST_LIFE_DAYS = 3650,
    LEAST_MEMORY = 8 << 20,
    FEWEST_PROCESSES = 8, /* Moorage's own count too */
    MOST_PROCESSES = 1 << 22,
    MOST_CPUS = 65536,
    BRIEF_COMMAND_MS = 250,
    LEAST_MARGIN_MS = 1000,
    MOST_MARGIN_MS = 10000,
    LONGEST_AWAKE_SECONDS = 86400,
};

static int check_period(const char *field, double seconds)
{
    if (seconds > LONGEST_LIFE_DAYS * 86400.0)
        return mr_fail(MOOR_INVALID, "%s: must be at most %d days", field, LONGEST_LIFE_DAYS);
    return 0;
}

static int check_life_options(const moor_sandbox_options *options)
{
    MR_TRY(mr_check_labels(options->labels));
    MR_TRY(check_period("ttl", options->ttl));
    MR_TRY(check_period("idle_pause", options->idle_pause));
    if (options->on_expiry && !options->ttl)
        return mr_fail(MOOR_INVALID, "on_expiry: needs a ttl");
    if (options->idle_pause && options->idle_pause < 1)
        return mr_fail(MOOR_INVALID, "idle_pause: must be at least 1 second");
    if (options->memory && options->memory < LEAST_MEMORY)
        return mr_fail(MOOR_INVALID, "memory: must be at least %d MiB, not %" PRId64 " bytes",
                       LEAST_MEMORY >> 20, options->memory);
    if (options->max_processes &&
        (options->max_processes < FEWEST_PROCESSES || options->max_processes > MOST_PROCESSES))
        return mr_fail(MOOR_INVALID, "max_processes: must be from %d to %d", FEWEST_PROCESSES,
                       MOST_PROCESSES);
    if (options->cpus && !(options->cpus >= 0.01 && options->cpus <= MOST_CPUS))
        return mr_fail(MOOR_INVALID, "cpus: must be from 0.01 to %d", MOST_CPUS);
    return 0;
}

int mr_plan_lifecycle(const mr_provider *provider, const moor_sandbox_options *options,
                      moor_sandbox_spec *spec)
{
    MR_TRY(check_life_options(options));
    const struct {
        const char *capability;
        bool wanted;
    } needs[] = {
        {"image", options->image},
        {"ttl", options->ttl > 0},
        {"pause_on_expiry", options->on_expiry == MOOR_EXPIRY_PAUSE},
        {"idle_pause", options->idle_pause > 0},
        {"memory", options->memory},
        {"max_processes", options->max_processes},
        {"cpus", options->cpus > 0},
    };
    for (size_t i = 0; i < MR_COUNT(needs); i++)
        if (needs[i].wanted)
            MR_TRY(mr_require_capability(provider, needs[i].capability));

    spec->image = options->image;
    spec->labels = options->labels;
    spec->ttl = options->ttl;
    spec->on_expiry = options->on_expiry;
    spec->idle_pause = options->idle_pause;
    spec->memory = options->memory;
    spec->max_processes = options->max_processes;
    spec->cpus = options->cpus;
    return 0;
}

int mr_sandbox_pause(const mr_sandbox *sandbox)
{
    MR_TRY(mr_require_capability(sandbox->box.provider, "pause"));
    return sandbox->box.provider->pause(&sandbox->box);
}

int mr_sandbox_resume(const mr_sandbox *sandbox)
{
    MR_TRY(mr_require_capability(sandbox->box.provider, "pause"));
    return sandbox->box.provider->resume(&sandbox->box);
}

int mr_sandbox_extend(const mr_sandbox *sandbox, double ttl, moor_sandbox_info *out)
{
    MR_TRY(check_period("ttl", ttl));
    MR_TRY(mr_require_capability(sandbox->box.provider, "ttl"));
    if (!sandbox->record.ttl)
        return mr_fail(MOOR_INVALID, "sandbox %s has no time to live to extend", sandbox->id);
    MR_TRY(sandbox->box.provider->extend(&sandbox->box, mr_wall_time() + (int64_t)(ttl * 1000)));
    return mr_sandbox_look(sandbox, out);
}

/* Puts the end off by a little when it is near. Returns how long that can now be left. */
static int64_t put_off_expiry(const mr_sandbox *sandbox)
{
    const mr_box *box = &sandbox->box;
    int64_t margin = (int64_t)(sandbox->record.ttl * 1000 / 2);
    margin = MR_MIN(MR_MAX(margin, LEAST_MARGIN_MS), MOST_MARGIN_MS);
    mr_box_state state = {0};
    if (box->provider->status(box, &state))
        return margin / 2;
    int64_t spare = state.expires - mr_wall_time() - margin;
    if (spare > 0)
        return spare;
    box->provider->extend(box, mr_wall_time() + 2 * margin);
    return margin / 2;
}

static double idle_period(const mr_sandbox *sandbox)
{
    const mr_sandbox_record *record = &sandbox->record;
    return record->idle_pause || record->ttl ? record->idle_pause
                                             : sandbox->box.provider->default_idle_pause;
}

/* It starts with a wait, so that brief commands cost nothing and prolong nothing. */
static int keep_sandbox_alive(void *arg)
{
    mr_sandbox *sandbox = arg;
    for (int64_t wait = BRIEF_COMMAND_MS;;) {
        MR_SCOPE;
        MR_TRY(mr_sleep(wait));
        wait = sandbox->record.ttl ? put_off_expiry(sandbox) : INT64_MAX;
        mr_sandbox_touch(sandbox);
        if (idle_period(sandbox))
            wait = MR_MIN(wait, (int64_t)(idle_period(sandbox) * 1000 / 3));
    }
}

void mr_sandbox_keep_alive(const mr_sandbox *sandbox)
{
    if (sandbox->record.ttl || idle_period(sandbox))
        mr_task_fork(keep_sandbox_alive, mr_memdup(sandbox, sizeof *sandbox));
}

/* If it fails, the work that it is for will find out why. */
void mr_sandbox_touch(mr_sandbox *sandbox)
{
    const mr_box *box = &sandbox->box;
    if (!idle_period(sandbox) || !box->provider->touch || mr_now() < sandbox->next_touch)
        return;
    MR_SCOPE;
    sandbox->next_touch = mr_now() + (int64_t)(idle_period(sandbox) * 1000 / 4);
    box->provider->touch(box);
}

bool mr_sandbox_needs_telling(const mr_sandbox *sandbox)
{
    const mr_box *box = &sandbox->box;
    return box->provider->stay_awake && !box->is_offline && !sandbox->record.idle_pause &&
           !sandbox->record.ttl;
}

int mr_sandbox_stay_awake(const mr_sandbox *sandbox, int64_t until)
{
    int64_t seconds = MR_MAX(until - mr_wall_time(), 0) / 1000;
    return sandbox->box.provider->stay_awake(&sandbox->box, MR_MIN(seconds, LONGEST_AWAKE_SECONDS));
}

const mr_sandbox *mr_sandbox_passive(const mr_sandbox *sandbox)
{
    mr_sandbox *copy = (void *)mr_memdup(sandbox, sizeof *sandbox);
    copy->box.passive = true;
    return copy;
}
