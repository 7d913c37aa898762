/* Whether this machine can run sandboxes and agents. Each check does the real thing. */
#include <fcntl.h>
#include <unistd.h>

#include "api/checks.h"
#include "io/child.h"
#include "io/fd.h"
#include "sandbox/operations.h"
#include "session/catalogue.h"

static int examine_home(mr_host *host, const char **found)
{
    *found = host->home;
    MR_TRY(mr_make_folders(host->home));
    if (faccessat(AT_FDCWD, host->home, R_OK | W_OK | X_OK, AT_EACCESS) < 0)
        return mr_fail_errno("set MOORAGE_HOME to a folder of yours; cannot write to %s",
                             host->home);
    return 0;
}

static int examine_store(mr_host *host, const char **found)
{
    *found = "it can be read";
    moor_record record = {0};
    return mr_store_get(host->store, mr_sandbox_kind.name, "doctor", &record);
}

static int examine_bubblewrap(mr_host *host, const char **found)
{
    *found = "a sandbox was created and destroyed";
    moor_sandbox sandbox = {0};
    MR_TRY(mr_client_create_sandbox(host, MOOR_INIT(moor_sandbox_options, .provider = "bubblewrap"),
                                    &sandbox));
    return mr_sandbox_destroy(host, &sandbox);
}

static int ask_version(const char *program, const char **version)
{
    moor_exec_result result;
    MR_TRY(mr_child_run(MOOR_LIST(program, "--version"), NULL, &result));
    *version = mr_trim((mr_bytes){result.out, result.out_size});
    return mr_expect_success(&result, program);
}

static int examine_git(mr_host *host, const char **found)
{
    (void)host;
    if (!mr_which("git"))
        return mr_fail(MOOR_UNAVAILABLE,
                       "copies and diffs need git, which is not on PATH; on "
                       "Debian or Ubuntu, run `sudo apt-get install git`");
    return ask_version("git", found);
}

static int examine_node(mr_host *host, const char **found)
{
    (void)host;
    const char *path, *node, *npm;
    MR_TRY(mr_find_node(&path, &node));
    MR_TRY(ask_version("npm", &npm));
    *found = mr_format("Node %s at %s, with npm %s", node, path, npm);
    return 0;
}

static const struct {
    const char *name;
    int (*run)(mr_host *host, const char **found);
} examinations[] = {
    {"home", examine_home}, {"store", examine_store}, {"bubblewrap", examine_bubblewrap},
    {"git", examine_git},   {"node", examine_node},
};

static const char *failure_in_full(void)
{
    const mr_failure *failure = mr_failed();
    const char *err = mr_trim(mr_text(failure->err));
    return mr_format("%s%s%s", failure->message, *err ? ": " : "", err);
}

int mr_client_doctor(mr_host *host, moor_check_callback each, void *payload)
{
    for (size_t i = 0; i < MR_COUNT(examinations); i++) {
        MR_SCOPE;
        moor_check check = {.struct_size = sizeof check, .name = examinations[i].name};
        check.ok = examinations[i].run(host, &check.detail) == 0;
        if (!check.ok)
            check.detail = failure_in_full();
        MR_TRY(mr_task_check());
        MR_TRY(each(&check, payload));
    }
    return 0;
}
