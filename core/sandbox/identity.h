/*
 * Naming a sandbox again. What decides which files and which network it has must be the same.
 * Hosts, includes and secrets are brought up to date. Any other difference is noted, since only the
 * next prompt can tell whether it matters: see docs/identity.md.
 */
#ifndef MR_SANDBOX_IDENTITY_H
#define MR_SANDBOX_IDENTITY_H

#include "sandbox/origin.h"
#include "sandbox/workspace/workspace.h"

/* Those of a provider's options that may be stored. The others may be credentials. */
const char *const *mr_lasting_options(const mr_provider *provider, const char *const *options);

/* A map of the options whose differences are only noted, each to a hash of its value. */
const char *const *mr_identity_digests(const moor_sandbox_options *options,
                                       const mr_workspace *workspace);

bool mr_identity_had_key(const mr_origin *origin, const char *key);

/*
 * For a sandbox that exists, in place of making one. `workspace` is how a new one would have been
 * filled, and `source` is the sandbox that it would have been a fork of, or NULL.
 */
int mr_identity_resume(const mr_sandbox *sandbox, const moor_sandbox_options *options,
                       const mr_workspace *workspace, const mr_sandbox *source);

/* How one sandbox was made differently from another, as a clause, or NULL if that is not known. */
int mr_identity_contrast(const mr_sandbox *sandbox, const mr_sandbox *other, const char **out);

/*
 * The options in which this client's last call for a sandbox or a session differed from it, as text
 * for a message, or NULL. They are kept by the client because a handle holds nothing but its id.
 */
const char *mr_differences(const mr_client *client, const mr_record_kind *kind, const char *id);

/* `names` may be NULL or empty, which leaves none. */
void mr_differences_note(mr_client *client, const mr_record_kind *kind, const char *id,
                         const char *const *names);

#endif
