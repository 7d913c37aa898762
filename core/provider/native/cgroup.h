/*
 * The cgroups of a sandbox on this machine: for its limits, and to take it out of the systemd
 * service of its host. docs/lifecycle.md says where they go.
 */
#ifndef MR_PROVIDER_NATIVE_CGROUP_H
#define MR_PROVIDER_NATIVE_CGROUP_H

#include "provider/native/native.h"

/* The words that run a command in a scope of the user's systemd. */
#define MR_SYSTEMD_SCOPE "systemd-run", "--user", "--scope", "--quiet", "--collect", "--"

typedef enum {
    MR_NO_SERVICE,    /* the host is not a systemd service */
    MR_LEAVE_SERVICE, /* it is, and a keeper can have a cgroup beside it */
    MR_ASK_SYSTEMD,   /* only the user's systemd can move a keeper */
    MR_STAY_IN_SERVICE,
} mr_service_exit;

int mr_cgroup_service_exit(mr_service_exit *way);

/* Makes those that the sandbox needs, and adds `--cgroup PATH` for each. */
int mr_cgroups_make(const mr_keeper_plan *keeper, mr_list *argv, bool *ask_systemd);

/* Removes all that were ever made for it. MOOR_UNAVAILABLE while one has a process in it. */
int mr_cgroups_remove(const char *folder);

#endif
