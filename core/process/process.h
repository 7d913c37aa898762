/*
 * What processes, journaled commands and kernels add to a journal. Its control folder also holds:
 *
 *   spec      what was asked for, as JSON
 *   command   the pid of the command, once signals can reach it
 *   polled    how far its stdout and stderr have been polled
 *   tty       the path of its terminal, if it has one
 *
 * A journal with no control folder is foreign: another program's shell command wrote it.
 */
#ifndef MR_PROCESS_PROCESS_H
#define MR_PROCESS_PROCESS_H

#include "guest/journal/journal.h"
#include "sandbox/sandbox.h"

/* Follows the tree's value in the command's own part of it, which leaves out the supervisor. */
#define MR_COMMAND_TREE "-command"

typedef struct mr_durable {
    const mr_sandbox *sandbox;
    const char *id;
    mr_journal *journal;
    mr_signal grown;
} mr_durable;

/* In the current scope; it touches nothing yet. A NULL `folder` is that of the processes. */
int mr_durable_new(const mr_sandbox *sandbox, const char *folder, const char *id, mr_durable **out);

/* The same, from the sandbox's id. */
int mr_durable_load(mr_client *client, const char *sandbox, const char *folder, const char *id,
                    mr_durable **out);

/* The absolute path of such a folder. */
const char *mr_durable_folder(const mr_sandbox *sandbox, const char *folder);

/* Fails with MOOR_NOT_FOUND. */
int mr_durable_missing(const mr_durable *process);

/* Starts it, unless that has been done. `options->id` is not used. */
int mr_durable_start(mr_durable *process, const char *const *argv,
                     const moor_spawn_options *options);

/* The record in its `spec` file. */
typedef struct {
    const char *id;
    const char *const *argv;
    const char *cwd;
    bool terminal;
    int64_t started;
} mr_process_spec;

extern const mr_type mr_process_spec_type;

/* One look at its files. */
typedef struct {
    moor_process_info info;
    bool foreign;
    bool settled;     /* its supervisor has gone, so nothing more will be written */
    int64_t sizes[2]; /* of the journal and stderr; -1 for a file that is not there */
} mr_probe;

int mr_durable_probe(const mr_durable *process, mr_probe *out);

/* Looks until it has ended, or until the time `until`. */
int mr_durable_await(const mr_durable *process, int64_t until, mr_probe *out);

/* Adds an mr_probe for each journal there, without sizes. One whose run id cannot be told has no
 * `id`. */
int mr_durable_probe_all(const mr_sandbox *sandbox, const char *folder, mr_list *probes);

/* terminal.c */
int mr_terminal_check_size(int64_t columns, int64_t rows);

/* Makes `command` run on a terminal, in a session of its own. */
int mr_terminal_wrap(const mr_journal *journal, const moor_terminal_size *size,
                     mr_command *command);

#endif
