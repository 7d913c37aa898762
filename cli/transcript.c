#include "transcript.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "flush.h"
#include "memory.h"
#include "terminal.h"

enum { TITLE_WIDTH = 160, TITLE_BYTES = 4 * (TITLE_WIDTH + 1), TOOLS_BYTES = 16 << 20 };

/* What the updates of a tool call add up to. */
typedef struct {
    char *id;
    char *title;
    bool shown;
} tool;

static bool is_same_text(const char *one, const char *other)
{
    return one && other ? !strcmp(one, other) : one == other;
}

/*
 * The JSON between an event's number, which comes first, and its message, which comes last. It is
 * the same for most events as for the one before. The other fields are derived from the message.
 */
static const char *shared_members(const moor_event *event)
{
    static moor_event last;
    static char *json;
    if (!json || event->time != last.time || event->from != last.from ||
        !is_same_text(event->turn, last.turn) || !is_same_text(event->session, last.session)) {
        free((char *)last.session);
        free((char *)last.turn);
        moor_string_free(json);
        last = *MOOR_INIT(moor_event, .session = checked(strdup(event->session)),
                          .turn = event->turn ? checked(strdup(event->turn)) : NULL,
                          .time = event->time, .from = event->from, .message = "");
        json = checked(moor_event_to_json(&last));
        *strrchr(json, '}') = '\0';
    }
    return strchr(json, ',');
}

void print_event_json(const moor_event *event)
{
    char start[48];
    snprintf(start, sizeof start, "{\"seq\":%" PRId64, event->seq);
    print_json_soon(MOOR_LIST(start, shared_members(event), event->message, "}"));
}

void print_result_json(const moor_result *result)
{
    char *json = checked(moor_result_to_json(result));
    fputs("{\"result\":", stdout);
    print_json_part(json);
    puts("}");
    moor_string_free(json);
}

void transcript_pause(transcript *shown)
{
    if (shown->live_line)
        fputs("\r\033[K", stdout);
    else if (shown->mid_line)
        putchar('\n');
    shown->live_line = shown->mid_line = false;
}

/* An empty line parts one kind of thing from the next. */
static void begin(transcript *shown, moor_event_type type)
{
    if (shown->live_line || shown->last != type)
        transcript_pause(shown);
    if (shown->last && shown->last != type)
        putchar('\n');
    shown->last = type;
}

static void show_text(transcript *shown, moor_event_type type, const char *text, size_t size)
{
    for (; size && shown->last != type && *text == '\n'; size--)
        text++;
    if (!size)
        return;
    begin(shown, type);
    print_text(stdout, type == MOOR_EVENT_TYPE_THOUGHT ? DIM : PLAIN, text, size);
    shown->mid_line = text[size - 1] != '\n';
}

static int compare_tools(const void *a, const void *b)
{
    return strcmp(((const tool *)a)->id, ((const tool *)b)->id);
}

static void free_tool(void *item)
{
    tool *known = item;
    free(known->id);
    free(known->title);
    free(known);
}

/* An agent can make calls without end. A late update of one that is forgotten shows its id. */
static void make_room(transcript *shown, const char *id)
{
    if (shown->tools_size > TOOLS_BYTES) {
        tdestroy(shown->tools, free_tool);
        shown->tools = NULL;
        shown->tools_size = 0;
    }
    shown->tools_size += sizeof(tool) + strlen(id) + TITLE_BYTES;
}

static tool *merge_tool(transcript *shown, const moor_tool_call *update)
{
    tool **slot = tfind(&(tool){.id = (char *)update->id}, &shown->tools, compare_tools);
    if (!slot) {
        make_room(shown, update->id);
        tool *fresh = checked(calloc(1, sizeof *fresh));
        fresh->id = checked(strdup(update->id));
        slot = checked(tsearch(fresh, &shown->tools, compare_tools));
    }
    if (update->title) {
        free((*slot)->title);
        (*slot)->title = checked(strndup(update->title, TITLE_BYTES));
    }
    return *slot;
}

static void print_tool(transcript *shown, const tool *known, style look, const char *mark)
{
    print(stdout, look, "  %s ", mark);
    print_inline(stdout, shown->live_line ? DIM : PLAIN, known->title ? known->title : known->id,
                 TITLE_WIDTH);
}

/* A call gets its line when it ends, since its title may come late. Until then it is only live. */
static void show_tool(transcript *shown, const moor_tool_call *update)
{
    tool *known = merge_tool(shown, update);
    bool failed = update->status == MOOR_TOOL_FAILED;
    bool ended = failed || update->status == MOOR_TOOL_COMPLETED;
    if (known->shown || (!ended && !is_screen(stdout)))
        return;
    begin(shown, MOOR_EVENT_TYPE_TOOL_CALL);
    if (ended) {
        print_tool(shown, known, failed ? RED : GREEN, failed ? "✗" : "✓");
        putchar('\n');
        known->shown = true;
    } else {
        /* With wrapping off it stays on one row, which is all that can be erased. */
        shown->live_line = true;
        fputs("\033[?7l", stdout);
        print_tool(shown, known, YELLOW, "…");
        fputs("\033[?7h", stdout);
    }
}

