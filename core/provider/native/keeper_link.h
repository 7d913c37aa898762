/* The host's side of the keeper's protocol. What comes back from a keeper is untrusted. */
#ifndef MR_PROVIDER_NATIVE_KEEPER_LINK_H
#define MR_PROVIDER_NATIVE_KEEPER_LINK_H

#include "io/process.h"

typedef struct {
    int *fd;
    bool reusable;      /* no request is under way, and its worker will take another */
    const char *folder; /* optional: the sandbox's, which may say why its keeper has gone */
} mr_keeper_link;

int mr_keeper_ping(mr_keeper_link *link);

/* As mr_provider's. The link must outlast the process, and be closed unless it is reusable. */
int mr_keeper_open(mr_keeper_link *link, const char *path, int flags, int *fd);
int mr_keeper_run_builtin(mr_keeper_link *link, const char *const *argv, mr_bytes input,
                          moor_exec_result *result);
int mr_keeper_spawn(mr_keeper_link *link, const mr_command *command, mr_process **out);

/* Fails, for a keeper that speaks another version of a protocol. */
int mr_keeper_mismatch(void);

#endif
