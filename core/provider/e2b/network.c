/* The ways into and out of an E2B sandbox. */
#include "base/json_write.h"
#include "gateway/host_pattern.h"
#include "provider/e2b/e2b.h"

#define RESOLVER "8.8.8.8" /* that of every sandbox */

static int e2b_expose(const mr_box *box, int port, bool is_public, moor_port *out)
{
    mr_e2b_state state;
    MR_TRY(mr_e2b_look(box, &state));
    if (is_public != state.public_ports)
        return mr_fail(MOOR_UNSUPPORTED,
                       "is_public: all the ports of this sandbox are %s, as the option "
                       "public_ports decided at its creation",
                       state.public_ports ? "public" : "private");
    const mr_json *reply = NULL;
    MR_TRY(mr_e2b_wake(box, &reply));
    const char *token = mr_json_string(mr_json_get(reply, "trafficAccessToken"));
    mr_list *headers = mr_list_new();
    if (token && !is_public)
        mr_list_add(headers, mr_format("e2b-traffic-access-token=%s", token));
    out->port = port;
    out->url = mr_format("https://%d-%s.%s", port, mr_url_escape(box->layout->reference),
                         mr_memo_of(box)->domain);
    out->is_public = is_public;
    out->headers = mr_items(headers);
    return 0;
}

static int refuse_single_ports(void)
{
    return mr_fail(MOOR_UNSUPPORTED,
                   "every port of an E2B sandbox has a URL, so none is listed or can be closed");
}

static int e2b_list_ports(const mr_box *box, moor_port_callback each, void *payload)
{
    (void)box, (void)each, (void)payload;
    return refuse_single_ports();
}

static int e2b_unexpose(const mr_box *box, int port)
{
    (void)box, (void)port;
    return refuse_single_ports();
}

const mr_port_methods mr_e2b_ports = {e2b_expose, e2b_list_ports, e2b_unexpose};

/* E2B's rules have no ports. It learns a name only from traffic to 80 or 443, so those can go. */
static int add_rule(const char *entry, mr_list *rules, mr_list *names)
{
    mr_hosts hosts = {0};
    mr_hosts_parse(entry, &hosts);
    if (hosts.port && (hosts.is_address || (hosts.port != 80 && hosts.port != 443)))
        return mr_fail(MOOR_UNSUPPORTED,
                       "allow_hosts: \"%s\": E2B allows a name on ports 80 and 443, and an address "
                       "on all",
                       entry);
    const char *rule = !hosts.is_address ? hosts.name
                       : *entry == '['   ? mr_memdup(entry + 1, strlen(entry) - 2)
                                         : entry;
    if (mr_contains(mr_items(rules), rule))
        return 0;
    mr_list_add(rules, mr_strdup(rule));
    if (!hosts.is_address)
        mr_list_add(names, mr_strdup(rule));
    return 0;
}

static int resolve_locally(const mr_box *box, const mr_list *names)
{
    mr_list *args = mr_list_new();
    mr_list_add(args, "/etc/hosts");
    mr_list_extend(args, mr_items(names));
    mr_script script = {"writing the allowed names to /etc/hosts", mr_sh_e2b_names, mr_items(args)};
    return mr_envd_run_as_root(box, &script);
}

static int e2b_allow(const mr_box *box, const char *const *hosts)
{
    MR_SCOPE;
    mr_list *rules = mr_list_new(), *names = mr_list_new();
    MR_EACH (const char, entry, hosts)
        MR_TRY(add_rule(entry, rules, names));
    if (mr_contains(mr_items(rules), RESOLVER))
        names = mr_list_new();
    MR_EACH (const char, name, mr_items(names))
        if (*name == '*')
            return mr_fail(MOOR_UNSUPPORTED,
                           "allow_hosts: \"%s\": on E2B a wildcard needs DNS, through which data "
                           "can leave: list the names, or allow " RESOLVER " too",
                           name);
    MR_TRY(mr_e2b_resume(box));
    MR_TRY(resolve_locally(box, names));
    const char *body = mr_json_format("{'allowOut':%j,'denyOut':[%s],'dnsServers':[]}",
                                      mr_json_strings(mr_items(rules)), MR_E2B_EVERYWHERE);
    return mr_cloud_call(box, &(mr_service_request){"PUT", mr_e2b_path(box, "/network"), body},
                         NULL);
}

const mr_filter_methods mr_e2b_filter = {e2b_allow, .narrows = true};
