/* A pod for each sandbox, through the API server. */
#include <stdlib.h>

#include "base/versioned_json.h"
#include "io/retry.h"
#include "provider/kubernetes/kubeconfig.h"
#include "provider/kubernetes/pod.h"
#include "provider/kubernetes/server.h"
#include "provider/kubernetes/yaml_tree.h"
#include "provider/providers.h"
#include "provider/remote/resident.h"

enum { DEFAULT_START_SECONDS = 600, LONGEST_START_SECONDS = 86400 };
enum { FIRST_POD_LOOK_MS = 100, SLOWEST_POD_LOOK_MS = 2000, CREATE_POD_TRIES = 5 };
enum { EXTEND_POD_TRIES = 100 }; /* each conflict is a change that somebody else made */

/* `*pod` is NULL if there is none. */
static int get_pod(const mr_box *box, const mr_json **pod)
{
    *pod = NULL;
    int code = mr_kube_call(box, (mr_kube_request){0}, pod);
    return code == MOOR_NOT_FOUND ? 0 : code;
}

static int kubernetes_locate(mr_provider *provider, const char *const *options, const char **site)
{
    MR_TRY(mr_check_provider_options(provider, options,
                                     MOOR_LIST("context", "namespace", "runtime_class", "labels",
                                               "pod_template", "start_timeout")));
    mr_kube_context context = {0};
    MR_TRY(mr_kube_context_named(mr_map_get(options, "context"), &context));
    if (mr_map_get(options, "namespace"))
        context.site.namespace = mr_map_get(options, "namespace");
    const char *name = context.site.namespace;
    if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return mr_fail(MOOR_INVALID, "\"%.100s\" is not the name of a namespace", name);
    *site = mr_encode_stored(&mr_kube_site_type, &context.site);
    return 0;
}

static int read_start_timeout(const moor_sandbox_spec *spec, int64_t *seconds)
{
    const char *text = mr_map_get(spec->options, "start_timeout");
    char *end = NULL;
    *seconds = text ? strtoll(text, &end, 10) : DEFAULT_START_SECONDS;
    if ((end && *end) || *seconds < 1 || *seconds > LONGEST_START_SECONDS)
        return mr_fail(MOOR_INVALID, "provider_options: start_timeout: must be 1 to %d seconds",
                       LONGEST_START_SECONDS);
    return 0;
}

/* A conflict is with an earlier try whose reply was lost, or over the namespace's quota. */
static int post_pod(const mr_box *box, const char *manifest)
{
    mr_kube_request request = {.method = "POST",
                               .path = "pods?fieldValidation=Strict",
                               .header = "Content-Type: application/json",
                               .body = manifest};
    for (int tries = 1;; tries++) {
        MR_SCOPE;
        const mr_json *pod = NULL;
        int code = mr_kube_call(box, request, NULL);
        if (code != MOOR_CONFLICT || tries == CREATE_POD_TRIES)
            return code;
        MR_TRY(get_pod(box, &pod));
        if (pod)
            return 0;
    }
}

/* Only an event says that a volume cannot be mounted, or that a runtime is missing. */
static const char *last_warning(const mr_box *box)
{
    const mr_json *events = NULL;
    const char *selector =
        mr_format("type=Warning,involvedObject.name=" MR_POD_PREFIX "%s", box->id);
    const char *path = mr_format("events?fieldSelector=%s", mr_url_escape(selector));
    const char *warning = NULL;
    if (!mr_kube_call(box, (mr_kube_request){.path = path}, &events))
        MR_JSON_EACH (event, mr_json_get(events, "items"))
            warning = mr_pod_reason(event);
    return warning;
}

