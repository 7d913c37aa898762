/*
 * mr_remote's `run`, at most once and exact, over a service whose replies may be lost after the
 * work was done. Each call claims an id in the sandbox and leaves its result there for some
 * minutes, so a repeat only reads it. Input and output travel in pieces that fit the service.
 *
 * The sandbox needs `find`, `head`, `tail` and, unless both directions are exact, `base64`.
 */
#ifndef MR_PROVIDER_CLOUD_EXEC_ONCE_H
#define MR_PROVIDER_CLOUD_EXEC_ONCE_H

#include "base/json.h"
#include "interface/provider.h"

/* One request to the service. Any number of copies of it may run, whole or in part. */
typedef struct {
    const char *const *argv; /* a few kilobytes, with no secret */
    const char *const *env;  /* NAME=value, only without `has_stdin`; not for a command line */
    mr_bytes input;          /* for stdin, which then ends; empty without `has_stdin` */

    moor_exec_result result; /* `exec` fills in the exit code and both outputs */
    bool hopeless;           /* `exec` sets it if MOOR_UNAVAILABLE will last, as when `passive` */
    bool was_waited_for;     /* and this if it has seen the service come back, after a long wait */
} mr_attempt;

typedef struct {
    /* Runs the attempt to its end. After MOOR_UNAVAILABLE it is made again. */
    int (*exec)(const mr_box *box, mr_attempt *attempt);

    bool has_stdin;    /* which takes any bytes; otherwise input goes in variables */
    bool exact_output; /* otherwise only ASCII is printed */

    /* The most that `input` or `env` may hold, and that stdout may; each at least 4 KiB. */
    size_t input_limit, output_limit;
} mr_exec_route;

/* Fills in the result from an object with `exitCode`, `stdout` and `stderr`. */
void mr_attempt_take(mr_attempt *attempt, const mr_json *reply);

int mr_exec_once(const mr_exec_route *route, const mr_box *box, const char *const *argv,
                 mr_bytes input, moor_exec_result *result);

#endif
