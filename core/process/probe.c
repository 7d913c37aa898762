/* What the files of durable processes say about them. */
#include <stdlib.h>

#include "base/stored.h"
#include "guest/journal/names.h"
#include "process/process.h"

/* One that nobody has launched by then was recorded by a host that died. */
enum { LAUNCH_PATIENCE_MS = 300000 };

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

/*
 * Prints those fields for each journal, with a NUL after each. The text is its spec, or the end of
 * a foreign one. The order matters: the sizes are final if it was dead before, and take in no part
 * of the record if it has no exit code after.
 */
static const char probe_script[] = MR_LIVES_FUNCTION
    "put_size() {\n"
    "  if [ -f \"$1\" ]; then set -- $(ls -lnL \"$1\"); else set --; fi\n"
    "  printf '%s\\000' \"${5:--1}\"\n"
    "}\n"
    "cd \"$1\" 2>/dev/null || exit 0\n"
    "shift; [ $# -gt 0 ] || set -- *.ndjson .*.ndjson\n"
    "exec 2>/dev/null\n"
    "for file; do\n"
    "  [ -f \"./$file\" ] || continue\n"
    "  stem=./${file%.ndjson} code= command=\n"
    "  if [ ! -d \"$stem.d\" ]; then life=foreign\n"
    "  elif ! read -r pid started <\"$stem.d/pid\"; then life=new\n"
    "  elif lives \"$pid\" \"$started\"; then life=alive\n"
    "  else life=dead; fi\n"
    "  printf '%s\\000' \"$file\" $life\n"
    "  put_size \"./$file\"; put_size \"$stem.err\"\n"
    "  read -r code <\"$stem.d/exit\"; read -r command <\"$stem.d/command\"\n"
    "  printf '%s\\000' \"$code\" \"$command\"\n"
    "  if [ $life = foreign ]; then tail -c 4096 \"./$file\"; else cat \"$stem.d/spec\"; fi |\n"
    "    tr '\\000' ' '\n"
    "  printf '\\000'\n"
    "done";

static moor_process_status probed_status(char *const *fields, mr_probe *probe)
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
static mr_probe *parse_probe(char *const *fields, const char *id)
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
    mr_script script = {"looking at the process", probe_script,
                        MOOR_LIST(folder, id ? journal_file(id) : NULL)};
    mr_bytes reply;
    MR_TRY(mr_sandbox_script(sandbox, &script, &reply));
    mr_list *fields = mr_split(reply, '\0');
    for (size_t i = 0; i + PROBED_FIELDS <= fields->count; i += PROBED_FIELDS)
        mr_list_add(probes, parse_probe((char *const *)mr_items(fields) + i, id));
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
