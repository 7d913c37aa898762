/* Watching a turn to its end. */
#ifndef CLI_FOLLOW_H
#define CLI_FOLLOW_H

#include "command.h"

/* Shows the turn, puts its requests to the user, and returns the exit code. */
int follow_turn(const arguments *args, moor_session *session, moor_turn *turn);

#endif
