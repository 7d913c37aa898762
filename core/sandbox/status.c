/* A sandbox's real status, and waiting for it to change. */
#include "sandbox/lifecycle.h"
#include "sandbox/network.h"

enum { STATUS_POLL_MS = 50, SLOWEST_STATUS_POLL_MS = 2000, POLL_TO_LOOK_RATIO = 20 };

static int ask_provider(const mr_sandbox *sandbox, mr_box_state *state)
{
    const mr_box *box = &sandbox->box;
    *state = (mr_box_state){0};
    if (box->provider && box->provider->status && box->layout)
        MR_TRY(box->provider->status(box, state));
    if (state->status != MOOR_SANDBOX_STATUS_GONE &&
        (!state->status || sandbox->record.status == MOOR_SANDBOX_STATUS_CREATING))
        state->status = sandbox->record.status;
    return 0;
}

static bool has_expired(const mr_sandbox *sandbox, const mr_box_state *state)
{
    return sandbox->record.ttl && state->status == MOOR_SANDBOX_STATUS_GONE && !state->elsewhere;
}

int mr_sandbox_has_expired(const mr_sandbox *sandbox, bool *expired)
{
    const mr_sandbox_record *record = &sandbox->record;
    *expired = false;
    if (!record->ttl || mr_wall_time() < record->created + (int64_t)(record->ttl * 1000))
        return 0;
    mr_box_state state;
    MR_TRY(ask_provider(sandbox, &state));
    *expired = has_expired(sandbox, &state);
    return 0;
}

int mr_sandbox_check_expiry(const mr_sandbox *sandbox)
{
    bool expired;
    MR_TRY(mr_sandbox_has_expired(sandbox, &expired));
    if (!expired)
        return 0;
    MR_TRY(mr_sandbox_remove(sandbox));
    return mr_fail(MOOR_NOT_FOUND, "sandbox %s expired: its time to live ran out", sandbox->id);
}

/* One that is not running is left so. Whatever next needs it puts the new list in force first. */
static const mr_sandbox_record *settle_list(const mr_sandbox *sandbox, mr_box_state *state)
{
    const mr_sandbox_record *record = &sandbox->record;
    mr_sandbox *now;
    if (record->has_next_hosts && sandbox->box.provider &&
        state->status == MOOR_SANDBOX_STATUS_RUNNING) {
        if (mr_network_finish(sandbox) || mr_sandbox_find(sandbox->client, sandbox->id, &now))
            state->status = MOOR_SANDBOX_STATUS_UNKNOWN;
        else
            record = &now->record;
    }
    return record;
}

int mr_sandbox_look(const mr_sandbox *sandbox, moor_sandbox_info *out)
{
    mr_box_state state;
    if (ask_provider(sandbox, &state))
        state = (mr_box_state){.status = MOOR_SANDBOX_STATUS_UNKNOWN};
    if (has_expired(sandbox, &state))
        mr_sandbox_remove(sandbox); /* or else the next look tries again */
    const mr_sandbox_record *record = settle_list(sandbox, &state);
    bool shows_next = record->has_next_hosts && (state.status == MOOR_SANDBOX_STATUS_PAUSED ||
                                                 state.status == MOOR_SANDBOX_STATUS_STOPPED);
    *out = (moor_sandbox_info){
        .id = sandbox->id,
        .status = state.status,
        .workspace = record->layout ? record->layout->workspace : NULL,
        .network = record->layout ? record->layout->network : 0,
        .key = record->key,
        .tenant = record->tenant,
        .created = record->created,
        .allow_hosts = shows_next ? record->next_hosts : record->allow_hosts,
        .labels = record->labels,
        .expires = state.expires,
        .reason = state.why_stopped,
    };
    if (shows_next)
        out->network = mr_length(out->allow_hosts) ? MOOR_NETWORK_ALLOW_LIST : MOOR_NETWORK_NONE;
    return mr_task_check();
}

/* A provider with no `status` shows only by a command that its sandbox has gone. */
static int probe_sandbox(const mr_sandbox *sandbox, moor_sandbox_info *info)
{
    if (sandbox->box.provider->status || info->status != MOOR_SANDBOX_STATUS_RUNNING)
        return 0;
    mr_script nothing = {.what = "looking at the sandbox", .text = ":"};
    int code = mr_sandbox_script(mr_sandbox_passive(sandbox), &nothing, NULL);
    if (code)
        info->status =
            code == MOOR_NOT_FOUND ? MOOR_SANDBOX_STATUS_GONE : MOOR_SANDBOX_STATUS_UNKNOWN;
    return mr_task_check();
}

int mr_sandbox_describe(mr_client *client, const moor_sandbox *self, moor_sandbox_info *out)
{
    mr_sandbox *sandbox;
    MR_TRY(mr_sandbox_find(client, self->id, &sandbox));
    MR_TRY(mr_sandbox_look(sandbox, out));
    return probe_sandbox(sandbox, out);
}

/* Waits for a status other than the one in `*info`, which is zeroed at first. */
static int await_new_status(mr_client *client, const moor_sandbox *self, moor_sandbox_info *info)
{
    mr_arena **result_scope = mr_scope_here();
    for (;;) {
        MR_SCOPE;
        moor_sandbox_info seen = {
            .id = self->id, .status = MOOR_SANDBOX_STATUS_GONE, .created = info->created};
        int64_t began = mr_now();
        int code = mr_sandbox_describe(client, self, &seen);
        if (code && code != MOOR_NOT_FOUND)
            return code;
        if (seen.status != info->status) {
            MR_WITHIN(result_scope);
            mr_copy_into(&mr_sandbox_info_type, info, &seen);
            return 0;
        }
        /* A provider that is slow to answer is asked less often. */
        int64_t rest = STATUS_POLL_MS + (mr_now() - began) * POLL_TO_LOOK_RATIO;
        MR_TRY(mr_sleep(MR_MIN(rest, SLOWEST_STATUS_POLL_MS)));
    }
}

int mr_sandbox_wait_for(mr_client *client, const moor_sandbox *self, moor_sandbox_status status)
{
    for (moor_sandbox_info info = {0};;) {
        MR_SCOPE;
        MR_TRY(await_new_status(client, self, &info));
        if (info.status == status)
            return 0;
        if (info.status == MOOR_SANDBOX_STATUS_GONE)
            return mr_fail(MOOR_NOT_FOUND, "sandbox %s is gone, so it will never be %s", self->id,
                           mr_enum_name(&mr_sandbox_status_type, (int)status));
        if (status == MOOR_SANDBOX_STATUS_CREATING)
            return mr_fail(MOOR_CONFLICT, "sandbox %s has been created already", self->id);
    }
}

int mr_sandbox_statuses(mr_client *client, const moor_sandbox *self,
                        moor_sandbox_info_callback each, void *payload)
{
    mr_sandbox *sandbox;
    MR_TRY(mr_sandbox_find(client, self->id, &sandbox));
    moor_sandbox_info info = {.created = sandbox->record.created};
    while (info.status != MOOR_SANDBOX_STATUS_GONE) {
        MR_SCOPE;
        MR_TRY(await_new_status(client, self, &info));
        MR_TRY(each(&info, payload));
    }
    return 0;
}
