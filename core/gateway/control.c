/* What hosts ask of the gateway. All but the keys is saved in the folder for its successor. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "gateway/gateway.h"

enum { ORDER_SIZE = MR_ALLOW_MAX * MR_HOST_TEXT_MAX + 64, ORDER_SECONDS = 10 };

/* An errno that none of the calls here sets. */
enum { TABLE_IS_FULL = ERANGE };

#define TEMPORARY_FILE "gateway.draft"

typedef struct {
    const char *words[MR_ALLOW_MAX + 2];
    int count;
    size_t size;
    char text[ORDER_SIZE];
} gateway_order;

static int order_number(const char *word)
{
    return (int)strtol(word, NULL, 10);
}

static bool publish_file(FILE *file, const char *name)
{
    return file && fclose(file) == 0 && rename(TEMPORARY_FILE, name) == 0;
}

static void print_exposed(FILE *out, const mr_exposed *exposed)
{
    fprintf(out, "%d %d %d\n", exposed->port, exposed->host_port, exposed->is_public);
}

static bool print_all_exposed(FILE *out, const mr_gateway *gateway)
{
    for (int i = 0; out && i < gateway->exposed_count; i++)
        print_exposed(out, &gateway->exposed[i]);
    return out;
}

static bool save_exposed(const mr_gateway *gateway)
{
    FILE *file = fopen(TEMPORARY_FILE, "we");
    return print_all_exposed(file, gateway) && publish_file(file, MR_PORTS_FILE);
}

static mr_exposed *find_exposed(mr_gateway *gateway, int port)
{
    for (int i = 0; i < gateway->exposed_count; i++)
        if (gateway->exposed[i].port == port)
            return &gateway->exposed[i];
    return NULL;
}

static mr_exposed *add_exposed(mr_gateway *gateway, mr_exposed exposed)
{
    errno = TABLE_IS_FULL;
    if (gateway->exposed_count == MR_EXPOSED_MAX ||
        (exposed.listener = mr_outside_listen(&exposed.host_port)) < 0)
        return NULL;
    gateway->exposed[gateway->exposed_count] = exposed;
    return &gateway->exposed[gateway->exposed_count++];
}

static bool obey_expose(mr_gateway *gateway, int port, bool is_public, FILE *answer)
{
    mr_exposed *exposed = find_exposed(gateway, port);
    if (!exposed && !(exposed = add_exposed(gateway, (mr_exposed){.port = port})))
        return false;
    if (exposed->is_public && !is_public)
        mr_gateway_signal(port, SIGKILL);
    exposed->is_public = is_public;
    print_exposed(answer, exposed);
    return save_exposed(gateway);
}

static bool obey_unexpose(mr_gateway *gateway, int port)
{
    mr_exposed *exposed = find_exposed(gateway, port);
    if (!exposed)
        return true;
    mr_gateway_signal(port, SIGKILL);
    close(exposed->listener);
    mr_exposed *end = gateway->exposed + --gateway->exposed_count;
    memmove(exposed, exposed + 1, (size_t)(end - exposed) * sizeof *exposed);
    return save_exposed(gateway);
}

static bool open_proxy(mr_gateway *gateway)
{
    mr_hosts address;
    mr_hosts_parse_one("127.0.0.1", MR_PROXY_PORT, &address);
    return gateway->proxy >= 0 || (gateway->proxy = mr_inside_listen(&address)) >= 0;
}

static bool obey_allow(mr_gateway *gateway, const gateway_order *order)
{
    FILE *file = open_proxy(gateway) ? fopen(TEMPORARY_FILE, "we") : NULL;
    for (int i = 1; file && i < order->count; i++)
        fprintf(file, "%s\n", order->words[i]);
    if (!publish_file(file, MR_ALLOW_FILE))
        return false;
    mr_gateway_signal(0, SIGHUP);
    return mr_forwards_update(gateway);
}

