/* Exposed ports, which are the provider's to keep. */
#include "interface/network.h"
#include "sandbox/network.h"

static int check_has_ports(const mr_provider *provider)
{
    if (provider->ports)
        return 0;
    return mr_fail(MOOR_UNSUPPORTED, "the provider %s has no way to reach a port in a sandbox",
                   provider->name);
}

static int check_port(int64_t port)
{
    return port >= 1 && port <= 65535 ? 0 : mr_fail(MOOR_INVALID, "port: must be from 1 to 65535");
}

int mr_sandbox_expose(const mr_sandbox *sandbox, int64_t port, const moor_expose_options *options,
                      moor_port *out)
{
    const mr_box *box = &sandbox->box;
    MR_TRY(check_port(port));
    MR_TRY(check_has_ports(box->provider));
    return box->provider->ports->expose(box, (int)port, options->is_public, out);
}

int mr_sandbox_ports(const mr_sandbox *sandbox, moor_port_callback each, void *payload)
{
    const mr_box *box = &sandbox->box;
    MR_TRY(check_has_ports(box->provider));
    return box->provider->ports->list(box, each, payload);
}

int mr_sandbox_unexpose(const mr_sandbox *sandbox, int64_t port)
{
    const mr_box *box = &sandbox->box;
    MR_TRY(check_port(port));
    MR_TRY(check_has_ports(box->provider));
    return box->provider->ports->unexpose(box, (int)port);
}
