/* A command that runs detached in a polled provider's sandbox, with files for its streams. */
#ifndef MR_PROVIDER_REMOTE_POLLED_H
#define MR_PROVIDER_REMOTE_POLLED_H

#include "interface/provider.h"

int mr_polled_process_start(const mr_box *box, const mr_command *command, mr_process **out);

/* A process that has ended with 0, and wrote nothing. */
mr_process *mr_polled_process_ended(void);

#endif
