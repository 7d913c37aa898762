/* The ready-made tools of bindings/api/toolbox.api. */
#ifndef MR_SANDBOX_TOOLBOX_H
#define MR_SANDBOX_TOOLBOX_H

#include "sandbox/sandbox.h"

bool mr_toolbox_has(const char *name);
int mr_toolbox_check_limit(int64_t max_output);

#endif
