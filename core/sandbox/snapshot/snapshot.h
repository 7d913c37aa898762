/*
 * A snapshot is two files in storage. ID.tar.gz starts with moorage-snapshot.json, which has the
 * form's version, and goes on with the parts. ID.json is its moor_snapshot_info, and comes last.
 *
 * One that had secrets cut out is version 2. Its first file also describes those, and the second
 * lists the cuts: see cuts.h.
 */
#ifndef MR_SANDBOX_SNAPSHOT_SNAPSHOT_H
#define MR_SANDBOX_SNAPSHOT_SNAPSHOT_H

#include "sandbox/snapshot/cuts.h"
#include "sandbox/snapshot/parts.h"

#define MR_SNAPSHOT_HEADER "moorage-snapshot.json"
#define MR_SNAPSHOT_CUTS "moorage-cuts"
enum { MR_SNAPSHOT_WHOLE = 1, MR_SNAPSHOT_WITH_CUTS };

/* One that is at hand, whole, and of a version that we know. */
typedef struct {
    moor_snapshot_info info;
    mr_tar_reader *archive; /* past its header */
    const mr_json *secrets; /* those that were cut out, or NULL */
    const char *cuts;
} mr_snapshot;

/* In the current scope. One of another tenant is not found. */
int mr_snapshot_fetch(const mr_client *client, const char *id, const char *tenant,
                      mr_snapshot **out);

/* The provider of a native snapshot. NULL for any other, and for one that cannot be read. */
const char *mr_snapshot_provider(const mr_client *client, const char *id);

/* Puts its files in a sandbox's parts, with their secrets. */
int mr_snapshot_unpack(const mr_part *parts, const mr_snapshot *snapshot,
                       mr_secret_restorer *restorer);

/* Waits for a revert that is under way, or finishes one whose host died. */
int mr_revert_finish(const mr_sandbox *sandbox);

/* Fills a new sandbox. */
int mr_snapshot_restore(const mr_sandbox *sandbox, const mr_snapshot *snapshot,
                        const mr_progress *progress);

#endif
