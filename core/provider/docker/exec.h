/* Commands in a container. */
#ifndef MR_PROVIDER_DOCKER_EXEC_H
#define MR_PROVIDER_DOCKER_EXEC_H

#include "interface/provider.h"

/* As `connect` in remote.h. */
int mr_docker_exec(const mr_box *box, const char *const *argv, mr_process **out);

#endif
