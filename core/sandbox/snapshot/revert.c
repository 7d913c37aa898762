/*
 * A revert is all or nothing. The sandbox's record names the snapshot from before the first file
 * goes until the last is back, and whoever next loads the sandbox finishes what a dead host began.
 *
 * For that the snapshot must last, so a revert first claims it, with a record named
 * SNAPSHOT/SANDBOX. A revert writes its claim and then looks for a deletion's lease, and a deletion
 * takes the lease and then looks for claims, so one always sees the other. A claim is written and
 * dropped only under the sandbox's lease.
 */
#include "sandbox/changes/baseline.h"
#include "sandbox/lifecycle.h"
#include "sandbox/origin.h"
#include "sandbox/snapshot/put_back.h"
#include "store/lease.h"

typedef struct {
    const char *sandbox;
} revert_claim;

static const mr_field revert_claim_fields[] = {
    MR_FIELD(revert_claim, sandbox, MR_STRING, MR_REQUIRED, NULL),
    {0},
};
static const mr_type revert_claim_type = MR_RECORD_TYPE(revert_claim, revert_claim_fields);
static const mr_record_kind revert_claim_kind = {"revert", &revert_claim_type};

static int set_revert_claim(mr_store *store, const char *snapshot, const char *sandbox,
                            bool is_claimed)
{
    const char *id = mr_format("%s/%s", snapshot, sandbox);
    moor_record claim;
    MR_TRY(mr_store_get(store, revert_claim_kind.name, id, &claim));
    if ((claim.version != 0) == is_claimed)
        return 0;
    return mr_record_save(store, &revert_claim_kind, id,
                          is_claimed ? &(revert_claim){sandbox} : NULL, &claim.version);
}

static const char *deletion_lease(const char *snapshot)
{
    return mr_format("delete-snapshot/%s", snapshot);
}

/* Afterwards the snapshot is either gone, or stays for as long as the claim. */
static int claim_snapshot(const mr_sandbox *sandbox, const char *snapshot)
{
    MR_SCOPE;
    mr_store *store = sandbox->client->store;
    bool is_going;
    MR_TRY(set_revert_claim(store, snapshot, sandbox->id, true));
    MR_TRY(mr_lease_is_held(store, deletion_lease(snapshot), &is_going));
    return is_going ? mr_lease_hold(store, deletion_lease(snapshot)) : 0;
}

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
    MR_TRY(note_revert(sandbox, NULL));
    return set_revert_claim(sandbox->client->store, id, sandbox->id, false);
}

typedef struct {
    const mr_sandbox *sandbox;
    const char *snapshot;
    bool has_begun;
} failed_revert;

static int unclaim_unless_begun(void *arg)
{
    failed_revert *revert = arg;
    mr_client *client = revert->sandbox->client;
    mr_sandbox *now;
    int code = mr_sandbox_find(client, revert->sandbox->id, &now);
    if (code && code != MOOR_NOT_FOUND)
        return code;
    revert->has_begun = mr_equal(now->record.reverting, revert->snapshot);
    return set_revert_claim(client->store, revert->snapshot, revert->sandbox->id,
                            revert->has_begun);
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
    MR_TRY(mr_snapshot_check_id(snapshot));
    int code = mr_sandbox_load(client, self->id, &sandbox);
    if (code && !(code == MOOR_CONFLICT && sandbox->record.reverting))
        return code;
    MR_TRY(mr_lease_hold(client->store, mr_baseline_lease(sandbox)));
    /* Another revert may have been cut short meanwhile. */
    MR_TRY(mr_sandbox_find(client, self->id, &sandbox));
    code = claim_snapshot(sandbox, snapshot);
    code = code ? code : revert_to(sandbox, snapshot);
    failed_revert failed = {sandbox, snapshot};
    if (code)
        mr_clean_up(unclaim_unless_begun, &failed);
    if (failed.has_begun)
        mr_explain("the revert has begun, and the next call that needs the sandbox will finish it");
    return code;
}

/* Waits for the revert that made the claim, or finishes it. */
static int settle_revert_claim(mr_client *client, const char *snapshot, const char *id)
{
    MR_SCOPE;
    mr_sandbox *sandbox;
    MR_TRY(mr_lease_hold(client->store, mr_baseline_lease(&(mr_sandbox){.id = id})));
    int code = mr_sandbox_find(client, id, &sandbox);
    bool is_needed = mr_equal(sandbox->record.reverting, snapshot);
    if (!code && is_needed)
        code = mr_sandbox_check_expiry(sandbox);
    if (code && code != MOOR_NOT_FOUND && (is_needed || !sandbox->id))
        return code; /* otherwise at most its provider is missing */
    return !code && is_needed ? revert_to(sandbox, snapshot)
                              : set_revert_claim(client->store, snapshot, id, false);
}

static int take_first_claimant(const moor_record *claim, void *out)
{
    mr_buf_puts(out, strchr(claim->id, '/') + 1);
    return MR_SCAN_STOP;
}

/* The lease is let go while a revert is seen to, since that may be waiting for it. */
int mr_after_reverts(mr_client *client, const char *snapshot, mr_job deletion, void *arg)
{
    for (;;) {
        MR_SCOPE;
        mr_buf *claimant = mr_buf_new();
        {
            MR_SCOPE;
            mr_store_scan scan = {revert_claim_kind.name, mr_format("%s/", snapshot),
                                  .visit = take_first_claimant, .arg = claimant};
            MR_TRY(mr_lease_hold(client->store, deletion_lease(snapshot)));
            MR_TRY(mr_store_each(client->store, &scan));
            if (!claimant->size)
                return deletion(arg);
        }
        if (settle_revert_claim(client, snapshot, claimant->data) == 0)
            continue;
        MR_TRY(mr_task_check());
        mr_explain(
            "snapshot %s is kept, since a revert of %s to it cannot be finished; revert "
            "that sandbox to another snapshot, or remove it",
            snapshot, claimant->data);
        return mr_failed()->code = MOOR_CONFLICT;
    }
}
