#include "gateway/host_pattern.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAPPED_PREFIX_BITS = 96 };

/* -1 unless it is all digits, and at most `most`. */
static int parse_bounded(const char *text, int most)
{
    size_t digits = strspn(text, "0123456789");
    long value = digits && digits <= 5 && !text[digits] ? strtol(text, NULL, 10) : -1;
    return value <= most ? (int)value : -1;
}

static const char *parse_host_address(char *text, mr_hosts *out)
{
    char *range = strchr(text, '/');
    if (range)
        *range++ = '\0';
    bool is_v4 = inet_pton(AF_INET, text, &out->address.s6_addr[12]) == 1;
    if (is_v4)
        out->address.s6_addr[10] = out->address.s6_addr[11] = 0xff;
    else if (inet_pton(AF_INET6, text, &out->address) != 1)
        return "it is not a domain, an address or a range such as 10.0.0.0/8";

    int width = is_v4 ? MR_ADDRESS_BITS - MAPPED_PREFIX_BITS : MR_ADDRESS_BITS;
    int bits = range ? parse_bounded(range, width) : width;
    if (bits < 0)
        return "the length of its range is wrong";
    out->is_address = true;
    out->bits = MR_ADDRESS_BITS - width + bits;
    snprintf(out->name, sizeof out->name, is_v4 ? "%.60s" : "[%.60s]", text);
    return NULL;
}

static const char *parse_host_name(char *text, mr_hosts *out)
{
    size_t size = strlen(text);
    if (size && text[size - 1] == '.')
        text[--size] = '\0';
    if (size > MR_HOST_NAME_MAX)
        return "it is too long";
    for (size_t i = 0; i <= size; i++)
        out->name[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);

    const char *name = out->name + (strncmp(out->name, "*.", 2) == 0 ? 2 : 0);
    if (!*name || *name == '.' || strstr(name, "..") || out->name[size - 1] == '.')
        return "a part of its name is empty";
    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")])
        return "a domain has only ASCII letters, digits, hyphens and dots, and may start with *.";
    return NULL;
}

const char *mr_hosts_parse(const char *text, mr_hosts *out)
{
    *out = (mr_hosts){0};
    char copy[MR_HOST_TEXT_MAX], *host = copy;
    if ((size_t)snprintf(copy, sizeof copy, "%s", text) >= sizeof copy)
        return "it is too long";
    if (strstr(host, "://"))
        return "give a host, not a URL";

    char *port = strrchr(host, ':'), *bracket = strchr(host, ']');
    bool is_bracketed = *host == '[' && bracket && (!bracket[1] || bracket + 1 == port);
    if (is_bracketed) {
        port = bracket[1] ? port : NULL;
        *bracket = '\0';
        host++;
    } else if (port != strchr(host, ':')) {
        port = NULL; /* the colons are those of an IPv6 address */
    }
    if (port) {
        *port = '\0';
        if ((out->port = parse_bounded(port + 1, 65535)) < 1)
            return "its port is not from 1 to 65535";
    }
    if (is_bracketed || strpbrk(host, ":/") || !host[strspn(host, "0123456789.")])
        return parse_host_address(host, out);
    return parse_host_name(host, out);
}

const char *mr_hosts_parse_one(const char *text, int default_port, mr_hosts *out)
{
    const char *problem = mr_hosts_parse(text, out);
    out->port = out->port ? out->port : default_port;
    return problem || !strpbrk(text, "*/") ? problem : "it is not a single host";
}

static bool range_covers(const mr_hosts *range, const struct in6_addr *address)
{
    if (IN6_IS_ADDR_V4MAPPED(address) && range->bits < MAPPED_PREFIX_BITS)
        return false;
    for (int bit = 0; bit < range->bits; bit++)
        if ((range->address.s6_addr[bit / 8] ^ address->s6_addr[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return true;
}

bool mr_hosts_cover(const mr_hosts *entry, const mr_hosts *destination)
{
    if (entry->is_address != destination->is_address ||
        (entry->port && entry->port != destination->port))
        return false;
    if (entry->is_address)
        return range_covers(entry, &destination->address);
    if (entry->name[0] != '*')
        return strcmp(entry->name, destination->name) == 0;
    size_t suffix = strlen(entry->name + 1), size = strlen(destination->name);
    return size > suffix && strcmp(entry->name + 1, destination->name + size - suffix) == 0;
}

static bool is_among_hosts(const char *const *entries, const mr_hosts *destination)
{
    for (mr_hosts entry; *entries; entries++)
        if (!mr_hosts_parse(*entries, &entry) && mr_hosts_cover(&entry, destination))
            return true;
    return false;
}

bool mr_hosts_are_public(const mr_hosts *address)
{
    static const char *const global[] = {"0.0.0.0/0", "2000::/3", NULL};
    /* The last two are tunnels, which can carry any IPv4 address. */
    static const char *const special[] = {"0.0.0.0/8",      "10.0.0.0/8",
                                          "100.64.0.0/10",  "127.0.0.0/8",
                                          "169.254.0.0/16", "172.16.0.0/12",
                                          "192.0.0.0/24",   "192.168.0.0/16",
                                          "198.18.0.0/15",  "224.0.0.0/3",
                                          "168.63.129.16",  "2001::/32",
                                          "2002::/16",      NULL};
    return is_among_hosts(global, address) && !is_among_hosts(special, address);
}

bool mr_hosts_are_loopback(const mr_hosts *destination)
{
    static const char *const loopback[] = {"localhost", "127.0.0.0/8", "0.0.0.0", "::1", NULL};
    return is_among_hosts(loopback, destination);
}
