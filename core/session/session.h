/*
 * A session that this client is using. All its calls share one, with the last known state and a
 * task, and it goes soon after the last of them: an idle session costs nothing.
 */
#ifndef MR_SESSION_SESSION_H
#define MR_SESSION_SESSION_H

#include "guest/journal/journal.h"
#include "sandbox/secrets.h"
#include "session/commit_cache.h"
#include "session/step.h"

/* This host's way to one run of the agent. */
typedef struct {
    mr_arena *arena;
    const char *run; /* NULL until the rest is set */
    mr_sandbox *sandbox;
    const char *folder; /* of the journals of its runs */
    mr_mask *mask;
    int64_t secrets_saved; /* as counted when the mask was loaded */
    int64_t mask_checked;  /* when that count was last read */
    mr_journal *journal;
    mr_journal *tools; /* for host tools, if the session has any */
    int64_t replies_delivered;
    bool launched;
    bool is_last_read; /* so no text is held back for what may follow it */
    int64_t delivered; /* how much of the inbox this host has seen to, or -1 */
    char deadline[64]; /* names the one that this host last gave the supervisor */
    mr_buf *unread;    /* the journal from `unread_offset`, as far as it has been fetched */
    int64_t unread_offset;
    int64_t size_when_due; /* of the journal, when the turn was first seen to be past a limit */
    int64_t seen_due;      /* that time, or 0 */
    int64_t searched;      /* `unread` has no line's end before this offset in the journal */
    int64_t last_read;     /* when this host last looked at the journal */
    int64_t dated_size;    /* the journal had been written up to here */
    int64_t dated_time;    /* by this time; or 0 */
    int64_t awake_until;   /* as this host last told the sandbox's service, or -1 */
    int64_t retell_at;     /* when to tell it that again, or 0 */
} mr_agent_link;

typedef struct mr_session {
    mr_arena *arena;
    mr_client *client;
    const char *id;
    int users;

    struct mr_session *shared; /* for a twin, the one in the client's table */
    mr_link twin_link;
    mr_chain twins;

    /* Replaced by each change, so nothing in it may be used across a wait without the lock. */
    const mr_session_state *state; /* NULL if there is no such session */
    mr_arena *state_arena;
    int64_t version;
    bool stale;        /* another host may have changed it */
    bool unsure;       /* this host may have, or failed to find out */
    mr_signal changed; /* for calls that wait */
    mr_commit_cache *commit_cache;

    mr_mutex lock; /* for changing the state, and for `link` */
    mr_agent_link link;

    mr_task *task;
    mr_signal wake; /* for the session's task */
    bool following; /* drive it while it is busy, even if no call waits */
    int waiters;
    mr_failure *trouble; /* why the session's task last gave up */
    uint64_t troubles;
} mr_session;

/* For the current scope. mr_session_use() fails if it does not exist; its state is then fresh. */
int mr_session_hold(mr_client *client, const char *id, mr_session **out);
int mr_session_use(mr_client *client, const char *id, mr_session **out);

/*
 * As mr_session_hold(), but gives one of the caller's own, with its own lock and task. To the
 * others it is as another host, so it gets on while a sandbox holds them up.
 */
int mr_session_twin(mr_client *client, const char *id, mr_session **out);

/* After a commit, since the store tells a client only of other hosts'. */
void mr_session_tell_twins(mr_session *session);

/* Takes its lock for the current scope. MOOR_DEADLINE if a holder keeps it for too long. */
int mr_session_lock_soon(mr_session *session);

/* Fails if it has been deleted. */
int mr_session_check(const mr_session *session);

/* Also fails while it has a turn that has not ended. */
int mr_session_check_idle(const mr_session *session);

/* Whether its link leads to its present run, and that has not stopped. */
bool mr_session_is_linked_live(const mr_session *session);

/* The message of an event that the state refers to. */
int mr_session_read_event(const mr_session *session, int64_t seq, const mr_json **message);

/* With the lock held, these read its state again, take one that was committed, and tell waiters. */
int mr_session_reload(mr_session *session);
void mr_session_adopt(mr_session *session, const mr_session_state *state, int64_t version);
void mr_session_announce(mr_session *session);

/* Drops its link. */
void mr_session_let_go(mr_session *session);

void mr_session_free_if_unused(mr_session *session);

/* ids.c */

/* Fails unless `id` can name a session or a turn. */
int mr_check_id(const char *id, const char *field);

/* Fails unless `name` is safe as a file's name, and as a tool's for any model. */
int mr_check_name(const char *name, const char *field);

/* commit.c. Only mr_session_change() takes the lock; the others need it held. */

/* A change may be asked for several times. What it allocates goes with its step. */
typedef int (*mr_change)(mr_session *session, mr_step *step, void *arg);

