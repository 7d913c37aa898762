/* A sandbox's status, pauses, labels and time to live: bindings/api/lifecycle.api. */
#ifndef MR_SANDBOX_LIFECYCLE_H
#define MR_SANDBOX_LIFECYCLE_H

#include "sandbox/sandbox.h"

/* Checks the options for a new sandbox's image, lifetime and limits, and puts them in its spec. */
int mr_plan_lifecycle(const mr_provider *provider, const moor_sandbox_options *options,
                      moor_sandbox_spec *spec);

/* MOOR_UNSUPPORTED unless the provider has the capability of that name. */
int mr_require_capability(const mr_provider *provider, const char *name);

int mr_check_labels(const char *const *labels);
bool mr_has_labels(const char *const *labels, const char *const *wanted);

/* Describes it as its provider finds it, and removes it if it has expired. `provider` may be NULL.
 */
int mr_sandbox_look(const mr_sandbox *sandbox, moor_sandbox_info *out);

int mr_sandbox_has_expired(const mr_sandbox *sandbox, bool *expired);

/* If its time to live has run out, removes it and fails with MOOR_NOT_FOUND. */
int mr_sandbox_check_expiry(const mr_sandbox *sandbox);

/* Until the current scope ends, keeps it from expiring and from being paused for idleness. */
void mr_sandbox_keep_alive(const mr_sandbox *sandbox);

/* Says that it is not idle. It is cheap to call often. */
void mr_sandbox_touch(mr_sandbox *sandbox);

/* Whether it has its provider's default idle period, which must not pause a turn. */
bool mr_sandbox_needs_telling(const mr_sandbox *sandbox);

/* For such a one: counts it as in use until that mr_wall_time(), but for a day at most. */
int mr_sandbox_stay_awake(const mr_sandbox *sandbox, int64_t until);

/* The same sandbox, for calls that only look: see mr_box. */
const mr_sandbox *mr_sandbox_passive(const mr_sandbox *sandbox);

#endif
