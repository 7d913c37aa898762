/* What a sandbox's processes use, from /proc, and what its files take. */
#include <stdlib.h>

#include "keeper/keeper.h"
#include "sandbox/lifecycle.h"
#include "sandbox/placement.h"

enum { USAGE_SAMPLE_MS = 250, TICKS_PER_SECOND = 100 /* Linux's USER_HZ */ };

typedef struct {
    int64_t processes, kib, ticks;
    int64_t uptime; /* in ticks */
} usage_sample;

static int sample_usage(const mr_sandbox *sandbox, usage_sample *sample)
{
    mr_script script = {"measuring the sandbox", mr_sh_process_usage, MOOR_LIST(MR_KEEPER_NAME)};
    mr_bytes reply;
    MR_TRY(mr_sandbox_script(sandbox, &script, &reply));
    char *rest = mr_trim(reply);
    int64_t numbers[5]; /* the last two are the uptime's seconds and hundredths */
    for (size_t i = 0; i < MR_COUNT(numbers); i++) {
        numbers[i] = strtoll(rest + (*rest == '.'), &rest, 10);
        if (numbers[i] < 0 || numbers[i] > INT64_MAX / 1024)
            return mr_fail(MOOR_UNAVAILABLE, "the sandbox's /proc makes no sense");
    }
    *sample = (usage_sample){numbers[0], numbers[1], numbers[2],
                             numbers[3] * TICKS_PER_SECOND + numbers[4]};
    return 0;
}

/* Those that are not inside another, and so would be counted twice. */
static const char *const *outermost(const char *const *paths)
{
    mr_list *outer = mr_list_new();
    MR_EACH (const char, path, paths) {
        bool is_inside = mr_contains(mr_items(outer), path);
        MR_EACH (const char, other, paths)
            is_inside |= !mr_equal(path, other) && mr_path_within(path, other);
        if (!is_inside)
            mr_list_add(outer, path);
    }
    return mr_items(outer);
}

/* What cannot be read, or goes while it is being counted, is left out. */
static int measure_folders(const mr_sandbox *sandbox, const char *const *folders, int64_t *kib)
{
    mr_script script = {"measure the sandbox's files",
                        "du -sk \"$@\" 2>/dev/null | awk '{ n += $1 } END { printf \"%.0f\", n }'",
                        outermost(folders), .on_files = true, .is_long = true};
    mr_bytes reply = mr_text("0");
    if (mr_length(folders))
        MR_TRY(mr_sandbox_script(sandbox, &script, &reply));
    *kib = strtoll(reply.data, NULL, 10);
    *kib = MR_MIN(MR_MAX(*kib, 0), INT64_MAX / 1024);
    return 0;
}

/* `du -x` cannot tell a mount that is on the same file system. */
static int measure_disk(const mr_sandbox *sandbox, int64_t *bytes)
{
    const moor_sandbox_layout *layout = sandbox->box.layout;
    const char *const *all = MOOR_LIST(layout->workspace, layout->home, layout->state,
                                       mr_sandbox_shares_files(sandbox) ? NULL : "/tmp");
    mr_list *folders = mr_list_new(), *mounts = mr_list_new();
    MR_EACH (const char, folder, all) {
        if (mr_is_mounted(sandbox->record.mounts, folder))
            continue;
        mr_list_add(folders, folder);
        MR_EACH (const moor_mount, mount, sandbox->record.mounts)
            if (mr_path_within(mount->path, folder))
                mr_list_add(mounts, mount->path);
    }
    int64_t total = 0, mounted = 0;
    MR_TRY(measure_folders(sandbox, mr_items(folders), &total));
    MR_TRY(measure_folders(sandbox, mr_items(mounts), &mounted));
    *bytes = MR_MAX(total - mounted, 0) * 1024;
    return 0;
}

int mr_sandbox_usage(const mr_sandbox *sandbox, moor_resource_usage *out)
{
    usage_sample before = {0}, after = {0};
    const mr_sandbox *passive = mr_sandbox_passive(sandbox);
    int code = sample_usage(passive, &before);
    if (mr_box_slept_through(&sandbox->box, code))
        return mr_fail(MOOR_UNAVAILABLE,
                       "sandbox %s is paused, and its provider cannot measure it without waking "
                       "it; resume it first",
                       sandbox->id);
    MR_TRY(code);
    MR_TRY(mr_sleep(USAGE_SAMPLE_MS));
    MR_TRY(sample_usage(passive, &after));
    *out = (moor_resource_usage){
        .memory = after.kib * 1024,
        .cpu = (double)MR_MAX(after.ticks - before.ticks, 0) /
               (double)MR_MAX(after.uptime - before.uptime, 1),
        .cpu_time = (double)after.ticks / TICKS_PER_SECOND,
        .processes = after.processes,
    };
    return measure_disk(passive, &out->disk);
}
