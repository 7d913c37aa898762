/*
 * A session's profile and host tools. They are one event of its log, of which every launch makes a
 * script that writes them, in the agent's own format, to a folder under the sandbox's HOME.
 */
#ifndef MR_SESSION_PROFILE_PROFILE_H
#define MR_SESSION_PROFILE_PROFILE_H

#include "session/tools/tools.h"

/* The message of that event. */
typedef struct {
    const char *type;
    const char *folder; /* under HOME */
    const moor_profile *profile;
    const mr_tool_spec *const *tools;
    const char *const *unsupported;
    bool is_new; /* the profile has just been given; this is not stored */
} mr_session_profile;

/* What a caller gave. */
typedef struct {
    const moor_profile *profile;
    const char *profile_file;
    const char *const *tools;
} mr_session_profile_order;

/* check.c. Gives the order's profile, read and checked, or NULL. */
int mr_profile_take(const mr_session_profile_order *order, const moor_profile **out);

/* Fails unless each rule names a kind of tool that exists. */
int mr_check_rules(const moor_rule *const *rules);

/* profile.c */

/* What the session would have with these in place of its own; NULL if it has and gets nothing. */
int mr_session_profile_plan(mr_session *session, const mr_session_profile_order *order,
                            mr_session_profile **out);

/* For a session whose agent is running: adds to `differences` if the order would change it. */
int mr_session_profile_compare(mr_session *session, const mr_session_profile_order *order,
                               mr_list *differences);

/* Fails if it names a secret that is missing, or holds the value of one among `secrets`. */
int mr_session_profile_check_secrets(const mr_session_profile *installed, const mr_sandbox *sandbox,
                                     const char *const *names, const char *const *secrets);

/* Makes it the session's from its next run on. */
void mr_session_profile_adopt(mr_step *step, mr_session_profile *installed);

/* With the lock held: readies the sandbox for this run, and gives the agent's whole command. */
int mr_session_profile_install(mr_session *session, const char **command);

#endif
