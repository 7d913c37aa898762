#include "session/state.h"

static const char *const phase_names[] = {"starting", "ready", "stopped", NULL};
static const mr_type phase_type = {"mr_phase", sizeof(mr_phase), .names = phase_names};

static const mr_field open_turn_fields[] = {
    MR_FIELD(mr_open_turn, id, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_open_turn, digest, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_open_turn, first, MR_INT, 0, NULL),
    MR_FIELD(mr_open_turn, version, MR_INT, 0, NULL),
    MR_FIELD(mr_open_turn, timeout, MR_SECONDS, MR_OPTIONAL, NULL),
    MR_FIELD(mr_open_turn, idle_timeout, MR_SECONDS, MR_OPTIONAL, NULL),
    {0},
};
static const mr_type open_turn_type = MR_RECORD_TYPE(mr_open_turn, open_turn_fields);

static const mr_field open_request_fields[] = {
    MR_FIELD(mr_open_request, seq, MR_INT, 0, NULL),
    MR_FIELD(mr_open_request, time, MR_INT, 0, NULL),
    MR_FIELD(mr_open_request, id, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_open_request, choices, MR_STRUCT, MR_LIST, &mr_choice_type),
    MR_FIELD(mr_open_request, kind, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_open_request, is_question, MR_BOOL, MR_OPTIONAL, NULL),
    {0},
};
static const mr_type open_request_type = MR_RECORD_TYPE(mr_open_request, open_request_fields);

static const mr_field open_call_fields[] = {
    MR_FIELD(mr_open_call, seq, MR_INT, 0, NULL),
    MR_FIELD(mr_open_call, name, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_open_call, turn, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_open_call, server, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_open_call, id, MR_STRING, MR_REQUIRED, NULL),
    {0},
};
static const mr_type open_call_type = MR_RECORD_TYPE(mr_open_call, open_call_fields);

static const mr_field unsent_reply_fields[] = {
    MR_FIELD(mr_unsent_reply, seq, MR_INT, 0, NULL),
    MR_FIELD(mr_unsent_reply, offset, MR_INT, 0, NULL),
    {0},
};
static const mr_type unsent_reply_type = MR_RECORD_TYPE(mr_unsent_reply, unsent_reply_fields);

static const mr_field open_secret_fields[] = {
    MR_FIELD(mr_open_secret, stream, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_open_secret, name, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_open_secret, rank, MR_INT, 0, NULL),
    MR_FIELD(mr_open_secret, size, MR_INT, 0, NULL),
    MR_FIELD(mr_open_secret, is_marked, MR_BOOL, MR_OPTIONAL, NULL),
    {0},
};
static const mr_type open_secret_type = MR_RECORD_TYPE(mr_open_secret, open_secret_fields);

static const mr_field offer_fields[] = {
    MR_FIELD(mr_offer, setting, MR_STRUCT, MR_REQUIRED, &mr_setting_type),
    MR_FIELD(mr_offer, method, MR_STRING, MR_REQUIRED, NULL),
    {0},
};
static const mr_type offer_type = MR_RECORD_TYPE(mr_offer, offer_fields);

static const mr_field run_fields[] = {
    MR_FIELD(mr_run, id, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_run, previous, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, phase, MR_ENUM, MR_REQUIRED, &phase_type),
    MR_FIELD(mr_run, offset, MR_INT, 0, NULL),
    MR_FIELD(mr_run, skipping, MR_BOOL, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, outbox, MR_INT, 0, NULL),
    MR_FIELD(mr_run, unsent_seq, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, unsent_offset, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, last_call, MR_INT, 0, NULL),
    MR_FIELD(mr_run, setup_call, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, setup_method, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, prompt_call, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, cancelling, MR_BOOL, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, turn_began, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, last_heard, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, overrun, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, model_failed, MR_BOOL, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, model_error, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, restored, MR_ENUM, MR_OPTIONAL, &mr_restore_type),
    MR_FIELD(mr_run, can_restore, MR_JSON, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, takes_images, MR_BOOL, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, takes_files, MR_BOOL, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, applied, MR_MAP, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, applying, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, refusal, MR_STRUCT, MR_OPTIONAL, &mr_error_type),
    MR_FIELD(mr_run, requests, MR_STRUCT, MR_LIST | MR_OPTIONAL, &open_request_type),
    MR_FIELD(mr_run, open_secrets, MR_STRUCT, MR_LIST | MR_OPTIONAL, &open_secret_type),
    MR_FIELD(mr_run, switched_off, MR_STRING, MR_LIST | MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, calls_offset, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, replies_size, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, calls, MR_STRUCT, MR_LIST | MR_OPTIONAL, &open_call_type),
    MR_FIELD(mr_run, replies, MR_STRUCT, MR_LIST | MR_OPTIONAL, &unsent_reply_type),
    MR_FIELD(mr_run, cost, MR_FLOAT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, cost_before_turn, MR_FLOAT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, currency, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_run, error, MR_STRUCT, MR_OPTIONAL, &mr_error_type),
    MR_FIELD(mr_run, swept, MR_ENUM, MR_OPTIONAL, &phase_type),
    {0},
};
static const mr_type run_type = MR_RECORD_TYPE(mr_run, run_fields);

