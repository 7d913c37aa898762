/* Journaled commands: processes under a run id, in a folder that the user chose. */
#include "process/reader.h"

enum { RUN_STDERR_TAIL = 4096 };

static int name_run(const mr_sandbox *sandbox, const char *folder, const char *id,
                    mr_durable **process, moor_journal_run *out)
{
    MR_TRY(mr_durable_new(sandbox, folder, id, process));
    out->sandbox = sandbox->id;
    out->folder = mr_durable_folder(sandbox, folder);
    out->id = id;
    return 0;
}

int mr_sandbox_start_journal(const mr_sandbox *sandbox, const char *id, const char *const *argv,
                             const moor_start_journal_options *options, moor_journal_run *out)
{
    mr_durable *process;
    MR_TRY(name_run(sandbox, options->folder, id, &process, out));
    return mr_durable_start(process, argv,
                            &(moor_spawn_options){.cwd = options->cwd, .env = options->env});
}

int mr_sandbox_journal(const mr_sandbox *sandbox, const char *id,
                       const moor_journal_options *options, moor_journal_run *out)
{
    mr_durable *process;
    mr_probe probe;
    MR_TRY(name_run(sandbox, options->folder, id, &process, out));
    return mr_durable_probe(process, &probe);
}

int mr_journal_run_follow(mr_durable *process, const moor_follow_options *options,
                          moor_output_chunk_callback each, void *payload)
{
    if (options->offset < 0)
        return mr_fail(MOOR_INVALID, "offset: must not be negative");
    return mr_durable_read(process, (int64_t[]){options->offset, MR_UNREAD}, true, each, payload);
}

int mr_journal_run_describe(mr_durable *process, moor_journal_info *out)
{
    mr_probe probe;
    mr_bytes errors;
    MR_TRY(mr_durable_probe(process, &probe));
    MR_TRY(mr_journal_stderr(process->journal, RUN_STDERR_TAIL, &errors));
    errors = mr_utf8_repair(errors);
    *out = (moor_journal_info){.status = probe.info.status,
                               .exit_code = probe.info.exit_code,
                               .err = errors.data,
                               .err_size = errors.size};
    return 0;
}

int mr_journal_run_remove(mr_durable *process)
{
    mr_probe probe;
    bool exited =
        mr_durable_probe(process, &probe) == 0 && probe.info.status == MOOR_PROCESS_STATUS_EXITED;
    return exited ? mr_journals_delete((const mr_journal *[]){process->journal, NULL})
                  : mr_journal_remove(process->journal);
}

int mr_sandbox_prune_journals(const mr_sandbox *sandbox, const moor_prune_journals_options *options,
                              moor_pruned *out)
{
    mr_list *probes = mr_list_new(), *removed = mr_list_new(), *journals = mr_list_new();
    MR_TRY(mr_durable_probe_all(sandbox, options->folder, probes));
    const char *folder = mr_durable_folder(sandbox, options->folder);
    MR_EACH (const mr_probe, probe, mr_items(probes)) {
        if (!probe->info.id || probe->info.status != MOOR_PROCESS_STATUS_EXITED)
            continue;
        mr_list_add(journals, mr_journal_new(&sandbox->box, folder, probe->info.id, NULL));
        mr_list_add(removed, probe->info.id);
    }
    out->removed = mr_items(removed);
    out->kept = (int64_t)(probes->count - removed->count);
    return mr_journals_delete(mr_items(journals));
}
