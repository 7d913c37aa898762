/* Checks that users run: of the machine, and of a store or provider. */
#ifndef MR_API_CHECKS_CHECKS_H
#define MR_API_CHECKS_CHECKS_H

#include "sandbox/client.h"

int mr_client_doctor(mr_client *client, moor_check_callback each, void *payload);
int mr_client_check_store(mr_client *client, moor_check_callback each, void *payload);
int mr_client_check_provider(mr_client *client, const char *name,
                             const moor_check_provider_options *options, moor_check_callback each,
                             void *payload);

/*
 * Runs `job` in a scope of its own and reports how it went. A check that fails, or takes over two
 * minutes, is no failure of this call: only cancellation, the call's deadline or the callback is.
 */
int mr_check_run(const char *name, mr_job job, void *arg, moor_check_callback each, void *payload);

/* Fails the check unless `condition` holds, with a message that says what was wrong. */
#define MR_EXPECT(condition, ...) MR_TRY((condition) ? 0 : mr_fail(MOOR_PLUGIN, __VA_ARGS__))

#endif
