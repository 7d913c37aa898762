/* Manifests, before any sandbox is touched: reading, checking and naming them. */
#ifndef MR_SANDBOX_WORKSPACE_MANIFEST_H
#define MR_SANDBOX_WORKSPACE_MANIFEST_H

#include "sandbox/sandbox.h"

/*
 * The manifest that is `given` or in `file`, or an empty one, checked and in its one spelling:
 * paths of the host are absolute, those in the workspace are plain, and variables are sorted.
 */
int mr_manifest_resolve(const moor_manifest *given, const char *file, const moor_manifest **out);

/* Fails unless the host has the files and the secrets that it names. */
int mr_manifest_check_needs(const moor_manifest *manifest, const char *const *secrets);

/* `secrets` without its repositories' tokens. */
const char *const *mr_manifest_other_secrets(const moor_manifest *manifest,
                                             const char *const *secrets);

/* The id of the record for `options->key`: a hash of it and of all that defines the workspace. */
const char *mr_key_id(const char *provider, const moor_sandbox_options *options,
                      const moor_manifest *manifest);

#endif
