/* Writing a snapshot's archive, and opening one. snapshot.h describes it. */
#ifndef MR_SANDBOX_SNAPSHOT_ARCHIVE_H
#define MR_SANDBOX_SNAPSHOT_ARCHIVE_H

#include "sandbox/snapshot/snapshot.h"
#include "sandbox/snapshot/storage.h"

/* In the current scope. It fills in what `info` says of the archive. */
int mr_snapshot_pack(const mr_storage *storage, const mr_sandbox *sandbox, moor_snapshot_info *info,
                     mr_atomic_file **out);

/* Checks the archive against the snapshot's `info`, and fills in the rest. */
int mr_snapshot_open(mr_snapshot *snapshot, int fd);

#endif
