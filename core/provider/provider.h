/* What a provider gives the rest of the core. Its methods run in a task, and may wait. */
#ifndef MR_PROVIDER_PROVIDER_H
#define MR_PROVIDER_PROVIDER_H

#include "base/types_gen.h"
#include "io/process.h"

typedef struct mr_provider mr_provider;

/* A sandbox, as its provider knows it. */
typedef struct {
    mr_provider *provider;
    const char *id;                    /* without the provider's name */
    const moor_sandbox_layout *layout; /* NULL only for destroy, if its creator died early */
} mr_box;

struct mr_provider {
    const char *name;

    /* These two are as in moor_provider. */
    int (*create)(mr_provider *provider, const moor_sandbox_spec *spec,
                  moor_sandbox_layout *layout);
    int (*destroy)(const mr_box *box);

    /*
     * Starts a command, connecting first if need be. `cwd` is absolute, and `env` is added to the
     * sandbox's own. MOOR_NOT_FOUND if the sandbox is gone, MOOR_INVALID if `cwd` cannot be
     * entered. A program that cannot be run ends with 127 or 126 and says why on stderr, as in a
     * shell.
     */
    int (*spawn)(const mr_box *box, const mr_command *command, mr_process **out);

    /*
     * Optional: runs a command of Moorage's own to its end, where that is cheaper than `spawn`.
     * Such a command is brief, has little input and output, and leaves nothing running.
     */
    int (*run)(const mr_box *box, const mr_command *command, mr_bytes input,
               moor_exec_result *result);

    /*
     * Optional: opens a regular file or FIFO from inside the sandbox, without blocking, and gives
     * the descriptor to the current scope. `*fd` holds -1 if there is no such file.
     */
    int (*open)(const mr_box *box, const char *path, int flags, int **fd);

    /* Its sandboxes see the host's system and its installed agents, at this path. Or NULL. */
    const char *agents_folder;
};

#endif
