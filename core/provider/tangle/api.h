/* Requests to Tangle: to its platform, and to the runtime in a sandbox. */
#ifndef MR_PROVIDER_TANGLE_API_H
#define MR_PROVIDER_TANGLE_API_H

#include "interface/network.h"
#include "provider/cloud/cloud.h"

/* A layout's reference is Tangle's id, after this if the runtime is reached directly. */
#define MR_TANGLE_DIRECT "direct "

#define MR_TANGLE_BLOCKED "{\"mode\":\"blocked\"}"

/* The longest that a snapshot, a restore or an installation may take. */
enum { MR_TANGLE_SLOW_MS = 600000 };

/* What a request's path is below. */
typedef enum {
    MR_TANGLE_ACCOUNT, /* /v1 */
    MR_TANGLE_SANDBOX, /* /v1/sandboxes/ID */
    MR_TANGLE_GATEWAY, /* /v1/sandboxes/ID/runtime, for routes that the platform serves itself */
    MR_TANGLE_RUNTIME, /* the same, or the runtime's own URL */
} mr_tangle_level;

/* Tangle's own id for a box with a layout. */
const char *mr_tangle_id(const mr_box *box);

/* "/v1/sandboxes/ID" and then `rest`. */
const char *mr_tangle_path(const mr_box *box, const char *rest);

/*
 * As the functions of service.h; with no `body` the reply is left unread. A request for the runtime
 * starts a stopped sandbox, unless the box is passive, and gets a new token if its own is refused.
 */
int mr_tangle_fetch(const mr_box *box, mr_tangle_level level, const mr_service_request *request,
                    mr_http **http, mr_bytes *body);
int mr_tangle_call(const mr_box *box, mr_tangle_level level, const mr_service_request *request,
                   const mr_json **reply);

/* `info` may be NULL. */
int mr_tangle_look(const mr_box *box, mr_box_state *state, const mr_json **info);

/* Waits until it is running, and resumes it if it is stopped. */
int mr_tangle_start(const mr_box *box);

/* The first of these members that is a string, or NULL. */
const char *mr_tangle_text(const mr_json *object, const char *const *paths);

/* exec.c and network.c */
extern const mr_exec_route mr_tangle_commands;
extern const mr_port_methods mr_tangle_ports;
extern const mr_filter_methods mr_tangle_filter;

#endif
