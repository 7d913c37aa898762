#include "session/cursor.h"

#include "session/event.h"

/* More than a commit of a burst holds, or a listener that fell behind would never catch up. */
enum { EVENTS_PER_PAGE = 2048 };

static int pass_entry(mr_cursor *cursor, mr_event_reader *reader, const moor_log_entry *entry)
{
    cursor->after = entry->seq;
    if (cursor->turn && !mr_equal(entry->turn, cursor->turn))
        return 0;
    MR_SCOPE;
    moor_event event = mr_read_event(reader, cursor->session->id, entry);
    if (cursor->turn && event.type == MOOR_EVENT_TYPE_TURN_END)
        cursor->last = entry->seq;
    return cursor->each(&event, cursor->payload);
}

static int check_log(const mr_cursor *cursor)
{
    const mr_session *session = cursor->session;
    if (session->state && mr_equal(session->state->log, cursor->log))
        return 0;
    return mr_fail(MOOR_NOT_FOUND, "session \"%s\" was deleted", session->id);
}

static int pass_page(mr_cursor *cursor, int64_t count)
{
    MR_SCOPE;
    const mr_session *session = cursor->session;
    const moor_log_entry *const *entries =
        mr_commit_cache_after(session->commit_cache, cursor->log, cursor->after);
    if (!entries)
        MR_TRY(mr_store_read(session->client->store, cursor->log, cursor->after, count, &entries));
    if (!entries[0] || entries[0]->seq != cursor->after + 1)
        return mr_fail(entries[0] ? MOOR_STORE : MOOR_NOT_FOUND,
                       "session \"%s\" was deleted, or has lost events", session->id);
    mr_event_reader reader = {.cache.scope = mr_scope_here()};
    MR_EACH (const moor_log_entry, entry, entries)
        if (cursor->after < cursor->last)
            MR_TRY(pass_entry(cursor, &reader, entry));
    return mr_task_check();
}

int mr_cursor_advance(mr_cursor *cursor)
{
    for (;;) {
        if (cursor->after >= cursor->last)
            return 0;
        MR_TRY(check_log(cursor));
        int64_t count = MR_MIN(cursor->session->state->last_seq, cursor->last) - cursor->after;
        if (count <= 0)
            return 0;
        MR_TRY(pass_page(cursor, MR_MIN(count, EVENTS_PER_PAGE)));
    }
}

bool mr_cursor_at_end(const mr_cursor *cursor)
{
    return cursor->after >= cursor->last ||
           (cursor->turn && !mr_find_turn(cursor->session->state, cursor->turn));
}

int mr_cursor_at_turn(mr_client *client, const moor_turn *turn, mr_cursor *cursor)
{
    mr_session *session;
    MR_TRY(mr_check_id(turn->id, "id"));
    MR_TRY(mr_session_use(client, turn->session, &session));
    *cursor =
        (mr_cursor){session, mr_strdup(session->state->log), .last = MR_NEVER, .turn = turn->id};

    const mr_open_turn *open = mr_find_turn(session->state, turn->id);
    if (open) {
        cursor->after = open->first - 1;
        return 0;
    }
    mr_turn_record record;
    int64_t known = session->state->last_seq;
    MR_TRY(mr_turn_load(client->store, session->state, turn->id, &record));
    if (!record.digest || record.first > known)
        return mr_fail(MOOR_NOT_FOUND, "session \"%s\" has no turn \"%s\"", turn->session,
                       turn->id);
    cursor->after = record.first - 1;
    cursor->last = record.last;
    return 0;
}

int mr_check_after(int64_t after)
{
    return after < 0 ? mr_fail(MOOR_INVALID, "after: must not be negative") : 0;
}
