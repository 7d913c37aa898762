/* As FIPS 180-4 describes it, and with its names. */
#include "base/sha1.h"

#include <endian.h>
#include <string.h>

enum { SHA1_BLOCK = 64, SHA1_WORDS = 5, SHA1_ROUNDS = 80 };

static uint32_t rotate_left(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

static void add_sha1_block(uint32_t h[SHA1_WORDS], const void *block)
{
    uint32_t w[16], a = h[0], b = h[1], c = h[2], d = h[3], e = h[4];
    memcpy(w, block, SHA1_BLOCK);
#pragma GCC unroll 80
    for (int t = 0; t < SHA1_ROUNDS; t++) {
        w[t % 16] =
            t < 16
                ? be32toh(w[t])
                : rotate_left(w[(t - 3) % 16] ^ w[(t - 8) % 16] ^ w[(t - 14) % 16] ^ w[t % 16], 1);
        uint32_t mixed = t < 20   ? ((b & c) ^ (~b & d)) + 0x5a827999
                         : t < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                         : t < 60 ? ((b & c) ^ (b & d) ^ (c & d)) + 0x8f1bbcdc
                                  : (b ^ c ^ d) + 0xca62c1d6;
        uint32_t next = rotate_left(a, 5) + mixed + e + w[t % 16];
        e = d, d = c, c = rotate_left(b, 30), b = a, a = next;
    }
    h[0] += a, h[1] += b, h[2] += c, h[3] += d, h[4] += e;
}

void mr_sha1(mr_bytes data, uint8_t digest[MR_SHA1_SIZE])
{
    uint32_t h[SHA1_WORDS] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    size_t rest = data.size % SHA1_BLOCK, whole = data.size - rest;
    for (size_t at = 0; at < whole; at += SHA1_BLOCK)
        add_sha1_block(h, data.data + at);

    uint8_t tail[2 * SHA1_BLOCK] = {0};
    uint64_t bits = htobe64((uint64_t)data.size * 8);
    size_t size = rest + sizeof bits < SHA1_BLOCK ? SHA1_BLOCK : sizeof tail;
    memcpy(tail, data.data + whole, rest);
    tail[rest] = 0x80;
    memcpy(tail + size - sizeof bits, &bits, sizeof bits);
    for (size_t at = 0; at < size; at += SHA1_BLOCK)
        add_sha1_block(h, tail + at);
    for (int i = 0; i < SHA1_WORDS; i++)
        h[i] = htobe32(h[i]);
    memcpy(digest, h, MR_SHA1_SIZE);
}
