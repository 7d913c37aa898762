/* The agent's requests, put to the user. */
#ifndef CLI_ASK_H
#define CLI_ASK_H

#include "command.h"

bool has_terminal(void);

/*
 * Asks until the user answers or presses Ctrl-C, or the request is settled elsewhere. Clears
 * `can_ask` at the end of the terminal's input.
 */
moor_error *ask(moor_session *session, moor_turn *turn, const moor_request *request, bool *can_ask);

/* Says what the agent waits for, and what to type to answer it. */
void explain_requests(const arguments *args, const char *session,
                      const moor_request *const *requests);

#endif
