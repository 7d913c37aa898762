#include "provider/kubernetes/pod.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/json_write.h"
#include "guest/script.h"
#include "net/http.h"
#include "provider/kubernetes/yaml_tree.h"

#define DEFAULT_POD_IMAGE "docker.io/library/node:22"

/*
 * The first process. A shell reaps every orphan while it waits, and since this one handles no
 * signal, nothing in the sandbox can kill it.
 */
static const char lasting_init[] = "while :; do sleep 86400; done";

/* An autoscaler would otherwise evict it, files and all, to free its node. */
static const char pod_defaults[] =
    "{'metadata':{'annotations':{'karpenter.sh/do-not-disrupt':'true',"
    "'cluster-autoscaler.kubernetes.io/safe-to-evict':'false'}},"
    "'spec':{'automountServiceAccountToken':false,'enableServiceLinks':false,"
    "'terminationGracePeriodSeconds':1,"
    "'securityContext':{'seccompProfile':{'type':'RuntimeDefault'}}}}";

static const char container_defaults[] =
    "{'name':'sandbox','image':'" DEFAULT_POD_IMAGE
    "',"
    "'securityContext':{'allowPrivilegeEscalation':false,'capabilities':{'drop':['NET_RAW']}}}";

/* For text that mr_json_format() made, which always parses. */
static const mr_json *tree_of(const char *json)
{
    const mr_json *tree = NULL;
    mr_json_parse(mr_text(json), &tree);
    return tree;
}

#define LAY_ON(base, ...) mr_kube_merge(base, tree_of(mr_json_format(__VA_ARGS__)))

const char *mr_pod_path(const mr_box *box)
{
    return mr_format("pods/" MR_POD_PREFIX "%s", mr_url_escape(box->id));
}

const char *mr_pod_expiry_text(int64_t expires)
{
    return mr_format("%" PRId64, (expires + 999) / 1000);
}

int64_t mr_pod_expiry(const mr_json *pod)
{
    const char *text = mr_kube_text(pod, "metadata.annotations." MR_POD_EXPIRES);
    int64_t seconds = text ? strtoll(text, NULL, 10) : 0;
    return seconds > 0 ? MR_MIN(seconds, MR_NEVER / 1000) * 1000 : 0;
}

static const mr_json *find_named(const mr_json *items, const char *name)
{
    MR_JSON_EACH (item, items)
        if (mr_equal(mr_kube_text(item, "name"), name))
            return item;
    return NULL;
}

static const mr_json *sandbox_container(const mr_json *pod)
{
    const mr_json *containers = mr_json_at(pod, "spec.containers");
    const mr_json *named = find_named(containers, "sandbox");
    return named ? named : mr_json_first(containers);
}

static int read_template(const char *path, const mr_json **out)
{
    MR_TRY(mr_kube_read(path, out));
    const char *kind = mr_kube_text(*out, "kind");
    const mr_json *containers = mr_json_at(*out, "spec.containers");
    const mr_json *container = sandbox_container(*out);
    if ((kind && !mr_equal(kind, "Pod")) || !mr_json_is(mr_json_get(*out, "spec"), MR_JSON_OBJECT))
        return mr_fail(MOOR_INVALID, "%s: must be a Pod, with a spec", path);
    if (containers &&
        (containers->kind != MR_JSON_ARRAY || (container && container->kind != MR_JSON_OBJECT)))
        return mr_fail(MOOR_INVALID, "%s: spec.containers must be a list of containers", path);
    if (mr_json_get(container, "command") || mr_json_get(container, "args"))
        return mr_fail(MOOR_INVALID,
                       "%s: the sandbox's container cannot have a command or args, since Moorage "
                       "gives it its own",
                       path);
    return 0;
}

