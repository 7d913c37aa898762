/* The host that stays behind for a session when the command has exited. */
#ifndef CLI_BACKGROUND_H
#define CLI_BACKGROUND_H

#include "command.h"

/* Starts `moorage attend` in the background. Says why it could not, and returns an exit code. */
int leave_host(const arguments *args, const char *session);

/*
 * Leaves a process that runs `sandbox rm --if-unchanged` if this one ends before it has given the
 * result, which may be -1, to dismiss_heir().
 */
int leave_heir(const arguments *args, const char *sandbox);
void dismiss_heir(int heir);

#endif
