/* Describing and listing sessions, as they are now and without waking their sandboxes. */
#include "sandbox/lifecycle.h"
#include "sandbox/origin.h"
#include "session/history.h"
#include "session/session.h"

enum { PROMPT_SHOWN = 200, LOOK_PATIENCE_MS = 5000 };

static moor_session_status session_status(const mr_session_state *state)
{
    if (state->run->phase == MR_STOPPED)
        return MOOR_SESSION_STATUS_STOPPED;
    if (state->run->phase == MR_STARTING)
        return MOOR_SESSION_STATUS_STARTING;
    if (mr_length(state->run->requests))
        return MOOR_SESSION_STATUS_WAITING;
    return mr_length(state->turns) ? MOOR_SESSION_STATUS_RUNNING : MOOR_SESSION_STATUS_IDLE;
}

static moor_session_info summarize_session(const char *id, const mr_session_state *state)
{
    return (moor_session_info){
        .id = id,
        .sandbox = state->sandbox,
        .agent = state->agent,
        .status = session_status(state),
        .permissions = state->permissions,
        .turn = mr_length(state->turns) ? state->turns[0]->id : state->last_turn,
        .last_seq = state->last_seq,
        .created = state->created,
        .cwd = state->cwd,
        .tenant = state->tenant,
        .metadata = state->metadata,
        .unsupported = state->unsupported,
    };
}

static int add_last_prompt(mr_store *store, const mr_session_state *state, moor_session_info *info)
{
    size_t open = mr_length(state->turns);
    const char *id = open ? state->turns[open - 1]->id : state->last_turn;
    mr_turn_record turn = {0};
    moor_record record = {0};
    const moor_log_entry *const *entries;
    if (id)
        MR_TRY(mr_store_get(store, mr_turn_kind.name, mr_turn_record_id(state, id), &record));
    if (!record.version)
        return 0;
    MR_TRY(mr_record_peek(&mr_turn_kind, &record, &turn));
    MR_TRY(mr_store_read(store, state->log, turn.first - 1, 1, &entries));
    mr_bytes text = mr_text(entries[0] ? mr_prompt_words(entries[0]->message).data : NULL);
    text = mr_utf8_prefix(text, PROMPT_SHOWN);
    info->prompt = text.size ? mr_memdup(text.data, text.size) : NULL;
    return 0;
}

typedef struct {
    mr_arena **scope;
    mr_store *store;
    const mr_session_state *state;
    moor_session_info *info;
} cost_sum;

static int add_turn_cost(const moor_record *record, void *arg)
{
    const cost_sum *sum = arg;
    mr_turn_record turn = {0};
    mr_turn_end end = {0};
    MR_TRY(mr_record_peek(&mr_turn_kind, record, &turn));
    if (turn.last && turn.last <= sum->state->last_seq)
        MR_TRY(mr_turn_read_end(sum->store, sum->state->log, turn.last, &end, &(int64_t){0}));
    if (!end.usage)
        return 0;
    MR_WITHIN(sum->scope);
    sum->info->cost += end.usage->cost;
    sum->info->currency =
        sum->info->currency ? sum->info->currency : mr_strdup(end.usage->currency);
    return 0;
}

/* The state has the total of one run of the agent, so only after a restart must turns be read. */
static int add_cost(mr_store *store, const mr_session_state *state, moor_session_info *info)
{
    const mr_run *run = state->run;
    info->currency = run->currency;
    if (!run->previous && run->phase != MR_STOPPED) {
        info->cost = run->cost;
        return 0;
    }
    info->cost = run->prompt_call ? MR_MAX(run->cost - run->cost_before_turn, 0) : 0;
    cost_sum sum = {mr_scope_here(), store, state, info};
    mr_store_scan turns = {mr_turn_kind.name, mr_turn_record_id(state, ""), NULL, add_turn_cost,
                           &sum};
    return mr_store_each(store, &turns);
}

static int add_details(mr_client *client, const mr_session_state *state, moor_session_info *info)
{
    mr_origin origin;
    if (!mr_origin_load(&(mr_sandbox){client, state->sandbox}, &origin))
        info->folder = origin.folder;
    MR_TRY(add_last_prompt(client->store, state, info));
    return add_cost(client->store, state, info);
}

int mr_session_describe(mr_session *session, moor_session_info *out)
{
    MR_TRY(mr_session_try_catch_up(session));
    const mr_session_state *state = mr_copy(mr_session_kind.type, session->state);
    moor_session_info info = summarize_session(session->id, state);
    MR_TRY(add_details(session->client, state, &info));
    mr_copy_into(&mr_session_info_type, out, &info);
    return 0;
}

typedef struct {
    mr_client *client;
    moor_sessions_options options;
    moor_session_info_callback each;
    void *payload;
    int64_t listed;
    mr_table *silent_sites; /* each is waited for only once */
} session_listing;

