/* An engine publishes ports only as it creates a container, so they are named in an option. */
#ifndef MR_PROVIDER_DOCKER_PORTS_H
#define MR_PROVIDER_DOCKER_PORTS_H

#include "interface/network.h"

/* From a list such as "3000,8080", or NULL: the JSON of ExposedPorts, and of PortBindings. */
int mr_docker_plan_ports(const char *list, const char **exposed, const char **bindings);

extern const mr_port_methods mr_docker_ports;

#endif
