/* What a provider gives the rest of the core. Its methods run in a task, and may wait. */
#ifndef MR_INTERFACE_PROVIDER_H
#define MR_INTERFACE_PROVIDER_H

#include "base/types_gen.h"
#include "io/process.h"
#include "io/stream.h"

typedef struct mr_provider mr_provider;

/* A sandbox, as its provider knows it. */
typedef struct {
    mr_provider *provider;
    const char *id;                    /* without the provider's name */
    const moor_sandbox_layout *layout; /* NULL only for destroy, if its creator died early */

    /*
     * The call only looks, as when a journal is polled. It is not activity, and must not wake a
     * paused sandbox: if it cannot be served without that, it fails with MOOR_UNAVAILABLE. Any
     * other `spawn`, `run` or `open` wakes a paused sandbox and starts a stopped one.
     */
    bool passive;

    const char *site; /* as `locate` gave it, or NULL */
    bool is_offline;  /* nothing runs in it any more, and only `open_offline` reaches it */
} mr_box;

typedef struct {
    moor_progress_callback callback; /* may be NULL */
    void *payload;
} mr_progress;

int mr_report(const mr_progress *progress, const char *step, const char *message);

/* See the provider's `is_elsewhere`. */
bool mr_box_is_elsewhere(const mr_box *box);

/* Whether a passive call failed with `code` because the sandbox is paused. */
bool mr_box_slept_through(const mr_box *box, int code);

/* A small file, by the provider's `open_offline`. One that is missing is empty. */
int mr_box_read_offline(const mr_box *box, const char *path, mr_bytes *out);

#define MR_DEFAULT_WORKSPACE "/workspace"

/* A sandbox to make. */
typedef struct {
    const moor_sandbox_spec *spec;
    const char *owner; /* for a provider with `list`: names the store that has its record */
    mr_progress progress;
    const char *snapshot;  /* or NULL: a reference from `snapshots->take`, in place of the image */
    const mr_box *source;  /* for one that `forks` or has `layers`: the sandbox to copy, or NULL */
    bool filtered;         /* it is about to be given an allow-list, so it must reach nothing */
    const char *workspace; /* or NULL: where the user wants it. The core sees to it if need be. */
    const char *folder;    /* or NULL: the host's folder that the workspace will be a copy of */
    const char *tenant;    /* or NULL */
    bool may_take_layers;  /* `layers` are about to be asked, so it need not start yet */
} mr_box_order;

/* MOOR_INVALID, listing the known names, if one of the provider's options has another. */
int mr_check_provider_options(const mr_provider *provider, const char *const *options,
                              const char *const *known);

/* Adds the folders for PATH, and the variables, with which programs are installed in a home. */
void mr_home_installs(const char *home, mr_list *folders, mr_list *variables);

/* The box has an id, a site, and a layout with only its reference. */
typedef int (*mr_box_visitor)(const mr_box *box, void *arg);

typedef struct {
    moor_sandbox_status status; /* running, paused, stopped or gone */
    int64_t expires;            /* as mr_wall_time(), or 0 */
    bool elsewhere;             /* it is gone from here, but another machine may have it */
    const char *why_gone;       /* a whole message, in the caller's scope, or NULL */
    const char *why_stopped;    /* the same, if it was stopped for a cause that is still there */
} mr_box_state;

/* Fields of moor_sandbox_spec. A provider is never given one that it does not declare. */
enum {
    MR_HONOURS_IMAGE = 1 << 0,
    MR_HONOURS_TTL = 1 << 1,
    MR_HONOURS_PAUSE_ON_EXPIRY = 1 << 2,
    MR_HONOURS_IDLE_PAUSE = 1 << 3,
    MR_HONOURS_MEMORY = 1 << 4,
    MR_HONOURS_MAX_PROCESSES = 1 << 5,
    MR_HONOURS_CPUS = 1 << 6,
};

/* Native snapshots. The core lists them, and sees that they are taken with no secret in them. */
typedef struct {
    /* `id` is new, of lower-case letters and digits. The sandbox must carry on. */
    int (*take)(const mr_box *box, const char *id, const char **reference);

    /* One that is missing is no error. */
    int (*remove)(mr_provider *provider, const char *site, const char *reference);

    /*
     * They have neither memory nor the state folder. Otherwise a sandbox that holds secrets is
     * refused one, and after `create` the core ends the old commands and empties that folder.
     */
    bool omits_state;
} mr_snapshot_methods;

/*
 * Lets new sandboxes share the files that they start with: those of the workspace, the home, the
 * baseline and an image's root. Each method restarts the sandbox, which must be new. A name is for
 * one tenant and one image.
 */
typedef struct {
    /*
     * Gives it the files that were kept under this name, and the note. If that is MOOR_NOT_FOUND,
     * others who ask wait for the current scope to end. MOOR_UNSUPPORTED if nothing can be kept.
     */
    int (*take)(const mr_box *box, const char *tenant, const char *name, mr_bytes *note);

    /* Keeps its files as they are, for a while. They must hold no secret. */
    int (*keep)(const mr_box *box, const char *tenant, const char *name, mr_bytes note);

    /* Undoes `take`, before anything has been written. */
    int (*drop)(const mr_box *box);
} mr_layer_methods;

struct mr_provider {
    const char *name;

