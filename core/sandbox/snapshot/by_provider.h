/*
 * Snapshots that a provider keeps. They are in storage like any other, but what is there holds
 * only the baseline of diffs, since a sandbox never inherits another's state folder.
 */
#ifndef MR_SANDBOX_SNAPSHOT_BY_PROVIDER_H
#define MR_SANDBOX_SNAPSHOT_BY_PROVIDER_H

#include "sandbox/sandbox.h"

/* Fills in `info->native`. MOOR_UNSUPPORTED if the provider's copy would hold a secret. */
int mr_native_take(const mr_sandbox *sandbox, moor_snapshot_info *info);
int mr_native_delete(const mr_client *client, const moor_native_snapshot *native);

/* Fails unless such a sandbox can be made from it. */
int mr_native_check(const moor_snapshot_info *info, const mr_provider *provider,
                    const moor_sandbox_options *options);

#endif
