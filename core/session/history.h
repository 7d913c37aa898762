/* A conversation as whole messages. */
#ifndef MR_SESSION_HISTORY_H
#define MR_SESSION_HISTORY_H

#include "session/session.h"

#define MR_RECAP_PREAMBLE "You were restarted. These are the last messages of this conversation.\n"

/* Folds the stored events after that number, as many as one history holds. */
int mr_history_read(mr_session *session, int64_t after, moor_history *out);

/* What the user wrote, from the message of the event that holds a prompt. */
mr_bytes mr_prompt_words(const char *event);

/* Puts the recent messages, as text, before the blocks of a prompt. */
int mr_add_recap(mr_session *session, const char **prompt);

#endif
