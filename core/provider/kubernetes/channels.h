/* A command in a pod, over the channels of `exec`. */
#ifndef MR_PROVIDER_KUBERNETES_CHANNELS_H
#define MR_PROVIDER_KUBERNETES_CHANNELS_H

#include "interface/provider.h"
#include "provider/kubernetes/server.h"

/* As `connect` in remote.h, but fails as the API server does. */
int mr_kube_exec(mr_kube_logins *logins, const mr_box *box, const char *const *argv,
                 mr_process **out);

/* As `caught_up` there. */
void mr_kube_caught_up(mr_process *connection);

#endif
