/* Filling a new sandbox from a snapshot. */
#include "sandbox/changes/baseline.h"
#include "sandbox/fork.h"
#include "sandbox/snapshot/put_back.h"

/* The baseline comes from the snapshot, whatever the provider kept. */
static int detach_from_original(const mr_sandbox *sandbox, const moor_snapshot_info *info,
                                const mr_part *baseline)
{
    const char *slash = strchr(info->sandbox, '/');
    mr_sandbox original = {.box.id = slash ? slash + 1 : info->sandbox};
    MR_TRY(mr_fork_detach(sandbox, &original));
    return mr_part_clear(baseline);
}

static int find_parts_to_fill(const mr_sandbox *sandbox, mr_put_back *work)
{
    const moor_snapshot_info *info = &work->snapshot->info;
    mr_part *parts = work->parts;
    MR_TRY(mr_parts_find(sandbox, info->paths, true, parts));
    if (!info->native)
        return mr_parts_check_own(parts);
    parts[MR_PART_WORKSPACE].chosen = parts[MR_PART_HOME].chosen = mr_list_new();
    if (sandbox->box.provider->snapshots->omits_state)
        return 0;
    return detach_from_original(sandbox, info, &parts[MR_PART_BASELINE]);
}

/*
 * Another image may keep its tools in the home. Chosen paths come without the baseline, so what was
 * restored becomes it.
 */
static int fill_sandbox(const mr_sandbox *sandbox, mr_put_back *work, mr_bytes *stamps)
{
    const mr_snapshot *snapshot = work->snapshot;
    const moor_snapshot_info *info = &snapshot->info;
    work->adds_to_home = !info->image || !mr_equal(info->image, sandbox->record.image);
    MR_TRY(find_parts_to_fill(sandbox, work));
    if (snapshot->index.version == MR_SNAPSHOT_WHOLE) {
        MR_TRY(mr_put_back_whole(work));
    } else {
        MR_TRY(mr_put_back_open(work));
        MR_TRY(mr_put_back_plan(work));
        MR_TRY(mr_put_back_run(work, stamps));
    }
    mr_baseline baseline = mr_baseline_of(sandbox);
    return mr_length(info->paths) ? mr_baseline_mark(&baseline, NULL) : 0;
}

/* The host must be able to read a layer as it stands. */
static bool is_all_readable(const mr_contents *contents)
{
    MR_EACH (const mr_saved_file, saved, contents->files ? mr_items(contents->files) : NULL)
        if (mr_is_unreadable(saved->entry.mode))
            return false;
    return true;
}

/* Besides the snapshot, the places of the workspace and the mounts decide what is written. */
static const char *name_in_cache(const mr_sandbox *sandbox, const char *id)
{
    mr_buf *name = mr_buf_new();
    mr_buf_printf(name, "%s\n%s", mr_snapshot_subject(id), sandbox->box.layout->workspace);
    MR_EACH (const moor_mount, mount, sandbox->record.mounts)
        mr_buf_printf(name, "\n%s", mount->path);
    return name->data;
}

/* Keeping files as a layer leaves their inodes and ctimes, so the stamps are kept with them. */
int mr_snapshot_restore(const mr_sandbox *sandbox, const mr_snapshot *snapshot,
                        const mr_progress *progress)
{
    MR_SCOPE;
    const moor_snapshot_info *info = &snapshot->info;
    MR_TRY(mr_report(progress, "restore", mr_format("Restoring snapshot %s", info->id)));
    const mr_layer_methods *layers = mr_length(info->masked) ? NULL : sandbox->box.provider->layers;
    const char *name = name_in_cache(sandbox, info->id), *tenant = sandbox->record.tenant;
    mr_bytes stamps = {0};
    int code = layers ? layers->take(&sandbox->box, tenant, name, &stamps) : MOOR_UNSUPPORTED;
    if (code && code != MOOR_NOT_FOUND && code != MOOR_UNSUPPORTED)
        return code;
    mr_put_back work = {snapshot};
    if (code)
        MR_TRY(fill_sandbox(sandbox, &work, &stamps));
    if (layers && code == MOOR_NOT_FOUND && is_all_readable(&work.contents))
        MR_TRY(layers->keep(&sandbox->box, tenant, name, stamps));
    return mr_stamps_save(sandbox, info->paths, stamps);
}
