/* Commands in a sandbox of Tangle's, within its limits on their size and their rate. */
#ifndef MR_PROVIDER_TANGLE_EXEC_H
#define MR_PROVIDER_TANGLE_EXEC_H

#include "interface/provider.h"

/* As in mr_remote. */
int mr_tangle_run(const mr_box *box, const char *const *argv, mr_bytes input,
                  moor_exec_result *result);

#endif
