/* A journal's files through scripts, for any provider. */
#include <inttypes.h>
#include <stdlib.h>

#include "guest/journal/journal.h"

/* Services limit the size of a request. */
enum { LARGEST_WRITE = 1 << 20 };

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
        .text = mr_sh_journal_read,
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
        .text = mr_sh_journal_write,
        .args = MOOR_LIST(journal->control, mr_format("%" PRId64, offset), alarm,
                          mr_journal_ring(offset, data)),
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

/* A stream takes a while to open, which a brief command is not worth. */
static int await_exit_by_shell(mr_journal *journal)
{
    enum { BRIEF_COMMAND_MS = 50 };
    if (!journal->box.provider->has_streams)
        return 0;
    MR_TRY(mr_sleep(BRIEF_COMMAND_MS));
    mr_script script = {.text = mr_sh_journal_await_exit, MOOR_LIST(journal->control)};
    mr_process *process;
    moor_output unexpected;
    MR_TRY(mr_script_start(&journal->passive, &script, false, &process));
    return process->read(process, &unexpected);
}

const mr_journal_access mr_shell_access = {read_by_shell, write_by_shell, has_exited_by_shell,
                                           await_exit_by_shell};
