/*
 * Giving back the room of pieces that no snapshot uses, with no lock.
 *
 * A snapshot's archive is its *claim* on pieces. A deletion removes that first, and then reads the
 * other claims. A new snapshot writes its claim first, and then checks that its parent's is still
 * there. So either the deletion sees the new claim, or the new snapshot sees the deletion and
 * starts again. Until it has a description, its marker guards the pieces that it writes itself.
 *
 * Snapshots that may share pieces are a *family*, whose ids start alike. So a deletion reads few
 * claims, and can be repeated from the id alone. Two families that start alike only cost time.
 */
#ifndef MR_SANDBOX_SNAPSHOT_COLLECT_H
#define MR_SANDBOX_SNAPSHOT_COLLECT_H

#include "sandbox/snapshot/storage.h"

/* A new id, in the family of `parent` unless that is NULL. */
const char *mr_snapshot_new_id(const char *parent);

/* NULL for an id of version 1. */
const char *mr_snapshot_family(const char *id);

/* The file that is held while it is being taken. */
const char *mr_snapshot_marker(const char *id);

/* Deletes all that no snapshot of the family needs, and says whether it `found` any. */
int mr_snapshots_collect(const mr_storage *storage, const char *family, bool dry_run, bool *found);

/* Adds the families in which a host may have died at its work. */
int mr_snapshots_find_untidy(const mr_storage *storage, mr_list *families);

#endif
