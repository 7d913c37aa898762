/* Tangle's preview links and egress rules. */
#ifndef MR_PROVIDER_TANGLE_NETWORK_H
#define MR_PROVIDER_TANGLE_NETWORK_H

#include "interface/network.h"

#define MR_TANGLE_BLOCKED "{\"mode\":\"blocked\"}"

extern const mr_port_methods mr_tangle_ports;
extern const mr_filter_methods mr_tangle_filter;

#endif
