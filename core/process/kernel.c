/*
 * Code kernels: one of the interpreters in guest/kernels, as a durable process.
 *
 * A kernel reads lines of {"mark", "file", "timeout"}. It takes the cell's code from the file and
 * deletes that; if the file has gone, the cell was withdrawn. It then writes
 *
 *   on stdout   MARK output MARK reply MARK
 *   on stderr   MARK output MARK
 *
 * The reply is a CodeResult as on the narrow entry: a line of JSON, then the bytes beside it.
 */
#include <inttypes.h>

#include "guest/journal/direct.h"
#include "process/reader.h"

enum { LARGEST_CELL = 1 << 20, LARGEST_CELL_OUTPUT = 64 << 20, CELL_GRACE_MS = 5000 };

/* The parts of a stream, with a mark between each and the next. */
enum { BEFORE_CELL, CELL_OUTPUT, CELL_REPLY, AFTER_CELL };

/* The workspace is off the path until the kernel has made its own imports. */
#define PYTHON_LOADER "import sys; sys.path = [p for p in sys.path if p]; exec(sys.argv.pop())"

typedef struct {
    mr_buf *parts[AFTER_CELL];
    int part; /* that is being read */
} cell_stream;

typedef struct {
    mr_durable *kernel;
    const char *program;
    const char *mark, *file;
    double timeout;
    mr_reader *reader;
    cell_stream streams[2];
    bool pending; /* it has been sent, and its end has not been dealt with */
} kernel_cell;

static int find_kernel(const mr_sandbox *sandbox, moor_language language, const char *name,
                       mr_durable **out)
{
    const char *id =
        mr_format("%s-%s", mr_enum_name(&mr_language_type, language), name ? name : "default");
    int code = mr_durable_new(sandbox, mr_sandbox_state(sandbox, "kernels"), id, out);
    return code ? mr_explain("kernel") : 0;
}

static int reach_kernel(kernel_cell *cell, moor_language language, mr_probe *probe)
{
    const char *const *python = MOOR_LIST("python3", "-u", "-c", PYTHON_LOADER, mr_python_kernel);
    const char *const *node = MOOR_LIST("node", "--input-type=module", "-e", mr_javascript_kernel);
    const char *const *argv = language == MOOR_LANGUAGE_PYTHON ? python : node;
    cell->program = argv[0];
    int code = mr_durable_probe(cell->kernel, probe);
    if (code ? code != MOOR_NOT_FOUND : probe->info.pid || probe->settled)
        return code;
    MR_TRY(mr_durable_start(cell->kernel, argv, &(moor_spawn_options){.open_input = true}));
    return mr_durable_probe(cell->kernel, probe);
}

/* Removes it too, so that the next cell starts afresh. */
static int report_dead_kernel(kernel_cell *cell)
{
    mr_probe probe;
    MR_TRY(mr_durable_probe(cell->kernel, &probe));
    const cell_stream *errors = &cell->streams[1];
    bool began = errors->part != BEFORE_CELL;
    mr_bytes last_words = mr_buf_bytes(errors->parts[CELL_OUTPUT]);
    if (!began)
        MR_TRY(mr_journal_stderr(cell->kernel->journal, MR_STDERR_MAX, &last_words));
    MR_TRY(mr_journal_remove(cell->kernel->journal));
    int64_t exit_code = probe.info.exit_code;
    if (exit_code == 127 && !began)
        return mr_fail(MOOR_UNSUPPORTED, "the sandbox has no %s on its PATH", cell->program);

    const char *how =
        exit_code < 0 ? "was killed" : mr_format("exited with code %" PRId64, exit_code);
    mr_fail(MOOR_COMMAND,
            "the kernel %.200s %s; its variables are lost, and the next call starts afresh",
            cell->kernel->id, how);
    return mr_with_stderr(last_words.data, last_words.size);
}

