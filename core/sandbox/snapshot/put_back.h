/* Making a sandbox's files those of a snapshot, by changing only what differs. */
#ifndef MR_SANDBOX_SNAPSHOT_PUT_BACK_H
#define MR_SANDBOX_SNAPSHOT_PUT_BACK_H

#include "io/task.h"
#include "sandbox/snapshot/stamps.h"

typedef struct {
    const mr_snapshot *snapshot;
    mr_part parts[MR_PART_COUNT];
    bool adds_to_home; /* what the snapshot lacks stays there */

    mr_piece_copies *copies;
    mr_contents contents;
    mr_task *reading; /* of those, or NULL if that is done at once */
    mr_stamps stamps;
    mr_survey survey;
} mr_put_back;

/* In the current scope, as are the rest. MOOR_INVALID if the sandbox lacks a secret. */
int mr_put_back_open(mr_put_back *work);

/* Finds what differs, and fetches what that needs. It changes nothing, and may be repeated. */
int mr_put_back_plan(mr_put_back *work);

/* Carries out the last plan, and gives the stamps to save, which may be empty. */
int mr_put_back_run(mr_put_back *work, mr_bytes *stamps);

/* For a snapshot of version 1, whose files it adds to the parts. */
int mr_put_back_whole(const mr_put_back *work);

#endif