static void show_plan(transcript *shown, const moor_event *event)
{
    if (!event->plan || !*event->plan || (shown->plan && !strcmp(shown->plan, event->message)))
        return;
    free(shown->plan);
    shown->plan = checked(strdup(event->message));
    begin(shown, MOOR_EVENT_TYPE_PLAN);
    print(stdout, BOLD, "  Plan\n");
    for (const moor_plan_step *const *step = event->plan; *step; step++) {
        bool done = !strcmp((*step)->status, "completed");
        bool current = !strcmp((*step)->status, "in_progress");
        style look = done ? DIM : current ? CYAN : PLAIN;
        print(stdout, look, "  [%c] ", done ? 'x' : current ? '>' : ' ');
        print_inline(stdout, look, (*step)->content, TITLE_WIDTH);
        putchar('\n');
    }
}

static void show_refusal(transcript *shown, const moor_refusal *refusal)
{
    begin(shown, MOOR_EVENT_TYPE_REFUSAL);
    print(stdout, YELLOW, "  ! Refused ");
    print_inline(stdout, YELLOW, refusal->host, TITLE_WIDTH);
    print(stdout, YELLOW, ":%" PRId64 ": ", refusal->port);
    print_inline(stdout, PLAIN, refusal->reason, TITLE_WIDTH);
    if (refusal->allow_host) {
        /* Of all that an entry can hold, only the brackets of IPv6 mean anything to a shell. */
        const char *quote = *refusal->allow_host == '[' ? "'" : "";
        print(stdout, PLAIN, ". To allow it, add --allow-host %s%s%s", quote, refusal->allow_host,
              quote);
    }
    putchar('\n');
}

void transcript_add(transcript *shown, const moor_event *event)
{
    if (event->type == MOOR_EVENT_TYPE_TEXT)
        show_text(shown, event->type, event->text, event->text_size);
    else if (event->type == MOOR_EVENT_TYPE_THOUGHT)
        show_text(shown, event->type, event->thought, event->thought_size);
    else if (event->type == MOOR_EVENT_TYPE_TOOL_CALL)
        show_tool(shown, event->tool_call);
    else if (event->type == MOOR_EVENT_TYPE_PLAN)
        show_plan(shown, event);
    else if (event->type == MOOR_EVENT_TYPE_REFUSAL)
        show_refusal(shown, event->refusal);
    flush_output();
}

static void show_unfinished_tools(transcript *shown, const moor_result *result)
{
    for (const moor_tool_call *const *call = result->tool_calls; call && *call; call++) {
        if ((*call)->status == MOOR_TOOL_COMPLETED || (*call)->status == MOOR_TOOL_FAILED)
            continue;
        begin(shown, MOOR_EVENT_TYPE_TOOL_CALL);
        print_tool(shown, merge_tool(shown, *call), YELLOW, "-");
        print(stdout, DIM, " (unfinished)\n");
    }
}

static void print_tool_count(const moor_result *result)
{
    size_t count = 0, failed = 0;
    for (; result->tool_calls && result->tool_calls[count]; count++)
        failed += result->tool_calls[count]->status == MOOR_TOOL_FAILED;
    if (count)
        print(stdout, DIM, " · %zu tool call%s", count, count == 1 ? "" : "s");
    if (failed)
        print(stdout, DIM, " (%zu failed)", failed);
}

static void print_usage(const moor_usage *usage)
{
    if (usage->total_tokens >= 10000)
        print(stdout, DIM, " · %.1fk tokens", (double)usage->total_tokens / 1000);
    else if (usage->total_tokens)
        print(stdout, DIM, " · %" PRId64 " tokens", usage->total_tokens);
    if (usage->cost > 0) {
        print(stdout, DIM, " · %.*f ", usage->cost < 0.1 ? 4 : 2, usage->cost);
        print_inline(stdout, DIM, usage->currency ? usage->currency : "", 8);
    }
}

void transcript_close(transcript *shown, const moor_result *result)
{
    show_unfinished_tools(shown, result);
    begin(shown, MOOR_EVENT_TYPE_TURN_END);
    if (result->status == MOOR_TURN_COMPLETED)
        print(stdout, GREEN, "Completed");
    else if (result->status == MOOR_TURN_CANCELLED)
        print(stdout, YELLOW, "Cancelled");
    else
        print(stdout, RED, "Failed");

    const char *reason = result->stop_reason;
    if (reason && strcmp(reason, "end_turn") && strcmp(reason, "cancelled"))
        print_inline(stdout, YELLOW, format(" (%s)", reason), TITLE_WIDTH);
    if (result->duration < 60)
        print(stdout, DIM, " · %.1f s", result->duration);
    else
        print(stdout, DIM, " · %d min %d s", (int)result->duration / 60,
              (int)result->duration % 60);
    print_tool_count(result);
    if (result->restored)
        print(stdout, DIM, " · agent restarted%s",
              result->restored == MOOR_RESTORE_RECAP ? " with a recap" : "");
    if (result->usage)
        print_usage(result->usage);
    putchar('\n');
}

void transcript_free(transcript *shown)
{
    tdestroy(shown->tools, free_tool);
    free(shown->plan);
}
