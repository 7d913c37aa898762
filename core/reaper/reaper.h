/* The reaper: bindings/api/reap.api. */
#ifndef MR_REAPER_REAPER_H
#define MR_REAPER_REAPER_H

#include "sandbox/client.h"

int mr_client_reap(mr_client *client, const moor_reap_options *options, moor_reaping_callback each,
                   void *payload);

#endif