/* A session, as far as a look has found out. */
typedef struct {
    session_listing *listing;
    const char *id;
    const mr_session_state *state;
    bool has_ended; /* its agent, whatever the state says */
} session_look;

/* Catching up counts as activity in the sandbox, so it is only done when there is news. */
static int look_for_news(session_look *look, const mr_sandbox *sandbox, bool *has_news)
{
    const mr_session_state *state = look->state;
    moor_sandbox_info info;
    MR_TRY(mr_sandbox_look(sandbox, &info));
    if (info.status == MOOR_SANDBOX_STATUS_UNKNOWN)
        return mr_fail(MOOR_UNAVAILABLE, "sandbox %s did not answer", sandbox->id);
    if (info.status == MOOR_SANDBOX_STATUS_GONE || info.status == MOOR_SANDBOX_STATUS_STOPPED) {
        look->has_ended = !mr_box_is_elsewhere(&sandbox->box);
        return 0;
    }
    mr_journal_state journal = {0};
    int code = mr_journal_read(mr_journal_new(&sandbox->box, mr_runs_folder(sandbox, state->log),
                                              state->run->id, MR_NEW(mr_signal)),
                               state->run->offset, 1, mr_buf_new(), &journal);
    if (mr_box_slept_through(&sandbox->box, code))
        return 0;
    bool is_lost = code == MOOR_NOT_FOUND || (code == MOOR_AGENT && state->run->offset);
    /* To start the agent, or a prompt that waits, would wake it. */
    bool would_wake = info.status == MOOR_SANDBOX_STATUS_PAUSED &&
                      (!state->run->offset || mr_length(state->turns) > 1);
    *has_news = !would_wake && (is_lost || journal.dead || journal.size > state->run->offset);
    return code == MOOR_AGENT || code == MOOR_NOT_FOUND ? 0 : code;
}

static int look_at_session(session_look *look)
{
    mr_arena **result_scope = mr_scope_here();
    mr_client *client = look->listing->client;
    MR_SCOPE;
    mr_deadline(mr_now() + LOOK_PATIENCE_MS);
    mr_sandbox *sandbox;
    int code = mr_sandbox_find(client, look->state->sandbox, &sandbox);
    look->has_ended = code == MOOR_NOT_FOUND;
    MR_TRY(code);

    bool has_news = false;
    const char *site =
        mr_format("%s %s", sandbox->box.provider->name, sandbox->box.site ? sandbox->box.site : "");
    if (mr_table_get(look->listing->silent_sites, site))
        return 0;
    code = look_for_news(look, sandbox, &has_news);
    if (code == MOOR_DEADLINE)
        mr_table_set(look->listing->silent_sites, site, client);
    if (code || !has_news)
        return code;

    mr_session *session;
    MR_TRY(mr_session_use(client, look->id, &session));
    MR_TRY(mr_session_catch_up(session));
    MR_WITHIN(result_scope);
    look->state = mr_copy(mr_session_kind.type, session->state);
    return 0;
}

static int list_session(const moor_record *record, void *arg)
{
    session_listing *listing = arg;
    const moor_sessions_options *wanted = &listing->options;
    mr_session_state stored = {0};
    MR_TRY(mr_record_peek(&mr_session_kind, record, &stored));
    if ((wanted->sandbox && !mr_equal(wanted->sandbox, stored.sandbox)) ||
        (wanted->tenant && !mr_equal(wanted->tenant, stored.tenant)))
        return 0;

    /* One that cannot be reached is listed as it was last seen. */
    session_look look = {listing, record->id, &stored};
    if (stored.run->phase != MR_STOPPED && look_at_session(&look))
        MR_TRY(mr_task_check());
    moor_session_info info = summarize_session(record->id, look.state);
    info.status = look.has_ended ? MOOR_SESSION_STATUS_STOPPED : info.status;
    if (wanted->status && wanted->status != info.status)
        return 0;
    MR_TRY(add_details(listing->client, look.state, &info));
    MR_TRY(listing->each(&info, listing->payload));
    return ++listing->listed == wanted->limit ? MR_SCAN_STOP : 0;
}

int mr_client_sessions(mr_client *client, const moor_sessions_options *options,
                       moor_session_info_callback each, void *payload)
{
    if (options->limit < 0)
        return mr_fail(MOOR_INVALID, "limit: must not be negative");
    session_listing listing = {client, *options, each, payload, 0, mr_table_new()};
    if (options->sandbox)
        MR_TRY(mr_sandbox_name_resolve(client, options->sandbox, &listing.options.sandbox,
                                       &(bool){false}));
    mr_store_scan scan = {mr_session_kind.name, NULL, options->after, list_session, &listing};
    return mr_store_each(client->store, &scan);
}
