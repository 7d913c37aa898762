/* The rule that the inbound log is a prefix of the journal: whole lines in, offset committed. */
#include <inttypes.h>

#include "guest/journal/names.h"
#include "session/acp/acp.h"
#include "session/redact.h"
#include "session/session.h"

enum { LATE_MS = 2000, AGE_ERROR_MS = 1000 };
enum { BATCH_SIZE = 256 * 1024, LONGEST_LINE = 64 << 20, READABLE_START = 64 * 1024 };

static const char *exit_message(const mr_run *run, int64_t code)
{
    const char *when =
        run->setup_call ? mr_format(" before it answered %s", run->setup_method) : "";
    const char *hint = "";
    if (code == 126 || code == 127)
        hint = ": its command was not found, or cannot be run";
    else if (code > 128 && code <= 128 + 64)
        hint = mr_format(" (signal %d)", (int)(code - 128));
    return mr_format("the agent exited with code %" PRId64 "%s%s", code, when, hint);
}

static mr_bytes without_blanks(mr_bytes line)
{
    while (line.size && (line.data[line.size - 1] == '\r' || line.data[line.size - 1] == ' '))
        line.size--;
    return line;
}

/* False if the line must stay in the journal until there is more than `ahead`. */
static bool take_line(const mr_agent_link *link, mr_step *step, mr_redactor *redactor,
                      mr_bytes line, mr_bytes ahead)
{
    int64_t exit_code;
    if (line.size > LONGEST_LINE) {
        mr_bytes start = mr_mask_text(link->mask, mr_utf8_prefix(line, READABLE_START));
        mr_acp_unreadable(step, start, mr_format("a line longer than %d MiB", LONGEST_LINE >> 20));
    } else if (mr_journal_exit_record(line, link->journal->nonce, &exit_code)) {
        mr_acp_stop(step, MOOR_AGENT, exit_message(step->state->run, exit_code));
    } else if ((line = without_blanks(line)).size) {
        line = mr_utf8_repair(line);
        if (!mr_redact_line(redactor, &line, ahead))
            return false;
        mr_acp_receive(step, line);
    }
    return true;
}

/* What has been fetched beyond the run's offset. Another host may have moved that past it all. */
static mr_bytes fetched_lines(const mr_agent_link *link, const mr_run *run)
{
    int64_t stored = run->offset - link->unread_offset;
    if (!mr_equal(link->run, run->id) || stored < 0 || (size_t)stored > link->unread->size)
        return (mr_bytes){"", 0};
    return (mr_bytes){link->unread->data + stored, link->unread->size - (size_t)stored};
}

static int store_lines(mr_session *session, mr_step *step, void *is_all)
{
    MR_TRY(mr_session_check(session));
    mr_run *run = step->state->run;
    mr_bytes rest = fetched_lines(&session->link, run);
    mr_redactor redactor = {session->link.mask, run, *(bool *)is_all || run->cancelling};
    const mr_agent_link *link = &session->link;
    if (link->dated_time && run->offset + (int64_t)rest.size <= link->dated_size)
        step->time = MR_MAX(link->dated_time, run->last_heard);
    while (rest.size && run->phase != MR_STOPPED) {
        const char *end = memchr(rest.data, '\n', rest.size);
        mr_bytes line = {rest.data, end ? (size_t)(end - rest.data) : rest.size};
        if (!end && !run->skipping && line.size <= LONGEST_LINE)
            break;
        size_t used = line.size + (end != NULL);
        rest = (mr_bytes){rest.data + used, rest.size - used};
        bool is_dated = link->dated_time && run->offset + (int64_t)used == link->dated_size;
        step->written_after = is_dated ? link->dated_time - AGE_ERROR_MS : 0;
        if (!run->skipping && !take_line(link, step, &redactor, line, rest))
            break;
        run->skipping = !end;
        run->offset += (int64_t)used;
        step->changed = true;
    }
    return 0;
}

