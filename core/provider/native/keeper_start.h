/* Starting, reaching and stopping the keeper of the sandbox in a folder. */
#ifndef MR_PROVIDER_NATIVE_KEEPER_START_H
#define MR_PROVIDER_NATIVE_KEEPER_START_H

#include "io/child.h"
#include "provider/native/keeper_link.h"
#include "provider/native/native.h"

#define MR_SPEC_FILE "spec.json"

/* A spec starts so if there may be layers, which a host of the first release would not mount. */
#define MR_LAYERED_SPEC "{\"layers\":true,"

/* Connects, first starting a keeper if there is none: in a new sandbox, or after a reboot. */
int mr_keeper_connect(const mr_isolation *isolation, const char *home, const char *folder,
                      mr_keeper_link *link);

/* The keeper's program, for the current scope. */
int mr_keeper_open_image(int *out);

/*
 * Runs the keeper's program to its end, with only these arguments, variables and descriptors: if
 * asked to and able, in a scope of the user's systemd.
 */
int mr_keeper_run(mr_child launcher, bool ask_systemd, moor_exec_result *result);

/* Ends every process in the sandbox, for good. */
int mr_keeper_stop(const mr_isolation *isolation, const char *folder);

/* The same, but the next call starts it again. Its gateway loses the keys that it held. */
int mr_keeper_halt(const mr_isolation *isolation, const char *folder);

/* Connects to one of the keeper's sockets, and starts nothing. `*fd` is -1 if no keeper runs. */
int mr_keeper_dial(const char *folder, const char *name, int *fd);

#endif
