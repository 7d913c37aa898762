#include "guest/journal/journal.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/errno_names.h"
#include "guest/journal/names.h"
#include "guest/process_tree.h"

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
    view->files = (mr_journal_files){0};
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
    mr_script prepare = {"preparing the journal", mr_sh_journal_prepare,
                         MOOR_LIST(journal->control, journal->output, journal->errors)};
    MR_TRY(mr_script_run(&journal->box, &prepare, NULL));
    return mr_journal_supervise(journal, command);
}

int mr_journal_supervise(mr_journal *journal, const mr_command *command)
{
    MR_SCOPE;
    mr_list *args = mr_list_new(), *env = mr_list_new();
    mr_list_extend(args,
                   MOOR_LIST(journal->control, journal->output, journal->errors, journal->nonce,
                             journal->keeps_deadline ? mr_sh_journal_agent_watchdog : ""));
    mr_list_extend(args, command->argv);
    mr_list_extend(env, command->env);
    mr_list_add(env, mr_format(MR_TREE_VARIABLE "=%s", mr_journal_tree(journal)));

    mr_script script = {
        .text = mr_sh_journal_supervisor, mr_items(args), .name = "moorage-supervisor"};
    mr_command supervisor = {mr_script_argv(&script), command->cwd, mr_items(env), .detach = true,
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

int mr_journal_write(mr_journal *journal, int64_t offset, mr_bytes data,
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

/* A shell reads a byte at a time, drops NULs, and in some versions mangles what is not ASCII. */
const char *mr_journal_ring(int64_t offset, mr_bytes data)
{
    enum { SHORT_LINE = 1024 };
    if (!data.size || data.size > SHORT_LINE || data.data[data.size - 1] != '\n')
        return "";
    for (size_t i = 0; i + 1 < data.size; i++)
        if (data.data[i] < ' ' || data.data[i] > '~')
            return "";
    return mr_format("%" PRId64, offset);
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
    mr_script look = {"looking at the journal", mr_sh_journal_why_ended,
                      MOOR_LIST(journal->control)};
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
        .text = mr_sh_journal_kill,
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

int mr_journals_delete(const mr_journal *const *journals)
{
    MR_SCOPE;
    mr_buf *paths = mr_buf_new();
    MR_EACH (const mr_journal, journal, journals)
        mr_buf_printf(paths, "%s%c%s%c%s%c", journal->output, 0, journal->errors, 0,
                      journal->control, 0);
    mr_script script = {"deleting the journal", "xargs -0 rm -rf", .input = mr_buf_bytes(paths)};
    return paths->size ? mr_script_run(&journals[0]->box, &script, NULL) : 0;
}
