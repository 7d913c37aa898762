/* The variables that a sandbox's record holds for every command. */
#ifndef MR_SANDBOX_ENVIRONMENT_H
#define MR_SANDBOX_ENVIRONMENT_H

#include "sandbox/sandbox.h"

/* One map of both, sorted by name. Of two entries with one name, the later counts. */
const char *const *mr_variables_merge(const char *const *earlier, const char *const *later);

/* The entry for PATH that puts `folders` first, and keeps the rest of the sandbox's. */
int mr_path_variable(const mr_sandbox *sandbox, const char *const *folders, const char **entry);

/* Adds to the variables of a sandbox that is set up, and makes `*sandbox` the one that is saved. */
int mr_variables_save(const mr_sandbox **sandbox, const char *const *variables);

#endif
