/* Requests to the API server of a site, within its namespace. */
#ifndef MR_PROVIDER_KUBERNETES_SERVER_H
#define MR_PROVIDER_KUBERNETES_SERVER_H

#include "base/json.h"
#include "net/websocket.h"
#include "provider/remote/remote.h"

/* A provider for the current scope, which keeps the credentials for each of its sites. */
mr_provider *mr_kube_new(const mr_remote *methods);

typedef struct {
    const char *method; /* default: GET */
    const char *path;   /* such as "pods?limit=1"; default: the box's pod */
    const char *header; /* one more, or NULL */
    const char *body;   /* sending it twice must be harmless */
} mr_kube_request;

/*
 * Credentials that are refused are renewed once. MOOR_NOT_FOUND is only ever Kubernetes' word for
 * an object that does not exist. `reply` may be NULL.
 */
int mr_kube_call(const mr_box *box, mr_kube_request request, const mr_json **reply);

/* The same for a request that upgrades its connection. */
int mr_kube_upgrade(const mr_box *box, const char *path, const char *protocol, mr_websocket **out);

/* exec.c: as `connect` and `caught_up` in remote.h, but the first fails as the API server does. */
int mr_kube_exec(const mr_box *box, const char *const *argv, mr_process **out);
void mr_kube_caught_up(mr_process *connection);

#endif
