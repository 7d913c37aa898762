/* What the files of durable processes say about them. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/versioned_json.h"
#include "guest/journal/direct.h"
#include "guest/journal/names.h"
#include "process/process.h"

/* One that nobody has launched by then was recorded by a host that died. */
enum { LAUNCH_PATIENCE_MS = 300000 };

/* What process/probe.sh prints. */
enum {
    PROBED_FILE,
    PROBED_LIFE,
    PROBED_OUTPUT,
    PROBED_ERRORS,
    PROBED_CODE,
    PROBED_PID,
    PROBED_TEXT,
    PROBED_FIELDS
};

static moor_process_status probed_status(const char *const *fields, mr_probe *probe)
{
    moor_process_info *info = &probe->info;
    if (probe->foreign) {
        bool exited =
            info->id && mr_journal_exit_code(mr_text(fields[PROBED_TEXT]),
                                             mr_journal_nonce(info->id), &info->exit_code);
        return exited ? MOOR_PROCESS_STATUS_EXITED : MOOR_PROCESS_STATUS_RUNNING;
    }
    if (*fields[PROBED_CODE]) {
        info->exit_code = strtoll(fields[PROBED_CODE], NULL, 10);
        return MOOR_PROCESS_STATUS_EXITED;
    }
    if (mr_equal(fields[PROBED_LIFE], "new") && info->started)
        probe->settled = info->started < mr_wall_time() - LAUNCH_PATIENCE_MS;
    return probe->settled ? MOOR_PROCESS_STATUS_LOST : MOOR_PROCESS_STATUS_RUNNING;
}

static const char *journal_file(const char *id)
{
    return mr_format("%s.ndjson", mr_journal_name(id));
}

/* `id` may be NULL. An id counts only if it leads back to this file. */
static mr_probe *parse_probe(const char *const *fields, const char *id)
{
    mr_probe *probe = MR_NEW(mr_probe);
    probe->foreign = mr_equal(fields[PROBED_LIFE], "foreign");
    probe->settled = mr_equal(fields[PROBED_LIFE], "dead");
    probe->sizes[0] = strtoll(fields[PROBED_OUTPUT], NULL, 10);
    probe->sizes[1] = strtoll(fields[PROBED_ERRORS], NULL, 10);

    mr_process_spec spec = {0};
    if (probe->foreign || mr_peek_stored(&mr_process_spec_type, fields[PROBED_TEXT], &spec))
        spec = (mr_process_spec){.id = id ? id : mr_journal_run_id(fields[PROBED_FILE])};
    probe->info = (moor_process_info){
        .id = spec.id && mr_equal(journal_file(spec.id), fields[PROBED_FILE]) ? spec.id : id,
        .exit_code = -1,
        .pid = strtoll(fields[PROBED_PID], NULL, 10),
        .argv = spec.argv,
        .cwd = spec.cwd,
        .terminal = spec.terminal,
        .started = spec.started,
    };
    probe->info.status = probed_status(fields, probe);
    return probe;
}

/* Of one run, or with a NULL `id` of all. */
static int probe_folder(const mr_sandbox *sandbox, const char *folder, const char *id,
                        mr_list *probes)
{
    mr_script script = {"looking at the process", mr_sh_process_probe,
                        MOOR_LIST(folder, id ? journal_file(id) : NULL)};
    mr_bytes reply;
    MR_TRY(mr_sandbox_script(sandbox, &script, &reply));
    mr_list *fields = mr_split(reply, '\0');
    for (size_t i = 0; i + PROBED_FIELDS <= fields->count; i += PROBED_FIELDS)
        mr_list_add(probes, parse_probe((const char *const *)mr_items(fields) + i, id));
    return 0;
}

/* As the script, in the same order. It adds nothing unless the process is there, and is our own. */
static int probe_directly(const mr_durable *process, mr_list *probes)
{
    mr_journal *journal = process->journal;
    const char *fields[PROBED_FIELDS] = {journal_file(process->id)};
    int64_t sizes[2];
    MR_TRY(mr_direct_load(journal, "spec", &fields[PROBED_TEXT]));
    MR_TRY(mr_direct_life(journal, &fields[PROBED_LIFE]));
    MR_TRY(mr_direct_size(journal, journal->output, &sizes[0]));
    MR_TRY(mr_direct_size(journal, journal->errors, &sizes[1]));
    MR_TRY(mr_direct_load(journal, "exit", &fields[PROBED_CODE]));
    MR_TRY(mr_direct_load(journal, "command", &fields[PROBED_PID]));
    fields[PROBED_OUTPUT] = mr_format("%" PRId64, sizes[0]);
    fields[PROBED_ERRORS] = mr_format("%" PRId64, sizes[1]);
    fields[PROBED_PID] = fields[PROBED_PID] ? fields[PROBED_PID] : "";
    if (fields[PROBED_TEXT] && fields[PROBED_CODE] && sizes[0] >= 0)
        mr_list_add(probes, parse_probe(fields, process->id));
    return 0;
}

int mr_durable_missing(const mr_durable *process)
{
    return mr_fail(MOOR_NOT_FOUND, "there is no process or run \"%.200s\" in %s", process->id,
                   process->sandbox->id);
}

int mr_durable_probe(const mr_durable *process, mr_probe *out)
{
    const char *path = process->journal->output;
    const char *folder = mr_memdup(path, (size_t)(strrchr(path, '/') + 1 - path));
    mr_list *probes = mr_list_new();
    *out = (mr_probe){0};
    int code = process->journal->access == &mr_direct_access ? probe_directly(process, probes) : 0;
    MR_TRY(code == MOOR_IO ? 0 : code); /* a file that cannot be opened counts as missing */
    if (!probes->count)
        MR_TRY(probe_folder(process->sandbox, folder, process->id, probes));
    if (!probes->count)
        return mr_durable_missing(process);
    *out = *(mr_probe *)probes->items[0];
    return 0;
}

int mr_durable_probe_all(const mr_sandbox *sandbox, const char *folder, mr_list *probes)
{
    return probe_folder(sandbox, mr_durable_folder(sandbox, folder), NULL, probes);
}
