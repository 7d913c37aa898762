/* Acting on a durable process: its input, signals, and the size of its terminal. */
#include <inttypes.h>

#include "guest/journal/direct.h"
#include "process/process.h"

/* Services limit the size of a request. */
enum { LARGEST_INPUT_PIECE = 1 << 20 };

/* Runs a script that begins with process/control.sh. */
static int control_process(const mr_durable *process, mr_script script)
{
    MR_SCOPE;
    script.args = mr_concat(MOOR_LIST(process->journal->control), script.args);
    script.what = mr_format("%s \"%.200s\"", script.what, process->id);
    int code = mr_script_run(&process->journal->box, &script, NULL);
    return code == MOOR_CONFLICT ? mr_failed()->code = MOOR_CLOSED : code;
}

static int write_input_piece(mr_durable *process, mr_bytes piece)
{
    MR_SCOPE;
    bool done = false;
    if (process->journal->access == &mr_direct_access)
        MR_TRY(mr_direct_append(process->journal, piece, &done));
    mr_script script = {"writing to the process", mr_sh_process_write, .input = piece};
    return done ? 0 : control_process(process, script);
}

int mr_process_write(mr_durable *process, const char *data, size_t data_size)
{
    size_t sent = 0;
    data = data_size ? data : "";
    do {
        mr_bytes piece = {data + sent, MR_MIN(data_size - sent, (size_t)LARGEST_INPUT_PIECE)};
        MR_TRY(write_input_piece(process, piece));
        sent += piece.size;
    } while (sent < data_size);
    return 0;
}

int mr_process_signal(mr_durable *process, const char *name)
{
    const char *const *known = MOOR_LIST("TERM", "INT", "KILL", "HUP", "QUIT", "ABRT", "ALRM",
                                         "PIPE", "USR1", "USR2", "STOP", "TSTP", "CONT", "WINCH");
    const char *bare = mr_after(name, "SIG") ? mr_after(name, "SIG") : name;
    if (!mr_contains(known, bare))
        return mr_fail(MOOR_INVALID, "name: \"%.40s\" is not one of the signals %s", name,
                       mr_join(known, ", "));
    const char *tree = mr_format("%s" MR_COMMAND_TREE, mr_journal_tree(process->journal));
    return control_process(process, (mr_script){"signalling the process", mr_sh_process_signal,
                                                MOOR_LIST(bare, tree)});
}

int mr_process_close_input(mr_durable *process)
{
    return control_process(
        process, (mr_script){"closing the input of the process", mr_sh_process_close_input});
}

int mr_process_resize(mr_durable *process, int64_t columns, int64_t rows)
{
    MR_TRY(mr_terminal_check_size(columns, rows));
    const char *const *size =
        MOOR_LIST(mr_format("%" PRId64, columns), mr_format("%" PRId64, rows));
    return control_process(process,
                           (mr_script){"resizing the process", mr_sh_process_resize, size});
}
