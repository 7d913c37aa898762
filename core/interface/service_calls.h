/* The optional methods of a provider whose service has calls of its own. */
#ifndef MR_INTERFACE_SERVICE_CALLS_H
#define MR_INTERFACE_SERVICE_CALLS_H

#include "base/json.h"
#include "interface/provider.h"

typedef struct {
    const char *name;
    const mr_json *arguments;              /* an object */
    moor_provider_event_callback on_event; /* may be NULL */
    void *payload;
} mr_named_call;

typedef struct mr_call_methods {
    int (*list)(moor_provider_call_info_callback each, void *payload);

    /* For a call on the client, the box has only its provider and its site. `*reply` is JSON. */
    int (*call)(const mr_box *box, const mr_named_call *call, const char **reply);
} mr_call_methods;

#endif
