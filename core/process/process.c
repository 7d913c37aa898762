/* Finding, reading, awaiting and removing processes. */
#include "io/retry.h"
#include "process/reader.h"

enum { FIRST_WAIT_PAUSE_MS = 5, LONGEST_WAIT_PAUSE_MS = 500 };

int mr_process_describe(mr_client *client, const moor_process *self, moor_process_info *out)
{
    mr_durable *process;
    mr_probe probe;
    MR_TRY(mr_durable_load(client, self->sandbox, NULL, self->id, &process));
    MR_TRY(mr_durable_probe(process, &probe));
    *out = probe.info;
    return 0;
}

int mr_sandbox_process(mr_client *client, const moor_sandbox *self, const char *id,
                       moor_process *out)
{
    out->sandbox = self->id;
    out->id = id;
    return mr_process_describe(client, out, &(moor_process_info){0});
}

int mr_sandbox_processes(mr_client *client, const moor_sandbox *self,
                         moor_process_info_callback each, void *payload)
{
    mr_sandbox *sandbox;
    mr_list *probes = mr_list_new();
    MR_TRY(mr_sandbox_load(client, self->id, &sandbox));
    MR_TRY(mr_durable_probe_all(sandbox, NULL, probes));
    MR_EACH (const mr_probe, probe, mr_items(probes))
        if (probe->info.id)
            MR_TRY(each(&probe->info, payload));
    return 0;
}

int mr_process_output(mr_client *client, const moor_process *self,
                      const moor_output_options *options, moor_output_chunk_callback each,
                      void *payload)
{
    if (options->stdout_offset < 0 || options->stderr_offset < 0)
        return mr_fail(MOOR_INVALID, "an offset must not be negative");
    mr_durable *process;
    MR_TRY(mr_durable_load(client, self->sandbox, NULL, self->id, &process));
    const int64_t offsets[] = {options->stdout_offset, options->stderr_offset};
    return mr_durable_read(process, offsets, options->follow, each, payload);
}

static int await_exit(void *journal)
{
    return ((mr_journal *)journal)->access->await_exit(journal);
}

/* The end of the waker's task cuts a pause short. The looks go on, for what that cannot see. */
int mr_durable_await(const mr_durable *process, int64_t until, mr_probe *out)
{
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    mr_arena **waker_scope = mr_scope_here();
    mr_task *waker = NULL;
    for (int looks = 1;; looks++) {
        MR_SCOPE;
        bool was_asleep = waker && !mr_task_ended(waker);
        mr_probe probe;
        MR_TRY(mr_durable_probe(process, &probe));
        if (probe.info.status != MOOR_PROCESS_STATUS_RUNNING || mr_now() >= until) {
            MR_WITHIN(result_scope);
            *out = probe;
            mr_copy_into(&mr_process_info_type, &out->info, &probe.info);
            return 0;
        }
        if (!waker) {
            MR_WITHIN(waker_scope);
            waker = mr_task_fork(await_exit, process->journal);
        }
        int64_t pause = mr_backoff(looks, FIRST_WAIT_PAUSE_MS, LONGEST_WAIT_PAUSE_MS);
        if (!was_asleep || !mr_task_ended(waker))
            MR_TRY(mr_wait(MR_MIN(mr_now() + pause, until)));
    }
}

int mr_process_wait(mr_client *client, const moor_process *self, moor_process_info *out)
{
    mr_durable *process;
    MR_TRY(mr_durable_load(client, self->sandbox, NULL, self->id, &process));
    mr_probe probe;
    MR_TRY(mr_durable_await(process, MR_NEVER, &probe));
    *out = probe.info;
    return 0;
}

int mr_process_remove(mr_client *client, const moor_process *self)
{
    mr_durable *process;
    MR_TRY(mr_durable_load(client, self->sandbox, NULL, self->id, &process));
    return mr_journal_remove(process->journal);
}
