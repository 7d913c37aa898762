/*
 * One change to a session: a new state, and what to commit with it. The code that makes steps
 * (acp*.c) does no I/O, so a step that loses a race can be made again from the winner's state.
 */
#ifndef MR_SESSION_STEP_H
#define MR_SESSION_STEP_H

#include "base/json_cache.h"
#include "session/chunk_template.h"
#include "session/state.h"

typedef struct {
    mr_session_state *state; /* a copy, to change at will */
    int64_t now;
    int64_t time;          /* of its events: `now`, unless they have been waiting in the journal */
    int64_t written_after; /* the line being taken was surely written after this; or 0 */

    const char *err; /* the end of the agent's stderr; NULL until someone wants it */
    const moor_refusal *const *refusals;  /* of the turn under way; NULL until it is seen to end */
    const moor_log_entry *const *earlier; /* the end of the log; NULL until someone wants it */

    mr_list *entries;    /* moor_log_entry */
    mr_list *writes;     /* moor_record_write, of turns */
    mr_buf *outgoing;    /* what the entries add to the inbox */
    bool changed;        /* there is something to commit, even without entries */
    bool sync;           /* it must survive a power cut, even if it sends nothing */
    bool wants_stderr;   /* to be made again with `err` */
    bool wants_refusals; /* to be made again with `refusals`, if there are any */
    bool wants_earlier;  /* to be made again with `earlier` */

    mr_chunk_template template; /* of the last line, if that was plain text */
    mr_json_cache cache;        /* of the other lines */
} mr_step;

/* In the current scope, which everything that is added to it must also be in. */
mr_step *mr_step_new(const mr_session_state *state, int64_t now);

/* Logs an event of the turn with this id, or of none. Returns its number. */
int64_t mr_step_log(mr_step *step, moor_source from, const char *turn, mr_bytes message);

/* The id of the turn under way, or NULL. */
const char *mr_step_turn(const mr_step *step);

/* Each logs a message for the agent. `params` and `result` are JSON. */
int64_t mr_step_call(mr_step *step, const char *turn, const char *method, const char *params);
void mr_step_notify(mr_step *step, const char *method, const char *params);
void mr_step_reply(mr_step *step, const char *id, const char *result);
void mr_step_refuse(mr_step *step, const char *id, int64_t code, const char *message);

/* An error to store, with the agent's stderr. */
moor_error *mr_step_error(mr_step *step, int code, const char *message);

/* Copies of an array that ends with NULL, with one pointer more or less. */
void *mr_with(const void *items, const void *added);
void *mr_without(const void *items, const void *removed);

#endif
