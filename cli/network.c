/* moorage network, expose, unexpose and ports */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "commands.h"
#include "memory.h"
#include "table.h"
#include "terminal.h"

const moor_outside_key *const *keys_from(const arguments *args)
{
    const char **texts = args->values[OPT_OUTSIDE_KEY];
    const moor_outside_key **keys = new_list(count_values(args, OPT_OUTSIDE_KEY));
    for (size_t i = 0; texts[i]; i++) {
        char *host = format("%s", texts[i]), *variable = strsep(&host, "=");
        const char *name = strsep(&variable, ","), *value = getenv(name);
        if (!value)
            bad_usage(args, "--outside-key %s: there is no such variable in the environment", name);
        moor_outside_key *key = keep(malloc(sizeof *key));
        *key = (moor_outside_key){sizeof *key, name, value, host, variable};
        keys[i] = key;
    }
    return keys;
}

static moor_error *show_list(moor_sandbox *sandbox, const arguments *args)
{
    (void)args;
    moor_sandbox_info *info;
    moor_error *error = moor_sandbox_describe(sandbox, NULL, &info);
    if (error)
        return error;
    if (info->network == MOOR_NETWORK_HOST)
        print(stderr, PLAIN, "It has the host's network, and no list.\n");
    for (const char *const *host = info->allow_hosts; *host; host++)
        print(stdout, PLAIN, "%s\n", *host);
    moor_sandbox_info_free(info);
    return NULL;
}

int network_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, show_list);
}

static moor_error *set_list(moor_sandbox *sandbox, const char *const *hosts)
{
    return moor_sandbox_set_network(sandbox, MOOR_INIT(moor_network_options, .allow_hosts = hosts));
}

static moor_error *replace_list(moor_sandbox *sandbox, const arguments *args)
{
    return set_list(sandbox, args->operands + 1);
}

int network_set_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, replace_list);
}

static void add_hosts(const char **list, const char *const *hosts)
{
    for (; *hosts; hosts++) {
        const char **at = list;
        while (*at && strcasecmp(*at, *hosts) != 0)
            at++;
        *at = *hosts;
    }
}

static moor_error *extend_list(moor_sandbox *sandbox, const arguments *args)
{
    moor_sandbox_info *info;
    moor_error *error = moor_sandbox_describe(sandbox, NULL, &info);
    if (error)
        return error;
    size_t count = 0;
    while (info->allow_hosts[count])
        count++;
    const char **hosts = new_list(count + args->operand_count);
    add_hosts(hosts, info->allow_hosts);
    add_hosts(hosts, args->operands + 1);
    error = set_list(sandbox, hosts);
    moor_sandbox_info_free(info);
    return error;
}

int network_allow_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, extend_list);
}

static int list_refusal(const moor_refusal *refusal, void *rows)
{
    if (rows)
        table_add(rows,
                  MOOR_LIST(local_time(refusal->time),
                            format("%s:%" PRId64, refusal->host, refusal->port), refusal->reason));
    else
        print_json(moor_refusal_to_json(refusal));
    return 0;
}

static moor_error *show_refusals(moor_sandbox *sandbox, const arguments *args)
{
    if (text_option(args, OPT_JSON))
        return moor_sandbox_refusals(sandbox, list_refusal, NULL, NULL);
    table rows = table_new(MOOR_LIST("TIME", "HOST", "REASON"));
    moor_error *error = moor_sandbox_refusals(sandbox, list_refusal, &rows, NULL);
    table_finish(&rows);
    return error;
}

int network_refusals_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, show_refusals);
}

static int list_port(const moor_port *port, void *rows)
{
    if (rows)
        table_add(rows, MOOR_LIST(format("%" PRId64, port->port), port->url,
                                  port->is_public ? "public" : "private"));
    else
        print_json(moor_port_to_json(port));
    return 0;
}

static moor_error *show_ports(moor_sandbox *sandbox, const arguments *args)
{
    if (text_option(args, OPT_JSON))
        return moor_sandbox_ports(sandbox, list_port, NULL, NULL);
    table rows = table_new(MOOR_LIST("PORT", "URL", "ACCESS"));
    moor_error *error = moor_sandbox_ports(sandbox, list_port, &rows, NULL);
    table_finish(&rows);
    return error;
}

int ports_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, show_ports);
}

/* The headers are on lines of their own, as `curl -H` takes them. */
static void print_port(const moor_port *port)
{
    print(stdout, PLAIN, "%s\n", port->url);
    for (const char *const *header = port->headers; header && *header; header++) {
        int size = (int)strcspn(*header, "=");
        print(stdout, PLAIN, "%.*s: %s\n", size, *header, *header + size + 1);
    }
}

static moor_error *expose_port(moor_sandbox *sandbox, const arguments *args)
{
    const moor_expose_options *wanted =
        MOOR_INIT(moor_expose_options, .is_public = text_option(args, OPT_PUBLIC));
    moor_port *port;
    moor_error *error =
        moor_sandbox_expose(sandbox, parse_number(args->operands[1]), wanted, &port);
    if (!error)
        print_port(port);
    moor_port_free(port);
    return error;
}

int expose_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, expose_port);
}

static moor_error *unexpose_port(moor_sandbox *sandbox, const arguments *args)
{
    return moor_sandbox_unexpose(sandbox, parse_number(args->operands[1]), NULL);
}

int unexpose_command(moor_client *client, const arguments *args)
{
    return act_on_sandbox(client, args, unexpose_port);
}