static const mr_field session_fields[] = {
    MR_FIELD(mr_session_state, log, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_session_state, sandbox, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_session_state, created, MR_INT, 0, NULL),
    MR_FIELD(mr_session_state, cwd, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_session_state, tenant, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, metadata, MR_MAP, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, agent, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, command, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_session_state, env, MR_MAP, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, secret_names, MR_STRING, MR_LIST | MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, ask_mode, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, allow_mode, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, permissions, MR_ENUM, MR_REQUIRED, &mr_permissions_type),
    MR_FIELD(mr_session_state, start_timeout, MR_SECONDS, 0, NULL),
    MR_FIELD(mr_session_state, answer_timeout, MR_SECONDS, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, keep_alive, MR_SECONDS, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, rules, MR_STRUCT, MR_LIST | MR_OPTIONAL, &mr_rule_type),
    MR_FIELD(mr_session_state, questions, MR_BOOL, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, recap_messages, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, recap_bytes, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, mcp_servers, MR_JSON, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, session_meta, MR_JSON, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, settings, MR_MAP, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, offers, MR_STRUCT, MR_LIST | MR_OPTIONAL, &offer_type),
    MR_FIELD(mr_session_state, profile_seq, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, profile_folder, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, tools, MR_STRING, MR_LIST | MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, unsupported, MR_STRING, MR_LIST | MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, needs_recap, MR_BOOL, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, last_seq, MR_INT, 0, NULL),
    MR_FIELD(mr_session_state, agent_session, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, has_history, MR_BOOL, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, turns, MR_STRUCT, MR_LIST | MR_OPTIONAL, &open_turn_type),
    MR_FIELD(mr_session_state, last_turn, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, run, MR_STRUCT, MR_REQUIRED, &run_type),
    MR_FIELD(mr_session_state, secrets_version, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, earlier_sandboxes, MR_STRING, MR_LIST | MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, moved_seq, MR_INT, MR_OPTIONAL, NULL),
    MR_FIELD(mr_session_state, kept_until, MR_INT, MR_OPTIONAL, NULL),
    {0},
};
static const mr_type session_state_type = MR_RECORD_TYPE(mr_session_state, session_fields);
const mr_record_kind mr_session_kind = {"session", &session_state_type};

static const mr_field turn_record_fields[] = {
    MR_FIELD(mr_turn_record, digest, MR_STRING, MR_REQUIRED, NULL),
    MR_FIELD(mr_turn_record, first, MR_INT, 0, NULL),
    MR_FIELD(mr_turn_record, last, MR_INT, 0, NULL),
    {0},
};
static const mr_type turn_record_type = MR_RECORD_TYPE(mr_turn_record, turn_record_fields);
const mr_record_kind mr_turn_kind = {"turn", &turn_record_type};

static const mr_field turn_end_fields[] = {
    MR_FIELD(mr_turn_end, type, MR_STRING, 0, NULL),
    MR_FIELD(mr_turn_end, status, MR_ENUM, MR_REQUIRED, &mr_turn_status_type),
    MR_FIELD(mr_turn_end, stop_reason, MR_STRING, MR_OPTIONAL, NULL),
    MR_FIELD(mr_turn_end, usage, MR_STRUCT, MR_OPTIONAL, &mr_usage_type),
    MR_FIELD(mr_turn_end, error, MR_STRUCT, MR_OPTIONAL, &mr_error_type),
    MR_FIELD(mr_turn_end, restored, MR_ENUM, MR_OPTIONAL, &mr_restore_type),
    {0},
};
const mr_type mr_turn_end_type = MR_RECORD_TYPE(mr_turn_end, turn_end_fields);

const char *mr_turn_record_id(const mr_session_state *state, const char *turn)
{
    return mr_format("%s/%s", state->log, turn);
}

int mr_turn_load(mr_store *store, const mr_session_state *state, const char *id,
                 mr_turn_record *out)
{
    *out = (mr_turn_record){0};
    if (!id)
        return 0;
    return mr_record_load(store, &mr_turn_kind, mr_turn_record_id(state, id), out, &(int64_t){0});
}

int mr_turn_read_end(mr_store *store, const char *log, int64_t seq, mr_turn_end *end, int64_t *time)
{
    const moor_log_entry *const *entries;
    *end = (mr_turn_end){0};
    *time = 0;
    MR_TRY(mr_store_read(store, log, seq - 1, 1, &entries));
    if (!entries[0])
        return 0; /* the session has just been deleted */
    *time = entries[0]->time;
    const char *message = mr_memdup(entries[0]->message, entries[0]->message_size);
    return mr_decode_text(&mr_turn_end_type, message, end) ? mr_failed()->code = MOOR_STORE : 0;
}

const mr_open_turn *mr_current_turn(const mr_session_state *state)
{
    return state->run->prompt_call && state->turns ? state->turns[0] : NULL;
}

const mr_open_turn *mr_find_turn(const mr_session_state *state, const char *id)
{
    MR_EACH (const mr_open_turn, turn, state->turns)
        if (mr_equal(turn->id, id))
            return turn;
    return NULL;
}

const mr_open_request *mr_find_request(const mr_session_state *state, int64_t seq)
{
    MR_EACH (const mr_open_request, request, state->run->requests)
        if (request->seq == seq)
            return request;
    return NULL;
}

bool mr_session_is_busy(const mr_session_state *state)
{
    return state->run->setup_call || mr_length(state->turns);
}