static int add_labels(const mr_json **pod, const char *labels)
{
    MR_EACH (const char, piece, mr_items(mr_split(mr_text(labels), ','))) {
        const char *label = mr_trim(mr_text(piece)), *equals = strchr(label, '=');
        if (!equals)
            return mr_fail(MOOR_INVALID, "provider_options: labels: \"%.100s\" is not NAME=value",
                           label);
        *pod = LAY_ON(*pod, "{'metadata':{'labels':{%s:%s}}}", mr_map_name(label), equals + 1);
    }
    return 0;
}

static const mr_json *plan_container(const moor_sandbox_spec *spec, const mr_json *given)
{
    const mr_json *container = mr_kube_merge(tree_of(mr_json_format(container_defaults)), given);
    mr_script init = {.text = spec->ttl ? mr_sh_kubernetes_expiring : lasting_init,
                      .args = MOOR_LIST("/run/moorage/expires")};
    container = LAY_ON(container, "{'image':%s,'command':%j}", spec->image,
                       mr_json_strings(mr_script_argv(&init)));
    if (spec->memory)
        container = LAY_ON(container, "{'resources':{'limits':{'memory':'%d'}}}", spec->memory);
    if (spec->cpus)
        container = LAY_ON(container, "{'resources':{'limits':{'cpu':'%dm'}}}",
                           (int64_t)(spec->cpus * 1000 + 0.5));
    if (spec->ttl)
        container = LAY_ON(container,
                           "{'volumeMounts':[{'name':'moorage','readOnly':true,"
                           "'mountPath':'/run/moorage'}]}");
    return container;
}

/* The sandbox's comes first, which makes it kubectl's default too. */
static const mr_json *with_container(const mr_json *pod, const mr_json *given,
                                     const mr_json *container)
{
    mr_list *containers = mr_list_new();
    mr_list_add(containers, mr_json_text(container));
    MR_JSON_EACH (other, mr_json_at(pod, "spec.containers"))
        if (other != given)
            mr_list_add(containers, mr_json_text(other));
    const mr_json *list = tree_of(mr_json_array(containers));
    return mr_kube_with(pod, "spec", mr_kube_with(mr_json_get(pod, "spec"), "containers", list));
}

int mr_pod_plan(const mr_box_order *order, int64_t expires, mr_pod_manifest *out)
{
    const moor_sandbox_spec *spec = order->spec;
    const char *path = mr_map_get(spec->options, "pod_template");
    const mr_json *pod = NULL;
    if (path && read_template(path, &pod))
        return mr_explain("provider_options: pod_template");
    const mr_json *given = sandbox_container(pod), *container = plan_container(spec, given);
    pod =
        mr_kube_merge(tree_of(mr_json_format(pod_defaults)), with_container(pod, given, container));
    MR_TRY(add_labels(&pod, mr_map_get(spec->options, "labels")));
    pod = LAY_ON(pod,
                 "{'apiVersion':'v1','kind':'Pod','metadata':{'name':%s,'labels':{"
                 "'app.kubernetes.io/managed-by':'moorage','" MR_POD_OWNER
                 "':%s}},"
                 "'spec':{'restartPolicy':'Never','runtimeClassName':%s}}",
                 mr_format(MR_POD_PREFIX "%s", spec->id), order->owner,
                 mr_map_get(spec->options, "runtime_class"));
    if (expires)
        pod = LAY_ON(pod,
                     "{'metadata':{'annotations':{'" MR_POD_EXPIRES
                     "':%s}},'spec':{'volumes':[{"
                     "'name':'moorage','downwardAPI':{'items':[{'path':'expires',"
                     "'fieldRef':{'fieldPath':%s}}]}}]}}",
                     mr_pod_expiry_text(expires), "metadata.annotations['" MR_POD_EXPIRES "']");
    *out = (mr_pod_manifest){mr_json_text(pod), mr_kube_text(container, "name")};
    return 0;
}

const char *mr_pod_reason(const mr_json *object)
{
    const char *reason = mr_kube_text(object, "reason"), *message = mr_kube_text(object, "message");
    if (reason && message)
        return mr_format("%s: %s", reason, message);
    return reason ? reason : message;
}

