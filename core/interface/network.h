/* The optional methods of a provider that concern the network. Their input has been checked. */
#ifndef MR_INTERFACE_NETWORK_H
#define MR_INTERFACE_NETWORK_H

#include "interface/provider.h"

/* As the operations in ports.api. */
typedef struct mr_port_methods {
    int (*expose)(const mr_box *box, int port, bool is_public, moor_port *out);
    int (*list)(const mr_box *box, moor_port_callback each, void *payload);
    int (*unexpose)(const mr_box *box, int port);
} mr_port_methods;

typedef struct {
    const char *id;     /* goes in its placeholder; it replaces any key with this id */
    const char *scheme; /* http or https */
    const char *host;   /* with its port */
    const char *header, *value;
} mr_bound_key;

/* What a sandbox is given in place of a key. */
typedef struct {
    const char *placeholder;
    const char *url; /* stands for the scheme and the host */
} mr_key_stand_in;

/* For a provider that enforces allow-lists. It is created with none, and then told its list. */
typedef struct mr_filter_methods {
    int (*allow)(const mr_box *box, const char *const *hosts);

    /* Optional, as a pair. The second gives back a key, for a fork, or is MOOR_NOT_FOUND. */
    int (*hold_key)(const mr_box *box, const mr_bound_key *key, mr_key_stand_in *out);
    int (*recall_key)(const mr_box *box, const char *id, mr_bound_key *out);

    /* Optional. `since` is as mr_wall_time(). */
    int (*refusals)(const mr_box *box, int64_t since, moor_refusal_callback each, void *payload);

    bool narrows; /* a sandbox that reaches everything can be given a list later */
} mr_filter_methods;

#endif
