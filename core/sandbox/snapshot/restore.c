/* Filling a sandbox from a snapshot. */
#include "sandbox/changes/baseline.h"
#include "sandbox/fork.h"
#include "sandbox/secrets.h"
#include "sandbox/snapshot/parts.h"
#include "sandbox/snapshot/snapshot.h"

int mr_snapshot_unpack(const mr_part *parts, const mr_snapshot *snapshot,
                       mr_secret_restorer *restorer)
{
    MR_SCOPE;
    mr_tar_reader *archive = snapshot->archive;
    mr_part_writer *writers[MR_PART_COUNT];
    for (int i = 0; i < MR_PART_COUNT; i++)
        writers[i] = mr_part_writer_new(&parts[i]);
    for (mr_tar_entry entry = {""}; entry.name;) {
        MR_SCOPE;
        MR_TRY(mr_tar_next(archive, &entry));
        mr_source content = mr_tar_content(archive);
        if (entry.name)
            MR_TRY(mr_restore_secrets(restorer, &entry, &content));
        for (int i = 0; i < MR_PART_COUNT && entry.name; i++) {
            const char *prefix = mr_format("%s/", parts[i].name);
            mr_tar_entry inner = entry;
            inner.name = mr_after(entry.name, prefix);
            if (inner.name && S_ISREG(entry.mode) && entry.target)
                inner.target = mr_after(entry.target, prefix);
            if (inner.name)
                MR_TRY(mr_part_write(writers[i], &inner, content));
        }
    }
    for (int i = 0; i < MR_PART_COUNT; i++)
        MR_TRY(mr_part_writer_end(writers[i]));
    return 0;
}

/* The baseline comes from the archive, whatever the provider kept. */
static int detach_from_original(const mr_sandbox *sandbox, const moor_snapshot_info *info,
                                const mr_part *baseline)
{
    const char *slash = strchr(info->sandbox, '/');
    mr_sandbox original = {.box.id = slash ? slash + 1 : info->sandbox};
    MR_TRY(mr_fork_detach(sandbox, &original));
    return mr_part_clear(baseline);
}

/* Chosen paths come without the baseline, so what was restored becomes it. */
int mr_snapshot_restore(const mr_sandbox *sandbox, const mr_snapshot *snapshot,
                        const mr_progress *progress)
{
    MR_SCOPE;
    MR_TRY(mr_report(progress, "restore", mr_format("Restoring snapshot %s", snapshot->info.id)));
    mr_secret_restorer *restorer;
    MR_TRY(mr_secret_restorer_new(sandbox, snapshot->info.id, snapshot->secrets, snapshot->cuts,
                                  &restorer));
    mr_part parts[MR_PART_COUNT];
    MR_TRY(mr_parts_find(sandbox, snapshot->info.paths, true, parts));
    if (!snapshot->info.native)
        MR_TRY(mr_parts_check_own(parts));
    else if (!sandbox->box.provider->snapshots->omits_state)
        MR_TRY(detach_from_original(sandbox, &snapshot->info, &parts[MR_PART_BASELINE]));
    MR_TRY(mr_snapshot_unpack(parts, snapshot, restorer));
    mr_baseline baseline = mr_baseline_of(sandbox);
    return mr_length(snapshot->info.paths) ? mr_baseline_mark(&baseline, NULL) : 0;
}
