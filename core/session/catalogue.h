/* The agents that Moorage knows how to install, sign in and start. */
#ifndef MR_SESSION_CATALOGUE_H
#define MR_SESSION_CATALOGUE_H

#include "sandbox/sandbox.h"

typedef struct {
    const char *name;
    const char *package, *version; /* on npm */
    const char *launch;            /* shell text; $PKG is the package's node_modules */
    const char *const *key_names;  /* the variables that can carry its API key */
    const char *const *settings;   /* other variables taken from the host, such as a base URL */
    const char *const *hosts;      /* what it calls */
    const char *ask_mode, *allow_mode;
} mr_agent;

/* Until one without a name. */
extern const mr_agent mr_agents[];

/* Fails with the names that there are. */
int mr_agent_find(const char *name, const mr_agent **out);

/* How to start an agent in one sandbox. */
typedef struct {
    const char *command;        /* shell text */
    const char *const *env;     /* may be stored */
    const char *const *secrets; /* may not */
} mr_launch;

/*
 * Finds the agent's credentials, checks that the sandbox can reach its model, and installs it if
 * need be. The result includes the `env` and `secrets` of `options`.
 */
int mr_agent_prepare(const mr_sandbox *sandbox, const mr_agent *agent,
                     const moor_session_options *options, mr_launch *out);

#endif
