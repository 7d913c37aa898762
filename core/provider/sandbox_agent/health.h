/* Waiting for a server to come up, or to come back. */
#ifndef MR_PROVIDER_SANDBOX_AGENT_HEALTH_H
#define MR_PROVIDER_SANDBOX_AGENT_HEALTH_H

#include "interface/provider.h"
#include "provider/cloud/service.h"

/* What one client knows of one server. Zeroed, it is ready for use. */
typedef struct {
    mr_mutex checking; /* so that many waiting calls ask for one restart */
    int64_t given_up;  /* when the last wait failed, as mr_now(); or 0 */
    uint64_t failures; /* of checks, ever */
} mr_health;

/* A server, as one call reaches it. */
typedef struct {
    mr_service service;
    mr_health *health;
    const char *sandbox;
    const moor_restart_hook *hook; /* or NULL */
    double health_timeout;
    mr_progress progress; /* hears that there is a wait */
} mr_agent_server;

/* Asks once. MOOR_UNAVAILABLE if it is worth asking again. */
int mr_health_check(const mr_service *server);

/* Asks with backoff, and has the server restarted after every three failures. */
int mr_health_await(const mr_agent_server *server);

/* Whether a wait failed so lately that its call may still be retrying. */
bool mr_health_is_hopeless(const mr_health *health);

#endif