    /*
     * Optional: says, from the provider's options and the environment, where a sandbox would be
     * made: an engine's address, a cluster and a namespace. That is stored before the sandbox
     * exists, so that any host can find even a half-made one by its id. It holds no credentials.
     */
    int (*locate)(mr_provider *provider, const char *const *options, const char **site);

    /* The names of its options that are stored, for a fork to inherit. None is a credential. */
    const char *const *lasting_options;

    /*
     * Optional: whether only the hosts of another machine can tell what has become of the sandbox,
     * or, for a box without an id, of any at its site.
     */
    bool (*is_elsewhere)(const mr_box *box);

    /* These two are as in moor_provider. */
    int (*create)(const mr_box *box, const mr_box_order *order, moor_sandbox_layout *layout);
    int (*destroy)(const mr_box *box);

    /* Optional: visits the sandboxes at a site that were made for `owner`, and no others. */
    int (*list)(mr_provider *provider, const char *site, const char *owner, mr_box_visitor visit,
                void *arg);

    /*
     * Starts a command, connecting first if need be. `cwd` is absolute, and `env` is added to the
     * sandbox's own. MOOR_NOT_FOUND if the sandbox is gone, MOOR_INVALID if `cwd` cannot be
     * entered, ending with ": " and the C library's words for why. A program that cannot be run
     * ends with 127 or 126 and says why on stderr, as in a shell.
     */
    int (*spawn)(const mr_box *box, const mr_command *command, mr_process **out);

    /*
     * Optional: runs a command of Moorage's own to its end, where that is cheaper than `spawn`.
     * Such a command is brief, has little input and output, and leaves nothing running.
     */
    int (*run)(const mr_box *box, const mr_command *command, mr_bytes input,
               moor_exec_result *result);

    /*
     * Optional: does what a script would, without a shell. `argv` is its `builtin` name and its
     * arguments. MOOR_UNSUPPORTED if the script has to be run after all.
     */
    int (*run_builtin)(const mr_box *box, const char *const *argv, mr_bytes input,
                       moor_exec_result *result);

    /*
     * Optional: opens a regular file or FIFO from inside the sandbox, without blocking, and gives
     * the descriptor to the current scope. `*fd` holds -1 if there is no such file. With
     * O_DIRECTORY it opens a folder.
     */
    int (*open)(const mr_box *box, const char *path, int flags, int **fd);

    /*
     * Optional: opens a regular file of the state folder for the current scope, without running or
     * waking anything, so even once the sandbox has expired. MOOR_NOT_FOUND if there is none.
     */
    int (*open_offline)(const mr_box *box, const char *path, mr_source *out);

    /* Optional: fills in a zeroed state, and wakes nothing. A sandbox that is gone is no error. */
    int (*status)(const mr_box *box, mr_box_state *state);

    /* Optional, as a pair, with `status`. Each may be repeated; `resume` starts a stopped one. */
    int (*pause)(const mr_box *box);
    int (*resume)(const mr_box *box);

    /* With `open`: as `resume`, but it costs next to nothing, and need not start a stopped one. */
    int (*wake)(const mr_box *box);

    /*
     * With MR_HONOURS_TTL and `status`: has it expire no sooner than `expires` (as mr_wall_time()).
     * MOOR_NOT_FOUND if it is too late.
     */
    int (*extend)(const mr_box *box, int64_t expires);

    /* Optional: says that it is not idle. That ends a pause for idleness, but no other. */
    int (*touch)(const mr_box *box);

    /*
     * Optional: kills every process in it but its own supervisor, whatever they have done to hide.
     * MOOR_UNSUPPORTED if this sandbox cannot; the core then kills those that it can trace.
     */
    int (*end_processes)(const mr_box *box);

    unsigned honours; /* MR_HONOURS_... */

    /* The `idle_pause` that it gives a sandbox which has neither that nor a `ttl`, or 0. */
    double default_idle_pause;

    /*
     * With that: counts it as in use for so many `seconds` from now, whatever it was last told.
     * With 0 it wakes nothing, and only takes back what was said before.
     */
    int (*stay_awake)(const mr_box *box, int64_t seconds);

    const mr_snapshot_methods *snapshots; /* optional */

    /* Optional. With them, `create` gives a fork the files of its source, and nothing else. */
    const mr_layer_methods *layers;

    /* Optional: see network.h. */
    const struct mr_port_methods *ports;
    const struct mr_filter_methods *filter;

    const struct mr_call_methods *calls; /* optional: see service_calls.h */

    /* Its sandboxes see the host's system and its installed agents, at this path. Or NULL. */
    const char *agents_folder;

    /* Without an image, it shows the host's /usr, and `folder` leads to the workspace. */
    bool links_folder;

    /*
     * It gives a command with `terminal` a new pseudo-terminal: the master as descriptor 7, and the
     * path of the other side in $MOORAGE_TERMINAL.
     */
    bool has_terminals;

    /* `spawn` gives output as it comes, without polling, and the command ends with its host. */
    bool has_streams;

    /* Each sandbox is a container, whose first process is Moorage's and starts no daemon. */
    bool has_containers;

    /*
     * Its `create` can copy a whole sandbox of the same site. Processes may come along; the core
     * then ends them, and clears their records.
     */
    bool forks;
};

#endif
