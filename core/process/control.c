/* Acting on a durable process: its input, signals, and the size of its terminal. */
#include <inttypes.h>

#include "guest/kill_tree.h"
#include "process/operations.h"
#include "process/process.h"

/* Services limit the size of a request. */
enum { LARGEST_INPUT_PIECE = 1 << 20 };

/* Each script below follows this, in the control folder, and prints a word if it refuses. */
static const char control_preamble[] = MR_LIVES_FUNCTION
    "refuse() { cat >/dev/null; echo \"$1\"; exit 0; }\n"
    "running() {\n"
    "  [ -f exit ] && [ ! -s exit ] || return\n"
    "  ! read -r pid started <pid || lives \"$pid\" \"$started\"\n"
    "} 2>/dev/null\n"
    "await_start() {\n"
    "  patience=3000\n"
    "  while [ ! -s command ] && running; do\n"
    "    [ $((patience -= 1)) -gt 0 ] || refuse unstarted; sleep 0.01\n"
    "  done\n"
    "}\n"
    "ring() { [ ! -p bell ] || echo 1<>bell; }\n"
    "on_terminal() { grep -q '\"terminal\":true' spec; }\n"
    "cd \"$1\" 2>/dev/null || refuse missing; shift\n";

static const char append_input_script[] =
    "running && [ ! -e eof ] || refuse closed\n"
    "cat >>inbox && ring";

static const char close_input_script[] =
    "running || exit 0\n"
    "if on_terminal; then printf '\\004' >>inbox; else : >eof; fi && ring";

/* Process groups are left out, or their members would get the signal twice. */
static const char signal_script[] =
    "await_start; command=; ! running || read -r command <command\n"
    "cd /proc; export LC_ALL=C; exec 2>/dev/null\n"
    "members=$(tree_members \"$2\" \"$command\")\n"
    "[ \"$1\" != KILL ] || kill_tree \"$2\" || exit\n"
    "for pid in $members; do [ \"$pid\" -lt 0 ] || kill -s \"$1\" \"$pid\" || :; done";

/* Once it has ended, its terminal's name may be another's. */
static const char resize_script[] =
    "on_terminal || refuse plain\n"
    "await_start; running || refuse ended\n"
    "read -r tty <tty && stty -F \"$tty\" cols \"$1\" rows \"$2\"";

static int control_process(const mr_durable *process, mr_script script)
{
    MR_SCOPE;
    mr_list *args = mr_list_new();
    mr_list_add(args, process->journal->control);
    mr_list_extend(args, script.args);
    script.args = mr_items(args);
    script.text = mr_format("%s%s", control_preamble, script.text);
    mr_bytes reply;
    MR_TRY(mr_script_run(&process->journal->box, &script, &reply));

    const char *refusal = mr_trim(reply);
    if (mr_equal(refusal, "missing"))
        return mr_durable_missing(process);
    if (mr_equal(refusal, "closed"))
        return mr_fail(MOOR_CLOSED,
                       "the process has ended, or its input is closed (see open_input)");
    if (mr_equal(refusal, "ended"))
        return mr_fail(MOOR_CLOSED, "the process has ended");
    if (mr_equal(refusal, "plain"))
        return mr_fail(MOOR_INVALID, "the process was not started on a terminal");
    return *refusal ? mr_fail(MOOR_UNAVAILABLE, "the process has not started") : 0;
}

int mr_durable_write(mr_durable *process, mr_bytes data)
{
    size_t sent = 0;
    do {
        mr_bytes piece = {data.data + sent, MR_MIN(data.size - sent, (size_t)LARGEST_INPUT_PIECE)};
        MR_TRY(control_process(
            process, (mr_script){"writing to the process", append_input_script, NULL, piece}));
        sent += piece.size;
    } while (sent < data.size);
    return 0;
}

int mr_durable_signal(mr_durable *process, const char *name)
{
    const char *const *known = MOOR_LIST("TERM", "INT", "KILL", "HUP", "QUIT", "ABRT", "ALRM",
                                         "PIPE", "USR1", "USR2", "STOP", "TSTP", "CONT", "WINCH");
    const char *bare = mr_after(name, "SIG") ? mr_after(name, "SIG") : name;
    if (!mr_contains(known, bare))
        return mr_fail(MOOR_INVALID, "name: \"%.40s\" is not one of the signals %s", name,
                       mr_join(known, ", "));
    const char *tree = mr_format("%s" MR_COMMAND_TREE, mr_journal_tree(process->journal));
    const char *text = mr_format("%s%s", mr_kill_tree_function, signal_script);
    return control_process(process,
                           (mr_script){"signalling the process", text, MOOR_LIST(bare, tree)});
}

int mr_process_write(mr_client *client, const moor_process *self, const char *data,
                     size_t data_size)
{
    mr_durable *process;
    MR_TRY(mr_durable_load(client, self->sandbox, NULL, self->id, &process));
    return mr_durable_write(process, (mr_bytes){data_size ? data : "", data_size});
}

int mr_process_close_input(mr_client *client, const moor_process *self)
{
    mr_durable *process;
    MR_TRY(mr_durable_load(client, self->sandbox, NULL, self->id, &process));
    return control_process(process, (mr_script){"closing the process's input", close_input_script});
}

int mr_process_signal(mr_client *client, const moor_process *self, const char *name)
{
    mr_durable *process;
    MR_TRY(mr_durable_load(client, self->sandbox, NULL, self->id, &process));
    return mr_durable_signal(process, name);
}

int mr_process_resize(mr_client *client, const moor_process *self, int64_t columns, int64_t rows)
{
    MR_TRY(mr_terminal_check_size(columns, rows));
    mr_durable *process;
    MR_TRY(mr_durable_load(client, self->sandbox, NULL, self->id, &process));
    const char *const *size =
        MOOR_LIST(mr_format("%" PRId64, columns), mr_format("%" PRId64, rows));
    return control_process(process, (mr_script){"resizing the terminal", resize_script, size});
}
