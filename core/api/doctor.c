/* Whether this machine can run sandboxes and agents. Each check does the real thing. */
#include <fcntl.h>
#include <unistd.h>

#include "api/checks/checks.h"
#include "io/child.h"
#include "io/fd.h"
#include "provider/native/cgroup.h"
#include "provider/native/layers.h"
#include "session/agents/install.h"

static int examine_home(mr_client *client, const char **found)
{
    *found = client->home;
    MR_TRY(mr_make_folders(client->home));
    if (faccessat(AT_FDCWD, client->home, R_OK | W_OK | X_OK, AT_EACCESS) < 0)
        return mr_fail_errno("set MOORAGE_HOME to a folder of yours; cannot write to %s",
                             client->home);
    return 0;
}

static int examine_store(mr_client *client, const char **found)
{
    *found = "it can be read";
    moor_record record = {0};
    return mr_store_get(client->store, mr_sandbox_kind.name, "doctor", &record);
}

static int examine_bubblewrap(mr_client *client, const char **found)
{
    *found = "a sandbox was created and destroyed";
    moor_sandbox sandbox = {0};
    MR_TRY(mr_client_create_sandbox(
        client, MOOR_INIT(moor_sandbox_options, .provider = "bubblewrap"), &sandbox));
    return mr_sandbox_destroy(client, &sandbox);
}

static int examine_layers(mr_client *client, const char **found)
{
    *found = "overlayfs, so sandboxes share the files that they start with";
    int code = mr_overlays_check(client->home);
    if (code == MOOR_UNSUPPORTED)
        *found = mr_format("plain copies, so each sandbox has files of its own (%s)",
                           mr_failed()->message);
    return code == MOOR_UNSUPPORTED ? 0 : code;
}

static int ask_version(const char *program, const char **version)
{
    moor_exec_result result;
    MR_TRY(mr_child_run(MOOR_LIST(program, "--version"), NULL, &result));
    *version = mr_trim((mr_bytes){result.out, result.out_size});
    return mr_expect_success(&result, program);
}

static int examine_git(mr_client *client, const char **found)
{
    (void)client;
    if (!mr_which("git"))
        return mr_fail(MOOR_UNAVAILABLE,
                       "copies and diffs need git, which is not on PATH; on "
                       "Debian or Ubuntu, run `sudo apt-get install git`");
    return ask_version("git", found);
}

static int examine_node(mr_client *client, const char **found)
{
    return mr_runtime_check(client, found);
}

static int ask_for_scope(void)
{
    moor_exec_result result;
    MR_TRY(mr_child_run(MOOR_LIST(MR_SYSTEMD_SCOPE, "true"), NULL, &result));
    return mr_expect_success(&result, "systemd-run");
}

static bool is_in_container(void)
{
    return access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0 ||
           mr_getenv("KUBERNETES_SERVICE_HOST") || mr_getenv("container");
}

#define WHAT_SURVIVES                                                                              \
    " ends the processes of bubblewrap and local sandboxes. To survive a deploy, use a provider "  \
    "whose sandboxes run elsewhere, such as docker, kubernetes or ssh"

static int examine_deploys(mr_client *client, const char **found)
{
    (void)client;
    mr_service_exit way = MR_NO_SERVICE;
    MR_TRY(mr_cgroup_service_exit(&way));
    if (is_in_container())
        return mr_fail(MOOR_UNSUPPORTED, "stopping this container" WHAT_SURVIVES);
    if (way == MR_STAY_IN_SERVICE)
        return mr_fail(
            MOOR_UNSUPPORTED,
            "sandboxes stay in this systemd service's cgroup, so stopping it" WHAT_SURVIVES);
    if (way == MR_ASK_SYSTEMD && ask_for_scope())
        return mr_explain("stopping this systemd service" WHAT_SURVIVES);
    *found = way == MR_NO_SERVICE
                 ? "this is no systemd service or container, so sandboxes outlive it"
                 : "sandboxes leave this systemd service's cgroup, so they outlive it";
    return 0;
}

static const struct {
    const char *name;
    int (*run)(mr_client *client, const char **found);
    bool only_warns;
} examinations[] = {
    {"home", examine_home},
    {"store", examine_store},
    {"bubblewrap", examine_bubblewrap},
    {"layers", examine_layers},
    {"git", examine_git},
    {"node", examine_node},
    {"deploys", examine_deploys, .only_warns = true},
};

static const char *failure_in_full(void)
{
    const mr_failure *failure = mr_failed();
    const char *err = mr_trim(mr_text(failure->err));
    return mr_format("%s%s%s", failure->message, *err ? ": " : "", err);
}

int mr_client_doctor(mr_client *client, moor_check_callback each, void *payload)
{
    for (size_t i = 0; i < MR_COUNT(examinations); i++) {
        MR_SCOPE;
        moor_check check = {.struct_size = sizeof check, .name = examinations[i].name};
        check.ok = examinations[i].run(client, &check.detail) == 0;
        if (!check.ok)
            check.detail = failure_in_full();
        check.warning = !check.ok && examinations[i].only_warns;
        check.ok |= check.warning;
        MR_TRY(mr_task_check());
        MR_TRY(each(&check, payload));
    }
    return 0;
}
