/* Finding, reading, awaiting and removing processes. */
#include "io/retry.h"
#include "process/reader.h"

enum { FIRST_WAIT_PAUSE_MS = 5, LONGEST_WAIT_PAUSE_MS = 500 };

int mr_process_describe(mr_durable *process, moor_process_info *out)
{
    mr_probe probe;
    MR_TRY(mr_durable_probe(process, &probe));
    *out = probe.info;
    return 0;
}

int mr_sandbox_process(const mr_sandbox *sandbox, const char *id, moor_process *out)
{
    *out = (moor_process){.sandbox = sandbox->id, .id = id};
    mr_durable *process;
    MR_TRY(mr_durable_new(sandbox, NULL, id, &process));
    return mr_durable_probe(process, &(mr_probe){0});
}

int mr_sandbox_processes(const mr_sandbox *sandbox, moor_process_info_callback each, void *payload)
{
    mr_list *probes = mr_list_new();
    MR_TRY(mr_durable_probe_all(sandbox, NULL, probes));
    MR_EACH (const mr_probe, probe, mr_items(probes))
        if (probe->info.id)
            MR_TRY(each(&probe->info, payload));
    return 0;
}

int mr_process_output(mr_durable *process, const moor_output_options *options,
                      moor_output_chunk_callback each, void *payload)
{
    if (options->stdout_offset < 0 || options->stderr_offset < 0)
        return mr_fail(MOOR_INVALID, "an offset must not be negative");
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

int mr_process_wait(mr_durable *process, moor_process_info *out)
{
    mr_probe probe;
    MR_TRY(mr_durable_await(process, MR_NEVER, &probe));
    *out = probe.info;
    return 0;
}

int mr_process_remove(mr_durable *process)
{
    return mr_journal_remove(process->journal);
}
