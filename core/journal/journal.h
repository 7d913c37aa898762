/*
 * A durable process. It runs detached in a sandbox; its stdout goes to an append-only journal, and
 * its stdin is fed from an inbox. Any host may do any of this, at any time and more than once.
 *
 *   DIR/NAME.ndjson   the journal, which ends with an exit record
 *   DIR/NAME.err      its stderr
 *   DIR/NAME.d/       pid (and start time) of its supervisor, inbox, eof, exit (its code), the pid
 *                     of the feeder, the FIFOs bell and stderr, and full (if output was lost)
 *
 * MOOR_AGENT means that these files are not as the supervisor left them.
 */
#ifndef MR_JOURNAL_JOURNAL_H
#define MR_JOURNAL_JOURNAL_H

#include "sandbox/sandbox.h"

/*
 * Shell text that defines `drain PID`, which waits for a `cat` whose writer has ended. It gives up
 * after a moment, since a background child may keep the stream open.
 */
#define MR_DRAIN_FUNCTION                                                                          \
    "drain() {\n"                                                                                  \
    "  m_patience=50\n"                                                                            \
    "  while kill -0 \"$1\" && [ $((m_patience -= 1)) -gt 0 ]; do sleep 0.01; done\n"              \
    "}\n"

/* Shell text that defines `lives PID START_TIME`. */
#define MR_LIVES_FUNCTION                                                                          \
    "lives() {\n"                                                                                  \
    "  read -r stat 2>/dev/null <\"/proc/$1/stat\" && set -- \"$2\" ${stat##*) } &&\n"             \
    "    [ \"$2\" != Z ] && [ \"${21}\" = \"$1\" ]\n"                                              \
    "}\n"

/* The supervisor holds its journal open as this, so that a file put in its place can be told. */
#define MR_JOURNAL_FD "5"

typedef struct mr_journal mr_journal;

typedef struct {
    int64_t size; /* of the whole journal */
    bool dead;    /* nothing was read, and the supervisor has gone */
} mr_journal_state;

/* The two ways to its files: descriptors from the keeper, or a shell command for each step. */
typedef struct {
    int (*read)(mr_journal *journal, int64_t offset, size_t limit, mr_buf *out,
                mr_journal_state *state);
    int (*write)(mr_journal *journal, int64_t offset, mr_bytes data, int64_t *inbox_size);
    /* Until it has, the journal holds no part of the exit record. */
    int (*has_exited)(mr_journal *journal, bool *exited);
} mr_journal_access;

extern const mr_journal_access mr_direct_access, mr_shell_access;

struct mr_journal {
    const mr_sandbox *sandbox;
    const mr_sandbox *passive; /* the same, for polling, which must not wake it */
    const mr_journal_access *access;
    const char *output, *errors, *control, *nonce;
    mr_signal *grown;
    bool notifies; /* it raises `grown`, so it need not be polled for output */

    mr_arena **scope;
    struct mr_journal_files *files; /* for direct access */
    struct mr_follower *follower;
    int64_t follow_after, follow_pause;
};

/* In the current scope; it touches nothing yet. A NULL `folder` is Moorage's own. */
mr_journal *mr_journal_new(const mr_sandbox *sandbox, const char *folder, const char *run,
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

/* Starts the command, unless this run has been started before. */
int mr_journal_launch(mr_journal *journal, const mr_command *command);

/* Appends to `out` up to `limit` bytes from `offset`, without waiting for more. */
int mr_journal_read(mr_journal *journal, int64_t offset, size_t limit, mr_buf *out,
                    mr_journal_state *state);

/*
 * Puts `data`, which may be empty, at its own offset in the inbox, and wakes the feeder. Writing
 * the same bytes again is harmless. Gives the size that the inbox had.
 */
int mr_journal_write(mr_journal *journal, int64_t offset, mr_bytes data, int64_t *inbox_size);

/* The last `limit` bytes of its stderr. */
int mr_journal_stderr(mr_journal *journal, size_t limit, mr_bytes *out);

/* Whether its supervisor gave up because the journal would take no more. */
int mr_journal_overflowed(mr_journal *journal, bool *overflowed);

/* Kills its whole tree, and keeps it from ever starting. */
int mr_journal_kill(mr_journal *journal);

/* Kills it and deletes its files. */
int mr_journal_remove(mr_journal *journal);

/* Only deletes its files, once it has exited. */
int mr_journal_delete(mr_journal *journal);

#endif