static int await_pod(const mr_box *box, const char *container, int64_t seconds,
                     const mr_progress *progress)
{
    mr_buf *last = mr_buf_new();
    for (int64_t began = mr_now();;) {
        MR_SCOPE;
        const mr_json *pod = NULL;
        const char *why = "the API server does not answer";
        mr_retry retry = mr_retry_begin();
        int code = get_pod(box, &pod);
        MR_TRY(code == MOOR_UNAVAILABLE ? mr_retry_after(&retry, 0) : code);
        mr_pod_stage stage = code ? MR_POD_STARTING : mr_pod_judge(pod, container, &why);
        if (stage == MR_POD_RUNNING)
            return 0;
        if (stage != MR_POD_STARTING)
            return mr_fail(stage == MR_POD_STUCK ? MOOR_INVALID : MOOR_UNAVAILABLE,
                           "the pod cannot start: %s", why);
        int64_t waited = mr_now() - began;
        if (waited > seconds * 1000) {
            const char *warning = last_warning(box);
            return mr_fail(MOOR_UNAVAILABLE, "the pod did not start in %d s: %s", (int)seconds,
                           warning ? warning : why);
        }
        if (!mr_equal(why, last->data))
            MR_TRY(mr_report(progress, "pod", mr_format("waiting for the pod: %s", why)));
        mr_buf_set(last, mr_text(why));
        MR_TRY(mr_sleep(MR_MIN(FIRST_POD_LOOK_MS + waited / 10, SLOWEST_POD_LOOK_MS)));
    }
}

/* With a `version`, MOOR_CONFLICT if the pod has changed since that. */
static int set_expiry(const mr_box *box, int64_t expires, const char *version)
{
    const char *condition = version ? mr_json_format("'resourceVersion':%s,", version) : "";
    const char *annotations =
        mr_json_format("{%s:%s}", MR_POD_EXPIRES, mr_pod_expiry_text(expires));
    mr_kube_request request = {
        .method = "PATCH",
        .header = "Content-Type: application/merge-patch+json",
        .body = mr_format("{\"metadata\":{%s\"annotations\":%s}}", condition, annotations)};
    return mr_kube_call(box, request, NULL);
}

static int kubernetes_create(const mr_box *box, const mr_box_order *order,
                             moor_sandbox_layout *layout)
{
    const moor_sandbox_spec *spec = order->spec;
    if (mr_length(spec->mounts))
        return mr_fail(MOOR_UNSUPPORTED,
                       "mounts: a pod cannot see the host's files. Use copy, or "
                       "put a volume in the pod_template");
    if (spec->network == MOOR_NETWORK_NONE)
        return mr_fail(MOOR_UNSUPPORTED,
                       "network: only the cluster's network plug-in can cut a pod off, and nothing "
                       "shows whether it does. Give the namespace a NetworkPolicy");
    int64_t seconds = 0, ttl = (int64_t)(spec->ttl * 1000);
    MR_TRY(read_start_timeout(spec, &seconds));

    /* The wait for a node and an image is not taken out of its time to live. */
    mr_pod_manifest manifest = {0};
    MR_TRY(mr_pod_plan(order, ttl ? mr_wall_time() + seconds * 1000 + ttl : 0, &manifest));
    MR_TRY(post_pod(box, manifest.json));
    MR_TRY(await_pod(box, manifest.container, seconds, &order->progress));
    layout->reference = manifest.container;
    layout->network = spec->network;
    MR_TRY(mr_remote_prepare(box, NULL, layout));
    return ttl ? set_expiry(box, mr_wall_time() + ttl, NULL) : 0;
}

/* With no grace the pod takes no more commands from now on, and the kubelet kills it. */
static int kubernetes_destroy(const mr_box *box)
{
    MR_SCOPE;
    mr_resident_close(box);
    const char *path = mr_format("%s?gracePeriodSeconds=0", mr_pod_path(box));
    int code = mr_kube_call(box, (mr_kube_request){.method = "DELETE", .path = path}, NULL);
    return code == MOOR_NOT_FOUND ? 0 : code;
}

/* MOOR_NOT_FOUND, saying why, if it has ended. */
static int get_living_pod(const mr_box *box, const mr_json **pod)
{
    const char *why = NULL;
    MR_TRY(get_pod(box, pod));
    if (mr_pod_judge(*pod, box->layout->reference, &why) == MR_POD_ENDED)
        return mr_fail(MOOR_NOT_FOUND, "the pod " MR_POD_PREFIX "%s is gone: %s", box->id, why);
    return 0;
}

