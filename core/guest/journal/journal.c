#include "guest/journal/journal.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/errno_names.h"
#include "guest/journal/names.h"
#include "guest/kill_tree.h"

/* Racing hosts may each find that a FIFO is already there. */
static const char prepare_script[] =
    "umask 077; mkdir -p \"$1\" && cd \"$1\" || exit\n"
    "mkfifo bell stderr alarm 2>/dev/null\n"
    "[ -p bell ] && [ -p stderr ] && : >>inbox && : >>exit && : >>\"$2\" && : >>\"$3\"";

/*
 * Whoever creates the pid file is the supervisor; any other launch ends there. The feeder copies
 * what is new in the inbox, then sleeps until the bell rings. Output goes through `cat` because
 * `echo >/dev/stdout` would truncate a file, and the record starts on a fresh line because output
 * may end without one. Stderr is complete before the exit file is written, and that before the
 * record.
 *
 * On a full disk a claim that cannot be written is withdrawn. Output that cannot be written is
 * lost, and the command may be waiting for an answer to it, so the supervisor dies to let the hosts
 * know.
 */
static const char supervisor_script[] = MR_DRAIN_FUNCTION
    "m_control=$1 m_journal=$2 m_errors=$3 m_nonce=$4 m_watch=$5 m_functions=$6\n"
    "exec 2>/dev/null; shift 6\n"
    "read -r m_stat </proc/$$/stat\n"
    "claim() { echo \"$$ ${20}\" || { rm -f \"$m_control/pid\"; exit 1; }; }\n"
    "(set -C; claim ${m_stat##*) } >\"$m_control/pid\") || exit 0\n"
    "exec " MR_JOURNAL_FD
    ">>\"$m_journal\"\n"
    "m_watcher=; [ -z \"$m_watch\" ] || {\n"
    "  sh -c \"$m_watch\" \"$0\" \"$m_control\" \"$m_functions\" <&6 >/dev/null " MR_JOURNAL_FD
    ">&- &\n"
    "  m_watcher=$!\n"
    "} 6<>\"$m_control/alarm\"\n"
    "feed() {\n"
    "  cd \"$m_control\" && exec 3<inbox 4<>bell || exit\n"
    "  export LC_ALL=C\n" /* loading a locale would be a third of the cost of each `cat` */
    "  until [ -e eof ]; do cat <&3 && read -r m_ring <&4 || exit; done\n"
    "  cat <&3\n"
    "}\n"
    "{ cat <\"$m_control/stderr\" >>\"$m_errors\" & m_pump=$!\n"
    "  { feed & echo $! >\"$m_control/feeder\"; } | (exec \"$@\" 2>\"$m_control/stderr\")\n"
    "  m_code=$?\n"
    "  read -r m_feeder <\"$m_control/feeder\" && kill \"$m_feeder\" $m_watcher\n"
    "  drain $m_pump\n"
    "  echo $m_code >\"$m_control/exit\"\n"
    "  printf '\\n{\"__exit\":%d,\"__nonce\":\"%s\"}\\n' $m_code \"$m_nonce\"\n"
    "} " MR_JOURNAL_FD
    ">&- | {\n"
    "  cat >&" MR_JOURNAL_FD
    " || [ $? -gt 128 ] || { true >\"$m_control/full\"; kill -9 $$; }\n"
    "}";

static const char ending_script[] =
    "if [ -e \"$1/full\" ]; then echo full\n"
    "elif [ -s \"$1/expired\" ]; then read -r note <\"$1/expired\"; echo \"expired=$note\"; fi";

static const char kill_script[] =
    "(set -C; echo '0 0' >\"$1/pid\") 2>/dev/null\n"
    "kill_tree \"$2\" || { echo 'some of its processes would not end' >&2; exit 1; }\n"
    "shift 2\n"
    "[ $# -eq 0 ] || rm -rf \"$@\"";

static const mr_journal_access *choose_access(const mr_box *box)
{
    if (box->is_offline)
        return &mr_offline_access;
    return box->provider->open ? &mr_direct_access : &mr_shell_access;
}

mr_journal *mr_journal_new(const mr_box *box, const char *folder, const char *run, mr_signal *grown)
{
    folder = folder ? folder : mr_format("%s/runs", box->layout->state);
    const char *stem = mr_format("%s/%s", folder, mr_journal_name(run));
    mr_journal *journal = MR_NEW(mr_journal);
    *journal = (mr_journal){
        .box = *box,
        .passive = *box,
        .access = choose_access(box),
        .output = mr_format("%s.ndjson", stem),
        .errors = mr_format("%s.err", stem),
        .control = mr_format("%s.d", stem),
        .nonce = mr_journal_nonce(run),
        .grown = grown,
        .scope = mr_scope_here(),
    };
    journal->passive.passive = true;
    return journal;
}

mr_journal *mr_journal_of_stderr(const mr_journal *journal)
{
    mr_journal *view = MR_NEW(mr_journal);
    *view = *journal;
    view->output = journal->errors;
    view->scope = mr_scope_here();
    view->files = NULL;
    return view;
}

/* The same run id may be in use in another folder or, without a pid namespace, another sandbox. */
const char *mr_journal_tree(const mr_journal *journal)
{
    const mr_box *box = &journal->box;
    return mr_sha256(
        mr_text(mr_format("%s/%s %s", box->provider->name, box->id, journal->control)));
}

