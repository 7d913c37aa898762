/*
 * A command on a pseudo-terminal. What relays its keys and its screen is the journal's command, so
 * a terminal is as durable as any other process.
 */
#include <inttypes.h>

#include "process/process.h"

enum { LARGEST_TERMINAL = 10000 };

int mr_terminal_check_size(int64_t columns, int64_t rows)
{
    if (MR_MIN(columns, rows) < 1 || MR_MAX(columns, rows) > LARGEST_TERMINAL)
        return mr_fail(MOOR_INVALID, "a terminal's columns and rows must be from 1 to %d",
                       LARGEST_TERMINAL);
    return 0;
}

/* A script's command line, with `command` for its last arguments. */
static const char *const *around(const mr_script *script, const char *const *command)
{
    return mr_concat(mr_script_argv(script), command);
}

static int relay_by_script(const mr_journal *journal, const char *const **argv)
{
    mr_script look = {"looking for script",
                      "! command -v stty >/dev/null || command -v script || :"};
    mr_bytes found;
    MR_TRY(mr_script_run(&journal->box, &look, &found));
    if (!found.size)
        return mr_fail(MOOR_UNSUPPORTED,
                       "terminal: the provider %s has none, so its image needs `script` and "
                       "`stty` (from util-linux and coreutils, or BusyBox)",
                       journal->box.provider->name);

    const char *code_file = mr_format("%s/code", journal->control);
    mr_script keep_code = {.text = mr_sh_process_keep_code, MOOR_LIST(code_file)};
    mr_buf *line = mr_buf_new();
    mr_buf_puts(line, "exec");
    MR_EACH (const char, word, around(&keep_code, *argv))
        mr_buf_printf(line, " %s", mr_shell_quote(word));
    *argv = mr_script_argv(
        &(mr_script){.text = mr_sh_process_script_terminal, MOOR_LIST(code_file, line->data)});
    return 0;
}

int mr_terminal_wrap(const mr_journal *journal, const moor_terminal_size *size, mr_command *command)
{
    MR_TRY(mr_terminal_check_size(size->columns, size->rows));
    mr_script set_up = {.text = mr_sh_process_on_terminal,
                        MOOR_LIST(journal->control, mr_format("%" PRId64, size->columns),
                                  mr_format("%" PRId64, size->rows))};
    command->argv = around(&set_up, command->argv);
    command->terminal = journal->box.provider->has_terminals;
    if (!command->terminal)
        return relay_by_script(journal, &command->argv);
    command->argv = around(&(mr_script){.text = mr_sh_process_relay_terminal}, command->argv);
    return 0;
}
