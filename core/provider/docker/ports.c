/* An engine publishes ports only as it creates a container, so they are named in an option. */
#include <stdlib.h>

#include "provider/docker/docker.h"

enum { MOST_PUBLISHED_PORTS = 64, HIGHEST_PORT = 65535 };

int mr_docker_plan_ports(const char *list, const char **exposed, const char **bindings)
{
    mr_list *names = mr_list_new(), *bound = mr_list_new();
    MR_EACH (const char, word, list ? mr_items(mr_split(mr_text(list), ',')) : NULL) {
        char *end;
        long port = strtol(mr_trim(mr_text(word)), &end, 10);
        if (*end || port < 1 || port > HIGHEST_PORT || names->count == MOST_PUBLISHED_PORTS)
            return mr_fail(MOOR_INVALID,
                           "provider_options: ports must be up to %d numbers from 1 to %d, with "
                           "commas between",
                           MOST_PUBLISHED_PORTS, HIGHEST_PORT);
        mr_list_add(names, mr_format("\"%ld/tcp\":{}", port));
        mr_list_add(bound, mr_format("\"%ld/tcp\":[{\"HostIp\":\"127.0.0.1\"}]", port));
    }
    *exposed = mr_json_object(names);
    *bindings = mr_json_object(bound);
    return 0;
}

static int list_published(const mr_box *box, moor_port_callback each, void *payload)
{
    const mr_json *container = NULL;
    MR_TRY(mr_docker_inspect(box, &container));
    MR_JSON_EACH (entry, mr_json_at(container, "NetworkSettings.Ports")) {
        const char *outer = mr_json_string(mr_json_get(mr_json_first(entry), "HostPort"));
        if (!outer)
            continue;
        moor_port port = {.port = strtol(mr_memdup(entry->key.data, entry->key.size), NULL, 10),
                          .url = mr_format("http://127.0.0.1:%s", outer),
                          .is_public = true};
        MR_TRY(each(&port, payload));
    }
    return 0;
}

static int match_published(const moor_port *port, void *payload)
{
    moor_port *wanted = payload;
    if (port->port == wanted->port)
        *wanted = *port;
    return 0;
}

static int expose_published(const mr_box *box, int port, bool is_public, moor_port *out)
{
    *out = (moor_port){.port = port};
    MR_TRY(mr_docker_resume(box));
    MR_TRY(list_published(box, match_published, out));
    if (!out->url)
        return mr_fail(MOOR_UNSUPPORTED,
                       "an engine cannot publish a port later: create the sandbox with the "
                       "provider option ports=%d",
                       port);
    if (!is_public)
        return mr_fail(
            MOOR_UNSUPPORTED,
            "every user of this machine can reach a published port: ask for a public one");
    return 0;
}

static int unexpose_published(const mr_box *box, int port)
{
    moor_port found = {.port = port};
    MR_TRY(list_published(box, match_published, &found));
    return found.url ? mr_fail(MOOR_UNSUPPORTED, "an engine cannot close a published port") : 0;
}

const mr_port_methods mr_docker_ports = {expose_published, list_published, unexpose_published};
