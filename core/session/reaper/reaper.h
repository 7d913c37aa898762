/* The reaper: bindings/api/reap.api. */
#ifndef MR_SESSION_REAPER_REAPER_H
#define MR_SESSION_REAPER_REAPER_H

#include "sandbox/host.h"

int mr_client_reap(mr_host *host, const moor_reap_options *options, moor_reaping_callback each,
                   void *payload);

#endif
