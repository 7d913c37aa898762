/* Reading the files that a snapshot lacks out of a sandbox, and into pieces. */
#ifndef MR_SANDBOX_SNAPSHOT_SAVE_FILES_H
#define MR_SANDBOX_SNAPSHOT_SAVE_FILES_H

#include "sandbox/snapshot/cuts.h"
#include "sandbox/snapshot/stamps.h"

typedef struct {
    const mr_part *parts;
    mr_survey survey;
    const mr_snapshot_index *parent; /* or NULL */
    const mr_contents *inherited;    /* the parent's; without one, they have no files */
    const mr_stamps *stamps;
    mr_secret_remover remover;
    mr_piece_writer *writer;
} mr_saving;

/*
 * In the current scope. Afterwards each found file's `saved` is what the new snapshot has, or NULL,
 * and its `hash` is set if it can be vouched for.
 */
int mr_save_files(mr_saving *saving);

#endif
