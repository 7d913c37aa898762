/* What agents, editors and MCP clients say. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "guest/journal/names.h"
#include "sandbox/toolbox.h"
#include "serve/editor.h"
#include "session/acp/acp.h"
#include "session/event.h"

#define NONCE "nonce"
#define EXIT_RECORD "{\"__exit\":42,\"__nonce\":\"" NONCE "\"}"

/* No output hides the record that follows it, and a run's file is named for that run alone. */
void fuzz_records(mr_bytes input)
{
    int64_t code = 0;
    mr_journal_exit_record(input, NONCE, &code);
    REQUIRE(mr_journal_partial_record(input) <= input.size);
    mr_buf *journal = mr_buf_new();
    mr_buf_add(journal, input.data, input.size);
    mr_buf_puts(journal, "\n" EXIT_RECORD);
    REQUIRE(mr_journal_exit_code(mr_buf_bytes(journal), NONCE, &code) && code == 42);
    size_t missing = 1 + input.size % (strlen(EXIT_RECORD) - 1);
    REQUIRE(mr_journal_partial_record((mr_bytes){journal->data, journal->size - missing}));

    mr_journal_run_id(input.data);
    const char *name = mr_journal_name(input.data);
    const char *run = mr_journal_run_id(mr_format("%s.ndjson", name));
    REQUIRE(!strchr(name, '/') && (!run || mr_equal(run, input.data)));
}

/* A new record's version comes from the clock. */
STAND_IN(int64_t, mr_wall_time)(void)
{
    return 1000;
}

/* A session whose journal is a source, and whose store is a transcript. */
static struct {
    mr_source journal;
    mr_buf *log;
    mr_arena **scope;
} played;

STAND_IN(int, mr_journal_read)
(mr_journal *journal, int64_t offset, size_t limit, mr_buf *out, mr_journal_state *state)
{
    (void)journal, (void)limit;
    mr_bytes piece;
    MR_TRY(played.journal.read(played.journal.self, &piece));
    mr_buf_add(out, piece.data, piece.size);
    *state = (mr_journal_state){.size = offset + (int64_t)piece.size};
    return 0;
}

/* The quick way to read an event gives what the parser does, and what is sent is JSON. */
static void log_entry(mr_event_reader *reader, moor_log_entry entry)
{
    entry.message = mr_memdup(entry.message, entry.message_size);
    mr_bytes message = {entry.message, entry.message_size};
    if (entry.source != MOOR_SOURCE_AGENT)
        require_json(message);
    moor_event quick = mr_read_event(reader, "s", &entry);
    moor_event parsed = mr_read_event(&(mr_event_reader){0}, "s", &entry);
    const char *text = mr_encode_text(&mr_event_type, &quick);
    REQUIRE(mr_equal(text, mr_encode_text(&mr_event_type, &parsed)));
    require_json(mr_text(text));
    mr_buf_puts(played.log, text);
}

/* Whatever the agent says, the state can be stored and loaded again. */
STAND_IN(int, mr_session_update)(mr_session *session, mr_change change, void *arg)
{
    MR_SCOPE;
    mr_step *step = mr_step_new(session->state, 1000);
    step->err = "its stderr";
    MR_TRY(change(session, step, arg));
    mr_event_reader reader = {.cache.scope = mr_scope_here()};
    MR_EACH (const moor_log_entry, entry, mr_items(step->entries))
        log_entry(&reader, *entry);
    const char *stored = mr_encode_text(mr_session_kind.type, step->state);
    MR_WITHIN(played.scope);
    mr_session_state *loaded = MR_NEW(mr_session_state);
    REQUIRE(mr_decode_text(mr_session_kind.type, stored, loaded) == 0);
    session->state = loaded;
    return 0;
}

/* The agent's replies are to calls 1 and 2 for its start, and 3 for a prompt if it is ready. */
static int start_agent(mr_session *session, mr_step *step, void *is_ready)
{
    (void)session;
    mr_acp_start(step, "run");
    if (*(bool *)is_ready) {
        mr_acp_receive(step, mr_text(mr_json_format(
                                 "{'jsonrpc':'2.0','id':1,'result':{'protocolVersion':1}}")));
        mr_acp_receive(
            step, mr_text(mr_json_format("{'jsonrpc':'2.0','id':2,'result':{'sessionId':'s'}}")));
        REQUIRE(step->state->run->phase == MR_READY);
    } else {
        step->state->settings = mr_map_with(mr_map_with(NULL, "model", "large"), "mode", "plan");
    }
    return mr_acp_prompt(step, &(moor_prompt_options){.turn_id = "t"}, "[]");
}

