/* The host's side of the gateway (gateway/gateway.h) of a native sandbox. */
#ifndef MR_PROVIDER_NATIVE_GATEWAY_LINK_H
#define MR_PROVIDER_NATIVE_GATEWAY_LINK_H

#include "interface/network.h"

extern const mr_port_methods mr_gateway_ports;
extern const mr_filter_methods mr_gateway_filter;

/* The command, with the variables that lead to the proxy if the sandbox has one. */
const mr_command *mr_gateway_command(const char *folder, const mr_command *command);

/* For a keeper that has just started: starts a gateway if its predecessor had one. */
int mr_gateway_revive(const char *folder);

int mr_gateway_stop(const char *folder);

#endif
