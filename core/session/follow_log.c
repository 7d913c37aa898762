/* Reading a session's log as it grows: events, and the history that they make up. */
#include "session/cursor.h"
#include "session/history.h"

int mr_cursor_follow(mr_cursor *cursor)
{
    for (;;) {
        MR_TRY(mr_cursor_advance(cursor));
        if (mr_cursor_at_end(cursor))
            return 0;
        MR_TRY(mr_session_wait(cursor->session));
    }
}

int mr_turn_events(mr_client *client, const moor_turn *self,
                   const moor_turn_events_options *options, moor_event_callback each, void *payload)
{
    mr_cursor cursor;
    MR_TRY(mr_check_after(options->after));
    MR_TRY(mr_cursor_at_turn(client, self, &cursor));
    cursor.after = MR_MAX(cursor.after, options->after);
    cursor.each = each;
    cursor.payload = payload;
    return mr_cursor_follow(&cursor);
}

int mr_session_events(mr_session *session, const moor_events_options *options,
                      moor_event_callback each, void *payload)
{
    MR_TRY(mr_check_after(options->after));
    if (!options->follow)
        MR_TRY(mr_session_try_catch_up(session));
    mr_cursor cursor = {
        .session = session,
        .log = mr_strdup(session->state->log),
        .after = options->after,
        .last = options->follow ? MR_NEVER : session->state->last_seq,
        .each = each,
        .payload = payload,
    };
    return mr_cursor_follow(&cursor);
}

int mr_session_history(mr_session *session, const moor_history_options *options, moor_history *out)
{
    MR_TRY(mr_check_after(options->after));
    if (mr_length(session->state->turns)) /* only turns have messages */
        MR_TRY(mr_session_try_catch_up(session));
    return mr_history_read(session, options->after, out);
}
