/* One round trip to a remote sandbox, for the scripts on which `spawn` and `run` are built. */
#ifndef MR_PROVIDER_REMOTE_ROUND_TRIP_H
#define MR_PROVIDER_REMOTE_ROUND_TRIP_H

#include "guest/script.h"
#include "provider/remote/remote.h"

static inline mr_remote *mr_remote_of(const mr_box *box)
{
    return MR_OWNER(box->provider, mr_remote, provider);
}

/* Only the script's text may be put on a command line. Its exit code is the caller's to judge. */
int mr_remote_call(const mr_box *box, const mr_script *script, moor_exec_result *result);

/* As mr_script_run(), but it needs no layout. */
int mr_remote_ask(const mr_box *box, const mr_script *script, mr_bytes *output);

/* The same for one that starts a user's command. A refusal reads as a keeper's would. */
int mr_remote_launch(const mr_box *box, const mr_script *script);

/* Kills the processes that have this value: see sh/lib/tree.sh. */
int mr_remote_kill(const mr_box *box, const char *tree);

/* One line of shell, with no newline, that sets "$@". It needs sh/remote/newline.sh. */
const char *mr_remote_arguments(const char *const *words);

/* The same for a command, whose variables it also exports. */
int mr_remote_command(const mr_box *box, const mr_command *command, const char **line);

#endif
