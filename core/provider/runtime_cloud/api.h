/* Version 2 of Runtime Cloud's API, for a sandbox that exists. The site is its URL. */
#ifndef MR_PROVIDER_RUNTIME_CLOUD_API_H
#define MR_PROVIDER_RUNTIME_CLOUD_API_H

#include "interface/network.h"
#include "provider/cloud/cloud.h"

/* `reply` may be NULL. */
int mr_runtime_call(const mr_box *box, const mr_service_request *request, const mr_json **reply);
int mr_runtime_each(const mr_box *box, const char *path,
                    int (*visit)(const mr_json *item, void *arg), void *arg);

/* A request with a new idempotency key, which makes it safe to repeat. */
mr_service_request mr_runtime_change(const char *path, const char *json);

/* One that is missing is no error. */
int mr_runtime_delete(const mr_box *box, const char *collection, const char *id);

/* "/v2/sandboxes/ID" and then `rest`. */
const char *mr_runtime_path(const mr_box *box, const char *rest);

/* Waits for it to stop starting. */
int mr_runtime_await(const mr_box *box);

/* As in mr_provider and mr_remote. */
int mr_runtime_status(const mr_box *box, mr_box_state *state);
int mr_runtime_pause(const mr_box *box);
int mr_runtime_resume(const mr_box *box);
int mr_runtime_extend(const mr_box *box, int64_t expires);
int mr_runtime_touch(const mr_box *box);
int mr_runtime_run(const mr_box *box, const char *const *argv, mr_bytes input,
                   moor_exec_result *result);

/* network.c */

extern const mr_port_methods mr_runtime_ports;
extern const mr_filter_methods mr_runtime_filter;

int mr_runtime_set_rules(const mr_box *box, const char *json);

#endif
