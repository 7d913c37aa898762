/* A journal in a sandbox where nothing runs any more. It can only be read, and only forwards. */
#include "journal/journal.h"

struct mr_journal_remains {
    mr_source source;
    mr_bytes piece;
    int64_t offset; /* of the piece */
    bool ended;
};

static void pass_remains(struct mr_journal_remains *file, size_t size)
{
    file->piece = (mr_bytes){file->piece.data + size, file->piece.size - size};
    file->offset += (int64_t)size;
}

static int open_remains_once(mr_journal *journal)
{
    const mr_box *box = &journal->sandbox->box;
    if (journal->remains)
        return 0;
    MR_WITHIN(journal->scope);
    struct mr_journal_remains *file = MR_NEW(struct mr_journal_remains);
    file->piece = mr_text("");
    MR_TRY(box->provider->open_remains(box, journal->output, &file->source));
    journal->remains = file;
    return 0;
}

/* The size is not known before the end. Without a word from the supervisor, nor is its fate. */
static int read_remains(mr_journal *journal, int64_t offset, size_t limit, mr_buf *out,
                        mr_journal_state *state)
{
    MR_TRY(open_remains_once(journal));
    struct mr_journal_remains *file = journal->remains;
    size_t had = out->size;
    while (!file->ended && out->size - had < limit) {
        if (!file->piece.size)
            MR_TRY(file->source.read(file->source.self, &file->piece));
        file->ended = !file->piece.size;
        pass_remains(file, MR_MIN((size_t)MR_MAX(offset - file->offset, 0), file->piece.size));
        size_t taken = MR_MIN(file->piece.size, limit - (out->size - had));
        mr_buf_add(out, file->piece.data, taken);
        pass_remains(file, taken);
    }
    state->size = file->ended ? file->offset : INT64_MAX;
    mr_epitaph epitaph;
    state->dead = out->size == had && !mr_journal_epitaph(journal, &epitaph) && epitaph.expired;
    return 0;
}

static int write_remains(mr_journal *journal, int64_t offset, mr_bytes data, const char *alarm,
                         int64_t *inbox_size)
{
    (void)offset, (void)data, (void)alarm, (void)inbox_size;
    return mr_fail(MOOR_NOT_FOUND, "sandbox %s has ended", journal->sandbox->id);
}

static int remains_have_exited(mr_journal *journal, bool *exited)
{
    (void)journal;
    *exited = true;
    return 0;
}

const mr_journal_access mr_remains_access = {read_remains, write_remains, remains_have_exited};