static int end_agent(mr_session *session, mr_step *step, void *unused)
{
    (void)session, (void)unused;
    if (step->state->run->phase != MR_STOPPED) {
        mr_acp_answer(step, 0, &(moor_answer_options){.decision = MOOR_DECISION_ALWAYS});
        mr_acp_cancel(step, NULL);
        mr_acp_stop(step, MOOR_AGENT, "the input has ended");
    }
    REQUIRE(!mr_length(step->state->turns));
    return 0;
}

static int play_journal(mr_source source, mr_buf *transcript, bool is_ready)
{
    played.journal = source;
    played.log = transcript;
    played.scope = mr_scope_here();
    mr_session_state first = {.log = "log",
                              .sandbox = "local/id",
                              .cwd = "/w",
                              .command = "agent",
                              .permissions = MOOR_PERMISSIONS_ASK,
                              .questions = true};
    mr_session session = {.state = &first,
                          .link = {.run = "run",
                                   .mask = mr_mask_new(MOOR_LIST("KEY=hunter22")),
                                   .mask_checked = INT64_MAX / 2, /* it has no sandbox to ask */
                                   .journal = &(mr_journal){.nonce = NONCE},
                                   .unread = mr_buf_new()}};
    REQUIRE(mr_session_update(&session, start_agent, &is_ready) == 0);
    int64_t size;
    for (bool progressed = true; progressed && session.state->run->phase != MR_STOPPED;)
        REQUIRE(mr_session_store_output(&session, &size, &progressed) == 0);
    mr_buf_puts(transcript, mr_encode_text(mr_session_kind.type, session.state));
    return mr_session_update(&session, end_agent, NULL);
}

static int play_start(mr_source source, mr_buf *transcript)
{
    return play_journal(source, transcript, false);
}

static int play_turn(mr_source source, mr_buf *transcript)
{
    return play_journal(source, transcript, true);
}

/* A journal. One that begins with a blank line is that of an agent which has yet to start. */
void fuzz_acp(mr_bytes input)
{
    require_any_cut_alike(input, *input.data == '\n' ? play_start : play_turn);
}

STAND_IN(int, mr_sandbox_call_tool)
(mr_client *client, const moor_sandbox *self, const char *name,
 const moor_call_tool_options *options, moor_tool_output *out)
{
    (void)client, (void)self;
    out->text = options->arguments ? options->arguments : name;
    return 0;
}

STAND_IN(int, mr_session_use)(mr_client *client, const char *id, mr_session **out)
{
    (void)client, (void)out;
    return mr_fail(MOOR_NOT_FOUND, "there is no session %s", id);
}

STAND_IN(int, mr_session_delete)(mr_client *client, const moor_session *self)
{
    return mr_session_use(client, self->id, NULL);
}

STAND_IN(int, mr_client_sessions)
(mr_client *client, const moor_sessions_options *options, moor_session_info_callback each,
 void *payload)
{
    (void)client, (void)options;
    return each(
        &(moor_session_info){.id = "s", .turn = "t", .metadata = MOOR_LIST(MR_EDITOR_FOLDER "=/p")},
        payload);
}

/* The server outlasts its input, and says nothing but lines of JSON-RPC. */
static void serve(mr_bytes input, bool is_mcp)
{
    int in = *mr_own_fd(memfd_create("in", 0)), out = *mr_own_fd(memfd_create("out", 0));
    REQUIRE(pwrite(in, input.data, input.size, 0) == (ssize_t)input.size);
    REQUIRE((is_mcp ? mr_sandbox_serve_mcp(NULL, NULL, in, out, &(moor_serve_mcp_options){0})
                    : mr_client_serve_acp(NULL, in, out, &(moor_serve_acp_options){0})) == 0);
    size_t size = (size_t)lseek(out, 0, SEEK_END);
    char *said = mr_alloc(size + 1);
    REQUIRE(pread(out, said, size, 0) == (ssize_t)size);
    for (mr_bytes rest = {said, size}; rest.size;) {
        const mr_json *reply = require_json(take_until(&rest, '\n'));
        REQUIRE(mr_json_get(reply, "id"));
        REQUIRE(!mr_json_get(reply, "result") != !mr_json_get(reply, "error"));
    }
}

void fuzz_mcp_server(mr_bytes input)
{
    serve(input, true);
}

void fuzz_acp_server(mr_bytes input)
{
    serve(input, false);
    for (const mr_json *message; input.size;) {
        if (mr_json_parse(take_until(&input, '\n'), &message))
            continue;
        mr_map_paths(message, "/p", "/work space");
        require_json(mr_text(mr_json_text(message)));
    }
}
