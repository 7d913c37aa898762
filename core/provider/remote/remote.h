/*
 * Sandboxes that are reached only by running commands. A provider supplies one or both of two ways
 * to do that; variables, folders, the end of input, tree kills and detaching are built on it, in
 * shell.
 *
 * Both run `argv` as it is, in any folder, with the image's variables. It holds no secret and is a
 * few kilobytes long. Both keep the rules of `passive`, and fail with MOOR_NOT_FOUND if the sandbox
 * is gone and with MOOR_UNAVAILABLE if it cannot be reached for now.
 */
#ifndef MR_PROVIDER_REMOTE_REMOTE_H
#define MR_PROVIDER_REMOTE_REMOTE_H

#include "base/chain.h"
#include "interface/provider.h"

typedef struct {
    mr_provider provider;

    /*
     * Connects to the streams of a new command, until the current scope ends. Only `read` and
     * `write` are used. The command's stdin must end when the connection does, however that ends.
     * The scope may pass to another task. A provider with this calls mr_resident_close() in
     * `destroy`.
     */
    int (*connect)(const mr_box *box, const char *const *argv, mr_process **out);

    /* Optional: tells a connection that its command has read all that was written. */
    void (*caught_up)(mr_process *connection);

    /*
     * Runs it to its end, at most once, and leaves alive what it detached with `setsid`. Without
     * `connect`, longer commands are polled. Input and output are exact, and up to a few MiB.
     */
    int (*run)(const mr_box *box, const char *const *argv, mr_bytes input,
               moor_exec_result *result);

    /* For resident.c. */
    mr_chain idle_shells; /* the longest idle is first */
    bool sweeping;
} mr_remote;

/* Sets the provider's `spawn` and `run`. */
void mr_remote_init(mr_remote *remote);

/*
 * For the end of `create`, with the layout's reference set. It checks that the sandbox has the
 * tools that Moorage needs, and makes the layout's folders. Those that are NULL are chosen: below
 * `root`, which may start with ~/, or for NULL, /workspace and the user's own home where they can
 * be written.
 */
int mr_remote_prepare(const mr_box *box, const char *root, moor_sandbox_layout *layout);

#endif
