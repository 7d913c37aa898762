/* Finding a cluster, and the host's credentials for it. */
#ifndef MR_PROVIDER_KUBERNETES_KUBECONFIG_H
#define MR_PROVIDER_KUBERNETES_KUBECONFIG_H

#include "base/type.h"

/* Where pods are. It is stored, and only ever picks among the clusters that a host knows. */
typedef struct {
    const char *server;
    const char *namespace;
    const char *context;   /* NULL if the host was in the cluster */
    const char *authority; /* a digest of the cluster's CA */
} mr_kube_site;

extern const mr_type mr_kube_site_type;

/* A context of a kubeconfig. A pod's service account is made to look like one. */
typedef struct {
    mr_kube_site site;
    const char *ca;                       /* PEM, or NULL for the system's */
    const mr_json *cluster, *user;        /* the second may be NULL */
    const char *cluster_file, *user_file; /* which their paths are relative to */
} mr_kube_context;

/* The context of that name. For NULL: the current one, or else the pod's own service account. */
int mr_kube_context_named(const char *name, mr_kube_context *out);

/* A context for the cluster of a site, which this host may know by another name. */
int mr_kube_context_for(const mr_kube_site *site, mr_kube_context *out);

/* A path in a kubeconfig, as the host can open it. */
const char *mr_kube_path(const char *file, const char *path);

/* A small file's text. */
int mr_kube_read_text(const char *path, const char **out);

/* What an entry has in NAME-data, or else in the file that NAME gives; or NULL. */
int mr_kube_read_pem(const mr_json *entry, const char *file, const char *name, const char **out);

#endif
