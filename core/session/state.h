/*
 * What the store keeps of a session, beside its log. It holds only offsets, ids and open requests,
 * so attaching costs the same at any length of history.
 */
#ifndef MR_SESSION_STATE_H
#define MR_SESSION_STATE_H

#include "store/record.h"

typedef enum { MR_STARTING = 1, MR_READY, MR_STOPPED } mr_phase;

/* A turn that has not ended. */
typedef struct {
    const char *id;
    const char *digest;
    int64_t first;
    int64_t version; /* of its record */
    double timeout, idle_timeout;
} mr_open_turn;

/* A request of the agent's that waits for an answer. */
typedef struct {
    int64_t seq;
    int64_t time;
    const char *id; /* JSON */
    const moor_choice *const *choices;
    const char *kind; /* of the tool */
    bool is_question;
} mr_open_request;

/* A call of a host tool that waits for its result. */
typedef struct {
    int64_t seq;
    const char *name, *turn;
    const char *server, *id; /* which MCP server asked, and its JSON id there */
} mr_open_call;

/* A result that may not have been delivered, and its place in the inbox of the tools' journal. */
typedef struct {
    int64_t seq, offset;
} mr_unsent_reply;

/* A secret that a stream's stored text ends inside. This says which, and holds none of it. */
typedef struct {
    const char *stream;
    const char *name; /* of its variable */
    int64_t rank;     /* among that variable's secrets */
    int64_t size;     /* of the part that has gone by */
    bool is_marked;   /* that part was stored as a mark */
} mr_open_secret;

/* A setting that the agent offers, and the method that sets it. */
typedef struct {
    const moor_setting *setting;
    const char *method;
} mr_offer;

/* One life of the agent's process. Offsets and message ids mean nothing outside it. */
typedef struct {
    const char *id;
    const char *previous; /* the run before it, or NULL */
    mr_phase phase;
    int64_t offset; /* how much of the journal is in the log */
    bool skipping;  /* the rest of a line that was too long */
    int64_t outbox; /* how long the inbox is once all that is in the log has been delivered */
    int64_t unsent_seq, unsent_offset; /* the first message that may not have been, or 0 */

    int64_t last_call;
    int64_t setup_call; /* the one call in flight that is not a prompt, or 0 */
    const char *setup_method;
    int64_t prompt_call;
    bool cancelling;
    int64_t turn_began, last_heard; /* on the wall clock */
    const char *overrun;            /* the limit that the turn is being cancelled for */
    bool model_failed;              /* the agent has hinted so, and will call it a normal end */
    const char *model_error;
    moor_restore restored; /* until a turn has said so */

    /*
     * The JSON {} if it has load or resume, or NULL. Version 1 passes over an empty member, where
     * it would refuse the session for `true`. If it drops this, the agent is only kept for longer.
     */
    const char *can_restore;

    bool takes_images, takes_files;
    const char *const *applied; /* the settings that it has been sent, as id=value */
    const char *applying;       /* the id of the one in `setup_call` */
    const moor_error *refusal;  /* of the last one */
    const mr_open_request *const *requests;
    const mr_open_secret *const *open_secrets;
    const char *const *switched_off; /* the denied kinds of tool that it was started without */

    int64_t calls_offset, replies_size; /* as `offset` and `outbox`, for host tools */
    const mr_open_call *const *calls;
    const mr_unsent_reply *const *replies;

    double cost, cost_before_turn; /* the agent reports a running total */
    const char *currency;
    const moor_error *error; /* why it stopped */
    mr_phase swept;          /* its phase when the reaper last cleared away ended runs */
} mr_run;

typedef struct {
    const char *log; /* random, so a new session never inherits a deleted one's */
    const char *sandbox;
    int64_t created;

    const char *cwd;
    const char *tenant;
    const char *const *metadata;

    const char *agent; /* its name in the catalogue, or NULL */
    const char *command;
    const char *const *env;
    const char *const *secret_names;
    const char *ask_mode, *allow_mode;
    moor_permissions permissions;
    const moor_rule *const *rules;
    bool questions;
    double start_timeout, answer_timeout;
    double keep_alive; /* 0 for the default */
    int64_t recap_messages, recap_bytes;
    const char *mcp_servers;     /* a JSON array, as ACP has it, or NULL */
    const char *session_meta;    /* a JSON object to go with them, or NULL */
    const char *const *settings; /* those wanted, as id=value or category=value */
    const mr_offer *const *offers;

    int64_t profile_seq; /* the event with its profile and host tools, or 0 */
    const char *profile_folder;
    const char *const *tools, *const *unsupported;

    int64_t last_seq;
    const char *agent_session;
    bool needs_recap;                 /* that session does not know the conversation */
    bool has_history;                 /* that session has had a prompt */
    const mr_open_turn *const *turns; /* the first is under way if there is a prompt_call */
    const char *last_turn;
    mr_run *run;

    int64_t secrets_version; /* of its sandbox's, when its agent started: see secrets.h */

    const char *const *earlier_sandboxes; /* that it has moved from */

    /* It moved after this event, to files without the work of turns that ended after this time. */
    int64_t moved_seq, kept_until;
} mr_session_state;

typedef struct {
    const char *digest;  /* of its prompt */
    int64_t first, last; /* its events; `last` is 0 until it ends */
} mr_turn_record;

/* The message of the system event that ends a turn. */
typedef struct {
    const char *type;
    moor_turn_status status;
    const char *stop_reason;
    const moor_usage *usage;
    const moor_error *error;
    moor_restore restored;
} mr_turn_end;

extern const mr_record_kind mr_session_kind, mr_turn_kind;
extern const mr_type mr_turn_end_type;

const char *mr_turn_record_id(const mr_session_state *state, const char *turn);

/* `*out` is all zeroes if there is no such turn, or `id` is NULL. */
int mr_turn_load(mr_store *store, const mr_session_state *state, const char *id,
                 mr_turn_record *out);

/* Reads the event `seq`, which ends a turn, and its time. */
int mr_turn_read_end(mr_store *store, const char *log, int64_t seq, mr_turn_end *end,
                     int64_t *time);

/* NULL if there is none. */
const mr_open_turn *mr_current_turn(const mr_session_state *state);
const mr_open_turn *mr_find_turn(const mr_session_state *state, const char *id);
const mr_open_request *mr_find_request(const mr_session_state *state, int64_t seq);

/* Whether it will change without any new word from a host. */
bool mr_session_is_busy(const mr_session_state *state);

#endif
