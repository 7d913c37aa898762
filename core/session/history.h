/* A conversation as whole messages. */
#ifndef MR_SESSION_HISTORY_H
#define MR_SESSION_HISTORY_H

#include "session/live.h"

/* Puts the recent messages, as text, before the blocks of a prompt. */
int mr_add_recap(mr_session *session, const char **prompt);

#endif
