/*
 * A command on a pseudo-terminal. What relays its keys and its screen is the journal's command, so
 * a terminal is as durable as any other process.
 */
#include <inttypes.h>

#include "process/process.h"

enum { LARGEST_TERMINAL = 10000 };

/* Runs on the terminal, before the command. */
static const char prepare_terminal_script[] =
    "tty >\"$1/tty\"; stty cols \"$2\" rows \"$3\"; shift 3\n"
    "export TERM=\"${TERM:-xterm-256color}\"; exec \"$@\"";

/* The first terminal that the leader of a new session opens becomes its controlling one. */
static const char relay_script[] = MR_DRAIN_FUNCTION
    "exec 8<&0 2>/dev/null\n"
    "cat <&8 >&7 & m_keys=$!\n"
    "cat <&7 & m_screen=$!\n"
    "setsid sh -c 'exec <>\"$MOORAGE_TERMINAL\" >&0 2>&0 7>&- 8<&-\n"
    "  unset MOORAGE_TERMINAL; exec \"$@\"' sh \"$@\"\n"
    "m_code=$?\n"
    "drain $m_screen; kill $m_keys $m_screen\n"
    "exit $m_code";

/* BusyBox's `script` does not pass the exit code on, so that goes through a file. */
static const char script_relay_script[] =
    "SHELL=/bin/sh script -q -c \"$2\" /dev/null\n"
    "read -r m_code <\"$1\" && exit \"$m_code\"";

/* Outlives the Ctrl-C that ends the command, and keeps its own remarks off the screen. */
static const char keep_code_script[] =
    "trap : INT QUIT; exec 8>&2 2>/dev/null; (exec \"$@\" 2>&8 8>&-); echo $? >\"$0\"";

int mr_terminal_check_size(int64_t columns, int64_t rows)
{
    if (MR_MIN(columns, rows) < 1 || MR_MAX(columns, rows) > LARGEST_TERMINAL)
        return mr_fail(MOOR_INVALID, "a terminal's columns and rows must be from 1 to %d",
                       LARGEST_TERMINAL);
    return 0;
}

static int relay_by_script(const mr_journal *journal, const mr_list *inner, mr_list *argv)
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
    mr_buf *line = mr_buf_new();
    mr_buf_printf(line, "exec sh -c %s %s", mr_shell_quote(keep_code_script),
                  mr_shell_quote(code_file));
    MR_EACH (const char, word, mr_items(inner))
        mr_buf_printf(line, " %s", mr_shell_quote(word));
    mr_list_extend(argv, MOOR_LIST("sh", "-c", script_relay_script, "sh", code_file, line->data));
    return 0;
}

int mr_terminal_wrap(const mr_journal *journal, const moor_terminal_size *size, mr_command *command)
{
    MR_TRY(mr_terminal_check_size(size->columns, size->rows));
    mr_list *inner = mr_list_new(), *argv = mr_list_new();
    mr_list_extend(inner, MOOR_LIST("sh", "-c", prepare_terminal_script, "sh", journal->control,
                                    mr_format("%" PRId64, size->columns),
                                    mr_format("%" PRId64, size->rows)));
    mr_list_extend(inner, command->argv);

    command->terminal = journal->box.provider->has_terminals;
    if (command->terminal) {
        mr_list_extend(argv, MOOR_LIST("sh", "-c", relay_script, "sh"));
        mr_list_extend(argv, mr_items(inner));
    } else {
        MR_TRY(relay_by_script(journal, inner, argv));
    }
    command->argv = mr_items(argv);
    return 0;
}
