/* Kubernetes' files and statuses, with no cluster. */
#include <stdlib.h>

#include "io/fd.h"
#include "provider/kubernetes/credentials.h"
#include "provider/kubernetes/pod.h"
#include "provider/kubernetes/yaml_tree.h"
#include "support.h"

static int check_yaml(const char *yaml, const char *json)
{
    const mr_json *tree = NULL;
    MR_TRY(mr_kube_parse(mr_text(yaml), &tree));
    CHECK_TEXT(mr_json_text(tree), mr_json_format(json));
    return 0;
}

TASK_TEST(kubernetes, yaml_reads_as_it_does_for_kubectl)
{
    MR_TRY(check_yaml("\xef\xbb\xbf---\r\n# note\r\na: 1\r\n\r\n---\r\n", "{'a':1}"));
    MR_TRY(check_yaml("{\n\t\"a\": [true, null, \"1\"]\n}", "{'a':[true,null,'1']}"));
    MR_TRY(check_yaml("{\"a\": \"\\ud83d\\ude00\"}", "{'a':'\xf0\x9f\x98\x80'}"));
    MR_TRY(check_yaml("a: [0644, 0x10, yes, 'no', ~, 0.5, 1Gi, !!str 7]",
                      "{'a':[420,16,true,'no',null,'0.5','1Gi','7']}"));
    return check_yaml("a: &a {x: 1, z: 1}\nb: {<<: *a, z: 2}",
                      "{'a':{'x':1,'z':1},'b':{'z':2,'x':1}}");
}

TASK_TEST(kubernetes, bad_yaml_is_refused_by_its_line)
{
    const mr_json *tree = NULL;
    CHECK_FAILS(mr_kube_parse(mr_text("a: 1\nb: @secret"), &tree), MOOR_INVALID, "line 2");
    CHECK(!strstr(mr_failed()->message, "secret"));
    CHECK_FAILS(mr_kube_parse(mr_text("a: 1\n---\nb: 2"), &tree), MOOR_INVALID, "second document");
    CHECK_FAILS(mr_kube_parse(mr_text("words"), &tree), MOOR_INVALID, "mapping");
    CHECK_FAILS(mr_kube_parse(mr_text("a: &a [*a]"), &tree), MOOR_INVALID, "no anchor");

    mr_buf *wide = mr_buf_new(), *deep = mr_buf_new();
    mr_buf_puts(wide, "a: &a [x]\n");
    mr_buf_puts(deep, "a: &a [x]\n");
    for (int i = 0; i < 200; i++) {
        mr_buf_puts(wide, "a: &a [*a, *a]\n");
        mr_buf_puts(deep, "a: &a [*a]\n");
    }
    CHECK_FAILS(mr_kube_parse(mr_buf_bytes(wide), &tree), MOOR_LIMIT, "values");
    CHECK_FAILS(mr_kube_parse(mr_buf_bytes(deep), &tree), MOOR_LIMIT, "nested");
    return 0;
}

static int log_in(const char *cluster, const char *user, mr_kube_credentials *out)
{
    const char *path = mr_format("%s/config", scratch_folder());
    const char *text = mr_format(
        "current-context: 1\n"
        "contexts: [{name: 1, context: {cluster: c, user: u}}]\n"
        "clusters: [{name: c, cluster: {server: 'k.test/', %s}}]\n"
        "users: [{name: u, user: {%s}}]\n",
        cluster, user);
    MR_TRY(mr_write_file(path, mr_text(text), 0600));
    setenv("KUBECONFIG", path, 1);
    mr_kube_context context = {0};
    MR_TRY(mr_kube_context_named(NULL, &context));
    return mr_kube_get_credentials(&context, out);
}

TASK_TEST(kubernetes, a_kubeconfig_that_cannot_be_honoured_says_why)
{
    mr_kube_credentials got = {0};
    MR_TRY(log_in("proxy-url: 'socks5://p.test'", "token: t, as: a", &got));
    CHECK_TEXT(got.server, "https://k.test");
    CHECK_TEXT(got.proxy, "socks5://p.test");
    CHECK_TEXT(mr_join(got.headers, "|"), "Authorization: Bearer t|Impersonate-User: a");

    CHECK_FAILS(log_in("insecure-skip-tls-verify: true", "", &got), MOOR_UNSUPPORTED, "insecure");
    CHECK_FAILS(log_in("certificate-authority-data: '?'", "", &got), MOOR_INVALID, "not base64");
    CHECK_FAILS(log_in("", "auth-provider: {name: gcp}", &got), MOOR_UNSUPPORTED, "auth-provider");
    CHECK_FAILS(log_in("", "tokenFile: lost", &got), MOOR_INVALID, "/lost");
    CHECK_FAILS(log_in("", "exec: {command: ./lost, installHint: Get it}", &got), MOOR_DENIED,
                "not installed. Get it");
    CHECK_FAILS(log_in("", "exec: {command: sh, args: [-c, 'echo Log in >&2; exit 3']}", &got),
                MOOR_DENIED, "exit code 3");
    CHECK_TEXT(mr_failed()->err, "Log in\n");
    CHECK_FAILS(log_in("", "exec: {command: echo, args: [secret]}", &got), MOOR_DENIED,
                "no ExecCredential");
    mr_kube_context context = {0};
    CHECK_FAILS(mr_kube_context_named("other", &context), MOOR_INVALID, "(known: 1)");
    return 0;
}

static int check_stage(const char *yaml, mr_pod_stage stage, const char *expected)
{
    const mr_json *pod = NULL;
    const char *why = NULL;
    MR_TRY(mr_kube_parse(mr_text(yaml), &pod));
    CHECK(mr_pod_judge(pod, "s", &why) == stage);
    CHECK_TEXT(why, expected);
    return 0;
}

TASK_TEST(kubernetes, a_pod_is_judged_in_the_words_of_kubernetes)
{
    MR_TRY(check_stage("status: {phase: Failed, reason: Evicted, message: low on disk}",
                       MR_POD_ENDED, "Evicted: low on disk"));
    MR_TRY(
        check_stage("status: {phase: Running, containerStatuses: [{name: s, state: "
                    "{terminated: {exitCode: 137, reason: OOMKilled}}}]}",
                    MR_POD_ENDED, "its container s ended with exit code 137 (OOMKilled)"));
    MR_TRY(
        check_stage("status: {containerStatuses: [{name: s, state: "
                    "{waiting: {reason: ErrImagePull, message: denied}}}]}",
                    MR_POD_STUCK, "ErrImagePull: denied"));
    MR_TRY(
        check_stage("status: {containerStatuses: [{name: s, state: "
                    "{waiting: {reason: ErrImagePull, message: 429 Too Many Requests}}}]}",
                    MR_POD_STARTING, "ErrImagePull: 429 Too Many Requests"));
    return check_stage(
        "status: {containerStatuses: [{name: s, state: "
        "{waiting: {reason: ErrImagePull, message: pull QPS exceeded}}}]}",
        MR_POD_STARTING, "ErrImagePull: pull QPS exceeded");
}

TASK_TEST(kubernetes, autoscalers_are_told_to_leave_a_pod_alone)
{
    mr_pod_manifest pod;
    MR_TRY(mr_pod_plan(&(mr_box_order){&(moor_sandbox_spec){.id = "a"}, "owner"}, 1000, &pod));
    CHECK(strstr(pod.json, "\"karpenter.sh/do-not-disrupt\":\"true\""));
    CHECK(strstr(pod.json, "/safe-to-evict\":\"false\"") && strstr(pod.json, MR_POD_EXPIRES));
    return 0;
}
