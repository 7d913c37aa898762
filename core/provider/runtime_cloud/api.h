/* Version 2 of Runtime Cloud's API, for a sandbox that exists. The site is its URL. */
#ifndef MR_PROVIDER_RUNTIME_CLOUD_API_H
#define MR_PROVIDER_RUNTIME_CLOUD_API_H

#include "interface/network.h"
#include "provider/cloud/cloud.h"

extern const mr_paging mr_runtime_paging;
extern const mr_exec_route mr_runtime_commands;

/* A request with a new idempotency key, which makes it safe to repeat. */
mr_service_request mr_runtime_change(const char *path, const char *json);

/* "/v2/sandboxes/ID" and then `rest`. */
const char *mr_runtime_path(const mr_box *box, const char *rest);

/* Waits for it to stop starting. */
int mr_runtime_await(const mr_box *box);

/* As in mr_provider. */
int mr_runtime_status(const mr_box *box, mr_box_state *state);
int mr_runtime_pause(const mr_box *box);
int mr_runtime_resume(const mr_box *box);
int mr_runtime_extend(const mr_box *box, int64_t expires);
int mr_runtime_touch(const mr_box *box);

/* network.c */

extern const mr_port_methods mr_runtime_ports;
extern const mr_filter_methods mr_runtime_filter;

int mr_runtime_set_rules(const mr_box *box, const char *json);

#endif
