/* The entries of an allow-list, and the destinations that are held against them. */
#ifndef MR_GATEWAY_HOST_PATTERN_H
#define MR_GATEWAY_HOST_PATTERN_H

#include <netinet/in.h>
#include <stdbool.h>

enum { MR_HOST_NAME_MAX = 253, MR_HOST_TEXT_MAX = 300, MR_ADDRESS_BITS = 128 };

typedef struct {
    char name[MR_HOST_NAME_MAX + 1]; /* as in a URL: lower case, no final dot, IPv6 in brackets */
    bool is_address;
    struct in6_addr address; /* IPv4 is mapped */
    int bits;                /* of the address that count */
    int port;                /* 0 for any */
} mr_hosts;

/* Each returns NULL, or what is wrong. The second takes one host, and no wildcard or range. */
const char *mr_hosts_parse(const char *text, mr_hosts *out);
const char *mr_hosts_parse_one(const char *text, int default_port, mr_hosts *out);

/* A name never covers an address, nor an address a name. */
bool mr_hosts_cover(const mr_hosts *entry, const mr_hosts *destination);

bool mr_hosts_are_public(const mr_hosts *address);
bool mr_hosts_are_loopback(const mr_hosts *destination);

#endif
