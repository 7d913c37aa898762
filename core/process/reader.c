#include "process/reader.h"

#include <inttypes.h>

#include "guest/journal/names.h"
#include "io/retry.h"

enum {
    READER_PIECE = 256 * 1024,
    FIRST_READER_PAUSE_MS = 5,
    LONGEST_READER_PAUSE_MS = 250,
    NOTIFIED_PAUSE_MS = 1000, /* a supervisor's death raises no signal */
    READER_PROBE_MS = 5000,
};

typedef struct {
    mr_journal *file;
    mr_buf *fetched;
    int64_t offset; /* of what is fetched */
    int64_t first;  /* of what the caller has yet to get */
    int64_t end;    /* INT64_MAX until it is known */
    size_t ready;   /* how much of what is fetched is surely output */
} reader_stream;

struct mr_reader {
    mr_durable *process;
    reader_stream streams[2];
    bool foreign, exited;
    bool looks_dead;
    int64_t next_probe;
};

static int64_t fetched_to(const reader_stream *stream)
{
    return stream->offset + (int64_t)stream->fetched->size;
}

static bool is_fetched(const reader_stream *stream)
{
    return fetched_to(stream) >= stream->end;
}

static void end_at_sizes(mr_reader *reader, const mr_probe *probe)
{
    for (int i = 0; i < 2; i++)
        reader->streams[i].end = MR_MIN(reader->streams[i].end, probe->sizes[i]);
}

int mr_reader_open(mr_durable *process, const mr_probe *probe, const int64_t offsets[2],
                   bool follow, mr_reader **out)
{
    mr_reader *reader = *out = MR_NEW(mr_reader);
    *reader =
        (mr_reader){process, .foreign = probe->foreign, .next_probe = mr_now() + READER_PROBE_MS};
    for (int i = 0; i < 2; i++) {
        if (offsets[i] > MR_MAX(probe->sizes[i], 0))
            return mr_fail(MOOR_INVALID, "the offset %" PRId64 " is past the end of the output",
                           offsets[i]);
        reader->streams[i] = (reader_stream){
            .file = i ? mr_journal_of_stderr(process->journal) : process->journal,
            .fetched = mr_buf_new(),
            /* From a little before, to know the record even if the offset is inside it. */
            .offset = MR_MAX(offsets[i] - (i ? 0 : MR_EXIT_RECORD_SIZE), 0),
            .first = offsets[i],
            .end = offsets[i] == MR_UNREAD || probe->sizes[i] < 0 ? 0 : INT64_MAX,
        };
    }
    if (probe->settled || (!follow && probe->info.status == MOOR_PROCESS_STATUS_RUNNING))
        end_at_sizes(reader, probe);
    return 0;
}

static int fetch_stream(mr_reader *reader, reader_stream *stream, mr_journal_state *state)
{
    size_t limit = (size_t)MR_MIN(stream->end - fetched_to(stream), READER_PIECE);
    int code = mr_journal_read(stream->file, fetched_to(stream), limit, stream->fetched, state);
    if (code == MOOR_AGENT)
        return state->size < 0 ? mr_durable_missing(reader->process)
                               : (mr_failed()->code = MOOR_IO);
    return code;
}

/* Ends stdout at the record, or holds back what may be the start of that. */
static int find_end_of_stdout(mr_reader *reader)
{
    reader_stream *stream = &reader->streams[0];
    mr_bytes text = mr_buf_bytes(stream->fetched);
    if (!reader->foreign && !reader->exited) {
        MR_TRY(stream->file->access->has_exited(stream->file, &reader->exited));
        if (!reader->exited) {
            stream->ready = text.size;
            return 0;
        }
    }
    int64_t exit_code;
    const char *record = mr_journal_find_record(text, stream->file->nonce, &exit_code);
    if (record) {
        size_t size = (size_t)(record - text.data);
        mr_buf_resize(stream->fetched, size - (size && !reader->foreign)); /* our own newline */
        stream->end = fetched_to(stream);
    } else {
        size_t doubtful = reader->foreign ? mr_journal_partial_record(text) : MR_EXIT_RECORD_SIZE;
        stream->ready = text.size - MR_MIN(text.size, doubtful);
    }
    return 0;
}

