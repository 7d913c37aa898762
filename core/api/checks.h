/* Checks that users run: of the machine, and of a store or provider. */
#ifndef MR_API_CHECKS_H
#define MR_API_CHECKS_H

#include "sandbox/host.h"

int mr_client_doctor(mr_host *host, moor_check_callback each, void *payload);
int mr_client_check_store(mr_host *host, moor_check_callback each, void *payload);
int mr_client_check_provider(mr_host *host, const char *name,
                             const moor_client_check_provider_options *options,
                             moor_check_callback each, void *payload);

#endif
