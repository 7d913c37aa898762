/*
 * A revert is all or nothing. The sandbox's record names the snapshot from before the first file
 * goes until the last is back, and whoever next loads the sandbox finishes what a dead host began.
 */
#include "sandbox/changes/baseline.h"
#include "sandbox/origin.h"
#include "sandbox/snapshot/put_back.h"
#include "store/lease.h"

static int end_processes(const mr_sandbox *sandbox)
{
    const mr_provider *provider = sandbox->box.provider;
    int code = provider->end_processes ? provider->end_processes(&sandbox->box) : MOOR_UNSUPPORTED;
    if (code != MOOR_UNSUPPORTED)
        return code;
    mr_script script = {"ending the sandbox's processes", mr_sh_tree_kill,
                        MOOR_LIST(mr_sandbox_mark(sandbox))};
    MR_TRY(mr_sandbox_script(sandbox, &script, NULL));
    script.text = mr_sh_tree_kill_orphans;
    return provider->has_containers ? mr_sandbox_script(sandbox, &script, NULL) : 0;
}

static int has_commands(const mr_sandbox *sandbox, bool *out)
{
    mr_script script = {"looking for the sandbox's processes", mr_sh_tree_find,
                        MOOR_LIST(mr_sandbox_mark(sandbox))};
    mr_bytes found;
    MR_TRY(mr_sandbox_script(sandbox, &script, &found));
    *out = found.size;
    return 0;
}

static int set_reverting(mr_sandbox *sandbox, const void *snapshot)
{
    sandbox->record.reverting = snapshot;
    return 0;
}

static int note_revert(const mr_sandbox *sandbox, const char *snapshot)
{
    return mr_sandbox_amend_as_found(sandbox->client, sandbox->id, set_reverting, snapshot);
}

/* The bases come with a whole snapshot, and are no use with any folder but their own. */
static int take_folder(const mr_sandbox *sandbox, const moor_snapshot_info *info)
{
    if (mr_length(info->paths) || (!info->folder && mr_equal(info->sandbox, sandbox->id)))
        return 0;
    return mr_origin_set_folder(sandbox, info->folder, NULL);
}

static int replace_everything(const mr_sandbox *sandbox, const mr_put_back *work)
{
    MR_TRY(note_revert(sandbox, work->snapshot->info.id));
    MR_TRY(end_processes(sandbox));
    for (int i = 0; i < MR_PART_COUNT; i++)
        MR_TRY(mr_part_clear(&work->parts[i]));
    return mr_put_back_whole(work);
}

/*
 * What differs is known for sure only once nothing runs. If something does, a first plan sees that
 * it is not ended for a snapshot that is damaged.
 */
static int replace_changes(const mr_sandbox *sandbox, mr_put_back *work)
{
    bool is_busy;
    mr_bytes stamps = {0};
    MR_TRY(has_commands(sandbox, &is_busy));
    MR_TRY(mr_put_back_open(work));
    if (is_busy)
        MR_TRY(mr_put_back_plan(work));
    MR_TRY(note_revert(sandbox, work->snapshot->info.id));
    MR_TRY(end_processes(sandbox));
    if (mr_put_back_plan(work)) {
        mr_failure failure = *mr_failed();
        note_revert(sandbox, sandbox->record.reverting);
        return mr_fail_as(&failure);
    }
    MR_TRY(mr_put_back_run(work, &stamps));
    return mr_stamps_save(sandbox, work->snapshot->info.paths, stamps);
}

/* No file is touched until what is needed is known to be whole, and its secrets are at hand. */
static int revert_to(const mr_sandbox *sandbox, const char *id)
{
    MR_SCOPE;
    mr_snapshot *snapshot;
    MR_TRY(mr_snapshot_fetch(sandbox->client, id, sandbox->record.tenant, &snapshot));
    if (snapshot->info.native)
        return mr_fail(MOOR_UNSUPPORTED,
                       "snapshot %s is native, so it can only start a new sandbox", id);
    mr_put_back *work = MR_NEW(mr_put_back);
    work->snapshot = snapshot;
    MR_TRY(mr_parts_find(sandbox, snapshot->info.paths, true, work->parts));
    MR_TRY(mr_parts_check_own(work->parts));
    MR_TRY(snapshot->index.version == MR_SNAPSHOT_WHOLE ? replace_everything(sandbox, work)
                                                        : replace_changes(sandbox, work));
    MR_TRY(take_folder(sandbox, &snapshot->info));
    return note_revert(sandbox, NULL);
}

int mr_revert_finish(const mr_sandbox *sandbox)
{
    MR_SCOPE;
    mr_sandbox *now;
    MR_TRY(mr_lease_hold(sandbox->client->store, mr_baseline_lease(sandbox)));
    MR_TRY(mr_sandbox_find(sandbox->client, sandbox->id, &now));
    if (!now->record.reverting || revert_to(now, now->record.reverting) == 0)
        return 0;
    MR_TRY(mr_task_check());
    mr_explain(
        "a revert of %s was cut short, and cannot be finished; revert it to another snapshot",
        now->id);
    return mr_failed()->code = MOOR_CONFLICT;
}

int mr_sandbox_revert(mr_client *client, const moor_sandbox *self, const char *snapshot)
{
    MR_SCOPE;
    mr_sandbox *sandbox;
    int code = mr_sandbox_load(client, self->id, &sandbox);
    if (code && !(code == MOOR_CONFLICT && sandbox->record.reverting))
        return code;
    MR_TRY(mr_lease_hold(client->store, mr_baseline_lease(sandbox)));
    /* Another revert may have been cut short meanwhile. */
    MR_TRY(mr_sandbox_find(client, self->id, &sandbox));
    return revert_to(sandbox, snapshot);
}
