/*
 * A journal's files through shell commands, for any provider. Each prints a line with a size, -1
 * for a file that is not there, before anything else.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "guest/journal/journal.h"

/* Services limit the size of a request. */
enum { LARGEST_WRITE = 1 << 20 };

/*
 * The supervisor is looked for first, so that "dead" and no output means that none will come. With
 * no pid yet it is still starting, unless there has been output. dd seeks, where BusyBox's `tail
 * -c` reads the file from its start. Not every file system lets `-ef` see through /proc, so a file
 * counts as replaced only if the supervisor's is also said to be deleted.
 */
static const char read_script[] = MR_LIVES_FUNCTION
    "journal=$1 offset=$3 limit=$4 pid= life=dead\n"
    "[ -f \"$journal\" ] || { echo -1; exit 0; }\n"
    "[ ! -f \"$2/pid\" ] || read -r pid started <\"$2/pid\"\n"
    "if [ -z \"$pid\" ]; then [ \"$offset\" -gt 0 ] || life=alive\n"
    "elif lives \"$pid\" \"$started\"; then life=alive held=/proc/$pid/fd/" MR_JOURNAL_FD
    "\n"
    "  [ \"$journal\" -ef \"$held\" ] ||\n"
    "    case $(ls -l \"$held\") in *' (deleted)') echo -1; exit 0 ;; esac\n"
    "fi\n"
    "set -- $(ls -lnL \"$journal\"); echo \"$5 $life\"\n"
    "[ \"$5\" -gt \"$offset\" ] || exit 0\n"
    "{ dd bs=1 skip=\"$offset\" count=0 && dd bs=\"$limit\" count=1; } <\"$journal\"";

/* dd only moves the offset that it shares with cat. */
static const char write_script[] =
    "offset=$2; cd \"$1\" 2>/dev/null && [ -f inbox ] || { echo -1; exit 0; }\n"
    "[ -z \"$3\" ] || [ ! -p alarm ] || printf %s \"$3\" 1<>alarm\n"
    "set -- $(ls -lnL inbox); echo \"$5\"; [ \"$5\" -ge \"$offset\" ] || exit 0\n"
    "{ dd bs=1 seek=\"$offset\" count=0 conv=notrunc </dev/null 2>/dev/null && cat; } 1<>inbox ||\n"
    "    exit\n"
    "[ ! -p bell ] || echo 1<>bell";

/* Splits off the first line, and gives what follows the size in it. */
static int take_header(mr_bytes *output, int64_t *size, const char **words)
{
    const char *end = output->size ? memchr(output->data, '\n', output->size) : NULL;
    if (!end)
        return mr_fail(MOOR_UNAVAILABLE, "the sandbox's reply about the journal was cut short");
    size_t length = (size_t)(end - output->data);
    char *line = mr_memdup(output->data, length), *rest;
    *size = strtoll(line, &rest, 10);
    *words = rest;
    *output = (mr_bytes){end + 1, output->size - length - 1};
    return rest == line ? mr_fail(MOOR_UNAVAILABLE, "the sandbox gave no size for the journal") : 0;
}

static int read_by_shell(mr_journal *journal, int64_t offset, size_t limit, mr_buf *out,
                         mr_journal_state *state)
{
    mr_script script = {
        .what = "reading the journal",
        .text = read_script,
        .args = MOOR_LIST(journal->output, journal->control, mr_format("%" PRId64, offset),
                          mr_format("%zu", limit)),
    };
    mr_bytes output;
    const char *life = NULL;
    MR_TRY(mr_script_run(&journal->passive, &script, &output));
    MR_TRY(take_header(&output, &state->size, &life));
    mr_buf_add(out, output.data, MR_MIN(output.size, limit));
    state->dead = output.size == 0 && mr_equal(life, " dead");
    return 0;
}

static int write_piece(mr_journal *journal, int64_t offset, mr_bytes data, const char *alarm,
                       int64_t *inbox_size)
{
    MR_SCOPE;
    mr_script script = {
        .what = "writing to the inbox",
        .text = write_script,
        .args = MOOR_LIST(journal->control, mr_format("%" PRId64, offset), alarm),
        .input = data,
    };
    mr_bytes output;
    const char *rest;
    MR_TRY(mr_script_run(data.size ? &journal->box : &journal->passive, &script, &output));
    return take_header(&output, inbox_size, &rest);
}

static int write_by_shell(mr_journal *journal, int64_t offset, mr_bytes data, const char *alarm,
                          int64_t *inbox_size)
{
    size_t sent = 0;
    do {
        mr_bytes piece = {data.data + sent, MR_MIN(data.size - sent, (size_t)LARGEST_WRITE)};
        int64_t start = offset + (int64_t)sent, size = 0;
        MR_TRY(write_piece(journal, start, piece, sent ? "" : alarm, &size));
        if (size < start)
            return mr_fail(MOOR_AGENT, "the inbox was deleted or cut short");
        if (sent == 0)
            *inbox_size = size;
        sent += piece.size;
    } while (sent < data.size);
    return 0;
}

static int has_exited_by_shell(mr_journal *journal, bool *exited)
{
    mr_script script = {"looking for the exit code",
                        "[ -f \"$1/exit\" ] && [ ! -s \"$1/exit\" ] || echo exited",
                        MOOR_LIST(journal->control)};
    mr_bytes output;
    MR_TRY(mr_script_run(&journal->box, &script, &output));
    *exited = output.size > 0;
    return 0;
}

const mr_journal_access mr_shell_access = {read_by_shell, write_by_shell, has_exited_by_shell};
