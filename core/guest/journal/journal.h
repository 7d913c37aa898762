/*
 * A durable process. It runs detached in a sandbox; its stdout goes to an append-only journal, and
 * its stdin is fed from an inbox. Any host may do any of this, at any time and more than once.
 *
 *   DIR/NAME.ndjson   the journal, which ends with an exit record
 *   DIR/NAME.err      its stderr
 *   DIR/NAME.d/       pid (and start time) of its supervisor, inbox, eof, exit (its code), the pid
 *                     of the feeder, the FIFOs bell, stderr and alarm, full (if output was lost)
 *                     and expired (if a deadline ended it)
 *
 * Its scripts are in guest/sh/journal. MOOR_AGENT means that these files are not as the supervisor
 * left them.
 */
#ifndef MR_GUEST_JOURNAL_JOURNAL_H
#define MR_GUEST_JOURNAL_JOURNAL_H

#include "guest/script.h"
#include "io/task.h"

typedef struct mr_journal mr_journal;

typedef struct {
    int64_t size; /* of the whole journal */
    bool dead;    /* nothing was read, and the supervisor has gone */
} mr_journal_state;

/*
 * When the supervisor is to end a run by itself: see agent_watchdog.sh. A supervisor of version 1
 * keeps none. Without `voided_by` it is a deadline for idleness, which any more input voids, and
 * which is put off while the run writes or has commands running, and until it has written `awaits`.
 */
typedef struct {
    int64_t wait;          /* in milliseconds from now, since clocks differ; or MR_NEVER */
    const char *note;      /* a word, for mr_journal_why_ended() to give back */
    const char *voided_by; /* a pattern of grep's, for a line of any later input */
    const char *awaits;    /* or one of `grep -E`'s, for a line near the journal's end */
    int64_t version;       /* it replaces only a deadline with a lower one */
} mr_journal_deadline;

/* The ways to its files: the keeper's descriptors, a command for each step, or offline. */
typedef struct {
    int (*read)(mr_journal *journal, int64_t offset, size_t limit, mr_buf *out,
                mr_journal_state *state);
    /* `alarm` is a line for that FIFO, or empty. It goes first. */
    int (*write)(mr_journal *journal, int64_t offset, mr_bytes data, const char *alarm,
                 int64_t *inbox_size);
    /* Until it has, the journal holds no part of the exit record. */
    int (*has_exited)(mr_journal *journal, bool *exited);
    /* Optional: sleeps until then. It may return sooner, or miss a supervisor that is killed. */
    int (*await_exit)(mr_journal *journal);
} mr_journal_access;

extern const mr_journal_access mr_direct_access, mr_shell_access, mr_offline_access;

/* For direct access. Each descriptor is NULL until it is first needed. */
typedef struct {
    int *output, *inbox, *bell, *alarm, *exit;
    int *supervisor; /* its /proc/PID/stat, which cannot be read once it has gone */
    long pid;
    long long started;
    bool lacks_alarm; /* as the runs of version 1 do */
    bool confirmed;   /* that `output` is the file which the supervisor writes */
} mr_journal_files;

struct mr_journal {
    mr_box box;
    mr_box passive; /* the same, for polling, which must not wake it */
    const mr_journal_access *access;
    const char *output, *errors, *control, *nonce;
    mr_signal *grown;
    bool notifies;       /* it raises `grown`, so it need not be polled for output */
    bool keeps_deadline; /* set before the launch, for a run that will be given any */

    mr_arena **scope;
    mr_journal_files files;
    struct mr_journal_offline *offline;
    struct mr_follower *follower;
    int64_t follow_after;
    int brief_followers; /* in a row */
};

/* In the current scope; it touches nothing yet. `folder` is absolute, or NULL for the usual. */
mr_journal *mr_journal_new(const mr_box *box, const char *folder, const char *run,
                           mr_signal *grown);

/*
 * Has it streamed to the host, where the provider can do that. A read may then lag by a moment, and
 * its `size` is as much as has arrived.
 */
void mr_journal_follow(mr_journal *journal);

/* In the current scope: the same run, with its stderr as what is read. */
mr_journal *mr_journal_of_stderr(const mr_journal *journal);

/* The value of MR_TREE_VARIABLE in all that it runs. */
const char *mr_journal_tree(const mr_journal *journal);

/* Starts the command, whose `cwd` is absolute, unless this run has been started before. */
int mr_journal_launch(mr_journal *journal, const mr_command *command);

/* The same, for a run whose files have been made, as new_files.sh does. */
int mr_journal_supervise(mr_journal *journal, const mr_command *command);

/* Appends to `out` up to `limit` bytes from `offset`, without waiting for more. */
int mr_journal_read(mr_journal *journal, int64_t offset, size_t limit, mr_buf *out,
                    mr_journal_state *state);

/*
 * Puts `data`, which may be empty, at its own offset in the inbox, and wakes the feeder. Writing
 * the same bytes again is harmless. Gives the size that the inbox had.
 * Unless `deadline` is NULL, it is set for the input that ends with `data`.
 */
int mr_journal_write(mr_journal *journal, int64_t offset, mr_bytes data,
                     const mr_journal_deadline *deadline, int64_t *inbox_size);

/* What to tell the feeder of `data` that is new at the inbox's end: see supervisor.sh. */
const char *mr_journal_ring(int64_t offset, mr_bytes data);

/* The last `limit` bytes of its stderr. */
int mr_journal_stderr(mr_journal *journal, size_t limit, mr_bytes *out);

/* How many whole seconds ago it last grew, give or take one. */
int mr_journal_age(mr_journal *journal, int64_t *seconds);

/* Why a supervisor has gone without an exit record, as far as it said. */
typedef struct {
    bool overflowed;     /* the journal would take no more */
    const char *expired; /* the note of the deadline that passed, or NULL */
} mr_journal_ending;

int mr_journal_why_ended(mr_journal *journal, mr_journal_ending *out);

/* Kills its whole tree, and keeps it from ever starting. */
int mr_journal_kill(mr_journal *journal);

/* Kills it and deletes its files. */
int mr_journal_remove(mr_journal *journal);

/* Only deletes the files of these, which are in one sandbox and have exited. */
int mr_journals_delete(const mr_journal *const *journals);

#endif
