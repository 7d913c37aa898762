/* Tangle's own calls, by name. */
#ifndef MR_PROVIDER_TANGLE_SERVICE_CALLS_H
#define MR_PROVIDER_TANGLE_SERVICE_CALLS_H

#include "interface/service_calls.h"
#include "provider/tangle/api.h"

typedef enum {
    MR_TANGLE_PLAIN,    /* one reply */
    MR_TANGLE_SLOW,     /* the same, perhaps after minutes */
    MR_TANGLE_EVENTS,   /* events, which cannot be had again */
    MR_TANGLE_RUN,      /* the events of a run of Tangle's agent */
    MR_TANGLE_DISPATCH, /* the same, left once they have named the session */
    MR_TANGLE_SESSION,  /* the events of a session, to the end of its run */
} mr_tangle_answer;

typedef struct {
    const char *name;
    mr_tangle_level level;

    /*
     * "METHOD /path", in which {name} stands for an argument, and {/name} for one that is an
     * absolute path. Other arguments make the query of a GET or DELETE and the body of the rest;
     * a final ? or ! puts them in the query or the body whatever the method.
     */
    const char *route;
    const char *summary;
    mr_tangle_answer answer;
    const char *defaults; /* arguments, for mr_json_format() with Tangle's id of the sandbox */
    const char *const *headers; /* argument=Header */
    const char *member;         /* of the reply, if only that is wanted */

    /* Turns the arguments into those that Tangle takes. */
    int (*translate)(const mr_box *box, const mr_json *given, const char **json);
} mr_tangle_route;

extern const mr_tangle_route mr_tangle_routes[]; /* ends with a NULL name */
extern const mr_call_methods mr_tangle_calls;

/* events.c: sends a request whose answer is events. */
int mr_tangle_follow(const mr_box *box, const mr_tangle_route *route,
                     const mr_service_request *request, const mr_named_call *call,
                     const char **reply);

/* translate.c */
int mr_tangle_translate_run(const mr_box *box, const mr_json *given, const char **json);
int mr_tangle_translate_report(const mr_box *box, const mr_json *given, const char **json);

#endif
