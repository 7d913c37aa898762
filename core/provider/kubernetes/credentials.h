/* What it takes to talk to an API server. */
#ifndef MR_PROVIDER_KUBERNETES_CREDENTIALS_H
#define MR_PROVIDER_KUBERNETES_CREDENTIALS_H

#include "provider/kubernetes/kubeconfig.h"

typedef struct {
    const char *server, *proxy;
    const char *ca, *certificate, *key; /* PEM, or NULL */
    const char *const *headers;
    int64_t expires; /* as mr_wall_time(): when to get them afresh */
} mr_kube_credentials;

extern const mr_type mr_kube_credentials_type;

/* Reads the files that the context names, and runs its plug-in. */
int mr_kube_get_credentials(const mr_kube_context *context, mr_kube_credentials *out);

#endif
