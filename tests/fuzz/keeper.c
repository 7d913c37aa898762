/* The protocols of the keeper and its gateway. Nothing here listens, connects or runs a command. */
#include "fuzz.h"
#include "gateway/gateway.h"
#include "provider/native/keeper_link.h"

/* For parse_command(), since every way to it from outside goes on to run the command. */
#include "keeper/worker.c"

#define KEY_ID "0123456789abcdef01234567"
#define KEY_VALUE "the-real-key"

/* A host covers itself, and is read the same from the name that the proxy gives it. */
void fuzz_hosts(mr_bytes input)
{
    mr_hosts entry, one, again;
    const char *first = take_until(&input, '\n').data;
    if (mr_hosts_parse_one(input.data, 80, &one))
        return;
    REQUIRE(mr_hosts_cover(&one, &one) && !strpbrk(one.name, "\r\n @/"));
    REQUIRE(!(mr_hosts_are_public(&one) && mr_hosts_are_loopback(&one) && one.is_address));
    if (!mr_hosts_parse_one(mr_format("%s:%d", one.name, one.port), 0, &again))
        REQUIRE(mr_hosts_cover(&one, &again) && mr_hosts_cover(&again, &one));
    if (!mr_hosts_parse(first, &entry) && mr_hosts_cover(&entry, &one))
        REQUIRE(entry.is_address == one.is_address);
}

/* A connection whose other side has said `input`, and no more. */
static int *having_said(mr_bytes input)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    mr_own_fd(ends[1]);
    REQUIRE(write(ends[1], input.data, input.size) == (ssize_t)input.size);
    shutdown(ends[1], SHUT_WR);
    return mr_own_fd(ends[0]);
}

static void parse_request(mr_bytes input)
{
    mr_frame frame;
    if (input.size < sizeof frame)
        return;
    memcpy(&frame, input.data, sizeof frame);
    frame.size = (uint32_t)(input.size - sizeof frame);
    worker_command command;
    char **words =
        parse_command(&frame, mr_memdup(input.data + sizeof frame, frame.size), &command);
    REQUIRE(!words || (mr_length(command.argv) == frame.count && mr_length(command.env) > 0));
    free((void *)words);
}

/* As a host's request, and as a keeper's replies. Without descriptors they open nothing. */
void fuzz_keeper(mr_bytes input)
{
    parse_request(input);
    mr_keeper_link link = {having_said(input)};
    MR_SCOPE; /* the link must outlast the process */
    mr_process *process;
    int fd = -1;
    mr_keeper_ping(&link);
    mr_keeper_open(&link, "/file", O_RDONLY, &fd);
    REQUIRE(fd < 0);
    moor_exec_result result;
    if (!mr_keeper_run_builtin(&link, MOOR_LIST("stat", "/file", ""), (mr_bytes){0}, &result))
        REQUIRE(result.out_size + result.err_size < input.size);
    REQUIRE(mr_keeper_spawn(&link, &(mr_command){MOOR_LIST("true"), "/"}, &process) != 0);
}

int mr_inside_listen(const mr_hosts *address)
{
    return address->port ? dup(STDERR_FILENO) : -1;
}

int mr_outside_listen(int *port)
{
    *port = 40000;
    return dup(STDERR_FILENO);
}

bool mr_forwards_update(mr_gateway *gateway)
{
    return gateway->proxy >= 0;
}

void mr_gateway_signal(int port, int signal_number)
{
    (void)port, (void)signal_number;
}

/* Orders, with the byte 0xff between them. The gateway keeps its files in the working folder. */
void fuzz_gateway(mr_bytes input)
{
    mr_gateway *gateway = MR_NEW(mr_gateway);
    gateway->proxy = -1;
    while (input.size) {
        MR_SCOPE;
        mr_gateway_obey(gateway, *having_said(take_until(&input, '\xff')));
    }
    for (int i = 0; i < gateway->key_count; i++) {
        REQUIRE(*gateway->keys[i].id && *gateway->keys[i].header && *gateway->keys[i].value);
        free(gateway->keys[i].memory);
    }
    for (int i = 0; i < gateway->exposed_count; i++)
        mr_close(&gateway->exposed[i].listener);
    mr_close(&gateway->proxy);
}

static bool input_has_key;

STAND_IN(unsigned, alarm)(unsigned seconds)
{
    (void)seconds;
    return 0;
}

int mr_route_connect(mr_route *route)
{
    return route->host.port == 1 ? -1 : STDERR_FILENO;
}

void mr_route_refuse(mr_route *route, const char *reason)
{
    route->is_refused = true;
    snprintf(route->problem, sizeof route->problem, "%s", reason);
}

/* The key goes only to its own host, over TLS, in a head that every server reads as we did. */
void mr_relay_run(const mr_relay *relay)
{
    const mr_route *route = relay->route;
    if (!input_has_key && memmem(relay->first, relay->first_size, KEY_VALUE, strlen(KEY_VALUE))) {
        REQUIRE(mr_equal(route->host.name, "api.test") && route->host.port == 443);
        REQUIRE(route->uses_tls && !route->may_be_inside && relay->is_one_request);
        REQUIRE(strncasecmp(relay->first, "TRACE ", strlen("TRACE ")) != 0);
    }
    if (!relay->is_one_request)
        return;
    const char *end = strstr(relay->first, "\r\n\r\n");
    REQUIRE(end && memmem(relay->first, (size_t)(end - relay->first), "\r\nHost: ", 8));
    for (const char *at = relay->first; at < end; at++)
        REQUIRE(*at != '\n' && (*at != '\r' || *++at == '\n'));
}

void fuzz_proxy(mr_bytes input)
{
    static mr_gateway gateway = {.keys = {{KEY_ID, "X-Key", KEY_VALUE, .uses_tls = true}},
                                 .key_count = 1};
    mr_hosts_parse_one("api.test", 443, &gateway.keys[0].host);
    input_has_key = memmem(input.data, input.size, KEY_VALUE, strlen(KEY_VALUE));
    mr_proxy_serve(&gateway, *having_said(input));
}
