/* Sandboxes on this machine: a folder and a keeper, with or without isolation. */
#ifndef MR_PROVIDER_NATIVE_NATIVE_H
#define MR_PROVIDER_NATIVE_NATIVE_H

#include "interface/provider.h"

/* A sandbox's folder holds these, the keeper's sockets and log, and its spec. */
#define MR_NATIVE_FOLDERS MOOR_LIST("workspace", "home", "tmp", "state")

/* The start of one keeper. The isolation fills in what follows the spec. */
typedef struct {
    const char *home, *folder; /* Moorage's, and the sandbox's */
    const moor_sandbox_spec *spec;

    mr_list *args;             /* follow `moorage-keeper launch` and its cgroups */
    mr_list *env;              /* of every command */
    int held;                  /* a descriptor for the keeper to keep open, or -1 */
    int64_t default_processes; /* a limit for a spec that has none, or 0 */
    int overlays;              /* how many the launcher mounts */
    bool limits_processes;     /* the keeper does, with no need of a cgroup */
} mr_keeper_plan;

/* How a keeper is started. Each method may be repeated, and runs on the pool. */
typedef struct {
    const char *name;

    /* Checks the spec, and lays out a new sandbox whose folder has the MR_NATIVE_FOLDERS. */
    int (*lay_out)(const char *folder, const mr_box_order *order, moor_sandbox_layout *layout);

    int (*launch)(mr_keeper_plan *plan);

    /* What to do about a keeper that wrote this and did not start. Optional. */
    const char *(*remedy)(const char *log);

    const char *agents_folder; /* NULL if it is the host's own */
    bool leaves_strays;        /* its processes outlive a keeper that is killed */
} mr_isolation;

extern const mr_isolation mr_bubblewrap_isolation, mr_no_isolation;

/* A provider in the current scope, which keeps its sandboxes under `home`. */
mr_provider *mr_native_provider(const mr_isolation *isolation, const char *home);

/* Adds the variables of a sandbox with this home, whose other programs are on `path`. */
void mr_native_variables(const char *home, const char *path, mr_list *env);

/* Starts the keeper of such a provider's sandbox if need be, but ends no pause. */
int mr_native_start(const mr_box *box);

#endif
