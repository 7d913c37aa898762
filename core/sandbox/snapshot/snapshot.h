/*
 * A snapshot is these files in storage, none of which ever changes:
 *
 *   ID.json              its moor_snapshot_info. It is written last, and makes the snapshot exist.
 *   ID.tar.gz            its archive, which has only its index: see archive.h
 *   pieces/ID-N.tar.zst  the files that were new in it, and its table of contents: see pieces.h
 *
 * A later snapshot of the sandbox names the same pieces for the files that have not changed, so a
 * piece may outlive the snapshot that wrote it: see collect.h. In version 1 there are no pieces,
 * and the archive goes on with all the files.
 */
#ifndef MR_SANDBOX_SNAPSHOT_SNAPSHOT_H
#define MR_SANDBOX_SNAPSHOT_SNAPSHOT_H

#include "sandbox/snapshot/archive.h"
#include "sandbox/snapshot/parts.h"

/* One that exists, and is of a version that we know. */
typedef struct {
    mr_storage storage;
    moor_snapshot_info info;
    mr_snapshot_index index;
    mr_tar_reader *archive; /* past the index */
} mr_snapshot;

int mr_snapshot_check_id(const char *id);

/* In the current scope. One of another tenant is not found. */
int mr_snapshot_fetch(const mr_client *client, const char *id, const char *tenant,
                      mr_snapshot **out);

/*
 * Fills in the options that `from_snapshot` implies, given the provider that was asked for, if any.
 * A snapshot that cannot be read implies none.
 */
void mr_snapshot_defaults(const mr_client *client, const char *provider,
                          moor_sandbox_options *options);

/* take.c: writes its pieces and its archive, and fills in what `info` says of them, and its id. */
int mr_snapshot_take(const mr_storage *storage, const mr_sandbox *sandbox, bool is_native,
                     moor_snapshot_info *info);

/* For that: writes its description. `archive_size` is what version 1 knows as its size. */
int mr_snapshot_describe(const mr_storage *storage, const moor_snapshot_info *info,
                         int64_t archive_size);

/* Deletes it, or what there is of it so far. `native` may be NULL. */
int mr_snapshot_delete(const mr_client *client, const mr_storage *storage, const char *id,
                       const moor_native_snapshot *native);

/* Its subject in the cache of layers. */
const char *mr_snapshot_subject(const char *id);

/* revert.c: waits for a revert that is under way, or finishes one whose host died. */
int mr_revert_finish(const mr_sandbox *sandbox);

/* Runs `deletion` once no revert needs the snapshot. None can begin meanwhile. */
int mr_after_reverts(mr_client *client, const char *snapshot, mr_job deletion, void *arg);

/* restore.c: fills a new sandbox. */
int mr_snapshot_restore(const mr_sandbox *sandbox, const mr_snapshot *snapshot,
                        const mr_progress *progress);

#endif