/* The code goes by a file, since long lines from two callers could mingle in the inbox. */
static int send_cell(kernel_cell *cell, const char *code)
{
    const mr_journal *journal = cell->kernel->journal;
    bool saved = false;
    if (journal->access == &mr_direct_access)
        MR_TRY(mr_direct_store(journal, strrchr(cell->file, '/') + 1, mr_text(code), &saved));
    mr_script save = {"saving the cell", "cat >\"$1\"", MOOR_LIST(cell->file), mr_text(code)};
    if (!saved)
        MR_TRY(mr_script_run(&journal->box, &save, NULL));
    cell->pending = true;
    const char *line = mr_json_format("{'mark':%s,'file':%s,'timeout':%f}\n", cell->mark,
                                      cell->file, cell->timeout);
    int sent = mr_process_write(cell->kernel, line, strlen(line));
    return sent == MOOR_CLOSED ? mr_task_check() : sent; /* reading shows how it died */
}

static void split_at_marks(cell_stream *stream, const char *mark, mr_bytes data)
{
    size_t mark_size = strlen(mark);
    while (data.size && stream->part < AFTER_CELL) {
        mr_buf *part = stream->parts[stream->part];
        if (stream->part == BEFORE_CELL && part->size > mark_size)
            mr_buf_drop(part, part->size - mark_size);
        size_t from = part->size - MR_MIN(part->size, mark_size);
        mr_buf_add(part, data.data, data.size);
        bool found;
        mr_bytes fresh = {part->data + from, part->size - from};
        size_t size = from + mr_before_mark(fresh, mark, &found);
        if (!found)
            return;
        size_t rest = part->size - size - mark_size;
        data = (mr_bytes){data.data + data.size - rest, rest};
        mr_buf_resize(part, size);
        stream->part++;
    }
}

static bool cell_has_ended(const kernel_cell *cell)
{
    return cell->streams[0].part > CELL_REPLY && cell->streams[1].part > CELL_OUTPUT;
}

static size_t cell_output_size(const kernel_cell *cell)
{
    size_t size = 0;
    for (int i = 0; i < 2; i++)
        size +=
            cell->streams[i].parts[CELL_OUTPUT]->size + cell->streams[i].parts[CELL_REPLY]->size;
    return size;
}

/* Until the cell or the kernel has ended, the time `until` comes, or the cell is long overdue. */
static int read_cell(kernel_cell *cell, int64_t until)
{
    while (!cell_has_ended(cell)) {
        MR_SCOPE;
        if (until == MR_NEVER && cell->timeout && cell->streams[0].part != BEFORE_CELL)
            until = mr_after_seconds(mr_now() + CELL_GRACE_MS, cell->timeout);
        moor_output_chunk chunk;
        MR_TRY(mr_reader_next(cell->reader, until, &chunk));
        if (!chunk.stream)
            break;
        split_at_marks(&cell->streams[chunk.stream == MOOR_STREAM_STDERR], cell->mark,
                       (mr_bytes){chunk.data, chunk.data_size});
        if (cell_output_size(cell) > LARGEST_CELL_OUTPUT) {
            cell->pending = false;
            MR_TRY(mr_journal_remove(cell->kernel->journal));
            return mr_fail(MOOR_LIMIT, "the cell wrote more than %d MiB, so its kernel was reset",
                           LARGEST_CELL_OUTPUT >> 20);
        }
    }
    return 0;
}

/* Whoever deletes the file has the cell: if that is the kernel, it has begun. */
static int withdraw_cell(void *arg)
{
    enum { MOMENT_MS = 100 }; /* to see that it has not just ended */
    kernel_cell *cell = arg;
    mr_script take = {"withdrawing the cell", "rm \"$1\"", MOOR_LIST(cell->file)};
    if (mr_script_run(&cell->kernel->journal->box, &take, NULL) != MOOR_COMMAND)
        return 0;
    MR_TRY(read_cell(cell, mr_now() + MOMENT_MS));
    if (cell_has_ended(cell))
        return 0;
    MR_TRY(mr_process_signal(cell->kernel, "INT"));
    MR_TRY(read_cell(cell, mr_now() + CELL_GRACE_MS));
    return cell_has_ended(cell) ? 0 : mr_process_signal(cell->kernel, "KILL");
}

