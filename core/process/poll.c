/* A process's new output as text of a bounded size, for a model that looks now and then. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/head_tail.h"
#include "process/reader.h"
#include "sandbox/secrets.h"

enum { USUAL_POLL_LIMIT = 64 << 10, LARGEST_POLL_LIMIT = 16 << 20, LONGEST_CHARACTER = 4 };

/* How many bytes at the end begin a character that they do not finish. */
static size_t unfinished_size(mr_bytes text)
{
    for (size_t size = 1; size < LONGEST_CHARACTER && size <= text.size; size++) {
        unsigned char first = (unsigned char)text.data[text.size - size];
        if ((first & 0xC0) != 0x80)
            return size < (first < 0xC0   ? 1U
                           : first < 0xE0 ? 2U
                           : first < 0xF0 ? 3U
                                          : 4U)
                       ? size
                       : 0;
    }
    return 0;
}

static void add_masked(mr_head_tail *ends, const mr_mask *mask, mr_buf *pending, size_t size)
{
    MR_SCOPE;
    mr_head_tail_add(ends, mr_mask_text(mask, (mr_bytes){pending->data, size}));
    mr_buf_drop(pending, size);
}

/*
 * Adds one stream's output after `*offset`, and moves that on. The start of a secret or of a
 * character is left for the next poll.
 */
static int poll_stream(mr_durable *process, const mr_probe *probe, int stream, int64_t *offset,
                       const mr_mask *mask, mr_head_tail *ends)
{
    MR_SCOPE;
    mr_buf *pending = mr_buf_new();
    int64_t offsets[] = {MR_UNREAD, MR_UNREAD};
    offsets[stream] = *offset;
    mr_reader *reader;
    MR_TRY(mr_reader_open(process, probe, offsets, false, &reader));
    for (;;) {
        moor_output_chunk chunk;
        MR_TRY(mr_reader_next(reader, MR_NEVER, &chunk));
        if (!chunk.stream)
            break;
        *offset += (int64_t)chunk.data_size;
        mr_buf_add(pending, chunk.data, chunk.data_size);
        size_t settled = mr_mask_settled(mask, mr_buf_bytes(pending));
        add_masked(ends, mask, pending,
                   settled - unfinished_size((mr_bytes){pending->data, settled}));
    }
    if (probe->info.status == MOOR_PROCESS_STATUS_RUNNING)
        *offset -= (int64_t)pending->size;
    else
        add_masked(ends, mask, pending, pending->size);
    return 0;
}

static int recall_offsets(const mr_journal *journal, int64_t offsets[2])
{
    mr_script script = {"polling the process",
                        "head -c 64 \"$1/polled\" 2>/dev/null || :", MOOR_LIST(journal->control)};
    mr_bytes saved;
    MR_TRY(mr_script_run(&journal->box, &script, &saved));
    char *at = mr_trim(saved);
    for (int i = 0; i < 2; i++) {
        offsets[i] = strtoll(at, &at, 10);
        offsets[i] = MR_MAX(offsets[i], 0);
    }
    return 0;
}

static int save_offsets(const mr_journal *journal, const int64_t offsets[2])
{
    mr_script script = {
        "polling the process", "echo \"$2\" >\"$1/polled.$$\" && mv \"$1/polled.$$\" \"$1/polled\"",
        MOOR_LIST(journal->control, mr_format("%" PRId64 " %" PRId64, offsets[0], offsets[1]))};
    return mr_script_run(&journal->box, &script, NULL);
}

int mr_process_poll(mr_durable *process, const moor_poll_options *options, moor_process_update *out)
{
    if (options->limit < 0 || options->limit > LARGEST_POLL_LIMIT)
        return mr_fail(MOOR_INVALID, "limit: must be from 1 byte to %d MiB",
                       LARGEST_POLL_LIMIT >> 20);
    mr_probe probe;
    int64_t offsets[2];
    MR_TRY(recall_offsets(process->journal, offsets));
    MR_TRY(mr_durable_await(process, options->wait > 0 ? mr_in_seconds(options->wait) : 0, &probe));

    const mr_sandbox *sandbox = process->sandbox;
    mr_mask *mask = mr_mask_new(NULL);
    MR_TRY(mr_mask_load(mask, sandbox));

    size_t limit = options->limit ? (size_t)options->limit : USUAL_POLL_LIMIT;
    mr_head_tail ends = {mr_buf_new(), limit + LONGEST_CHARACTER};
    for (int i = 0; i < 2; i++)
        MR_TRY(poll_stream(process, &probe, i, &offsets[i], mask, &ends));
    mr_bytes text = mr_head_tail_join(&ends, mr_utf8_repair(mr_buf_bytes(ends.kept)), limit);
    *out = (moor_process_update){.text = text.data,
                                 .text_size = text.size,
                                 .omitted = ends.omitted,
                                 .status = probe.info.status,
                                 .exit_code = probe.info.exit_code};
    return text.size ? save_offsets(process->journal, offsets) : 0;
}
