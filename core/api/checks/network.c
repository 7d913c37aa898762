/* The provider checks for ports and allow-lists. What a provider lacks, it must refuse. */
#include "api/checks/provider.h"

enum { TRIAL_PORT = 3000 };

static int count_trial_port(const moor_port *port, void *count)
{
    *(int *)count += port->port == TRIAL_PORT;
    return 0;
}

static int expect_trial_ports(const mr_trial *trial, int expected)
{
    int count = 0;
    MR_TRY(mr_sandbox_ports(trial->loaded, count_trial_port, &count));
    return count == expected ? 0 : mr_fail(MOOR_IO, "the port is listed %d times", count);
}

int mr_check_ports(void *arg)
{
    const mr_trial *trial = arg;
    const moor_expose_options private = {0};
    moor_port first, again;
    int code = mr_sandbox_expose(trial->loaded, TRIAL_PORT, &private, &first);
    if (code)
        return code == MOOR_UNSUPPORTED ? 0 : code;
    MR_TRY(mr_sandbox_expose(trial->loaded, TRIAL_PORT, &private, &again));
    if (first.is_public || !mr_equal(first.url, again.url))
        return mr_fail(MOOR_IO, "the port is public, or its URL changed");
    code = expect_trial_ports(trial, 1);
    if (code) /* where every port has a URL, there is no list, and none can be closed */
        return code == MOOR_UNSUPPORTED ? 0 : code;
    MR_TRY(mr_sandbox_unexpose(trial->loaded, TRIAL_PORT));
    return expect_trial_ports(trial, 0);
}

int mr_check_allow_list(void *arg)
{
    const mr_trial *trial = arg;
    const moor_network_options list = {.allow_hosts = MOOR_LIST("trial.invalid")};
    int code = mr_sandbox_set_network(trial->client, &trial->sandbox, &list);
    if (code)
        return code == MOOR_UNSUPPORTED ? 0 : code;
    moor_sandbox_info info;
    MR_TRY(mr_sandbox_describe(trial->client, &trial->sandbox, &info));
    if (info.network != MOOR_NETWORK_ALLOW_LIST || !mr_contains(info.allow_hosts, "trial.invalid"))
        return mr_fail(MOOR_IO, "the sandbox is not described as having its list");
    return mr_sandbox_set_network(trial->client, &trial->sandbox, &(moor_network_options){0});
}
