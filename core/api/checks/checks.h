/* Checks that users run: of the machine, and of a store or provider. */
#ifndef MR_API_CHECKS_CHECKS_H
#define MR_API_CHECKS_CHECKS_H

#include "sandbox/client.h"

/*
 * Runs `job` in a scope of its own and reports how it went. A check that fails, or takes over two
 * minutes, is no failure of this call: only cancellation, the call's deadline or the callback is.
 */
int mr_check_run(const char *name, mr_job job, void *arg, moor_check_callback each, void *payload);

/* Fails the check unless `condition` holds, with a message that says what was wrong. */
#define MR_EXPECT(condition, ...) MR_TRY((condition) ? 0 : mr_fail(MOOR_PLUGIN, __VA_ARGS__))

#endif
