/* The protocol's steps, without an agent or a store. */
#include <stdlib.h>

#include "session/acp/acp.h"
#include "session/event.h"
#include "support.h"

#define CHUNK_HEAD                                                                                 \
    "{\"jsonrpc\":\"2.0\",\"method\":\"session/update\",\"params\":{\"update\":{"                  \
    "\"sessionUpdate\":\"agent_message_chunk\",\"content\":{\"type\":\"text\",\"text\":"

static void hear(mr_step *step, const char *template)
{
    mr_acp_receive(step, mr_text(mr_json_format(template)));
}

static const char *last_logged(const mr_step *step)
{
    const moor_log_entry *entry = step->entries->items[step->entries->count - 1];
    return mr_memdup(entry->message, entry->message_size);
}

/* Its prompt is call 3. */
static mr_step *step_in_turn(void)
{
    mr_step *step = mr_step_new(NULL, 1000);
    *step->state =
        (mr_session_state){.log = "log", .cwd = "/w", .permissions = MOOR_PERMISSIONS_ASK};
    step->err = "its stderr";
    mr_acp_start(step, "run");
    hear(step, "{'jsonrpc':'2.0','id':1,'result':{'protocolVersion':1}}");
    hear(step, "{'jsonrpc':'2.0','id':2,'result':{'sessionId':'s'}}");
    mr_acp_prompt(step, &(moor_prompt_options){.turn_id = "t", .idle_timeout = 2}, "[]");
    return step;
}

static void hear_request(mr_step *step)
{
    hear(step,
         "{'jsonrpc':'2.0','id':'r','method':'session/request_permission','params':{"
         "'options':[{'optionId':'y','kind':'allow_once'}]}}");
}

TASK_TEST(acp, the_outbox_counts_every_byte_sent)
{
    mr_step *step = step_in_turn();
    CHECK(step->state->run->prompt_call == 3);
    CHECK(step->state->run->outbox == (int64_t)step->outgoing->size);
    CHECK(step->state->run->unsent_seq == 1 && step->state->run->unsent_offset == 0);
    return 0;
}

TASK_TEST(acp, a_turn_that_begins_and_ends_in_one_step_is_written_once)
{
    mr_step *step = step_in_turn();
    hear(step, "{'jsonrpc':'2.0','id':3,'result':{'stopReason':'end_turn'}}");
    CHECK(step->writes->count == 1 && !mr_session_is_busy(step->state));
    CHECK(strstr(last_logged(step), "\"status\":\"completed\""));
    return 0;
}

TASK_TEST(acp, strange_and_repeated_responses_change_nothing)
{
    mr_step *step = step_in_turn();
    hear(step, "{'jsonrpc':'2.0','id':2,'result':{'sessionId':'other'}}");
    hear(step, "{'jsonrpc':'2.0','id':null,'error':{'code':-32700,'message':'Parse error'}}");
    hear(step, "{'id':3,'level':'info'}");
    CHECK_TEXT(step->state->agent_session, "s");
    CHECK(mr_current_turn(step->state));
    return 0;
}

TASK_TEST(acp, an_unreadable_reply_fails_its_turn)
{
    mr_step *step = step_in_turn();
    hear(step, "{'jsonrpc':'2.0','id':3,'result':{'stopRea");
    CHECK(!mr_current_turn(step->state) && strstr(last_logged(step), "unreadable"));
    CHECK(strstr(last_logged(step), "its stderr"));
    return 0;
}

TASK_TEST(acp, an_unreadable_request_is_refused)
{
    mr_step *step = step_in_turn();
    hear(step, "{'jsonrpc':'2.0','id':7,'method':'session/request_permission','params':{");
    CHECK(mr_after(last_logged(step), "{\"jsonrpc\":\"2.0\",\"id\":7,\"error\""));
    return 0;
}

TASK_TEST(acp, a_cancel_settles_requests_before_and_after_it)
{
    mr_step *step = step_in_turn();
    hear_request(step);
    CHECK(mr_acp_cancel(step, NULL) && strstr(last_logged(step), "\"cancelled\""));
    hear_request(step);
    CHECK(mr_length(step->state->run->requests) == 0 && strstr(last_logged(step), "\"cancelled\""));
    return 0;
}

TASK_TEST(acp, an_agent_that_waits_for_an_answer_is_not_idle)
{
    mr_step *step = step_in_turn();
    hear_request(step);
    CHECK(mr_acp_turn_due(step->state) == MR_NEVER);
    step->now = 9000;
    MR_TRY(mr_acp_answer(step, 0, &(moor_answer_options){.decision = MOOR_DECISION_ALWAYS}));
    CHECK(strstr(last_logged(step), "\"optionId\":\"y\""));
    CHECK(mr_acp_turn_due(step->state) / 1000 == 11);
    return 0;
}

TASK_TEST(acp, open_requests_are_limited)
{
    mr_step *step = step_in_turn();
    for (int i = 0; i < 257; i++)
        hear_request(step);
    CHECK(mr_length(step->state->run->requests) == 256 && strstr(last_logged(step), "Too many"));
    return 0;
}

static const char *random_chunk(unsigned *seed)
{
    static const char *const pieces[] = {"a",
                                         "é",
                                         " ",
                                         "\\n",
                                         "\\\"",
                                         "\\\\",
                                         "\\ud83d",
                                         "\\u0000",
                                         "\\",
                                         "\"",
                                         "\t",
                                         "\",\"text\":\"",
                                         "\"},\"x\":{\"y\":\""};
    mr_buf *line = mr_buf_new();
    mr_buf_puts(line, CHUNK_HEAD "\"");
    for (int count = rand_r(seed) % 5; count--;)
        mr_buf_puts(line, pieces[(size_t)rand_r(seed) % MR_COUNT(pieces)]);
    mr_buf_puts(line, "\"}}}}");
    return line->data;
}

TASK_TEST(acp, a_template_reads_what_the_parser_reads)
{
    unsigned seed = 1, fitted = 0;
    mr_event_reader running = {0};
    for (int i = 0; i < 5000; i++) {
        const char *line = random_chunk(&seed);
        moor_log_entry entry = {
            .source = MOOR_SOURCE_AGENT, .message = line, .message_size = strlen(line)};
        mr_bytes unused_text;
        fitted += mr_chunk_template_fits(&running.template, mr_text(line), &unused_text);
        moor_event quick = mr_read_event(&running, "s", &entry);
        moor_event parsed = mr_read_event(&(mr_event_reader){0}, "s", &entry);
        CHECK_TEXT(mr_encode_text(&mr_event_type, &quick), mr_encode_text(&mr_event_type, &parsed));
    }
    CHECK(fitted > 1000);
    return 0;
}
