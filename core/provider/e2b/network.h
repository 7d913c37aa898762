/* The ways into and out of an E2B sandbox. */
#ifndef MR_PROVIDER_E2B_NETWORK_H
#define MR_PROVIDER_E2B_NETWORK_H

#include "interface/network.h"

/* What E2B takes for "all traffic". An entry that allows wins over it. */
#define MR_E2B_EVERYWHERE "0.0.0.0/0"

extern const mr_port_methods mr_e2b_ports;
extern const mr_filter_methods mr_e2b_filter;

#endif
