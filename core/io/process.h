/* A running command, on the host or in any sandbox, as streams of bytes. */
#ifndef MR_IO_PROCESS_H
#define MR_IO_PROCESS_H

#include <moorage/sandbox.h>

#include "io/stream.h"

typedef struct {
    const char *const *argv;
    const char *cwd;
    const char *const *env; /* NAME=value; of two with one name, the last counts */
    bool has_input;         /* otherwise its stdin is at its end */
    bool detach;            /* it has no streams, outlives its host, and counts as ended at once */
    bool terminal;          /* for a detached one, where the provider has_terminals */
} mr_command;

/* It belongs to the scope that started it, whose end kills its tree unless it has ended. */
typedef struct mr_process {
    /*
     * Waits for output, which is valid until the next read. `out->stream` is 0 once the command has
     * ended and what it wrote has been read. One task may read while another writes or kills.
     */
    int (*read)(struct mr_process *process, moor_output *out);
    int (*write)(struct mr_process *process, mr_bytes data); /* MOOR_CLOSED if it reads no more */
    int (*end_input)(struct mr_process *process);
    int (*kill)(struct mr_process *process); /* with its tree; read on to see it end */
    int exit_code;
    int signal;
} mr_process;

/* Feeds and reads a process to its end, by the input, timeout and output fields of `options`. */
int mr_process_finish(mr_process *process, const moor_exec_options *options,
                      moor_exec_result *result);

/* The same, with its stdout going to `sink` as it comes, unless that is empty. */
int mr_process_pour(mr_process *process, const moor_exec_options *options, mr_sink sink,
                    moor_exec_result *result);

/* MOOR_COMMAND, naming `what` and with its stderr, unless the command succeeded. */
int mr_expect_success(const moor_exec_result *result, const char *what);

/* A process whose streams are pipes of the host's. Its maker sets `kill` and the rest of this. */
typedef struct mr_piped_process {
    mr_process process;
    int *input, *output[2];                         /* not blocking; each may hold -1 */
    int exit_fd;                                    /* readable once `collect` need not wait */
    int (*collect)(struct mr_piped_process *piped); /* sets exit_code and signal */

    bool exited;
    int unread[2]; /* what was in each pipe when the command ended */
    char *buffer;
} mr_piped_process;

void mr_piped_process_init(mr_piped_process *piped);

/* Sets exit_code and signal from a status of wait(). */
void mr_process_set_status(mr_process *process, int status);

#endif
