#include "store/postgres/server.h"

#include <stdlib.h>

#include "base/text.h"
#include "io/pool.h"

enum { DEFAULT_CONNECTIONS = 4, MOST_CONNECTIONS = 64, LONGEST_SCHEMA = 63 };

static int set_schema(mr_pg_server *server, const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (!length || name[length] || length > LONGEST_SCHEMA)
        return mr_fail(MOOR_INVALID, "the store's schema must be 1 to %d of a-z, 0-9 and _",
                       LONGEST_SCHEMA);
    server->schema = name;
    return 0;
}

static int set_connections(mr_pg_server *server, const char *number)
{
    char *end;
    long count = strtol(number, &end, 10);
    if (*end || count < 1 || count > MOST_CONNECTIONS)
        return mr_fail(MOOR_INVALID, "the store's connections must be a number from 1 to %d",
                       MOST_CONNECTIONS);
    server->connections = (int)count;
    return 0;
}

/* libpq refuses parameters that it does not know, so ours are taken out. */
static int take_parameters(mr_pg_server *server, const char *query)
{
    mr_list *others = mr_list_new();
    MR_EACH (const char, parameter, mr_items(mr_split(mr_text(query + 1), '&'))) {
        const char *schema = mr_after(parameter, "schema=");
        const char *connections = mr_after(parameter, "connections=");
        if (schema)
            MR_TRY(set_schema(server, schema));
        else if (connections)
            MR_TRY(set_connections(server, connections));
        else
            mr_list_add(others, parameter);
    }
    server->url = mr_format("%.*s?%s", (int)(query - server->url), server->url,
                            mr_join(mr_items(others), "&"));
    return 0;
}

static const char *value_of(const pg_option *options, const char *keyword)
{
    while (options->keyword && !mr_equal(options->keyword, keyword))
        options++;
    return options->keyword ? options->value : NULL;
}

/* A connection that is made without blocking never leaves a silent host for the next. */
static void list_addresses(mr_pg_server *server, const pg_option *options)
{
    const mr_list *hosts = mr_split(mr_text(value_of(options, "host")), ',');
    const char *const *names = mr_items(hosts), *port = value_of(options, "port");
    bool several = hosts->count > 1 && !value_of(options, "hostaddr") && !mr_contains(names, "");
    server->address_count = several ? hosts->count : 1;
    server->addresses = mr_alloc(server->address_count * sizeof *server->addresses);

    /* One port serves every host. In a list, an empty one is the default. */
    const mr_list *ports = mr_split(mr_text(port), ',');
    const char *const *numbers = mr_items(ports);
    bool is_list = port && strchr(port, ',');
    for (size_t i = 0; several && i < hosts->count; i++) {
        const char *own = i < ports->count && *numbers[i] ? numbers[i] : "5432";
        server->addresses[i] = (mr_pg_address){names[i], is_list ? own : NULL};
    }
}

int mr_pg_server_parse(const char *url, mr_pg_server *server)
{
    *server = (mr_pg_server){
        .url = mr_strdup(url), .schema = "moorage", .connections = DEFAULT_CONNECTIONS};

    /* libpq would take part of such a password for a host or a database, and quote it in errors. */
    const char *authority = strstr(server->url, "//") + 2, *at = strrchr(authority, '@');
    if (at && at != authority + strcspn(authority, "@/"))
        return mr_fail(MOOR_INVALID,
                       "the store's URL is not valid: within a name or a password, "
                       "write @ as %%40 and / as %%2F");
    const char *query = strchr(at ? at : authority, '?');
    if (query)
        MR_TRY(take_parameters(server, query));

    MR_TRY(mr_offload(mr_libpq_load, &server->pq));
    pg_option *options = server->pq.conninfoParse(server->url, NULL);
    if (!options)
        return mr_fail(MOOR_INVALID,
                       "the store's URL is not valid: it has a parameter that libpq does not "
                       "know, or a character that must be percent-encoded");
    mr_defer(server->pq.conninfoFree, options);
    list_addresses(server, options);
    return 0;
}