static int kubernetes_status(const mr_box *box, mr_box_state *state)
{
    mr_arena **result_scope = mr_scope_here();
    MR_SCOPE;
    const mr_json *pod = NULL;
    int code = get_living_pod(box, &pod);
    if (code && code != MOOR_NOT_FOUND)
        return code;
    state->status = code ? MOOR_SANDBOX_STATUS_GONE : MOOR_SANDBOX_STATUS_RUNNING;
    state->expires = mr_pod_expiry(pod);
    MR_WITHIN(result_scope);
    state->why_gone = code ? mr_strdup(mr_failed()->message) : NULL;
    return 0;
}

static int kubernetes_extend(const mr_box *box, int64_t expires)
{
    for (int tries = 1;; tries++) {
        MR_SCOPE;
        const mr_json *pod = NULL;
        MR_TRY(get_living_pod(box, &pod));
        if (mr_pod_expiry(pod) >= expires)
            return 0;
        int code = set_expiry(box, expires, mr_kube_text(pod, "metadata.resourceVersion"));
        if (code != MOOR_CONFLICT || tries == EXTEND_POD_TRIES)
            return code;
    }
}

/* The API server has many ways to say that there is nothing to run a command in. */
static int kubernetes_connect(const mr_box *box, const char *const *argv, mr_process **out)
{
    int code = mr_kube_exec(box, argv, out);
    if (code != MOOR_NOT_FOUND && code != MOOR_INVALID && code != MOOR_UNAVAILABLE)
        return code;
    MR_SCOPE;
    const char *refusal = mr_strdup(mr_failed()->message);
    const mr_json *pod = NULL;
    MR_TRY(get_living_pod(box, &pod));
    return mr_fail(MOOR_UNAVAILABLE, "%s", refusal);
}

static int kubernetes_list(mr_provider *provider, const char *site, const char *owner,
                           mr_box_visitor visit, void *arg)
{
    const mr_box at = {provider, .site = site};
    const char *selector = mr_url_escape(mr_format(MR_POD_OWNER "=%s", owner));
    mr_buf *cursor = mr_buf_new();
    do {
        MR_SCOPE;
        const mr_json *page = NULL;
        mr_kube_request request = {
            .path = mr_format("pods?limit=500&labelSelector=%s&continue=%s", selector,
                              mr_url_escape(cursor->data)),
            .header = "Accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"};
        MR_TRY(mr_kube_call(&at, request, &page));
        MR_JSON_EACH (pod, mr_json_get(page, "items")) {
            MR_SCOPE;
            const char *id = mr_after(mr_kube_text(pod, "metadata.name"), MR_POD_PREFIX);
            if (id)
                MR_TRY(
                    visit(&(mr_box){provider, id, MR_NEW(moor_sandbox_layout), .site = site}, arg));
        }
        mr_buf_set(cursor, mr_text(mr_kube_text(page, "metadata.continue")));
    } while (cursor->size);
    return 0;
}

static const char *const kubernetes_lasting_options[] = {"runtime_class", "labels", "pod_template",
                                                         "start_timeout", NULL};

mr_provider *mr_kubernetes_provider(void)
{
    static const mr_provider methods = {
        .name = "kubernetes",
        .locate = kubernetes_locate,
        .lasting_options = kubernetes_lasting_options,
        .create = kubernetes_create,
        .destroy = kubernetes_destroy,
        .list = kubernetes_list,
        .status = kubernetes_status,
        .extend = kubernetes_extend,
        .honours = MR_HONOURS_IMAGE | MR_HONOURS_TTL | MR_HONOURS_MEMORY | MR_HONOURS_CPUS,
        .has_containers = true,
    };
    return mr_kube_new(&(mr_remote){methods, kubernetes_connect, mr_kube_caught_up});
}