static int advance_reader(mr_reader *reader, bool *moved)
{
    MR_SCOPE;
    reader_stream *output = &reader->streams[0], *errors = &reader->streams[1];
    int64_t before = fetched_to(output);
    mr_journal_state state;
    if (!is_fetched(output)) {
        MR_TRY(fetch_stream(reader, output, &state));
        reader->looks_dead = state.dead && !reader->foreign;
        *moved = fetched_to(output) > before;
        if (output->fetched->size)
            MR_TRY(find_end_of_stdout(reader));
    }
    if (!is_fetched(errors)) {
        MR_TRY(fetch_stream(reader, errors, &state));
        errors->ready = errors->fetched->size;
        *moved |= errors->ready > 0;
        if (is_fetched(output)) /* stderr is complete before the record is written */
            errors->end = MR_MIN(errors->end, state.size);
    }
    return 0;
}

static void pass_over(reader_stream *stream, size_t size)
{
    mr_buf_drop(stream->fetched, size);
    stream->offset += (int64_t)size;
    stream->ready -= size;
}

static bool take_ready(mr_reader *reader, moor_output_chunk *out)
{
    for (int i = 0; i < 2; i++) {
        reader_stream *stream = &reader->streams[i];
        if (is_fetched(stream))
            stream->ready = stream->fetched->size;
        int64_t unwanted = MR_MAX(stream->first - stream->offset, 0);
        pass_over(stream, MR_MIN((size_t)unwanted, stream->ready));
        if (!stream->ready)
            continue;
        *out = (moor_output_chunk){
            .stream = i ? MOOR_STREAM_STDERR : MOOR_STREAM_STDOUT,
            .offset = stream->offset,
            .data = stream->fetched->data,
            .data_size = stream->ready,
        };
        stream->first = stream->offset + (int64_t)stream->ready;
        return true;
    }
    return false;
}

/* A process that was lost or removed writes no record. */
static int check_still_there(mr_reader *reader)
{
    MR_SCOPE;
    mr_probe probe;
    MR_TRY(mr_durable_probe(reader->process, &probe));
    if (probe.settled)
        end_at_sizes(reader, &probe);
    reader->next_probe = mr_now() + READER_PROBE_MS;
    return 0;
}

bool mr_reader_ended(const mr_reader *reader)
{
    return is_fetched(&reader->streams[0]) && is_fetched(&reader->streams[1]);
}

int mr_reader_next(mr_reader *reader, int64_t until, moor_output_chunk *out)
{
    mr_signal *grown = &reader->process->grown;
    *out = (moor_output_chunk){0};
    for (int polls = 0; !take_ready(reader, out) && !mr_reader_ended(reader) && mr_now() < until;) {
        uint64_t seen = grown->count;
        bool moved = false;
        MR_TRY(mr_yield());
        MR_TRY(advance_reader(reader, &moved));
        if (moved || mr_reader_ended(reader))
            continue;
        if (reader->looks_dead || mr_now() >= reader->next_probe)
            MR_TRY(check_still_there(reader));
        bool notified = reader->streams[0].file->notifies && !reader->exited && !reader->looks_dead;
        int64_t pause = notified
                            ? NOTIFIED_PAUSE_MS
                            : mr_backoff(++polls, FIRST_READER_PAUSE_MS, LONGEST_READER_PAUSE_MS);
        if (grown->count == seen)
            MR_TRY(mr_signal_wait(grown, MR_MIN(mr_now() + pause, until)));
    }
    return 0;
}

/* Output may have to be polled for, but its end need not be. */
static int announce_exit(void *arg)
{
    mr_durable *process = arg;
    MR_TRY(process->journal->access->await_exit(process->journal));
    mr_signal_raise(&process->grown);
    return 0;
}

int mr_durable_read(mr_durable *process, const int64_t offsets[2], bool follow,
                    moor_output_chunk_callback each, void *payload)
{
    mr_probe probe;
    mr_reader *reader;
    MR_TRY(mr_durable_probe(process, &probe));
    MR_TRY(mr_reader_open(process, &probe, offsets, follow, &reader));
    MR_SCOPE;
    if (follow && probe.info.status == MOOR_PROCESS_STATUS_RUNNING)
        mr_task_fork(announce_exit, process);
    for (;;) {
        MR_SCOPE;
        moor_output_chunk output;
        MR_TRY(mr_reader_next(reader, MR_NEVER, &output));
        if (!output.stream)
            return 0;
        MR_TRY(each(&output, payload));
    }
}
