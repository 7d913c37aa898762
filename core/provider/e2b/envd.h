/* Commands in an E2B sandbox. */
#ifndef MR_PROVIDER_E2B_ENVD_H
#define MR_PROVIDER_E2B_ENVD_H

#include "interface/provider.h"

/* As mr_remote's `run`. */
int mr_envd_run(const mr_box *box, const char *const *argv, mr_bytes input,
                moor_exec_result *result);

/* For a brief command that is safe to repeat, in a sandbox that has just been woken. */
int mr_envd_run_as_root(const mr_box *box, const char *const *argv, moor_exec_result *result);

#endif
