/* Requests to the API server of a site, within its namespace. */
#ifndef MR_PROVIDER_KUBERNETES_SERVER_H
#define MR_PROVIDER_KUBERNETES_SERVER_H

#include "base/json.h"
#include "net/websocket.h"

/* The credentials that a client has for each site. It belongs to the current scope. */
typedef struct mr_kube_logins mr_kube_logins;
mr_kube_logins *mr_kube_logins_new(void);

typedef struct {
    const char *site;
    const char *method; /* default: GET */
    const char *path;   /* such as "pods?limit=1" */
    const char *header; /* one more, or NULL */
    const char *body;   /* sending it twice must be harmless */
} mr_kube_request;

/*
 * Credentials that are refused are renewed once. MOOR_NOT_FOUND is only ever Kubernetes' word for
 * an object that does not exist. `reply` may be NULL.
 */
int mr_kube_call(mr_kube_logins *logins, const mr_kube_request *request, const mr_json **reply);

/* The same for a request that upgrades its connection. */
int mr_kube_upgrade(mr_kube_logins *logins, const mr_kube_request *request, const char *protocol,
                    mr_websocket **out);

#endif
