/* A sandbox's pod: what is asked for, and what Kubernetes says of it. */
#ifndef MR_PROVIDER_KUBERNETES_POD_H
#define MR_PROVIDER_KUBERNETES_POD_H

#include "base/json.h"
#include "interface/provider.h"

#define MR_POD_PREFIX "moorage-"
#define MR_POD_OWNER "moorage/owner"     /* a label */
#define MR_POD_EXPIRES "moorage/expires" /* an annotation: seconds since 1970 */

/* Within its namespace. */
const char *mr_pod_path(const mr_box *box);

typedef struct {
    const char *json;
    const char *container; /* the one that commands run in */
} mr_pod_manifest;

/* `expires` is as mr_wall_time(), or 0. */
int mr_pod_plan(const mr_box_order *order, int64_t expires, mr_pod_manifest *out);

/* The value of MR_POD_EXPIRES for a time, and the time that a pod has there, or 0. */
const char *mr_pod_expiry_text(int64_t expires);
int64_t mr_pod_expiry(const mr_json *pod);

typedef enum { MR_POD_STARTING, MR_POD_RUNNING, MR_POD_STUCK, MR_POD_ENDED } mr_pod_stage;

/* `*why` is in Kubernetes' own words, unless it is running. No pod counts as a deleted one. */
mr_pod_stage mr_pod_judge(const mr_json *pod, const char *container, const char **why);

/* "REASON: MESSAGE", of a status, a condition or an event; NULL if it has neither. */
const char *mr_pod_reason(const mr_json *object);

#endif
