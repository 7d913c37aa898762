/* The agents that Moorage knows how to install, sign in and start. */
#ifndef MR_SESSION_AGENTS_CATALOGUE_H
#define MR_SESSION_AGENTS_CATALOGUE_H

#include "session/session.h"

/* In a launch text, it comes before the command for the terminal interface. */
#define MR_IF_TERMINAL "[ \"$1\" != terminal ] || "

typedef struct {
    const char *name;
    const char *package, *version; /* on npm */
    const char *program;           /* under node_modules; an image has its last part on PATH */
    const char *arm_program;       /* or NULL, if that is the same on 64-bit Arm */
    const char *launch;            /* shell text: see guest/sh/agents/launch.sh */
    const char *const *key_names;  /* the variables that can carry its API key */
    const char *const *settings; /* those of its base URLs, each taken from the host with its key */
    const char *const *hosts;    /* what it calls */
    const char *ask_mode, *allow_mode;

    /* Adds a subscription's login to a map of secrets. NULL if the vendor does not allow that. */
    int (*add_login)(const char *const **secrets);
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
int mr_agent_prepare(const mr_sandbox *sandbox, const mr_agent *agent, const char *session,
                     const moor_session_options *options, mr_launch *out);

/* Its first step: finds the variables, lists the model's hosts, and moves keys outside. */
int mr_agent_reach_model(const mr_sandbox *sandbox, const mr_agent *agent, const char *session,
                         const moor_session_options *options, mr_launch *launch);

/* Adds to a fork's options the keys that a session with these variables has outside, with URLs. */
int mr_agent_recall_keys(const mr_sandbox *sandbox, const char *session, const char *const *env,
                         moor_session_options *fork);

/* Passes a session's key again, if this host has it: a sandbox that restarts has lost it. */
int mr_agent_renew_keys(const mr_sandbox *sandbox, const char *session,
                        const mr_session_state *state, const moor_session_options *options);

#endif