static const char *describe_exit(const mr_json *status)
{
    const mr_json *end = mr_json_at(status, "state.terminated");
    const char *reason = mr_pod_reason(end);
    if (!end)
        return NULL;
    return mr_format("its container %s ended with exit code %d (%s)", mr_kube_text(status, "name"),
                     (int)mr_json_int(mr_json_get(end, "exitCode")), reason ? reason : "no reason");
}

/* NULL if it has not. */
static const char *why_pod_ended(const mr_json *pod, const mr_json *sandbox)
{
    const mr_json *status = mr_json_get(pod, "status");
    const char *phase = mr_kube_text(status, "phase");
    int64_t expires = mr_pod_expiry(pod);
    if (expires && expires <= mr_wall_time())
        return "its time to live ran out";
    if (!pod || mr_json_at(pod, "metadata.deletionTimestamp")) {
        MR_JSON_EACH (condition, mr_json_get(status, "conditions"))
            if (mr_equal(mr_kube_text(condition, "type"), "DisruptionTarget") &&
                mr_pod_reason(condition))
                return mr_format("it was deleted (%s)", mr_pod_reason(condition));
        return "it was deleted";
    }
    if (!mr_equal(phase, "Failed") && !mr_equal(phase, "Succeeded"))
        return describe_exit(sandbox);
    if (mr_pod_reason(status))
        return mr_pod_reason(status);
    MR_JSON_EACH (other, mr_json_get(status, "initContainerStatuses"))
        if (mr_json_int(mr_json_at(other, "state.terminated.exitCode")))
            return describe_exit(other);
    return describe_exit(sandbox) ? describe_exit(sandbox) : phase;
}

/* The kubelet gives only the registry's or the runtime's own words. */
static bool will_pass(const char *message)
{
    MR_EACH (const char, words,
             MOOR_LIST("pull QPS exceeded", "Too Many Requests", "toomanyrequests",
                       "Internal Server Error", "Bad Gateway", "Service Unavailable",
                       "Gateway Timeout", "i/o timeout", "handshake timeout", "connection reset",
                       "unexpected EOF"))
        if (strcasestr(message, words))
            return true;
    return false;
}

/* The kubelet would try these again for ever, though they need a person. */
static bool is_stuck(const mr_json *waiting)
{
    const char *reason = mr_kube_text(waiting, "reason");
    const char *message = mr_kube_text(waiting, "message");
    if (message && will_pass(message))
        return false;
    return mr_contains(MOOR_LIST("ErrImagePull", "ErrImageNeverPull", "InvalidImageName",
                                 "CreateContainerConfigError", "CreateContainerError",
                                 "RunContainerError"),
                       reason) ||
           (mr_equal(reason, "ImagePullBackOff") && message && strstr(message, "ErrImagePull"));
}

mr_pod_stage mr_pod_judge(const mr_json *pod, const char *container, const char **why)
{
    const mr_json *status = mr_json_get(pod, "status");
    const mr_json *sandbox = find_named(mr_json_get(status, "containerStatuses"), container);
    if ((*why = why_pod_ended(pod, sandbox)))
        return MR_POD_ENDED;
    if (mr_json_at(sandbox, "state.running"))
        return MR_POD_RUNNING;
    MR_EACH (const char, list, MOOR_LIST("initContainerStatuses", "containerStatuses"))
        MR_JSON_EACH (other, mr_json_get(status, list))
            if (is_stuck(mr_json_at(other, "state.waiting"))) {
                *why = mr_pod_reason(mr_json_at(other, "state.waiting"));
                return MR_POD_STUCK;
            }
    *why = mr_pod_reason(mr_json_at(sandbox, "state.waiting"));
    MR_JSON_EACH (condition, mr_json_get(status, "conditions"))
        if (!*why && mr_equal(mr_kube_text(condition, "status"), "False"))
            *why = mr_pod_reason(condition);
    *why = *why ? *why : "Pending";
    return MR_POD_STARTING;
}
