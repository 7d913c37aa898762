/* A journal in a sandbox where nothing runs any more. It can only be read, and only forwards. */
#include "guest/journal/journal.h"

struct mr_journal_offline {
    mr_source source;
    mr_bytes piece;
    int64_t offset; /* of the piece */
    bool ended;
};

static void skip_offline(struct mr_journal_offline *file, size_t size)
{
    file->piece = (mr_bytes){file->piece.data + size, file->piece.size - size};
    file->offset += (int64_t)size;
}

static int open_offline_once(mr_journal *journal)
{
    const mr_box *box = &journal->box;
    if (journal->offline)
        return 0;
    MR_WITHIN(journal->scope);
    struct mr_journal_offline *file = MR_NEW(struct mr_journal_offline);
    file->piece = mr_text("");
    MR_TRY(box->provider->open_offline(box, journal->output, &file->source));
    journal->offline = file;
    return 0;
}

/* The size is not known before the end. Without a word from the supervisor, nor is its fate. */
static int read_offline(mr_journal *journal, int64_t offset, size_t limit, mr_buf *out,
                        mr_journal_state *state)
{
    MR_TRY(open_offline_once(journal));
    struct mr_journal_offline *file = journal->offline;
    size_t had = out->size;
    while (!file->ended && out->size - had < limit) {
        if (!file->piece.size)
            MR_TRY(file->source.read(file->source.self, &file->piece));
        file->ended = !file->piece.size;
        skip_offline(file, MR_MIN((size_t)MR_MAX(offset - file->offset, 0), file->piece.size));
        size_t taken = MR_MIN(file->piece.size, limit - (out->size - had));
        mr_buf_add(out, file->piece.data, taken);
        skip_offline(file, taken);
    }
    state->size = file->ended ? file->offset : INT64_MAX;
    mr_journal_ending ending;
    state->dead = out->size == had && !mr_journal_why_ended(journal, &ending) && ending.expired;
    return 0;
}

static int write_offline(mr_journal *journal, int64_t offset, mr_bytes data, const char *alarm,
                         int64_t *inbox_size)
{
    (void)offset, (void)data, (void)alarm, (void)inbox_size;
    return mr_fail(MOOR_NOT_FOUND, "sandbox %s/%s has ended", journal->box.provider->name,
                   journal->box.id);
}

static int has_exited_offline(mr_journal *journal, bool *exited)
{
    (void)journal;
    *exited = true;
    return 0;
}

const mr_journal_access mr_offline_access = {read_offline, write_offline, has_exited_offline};