/* Commits the change, starting again from the winner's state whenever another host is first. */
int mr_session_update(mr_session *session, mr_change change, void *arg);

/* That, and then delivers what it sends. */
int mr_session_change(mr_session *session, mr_change change, void *arg);

/* Ends the run, unless another host has already ended or replaced it. */
int mr_session_stop_run(mr_session *session, int code, const char *why);

/* Ends the run if `code` says that its files or its sandbox are lost. Passes on any other code. */
int mr_session_stop_if_lost(mr_session *session, int code);

/* link.c, with the lock held. */

/* Makes `link` lead to the session's present run. */
int mr_session_link(mr_session *session);

/* The same in this sandbox, which it neither loads nor wakes, and only to store output. */
int mr_session_link_output(mr_session *session, const mr_sandbox *sandbox);

/* Adds to the link's mask any secrets that the sandbox has gained, as from another session. */
int mr_session_update_mask(mr_session *session);

/* Kills the run that is linked, with the relay of its host tools. */
int mr_session_kill_linked(void *session);

/* For a call that has sent nothing, but waits on what the agent is doing. It takes the lock. */
int mr_session_wake_sandbox(mr_session *session);

/* Where the journals of a session's runs are. */
const char *mr_runs_folder(const mr_sandbox *sandbox, const char *log);

/* The id of the journal that relays a run's calls of host tools. */
const char *mr_tools_run(const char *run);

/* The name of the file with the agent's own secrets. */
const char *mr_session_secrets_file(const char *id);

/* Deletes the files of its runs from the linked sandbox. */
int mr_session_remove_runs(const mr_session *session);

/* log_to_inbox.c, with the lock held. */

/* Launches the agent if need be, and brings its inbox up to date. */
int mr_session_deliver(mr_session *session);

/* A short cut for what was just committed. If it fails, mr_session_deliver() will say why. */
void mr_session_deliver_fresh(mr_session *session, mr_bytes outgoing);

/*
 * A deadline goes with each message. These are for one that has changed without any, as at a turn's
 * end. If that fails, the next message or the next host sets it.
 */
bool mr_session_owes_deadline(const mr_session *session);
void mr_session_set_deadline(mr_session *session);

/*
 * stay_awake.c, with the lock held: keeps a service from pausing a turn that no host follows. A
 * failure is made good by a later call.
 */
bool mr_session_owes_awake(const mr_session *session);
void mr_session_stay_awake(mr_session *session, bool wakes);

/* store_outage.c, without the lock. */

/* When its turn is to be cancelled for its timeout, on the wall clock, or MR_NEVER. */
int64_t mr_session_timeout_due(const mr_session *session);

/* A job that never returns. It has the agent ended at that time if the store is down. */
int mr_session_guard_timeout(void *session);

/* Until the current scope ends, says so whenever the store is found to be down. */
void mr_session_report_outages(const mr_session *session, mr_progress progress);

/* journal_to_log.c, with the lock held. Stores a batch of the journal; `*size` is that of all of
 * it. */
int mr_session_store_output(mr_session *session, int64_t *size, bool *progressed);

/* task.c */

/* Has the session's task work on it, and waits for a change or a wake-up. */
int mr_session_wait(mr_session *session);

/* Has the session's task work on it until it is idle. */
void mr_session_follow(mr_session *session);
void mr_session_unfollow(mr_session *session);

/* Waits for an agent that is starting, and fails as it did. */
int mr_session_await_start(mr_session *session);

/* Stores what the agent has written so far, and finishes what a dead host left undone. */
int mr_session_catch_up(mr_session *session);

/* The same for a second at most, for a cancel: a backlog must not hold that up. */
int mr_session_catch_up_briefly(mr_session *session);

/* The same for a reader, to whom the store is enough if the sandbox is silent or out of reach. */
int mr_session_try_catch_up(mr_session *session);

/* control.c: starts an agent that has ended, and waits for it. */
int mr_session_need_agent(mr_session *session);

/*
 * network_refusals.c, with the lock held: those since the present turn began. It gives the first
 * few, and each destination once; NULL if there were none, or the provider cannot say.
 */
const moor_refusal *const *mr_turn_refusals(const mr_session *session);

/* salvage.c: for mr_client's `before_removal`. What cannot be read soon is given up. */
void mr_sessions_salvage(const mr_sandbox *sandbox);

/* sandbox_lookup.c: for a session or a whole id, the id may be that of a sandbox that is gone. */
int mr_sandbox_name_resolve(mr_client *client, const char *name, const char **id, bool *is_session);

/* attend.c: the lease that Session.attend holds. */
const char *mr_attendance_lease(const mr_session_state *state);

#endif