static void forget_stored(mr_agent_link *link, const mr_run *run)
{
    mr_buf_drop(link->unread, link->unread->size - fetched_lines(link, run).size);
    link->unread_offset = run->offset;
}

/* A long line is searched for its end once, not once for each piece of it. */
static bool has_lines(mr_agent_link *link)
{
    const mr_buf *unread = link->unread;
    size_t from = MR_MIN((size_t)MR_MAX(link->searched - link->unread_offset, 0), unread->size);
    if (memchr(unread->data + from, '\n', unread->size - from))
        return true;
    link->searched = link->unread_offset + (int64_t)unread->size;
    return false;
}

static int expiry_change(mr_session *session, mr_step *step, void *note)
{
    MR_TRY(mr_session_check(session));
    const mr_run *run = step->state->run;
    if (mr_equal(run->id, session->link.run) && run->phase != MR_STOPPED)
        mr_acp_expire(step, note, mr_random_id());
    return 0;
}

/* NULL unless its provider stopped the sandbox on purpose. */
static const char *why_stopped(const mr_session *session)
{
    const mr_box *box = &session->link.journal->box;
    mr_box_state state = {0};
    return box->provider->status && !box->provider->status(box, &state) ? state.why_stopped : NULL;
}

/* The sandbox may have gone with it, which is the better explanation. */
static int explain_death(mr_session *session)
{
    mr_journal_ending ending;
    int code = mr_journal_why_ended(session->link.journal, &ending);
    if (code == MOOR_NOT_FOUND || (code && mr_task_check()))
        return code;
    if (ending.expired)
        return mr_session_update(session, expiry_change, (void *)ending.expired);
    if (ending.overflowed)
        return mr_fail(MOOR_AGENT, "its output could not be kept: the sandbox's disk is full");
    const char *why = why_stopped(session);
    return mr_fail(MOOR_AGENT, "%s",
                   why ? why
                       : "its supervisor was killed, or the sandbox was restarted or reverted");
}

/*
 * A turn's duration, and whether it kept its limit, must not depend on when a host came to read it.
 * The journal's age says when its last line was written, and the rest came no later.
 */
static void date_output(mr_session *session, int64_t size, bool was_away)
{
    mr_agent_link *link = &session->link;
    const mr_run *run = session->state->run;
    const mr_open_turn *turn = mr_current_turn(session->state);
    int64_t now = mr_wall_time(), age;
    if (!turn || (size <= link->dated_size && !was_away))
        return;
    bool is_unseen = was_away && now > run->last_heard + LATE_MS;
    bool is_overdue = now - AGE_ERROR_MS > mr_after_seconds(run->turn_began, turn->timeout);
    link->dated_size = size;
    link->dated_time =
        (is_unseen || is_overdue) && !mr_journal_age(link->journal, &age) ? now - age * 1000 : 0;
}

int mr_session_store_output(mr_session *session, int64_t *size, bool *progressed)
{
    mr_agent_link *link = &session->link;
    mr_buf *unread = link->unread;
    forget_stored(link, session->state->run);

    size_t had = unread->size;
    bool was_away = mr_wall_time() > link->last_read + LATE_MS; /* as when its store was down */
    mr_journal_state journal;
    MR_TRY(mr_journal_read(link->journal, link->unread_offset + (int64_t)had, BATCH_SIZE, unread,
                           &journal));
    link->last_read = mr_wall_time();
    *size = journal.size;
    *progressed = unread->size > had;

    bool has_excess = unread->size > (session->state->run->skipping ? 0 : LONGEST_LINE);
    if (!has_lines(link) && !has_excess)
        return journal.dead ? explain_death(session) : 0;
    MR_TRY(mr_session_update_mask(session));
    date_output(session, journal.size, was_away);
    bool is_all = journal.dead || (link->is_last_read && !*progressed);
    MR_TRY(mr_session_update(session, store_lines, &is_all));
    forget_stored(link, session->state->run);
    return 0;
}