static bool obey_key(mr_gateway *gateway, const gateway_order *order)
{
    const char *const *words = order->words;
    mr_held_key key = {.uses_tls = strcmp(words[2], "https") == 0};
    int at = 0;
    while (at < gateway->key_count && strcmp(gateway->keys[at].id, words[1]) != 0)
        at++;
    errno = at == MR_KEYS_MAX ? TABLE_IS_FULL : EINVAL;
    if (at == MR_KEYS_MAX || mr_hosts_parse_one(words[3], 0, &key.host) ||
        !(key.memory = malloc(order->size)))
        return false;
    memcpy(key.memory, order->text, order->size);
    key.id = key.memory + (words[1] - order->text);
    key.header = key.memory + (words[4] - order->text);
    key.value = key.memory + (words[5] - order->text);
    free(gateway->keys[at].memory);
    gateway->keys[at] = key;
    gateway->key_count += at == gateway->key_count;
    return true;
}

static bool obey_recall(const mr_gateway *gateway, const char *id, FILE *answer)
{
    for (const mr_held_key *key = gateway->keys; key < gateway->keys + gateway->key_count; key++)
        if (strcmp(key->id, id) == 0)
            fprintf(answer, "%s\n%s:%d\n%s\n%s\n", key->uses_tls ? "https" : "http", key->host.name,
                    key->host.port, key->header, key->value);
    return true;
}

/* An empty word ends it, so that a host which dies while it writes changes nothing. */
static bool receive_order(int connection, gateway_order *order)
{
    struct timeval patience = {.tv_sec = ORDER_SECONDS};
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    ssize_t size = recv(connection, order->text, sizeof order->text, MSG_WAITALL);
    if (size < 2 || order->text[size - 1] || order->text[size - 2])
        return false;
    order->size = (size_t)size;
    order->count = 0;
    char *word = order->text + strlen(order->text) + 1; /* after the version */
    for (; *word && order->count <= MR_ALLOW_MAX; word += strlen(word) + 1)
        order->words[order->count++] = word;
    return order->count > 0;
}

static bool order_is(const gateway_order *order, const char *verb, int count)
{
    return strcmp(order->text, MR_GATEWAY_VERSION) == 0 && strcmp(order->words[0], verb) == 0 &&
           order->count > count;
}

static bool carry_out(mr_gateway *gateway, const gateway_order *order, FILE *answer)
{
    const char *const *words = order->words;
    if (order_is(order, "allow", 0))
        return obey_allow(gateway, order);
    if (order_is(order, "key", 5))
        return obey_key(gateway, order);
    if (order_is(order, "recall", 1))
        return obey_recall(gateway, words[1], answer);
    if (order_is(order, "expose", 2))
        return obey_expose(gateway, order_number(words[1]), order_number(words[2]), answer);
    if (order_is(order, "unexpose", 1))
        return obey_unexpose(gateway, order_number(words[1]));
    if (order_is(order, "ports", 0))
        return print_all_exposed(answer, gateway);
    errno = EPROTONOSUPPORT;
    return false;
}

bool mr_gateway_obey(mr_gateway *gateway, int connection)
{
    static gateway_order order;
    if (!receive_order(connection, &order))
        return true;
    if (order_is(&order, "quit", 0))
        return false;
    char text[2 * MR_KEY_VALUE_MAX] = "";
    FILE *answer = fmemopen(text, sizeof text, "w");
    bool done = answer && carry_out(gateway, &order, answer);
    int problem = errno;
    if (answer)
        fclose(answer);
    if (!done && problem == TABLE_IS_FULL)
        dprintf(connection, "!a sandbox may have %d exposed ports, and %d keys that stay outside",
                MR_EXPOSED_MAX, MR_KEYS_MAX);
    else
        dprintf(connection, "%c%s", done ? '+' : '-', done ? text : strerror(problem));
    return true;
}

bool mr_gateway_restore(mr_gateway *gateway)
{
    FILE *saved = fopen(MR_PORTS_FILE, "re");
    for (char line[32], *rest; saved && fgets(line, sizeof line, saved);) {
        mr_exposed exposed = {.port = (int)strtol(line, &rest, 10)};
        exposed.host_port = (int)strtol(rest, &rest, 10);
        exposed.is_public = order_number(rest);
        if (!add_exposed(gateway, exposed)) {
            exposed.host_port = 0; /* another program has taken it */
            add_exposed(gateway, exposed);
        }
    }
    if (saved)
        fclose(saved);
    gateway->proxy = -1;
    return access(MR_ALLOW_FILE, F_OK) < 0 || (open_proxy(gateway) && mr_forwards_update(gateway));
}
