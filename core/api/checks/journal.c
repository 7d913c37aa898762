/* The provider checks on what sessions stand on: a detached process, its journal and its inbox. */
#include "api/checks/provider.h"

#include "guest/journal/journal.h"
#include "guest/journal/names.h"
#include "sandbox/sandbox.h"

enum { JOURNAL_PIECE = 32, JOURNAL_PAUSE_MS = 50 };

typedef struct {
    mr_journal *journal;
    mr_signal grown;
    mr_buf *text; /* all that has been read */
} trial_journal;

/* Twice, as racing hosts would. */
static int launch_journaled(const mr_trial *trial, const char *text, trial_journal *run)
{
    run->journal = mr_journal_new(&trial->loaded->box, NULL, mr_random_id(), &run->grown);
    run->text = mr_buf_new();
    const mr_command *command =
        mr_sandbox_command(trial->loaded, &(mr_command){.argv = MOOR_LIST("sh", "-c", text)});
    MR_TRY(mr_journal_launch(run->journal, command));
    return mr_journal_launch(run->journal, command);
}

/* Until the journal holds `awaited`, or with NULL until its supervisor has gone. */
static int follow_journaled(trial_journal *run, const char *awaited)
{
    while (!awaited || !strstr(run->text->data, awaited)) {
        size_t had = run->text->size;
        mr_journal_state state;
        MR_TRY(mr_journal_read(run->journal, (int64_t)had, JOURNAL_PIECE, run->text, &state));
        if (state.dead)
            return awaited ? mr_fail(MOOR_PLUGIN, "the detached process died too soon") : 0;
        if (run->text->size == had)
            MR_TRY(mr_sleep(JOURNAL_PAUSE_MS));
    }
    return 0;
}

static int write_inbox(trial_journal *run, int64_t offset, const char *text, int64_t size_before)
{
    int64_t size;
    MR_TRY(mr_journal_write(run->journal, offset, mr_text(text), NULL, &size));
    MR_EXPECT(size == size_before, "the inbox has %d bytes, not %d", (int)size, (int)size_before);
    return 0;
}

int mr_check_journal(void *trial)
{
    trial_journal *run = MR_NEW(trial_journal);
    MR_TRY(launch_journaled(trial, mr_sh_checks_echo, run));
    MR_TRY(write_inbox(run, 0, "one\nt", 0));
    MR_TRY(follow_journaled(run, "one\n"));
    MR_TRY(write_inbox(run, 0, "one\n", 5));
    MR_TRY(write_inbox(run, 4, "two\n", 5));
    MR_TRY(follow_journaled(run, NULL));

    const char *record = mr_after(run->text->data, "ready\none\ntwo\n");
    int64_t exit_code = 0;
    MR_EXPECT(record &&
                  mr_journal_exit_record(mr_text(mr_trim(mr_text(record))), run->journal->nonce,
                                         &exit_code) &&
                  exit_code == 3,
              "the journal holds \"%s\"", run->text->data);
    mr_bytes errors;
    MR_TRY(mr_journal_stderr(run->journal, MR_STDERR_MAX, &errors));
    MR_EXPECT(mr_equal(mr_trim(errors), "trouble"), "its stderr holds \"%s\"", mr_trim(errors));
    return mr_journal_remove(run->journal);
}

int mr_check_journal_kill(void *trial)
{
    trial_journal *run = MR_NEW(trial_journal);
    MR_TRY(launch_journaled(trial, mr_sh_checks_unruly_tree, run));
    MR_TRY(follow_journaled(run, "grown\n"));
    MR_TRY(mr_journal_kill(run->journal));
    MR_TRY(mr_trial_expect_tree_gone(trial));
    MR_TRY(follow_journaled(run, NULL));
    return mr_journal_remove(run->journal);
}
