/*
 * A revert is all or nothing. The sandbox's record names the snapshot from before the first file
 * goes until the last is back, and whoever next loads the sandbox finishes what a dead host began.
 */
#include "sandbox/changes/baseline.h"
#include "sandbox/origin.h"
#include "sandbox/snapshot/parts.h"
#include "sandbox/snapshot/snapshot.h"
#include "store/lease.h"

static int end_processes(const mr_sandbox *sandbox)
{
    mr_script script = {"ending the sandbox's processes", mr_sh_tree_kill,
                        MOOR_LIST(mr_sandbox_mark(sandbox))};
    return mr_sandbox_script(sandbox, &script, NULL);
}

static int note_revert(const mr_sandbox *sandbox, const char *snapshot)
{
    for (;;) {
        MR_SCOPE;
        mr_sandbox *now;
        MR_TRY(mr_sandbox_find(sandbox->client, sandbox->id, &now));
        now->record.reverting = snapshot;
        int code = mr_sandbox_save_record(now);
        if (code != MOOR_CONFLICT)
            return code;
    }
}

/* The bases come with a whole snapshot, and are no use with any folder but their own. */
static int take_folder(const mr_sandbox *sandbox, const moor_snapshot_info *info)
{
    if (mr_length(info->paths) || (!info->folder && mr_equal(info->sandbox, sandbox->id)))
        return 0;
    return mr_origin_set_folder(sandbox, info->folder, NULL);
}

/* Nothing is touched until the snapshot is known to be whole, and its secrets are at hand. */
static int revert_to(const mr_sandbox *sandbox, const char *id)
{
    mr_snapshot *snapshot;
    mr_part parts[MR_PART_COUNT];
    MR_TRY(mr_snapshot_fetch(sandbox->client, id, sandbox->record.tenant, &snapshot));
    if (snapshot->info.native)
        return mr_fail(MOOR_UNSUPPORTED,
                       "snapshot %s is native, so it can only start a new sandbox", id);
    MR_TRY(mr_parts_find(sandbox, snapshot->info.paths, true, parts));
    MR_TRY(mr_parts_check_own(parts));
    mr_secret_restorer *restorer;
    MR_TRY(mr_secret_restorer_new(sandbox, snapshot->info.id, snapshot->secrets, snapshot->cuts,
                                  &restorer));
    MR_TRY(note_revert(sandbox, id));
    MR_TRY(end_processes(sandbox));
    for (int i = 0; i < MR_PART_COUNT; i++)
        MR_TRY(mr_part_clear(&parts[i]));
    MR_TRY(mr_snapshot_unpack(parts, snapshot, restorer));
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
    return revert_to(sandbox, snapshot);
}
