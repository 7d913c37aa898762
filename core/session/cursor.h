/* Listeners are cursors on the store: they see an event once it is stored, and hold up nobody. */
#ifndef MR_SESSION_CURSOR_H
#define MR_SESSION_CURSOR_H

#include "session/session.h"

typedef struct {
    mr_session *session;
    const char *log;
    int64_t after;    /* the last event passed */
    int64_t last;     /* where to stop, or MR_NEVER */
    const char *turn; /* only this turn's events, and stop at its end; or NULL */
    moor_event_callback each;
    void *payload;
} mr_cursor;

/* Fails unless a caller's `after` can be an event's number. */
int mr_check_after(int64_t after);

/* Points a cursor at the turn's first event. Fails if there is no such turn. */
int mr_cursor_at_turn(mr_client *client, const moor_turn *turn, mr_cursor *cursor);

/* Passes on every stored event up to the session's present state. */
int mr_cursor_advance(mr_cursor *cursor);

bool mr_cursor_at_end(const mr_cursor *cursor);

/* follow_log.c: advances, and waits for more, until its end. */
int mr_cursor_follow(mr_cursor *cursor);

#endif