static int kill_overdue_kernel(kernel_cell *cell, moor_code_result *out)
{
    static const char name[] = "TimeoutError";
    static const char message[] = "the cell would not stop, so its kernel was reset";
    static const moor_code_error error = {.name = name,
                                          .name_size = sizeof name - 1,
                                          .message = message,
                                          .message_size = sizeof message - 1};
    out->timed_out = true;
    out->error = &error;
    return mr_journal_remove(cell->kernel->journal);
}

static int decode_reply(const mr_buf *reply, moor_code_result *out)
{
    size_t line = strcspn(reply->data, "\n"), side = MR_MIN(line + 1, reply->size);
    const mr_json *json;
    if (mr_json_parse((mr_bytes){reply->data, line}, &json) ||
        mr_decode(&mr_code_result_type, json, (mr_bytes){reply->data + side, reply->size - side},
                  out))
        return mr_explain("the cell ran, but its result cannot be read");
    return 0;
}

static int run_cell(kernel_cell *cell, const char *code, moor_code_result *out)
{
    MR_TRY(send_cell(cell, code));
    MR_TRY(read_cell(cell, MR_NEVER));
    cell->pending = false;
    if (cell_has_ended(cell))
        MR_TRY(decode_reply(cell->streams[0].parts[CELL_REPLY], out));
    else if (mr_reader_ended(cell->reader))
        return report_dead_kernel(cell);
    else
        MR_TRY(kill_overdue_kernel(cell, out));

    mr_bytes output = mr_utf8_repair(mr_buf_bytes(cell->streams[0].parts[CELL_OUTPUT]));
    mr_bytes errors = mr_utf8_repair(mr_buf_bytes(cell->streams[1].parts[CELL_OUTPUT]));
    out->out = output.data;
    out->out_size = output.size;
    out->err = errors.data;
    out->err_size = errors.size;
    return 0;
}

int mr_sandbox_run_code(const mr_sandbox *sandbox, moor_language language, const char *code,
                        const moor_run_code_options *options, moor_code_result *out)
{
    if (strlen(code) > LARGEST_CELL)
        return mr_fail(MOOR_LIMIT, "code: is larger than %d MiB", LARGEST_CELL >> 20);
    kernel_cell cell = {.mark = mr_format("<%s>", mr_random_id()),
                        .timeout = MR_MIN(options->timeout, INT32_MAX)};
    mr_probe probe;
    MR_TRY(find_kernel(sandbox, language, options->kernel, &cell.kernel));
    MR_TRY(reach_kernel(&cell, language, &probe));
    cell.file = mr_format("%s/cell-%s", cell.kernel->journal->control, mr_random_id());
    for (int i = 0; i < 2; i++)
        for (int part = BEFORE_CELL; part < AFTER_CELL; part++)
            cell.streams[i].parts[part] = mr_buf_new();
    if (probe.info.status != MOOR_PROCESS_STATUS_RUNNING)
        return report_dead_kernel(&cell);

    MR_TRY(mr_reader_open(cell.kernel, &probe, probe.sizes, true, &cell.reader));
    int failure = run_cell(&cell, code, out);
    if (cell.pending)
        mr_clean_up(withdraw_cell, &cell);
    return failure;
}

int mr_sandbox_reset_kernel(const mr_sandbox *sandbox, moor_language language,
                            const moor_reset_kernel_options *options)
{
    mr_durable *kernel;
    MR_TRY(find_kernel(sandbox, language, options->kernel, &kernel));
    return mr_journal_remove(kernel->journal);
}
