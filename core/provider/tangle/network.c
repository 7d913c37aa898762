/* Tangle's preview links and egress rules. */
#include <arpa/inet.h>

#include "base/json_write.h"
#include "gateway/host_pattern.h"
#include "io/retry.h"
#include "provider/tangle/api.h"

enum {
    MOST_RANGES = 10,
    READY_WITHIN_MS = 120000,
    FIRST_READY_PAUSE_MS = 50,
    LONGEST_READY_PAUSE_MS = 2000
};

static int fetch_previews(const mr_box *box, const mr_json **links)
{
    mr_service_request request = {.path = "/preview-links", .repeatable = true};
    MR_TRY(mr_tangle_call(box, MR_TANGLE_GATEWAY, &request, links));
    *links = mr_json_get(*links, "previewLinks");
    return 0;
}

static int describe_preview(const mr_json *link, moor_port *port)
{
    *port = (moor_port){.port = mr_json_int(mr_json_get(link, "port")),
                        .url = mr_json_string(mr_json_get(link, "url")),
                        .is_public = true};
    return port->url ? 0 : mr_fail(MOOR_UNAVAILABLE, "Tangle's preview link has no URL");
}

static int await_preview(const mr_box *box, const mr_json *link, moor_port *port)
{
    int64_t due = mr_now() + READY_WITHIN_MS;
    for (int looks = 1;; looks++) {
        const char *status = mr_tangle_text(link, MOOR_LIST("status"));
        const char *id = mr_tangle_text(link, MOOR_LIST("previewId"));
        if (!status || mr_equal(status, "ready"))
            return describe_preview(link, port);
        if (!id || mr_contains(MOOR_LIST("error", "disabled"), status) || mr_now() > due)
            return mr_fail(MOOR_UNAVAILABLE, "Tangle's preview link is not ready: it is \"%.40s\"",
                           status);
        MR_TRY(mr_sleep(mr_backoff(looks, FIRST_READY_PAUSE_MS, LONGEST_READY_PAUSE_MS)));
        mr_service_request request = {.path = mr_format("/preview-links/%s", mr_url_escape(id)),
                                      .repeatable = true};
        MR_TRY(mr_tangle_call(box, MR_TANGLE_GATEWAY, &request, &link));
        link = mr_json_get(link, "previewLink");
    }
}

static int tangle_expose(const mr_box *box, int port, bool is_public, moor_port *out)
{
    const mr_json *found = NULL;
    if (!is_public)
        return mr_fail(
            MOOR_UNSUPPORTED,
            "is_public: anyone who has a link of Tangle's can use it, so it must be set");
    MR_TRY(fetch_previews(box, &found));
    MR_JSON_EACH (link, found)
        if (mr_json_int(mr_json_get(link, "port")) == port)
            return await_preview(box, link, out);
    mr_service_request request = {"POST", "/preview-links",
                                  mr_json_format("{'port':%d,'protocol':'tcp'}", (int64_t)port)};
    MR_TRY(mr_tangle_call(box, MR_TANGLE_GATEWAY, &request, &found));
    return await_preview(box, mr_json_get(found, "previewLink"), out);
}

static int tangle_ports(const mr_box *box, moor_port_callback each, void *payload)
{
    const mr_json *links = NULL;
    MR_TRY(fetch_previews(box, &links));
    MR_JSON_EACH (link, links) {
        moor_port port;
        MR_TRY(describe_preview(link, &port));
        MR_TRY(each(&port, payload));
    }
    return 0;
}

static int tangle_unexpose(const mr_box *box, int port)
{
    const mr_json *links = NULL;
    MR_TRY(fetch_previews(box, &links));
    MR_JSON_EACH (link, links) {
        const char *id = mr_json_string(mr_json_get(link, "previewId"));
        if (!id || mr_json_int(mr_json_get(link, "port")) != port)
            continue;
        mr_service_request request = {"DELETE", mr_format("/preview-links/%s", mr_url_escape(id))};
        int code = mr_tangle_call(box, MR_TANGLE_GATEWAY, &request, NULL);
        MR_TRY(code == MOOR_NOT_FOUND ? 0 : code);
    }
    return 0;
}

const mr_port_methods mr_tangle_ports = {tangle_expose, tangle_ports, tangle_unexpose};

/* Domains and addresses have a filter each, and traffic has to pass both. */
static int sort_hosts(const char *const *hosts, mr_list *domains, mr_list *ranges)
{
    MR_EACH (const char, text, hosts) {
        mr_hosts host = {0};
        mr_hosts_parse(text, &host);
        if (host.port)
            return mr_fail(MOOR_UNSUPPORTED, "allow_hosts: %s: Tangle cannot allow only one port",
                           text);
        if (!host.is_address) {
            mr_list_add(domains, mr_json_format("%s", host.name));
            continue;
        }
        bool is_old = IN6_IS_ADDR_V4MAPPED(&host.address);
        char address[INET6_ADDRSTRLEN];
        inet_ntop(is_old ? AF_INET : AF_INET6, host.address.s6_addr + (is_old ? 12 : 0), address,
                  sizeof address);
        mr_list_add(ranges, mr_format("\"%s/%d\"", address, host.bits - (is_old ? 96 : 0)));
    }
    if (domains->count && ranges->count)
        return mr_fail(MOOR_UNSUPPORTED,
                       "allow_hosts: Tangle takes domains or addresses, not both");
    if (ranges->count > MOST_RANGES)
        return mr_fail(MOOR_LIMIT, "allow_hosts: Tangle takes at most %d addresses", MOST_RANGES);
    return 0;
}

static int set_egress(const mr_box *box, const mr_list *domains, bool is_open)
{
    const char *json = is_open ? "{\"mode\":\"open\"}" : MR_TANGLE_BLOCKED;
    if (domains->count) /* the implicit ones include GitHub */
        json = mr_json_format("{'mode':'strict','allowDomains':%j,'includeImplicitDomains':false}",
                              mr_json_array(domains));
    mr_service_request request = {"PATCH", "/egress", json, .repeatable = true};
    return mr_tangle_call(box, MR_TANGLE_SANDBOX, &request, NULL);
}

static int set_ranges(const mr_box *box, const mr_list *ranges, bool is_blocked)
{
    const char *json = mr_json_format("{'blockOutbound':%j,'allowList':%j}",
                                      is_blocked ? "true" : "false", mr_json_array(ranges));
    mr_service_request request = {"PATCH", "/network", json, .repeatable = true};
    return mr_tangle_call(box, MR_TANGLE_GATEWAY, &request, NULL);
}

/* The filter that will hold traffic back is set before the other is opened. */
static int tangle_allow(const mr_box *box, const char *const *hosts)
{
    MR_SCOPE;
    mr_list *domains = mr_list_new(), *ranges = mr_list_new();
    MR_TRY(sort_hosts(hosts, domains, ranges));
    if (ranges->count) {
        MR_TRY(set_ranges(box, ranges, false));
        return set_egress(box, domains, true);
    }
    MR_TRY(set_egress(box, domains, false));
    return set_ranges(box, ranges, !domains->count);
}

const mr_filter_methods mr_tangle_filter = {.allow = tangle_allow, .narrows = true};
