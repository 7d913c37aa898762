/* Finding or making the session that a command line names. */
#ifndef CLI_START_H
#define CLI_START_H

#include "command.h"

/*
 * Each step finds what an earlier or a racing run made, so the same line always arrives at the
 * same session. If the agent cannot start, what was made for it is deleted.
 */
moor_error *start_session(moor_client *client, const arguments *args, moor_session **session);

/* Exits if the options contradict each other. */
void check_conflicts(const arguments *args);

/* Makes the session that an editor asks for, in the sandbox of its project. */
moor_error *start_editor_session(moor_client *client, const arguments *args,
                                 const moor_session_order *order, moor_session_place *place);

#endif
