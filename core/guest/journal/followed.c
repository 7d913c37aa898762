/*
 * A journal that a command in the sandbox streams to the host, so that it need not be polled.
 *
 * The follower is only a faster way to get bytes. It ends at anything unusual, and after a minute,
 * so that none piles up behind a host that is frozen or cut off. Whenever it cannot vouch for the
 * journal, that is read the plain way, which gives the verdict, and another starts from there.
 */
#include <inttypes.h>

#include "guest/journal/journal.h"
#include "io/retry.h"

enum {
    FOLLOWER_BUFFER = 1 << 20, /* past this, it is left to wait */
    FOLLOWER_TRUST_MS = 3000,  /* after its last sign of life */
    FOLLOWER_SILENCE_MS = 20000,
    FIRST_RESTART_MS = 100,
    LAST_RESTART_MS = 10000,
};

/* It is freed by the journal or by its task, whichever ends last. */
typedef struct mr_follower {
    mr_arena *arena;
    mr_journal *journal; /* NULL once that has let go */
    mr_task *task;       /* NULL once it has ended */
    mr_box box;
    const char *const *args;
    mr_buf *received;
    int64_t offset; /* of what was received */
    int64_t started, heard;
    mr_signal drained;
} mr_follower;

static int pump_follower(void *arg)
{
    mr_follower *follower = arg;
    mr_process *process;
    mr_script script = {.text = mr_sh_journal_follow, follower->args, .name = "moorage-follower"};
    MR_TRY(mr_script_start(&follower->box, &script, false, &process));
    for (;;) {
        MR_SCOPE;
        moor_output piece;
        while (follower->received->size >= FOLLOWER_BUFFER)
            MR_TRY(mr_signal_wait(&follower->drained, MR_NEVER));
        MR_TRY(process->read(process, &piece));
        if (!piece.stream || !follower->journal)
            return 0;
        follower->heard = mr_now();
        if (piece.stream == MOOR_STREAM_STDOUT) {
            mr_buf_add(follower->received, piece.data, piece.data_size);
            mr_signal_raise(follower->journal->grown);
        }
    }
}

static void follower_ended(void *arg, const mr_failure *failure)
{
    (void)failure; /* the plain read that comes next meets it too, if it lasts */
    mr_follower *follower = arg;
    follower->task = NULL;
    if (follower->journal)
        mr_signal_raise(follower->journal->grown);
    else
        mr_arena_free(follower->arena);
}

static void drop_follower(void *arg)
{
    mr_journal *journal = arg;
    mr_follower *follower = journal->follower;
    journal->follower = NULL;
    journal->notifies = false;
    if (follower && follower->task) {
        follower->journal = NULL;
        mr_task_cancel(follower->task, MOOR_CANCELLED);
    } else if (follower) {
        mr_arena_free(follower->arena);
    }
}

static void start_follower(mr_journal *journal, int64_t offset)
{
    MR_SCOPE;
    const mr_box *box = &journal->passive;
    mr_list *args = mr_list_new();
    mr_list_extend(args, MOOR_LIST(mr_strdup(journal->output), mr_strdup(journal->control),
                                   mr_format("%" PRId64, offset)));
    mr_follower *follower = MR_NEW(mr_follower);
    *follower = (mr_follower){
        .journal = journal,
        .box = {box->provider, mr_strdup(box->id), mr_copy(&mr_sandbox_layout_type, box->layout),
                .passive = true, .site = mr_strdup(box->site)},
        .args = mr_items(args),
        .received = mr_buf_new(),
        .offset = offset,
        .started = mr_now(),
        .heard = mr_now(),
    };
    follower->arena = mr_scope_keep();
    journal->follower = follower;
    follower->task = mr_task_start(pump_follower, follower, follower_ended);
}

/* One that did not last is replaced ever more slowly. */
static void retire_follower(mr_journal *journal)
{
    bool lasted = mr_now() - journal->follower->started > LAST_RESTART_MS;
    journal->brief_followers = lasted ? 0 : journal->brief_followers + 1;
    journal->follow_after = mr_now();
    if (!lasted)
        journal->follow_after +=
            mr_backoff(journal->brief_followers, FIRST_RESTART_MS, LAST_RESTART_MS);
    drop_follower(journal);
}

/* Returns whether the follower could answer. Another host may have moved `offset` past it. */
static bool take_followed(mr_follower *follower, int64_t offset, size_t limit, mr_buf *out,
                          mr_journal_state *state)
{
    mr_buf *received = follower->received;
    size_t passed = MR_MIN((size_t)(offset - follower->offset), received->size);
    mr_buf_drop(received, passed);
    follower->offset += (int64_t)passed;
    mr_signal_raise(&follower->drained);
    mr_buf_add(out, received->data, MR_MIN(received->size, limit));
    state->size = offset + (int64_t)received->size;
    return received->size || (follower->task && mr_now() < follower->heard + FOLLOWER_TRUST_MS);
}

static int read_followed(mr_journal *journal, int64_t offset, size_t limit, mr_buf *out,
                         mr_journal_state *state)
{
    mr_follower *follower = journal->follower;
    if (follower && offset >= follower->offset &&
        take_followed(follower, offset, limit, out, state))
        return 0;
    if (follower && (!follower->task || mr_now() > follower->heard + FOLLOWER_SILENCE_MS))
        retire_follower(journal);

    size_t had = out->size;
    MR_TRY(mr_shell_access.read(journal, offset, limit, out, state));
    /* Not at the first look, which is all that a brief call takes. */
    if (!journal->follow_after)
        journal->follow_after = mr_now();
    else if (!journal->follower && state->size >= offset && mr_now() >= journal->follow_after)
        start_follower(journal, offset + (int64_t)(out->size - had));
    journal->notifies = journal->follower != NULL;
    return 0;
}

void mr_journal_follow(mr_journal *journal)
{
    if (journal->access != &mr_shell_access || !journal->box.provider->has_streams)
        return;
    MR_WITHIN(journal->scope);
    mr_journal_access *access = MR_NEW(mr_journal_access);
    *access = mr_shell_access;
    access->read = read_followed;
    mr_defer(drop_follower, journal);
    journal->access = access;
}
