/* A pass of the reaper is a chore for each record of a few kinds. Several run at once. */
#ifndef MR_REAPER_CHORE_H
#define MR_REAPER_CHORE_H

#include "session/session.h"

typedef struct {
    mr_client *client;
    bool dry_run, force;
    int64_t copied;         /* as in store/identity.h, or 0 with `force` */
    mr_table *sites_in_use; /* the ids of those where a recorded sandbox is */
    mr_table *unswept;      /* for a sandbox's id, a list of its sessions with runs to clear */
    mr_arena **pass_scope;  /* which those two belong to */
    moor_record record;     /* as it was listed */
    const char *subject;    /* of its reports; at first the record's id */

    int (*work)(void *chore);
    mr_arena *arena; /* for the record and the reports */
    mr_list *reports;
    mr_task *task;
} mr_chore;

void mr_chore_report(mr_chore *chore, moor_reap_action action, const char *detail);

/*
 * Keeps other reapers from the subject until the current scope ends. MOOR_CONFLICT, from this or
 * anything else, ends a chore in silence: another host has come between.
 */
int mr_chore_claim(const mr_chore *chore);

/* If that time is before the store was copied, reports that the subject is skipped, and says so. */
bool mr_chore_skips_inherited(mr_chore *chore, int64_t time);

/* Deletes the record if it is still as it was listed, and reports that. A dry run only reports. */
int mr_chore_prune(mr_chore *chore, const mr_record_kind *kind, const char *detail);

/* `*out` is NULL if it has no record. MOOR_CONFLICT if it is for other hosts to see to. */
int mr_chore_find_sandbox(const mr_chore *chore, const char *id, mr_sandbox **out);

/* The chores. Each takes an mr_chore. */
int mr_reap_sandbox(void *chore);
int mr_reap_origin(void *chore);
int mr_reap_site(void *chore);
int mr_reap_orphan_record(void *chore);
int mr_reap_session(void *chore);
int mr_reap_runs(void *chore); /* its record is a sandbox's */
int mr_reap_lease(void *chore);
int mr_reap_snapshots(void *chore); /* it has no record */
int mr_reap_drafts(void *chore);    /* these two have no record */
int mr_reap_layers(void *chore);

bool mr_runs_need_sweeping(const mr_run *run);

/* For a session's chore: leaves any runs that have ended to mr_reap_runs(). */
void mr_plan_sweep(const mr_chore *chore, const mr_session_state *state);

#endif