int mr_journal_launch(mr_journal *journal, const mr_command *command)
{
    MR_SCOPE;
    const char *const *files = MOOR_LIST(journal->control, journal->output, journal->errors);
    mr_script prepare = {"preparing the journal", prepare_script, files};
    MR_TRY(mr_script_run(&journal->box, &prepare, NULL));

    mr_list *argv = mr_list_new(), *env = mr_list_new();
    mr_list_extend(argv, MOOR_LIST("sh", "-c", supervisor_script, "moorage-supervisor"));
    mr_list_extend(argv, files);
    mr_list_add(argv, journal->nonce);
    mr_list_add(argv, journal->keeps_deadline ? mr_sh_journal_watch : "");
    mr_list_add(argv, journal->keeps_deadline ? mr_kill_tree_function : "");
    mr_list_extend(argv, command->argv);
    mr_list_extend(env, command->env);
    mr_list_add(env, mr_format(MR_TREE_VARIABLE "=%s", mr_journal_tree(journal)));

    mr_command supervisor = {mr_items(argv), command->cwd, mr_items(env), .detach = true,
                             .terminal = command->terminal};
    mr_process *process;
    int code = journal->box.provider->spawn(&journal->box, &supervisor, &process);
    return code == MOOR_INVALID ? mr_with_cause(mr_cause_in(mr_failed()->message)) : code;
}

int mr_journal_read(mr_journal *journal, int64_t offset, size_t limit, mr_buf *out,
                    mr_journal_state *state)
{
    MR_SCOPE;
    *state = (mr_journal_state){0};
    int code = journal->access->read(journal, offset, limit, out, state);
    if (mr_box_slept_through(&journal->box, code))
        *state = (mr_journal_state){.size = offset};
    else
        MR_TRY(code);
    if (state->size < 0)
        return mr_fail(MOOR_AGENT, "the journal was deleted or replaced");
    if (state->size < offset)
        return mr_fail(MOOR_AGENT, "the journal was cut short");
    return 0;
}

static const char *alarm_line(const mr_journal_deadline *deadline, int64_t inbox_size)
{
    const char *wait =
        deadline->wait == MR_NEVER ? "never" : mr_format("%" PRId64, deadline->wait / 10 + 1);
    const char *condition = deadline->voided_by ? mr_format("voided %s", deadline->voided_by)
                            : deadline->awaits  ? mr_format("awaits %s", deadline->awaits)
                                                : "";
    return mr_format("%" PRId64 " %s %" PRId64 " %s %s\n", deadline->version, wait, inbox_size,
                     deadline->note, condition);
}

int mr_journal_write(mr_journal *journal, int64_t offset, mr_bytes data, int64_t *inbox_size)
{
    return mr_journal_write_timed(journal, offset, data, NULL, inbox_size);
}

int mr_journal_write_timed(mr_journal *journal, int64_t offset, mr_bytes data,
                           const mr_journal_deadline *deadline, int64_t *inbox_size)
{
    MR_SCOPE;
    const char *alarm = deadline ? alarm_line(deadline, offset + (int64_t)data.size) : "";
    int code = journal->access->write(journal, offset, data, alarm, inbox_size);
    if (!data.size && mr_box_slept_through(&journal->box, code))
        *inbox_size = offset;
    else
        MR_TRY(code);
    if (*inbox_size < offset)
        return mr_fail(MOOR_AGENT, "the inbox was deleted or cut short");
    return 0;
}

int mr_journal_stderr(mr_journal *journal, size_t limit, mr_bytes *out)
{
    mr_script tail = {
        .what = "reading stderr",
        .text = "[ ! -f \"$1\" ] || tail -c \"$2\" \"$1\"",
        .args = MOOR_LIST(journal->errors, mr_format("%zu", limit)),
    };
    return mr_script_run(&journal->box, &tail, out);
}

int mr_journal_age(mr_journal *journal, int64_t *seconds)
{
    MR_SCOPE;
    mr_bytes age;
    mr_script look = {"dating the journal", mr_sh_journal_age, MOOR_LIST(journal->output)};
    MR_TRY(mr_script_run(&journal->passive, &look, &age));
    *seconds = MR_MAX(MR_MIN(strtoll(age.data, NULL, 10), INT32_MAX), 0);
    return 0;
}

/* A keeper runs commands in a paused sandbox too, so tidying up after a run need not wake it. */
static const mr_box *quietly(const mr_journal *journal)
{
    return journal->access == &mr_direct_access ? &journal->passive : &journal->box;
}

int mr_journal_why_ended(mr_journal *journal, mr_journal_ending *out)
{
    mr_script look = {"looking at the journal", ending_script, MOOR_LIST(journal->control)};
    mr_bytes output = {0};
    *out = (mr_journal_ending){0};
    if (journal->box.is_offline) {
        MR_TRY(
            mr_box_read_offline(&journal->box, mr_format("%s/expired", journal->control), &output));
        out->expired = output.size ? mr_trim(output) : NULL;
        return 0;
    }
    MR_TRY(mr_script_run(quietly(journal), &look, &output));
    const char *words = mr_trim(output);
    *out = (mr_journal_ending){mr_equal(words, "full"), mr_after(words, "expired=")};
    return 0;
}

static int end_run(mr_journal *journal, bool remove)
{
    MR_SCOPE;
    mr_script script = {
        .what = "ending the process",
        .text = mr_format("%s\n%s", mr_kill_tree_function, kill_script),
        .args = MOOR_LIST(journal->control, mr_journal_tree(journal),
                          remove ? journal->output : NULL, journal->errors, journal->control),
    };
    return mr_script_run(quietly(journal), &script, NULL);
}

int mr_journal_kill(mr_journal *journal)
{
    return end_run(journal, false);
}

int mr_journal_remove(mr_journal *journal)
{
    return end_run(journal, true);
}

int mr_journal_delete(mr_journal *journal)
{
    MR_SCOPE;
    mr_script script = {"deleting the journal", "rm -rf \"$@\"",
                        MOOR_LIST(journal->output, journal->errors, journal->control)};
    return mr_script_run(&journal->box, &script, NULL);
}
