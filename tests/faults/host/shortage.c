/*
 * Choosing which request to refuse. The Nth would not be the same one twice, since threads race and
 * loops vary in length, so requests are told apart by the chain of calls that makes them.
 */
#include <execinfo.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "faults.h"

enum { DEEPEST = 100, CHAINS = 1 << 18, LONGEST_LEASE_MS = 10000 };

extern const char program_start[] __asm__("__executable_start"), etext[];

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static resource scarce;
static bool lasting, struck;
static uint64_t refused_chains[CHAINS];
static _Atomic int64_t time_skipped;

/* A lease that could not be given back has lapsed by the next try. */
WRAP(int64_t, mr_wall_time, void)
{
    return real_mr_wall_time() + time_skipped;
}

void begin_shortage(resource what, bool lasts)
{
    pthread_mutex_lock(&mutex);
    scarce = what;
    lasting = lasts;
    struck = false;
    pthread_mutex_unlock(&mutex);
}

bool end_shortage(void)
{
    pthread_mutex_lock(&mutex);
    scarce = NOTHING;
    bool was_struck = struck;
    pthread_mutex_unlock(&mutex);
    time_skipped += was_struck ? LONGEST_LEASE_MS : 0;
    return was_struck;
}

/* Other libraries' frames are left out, and so is each repeat that recursion makes. */
static int trace_calls(size_t *chain)
{
    void *frames[DEEPEST];
    int depth = backtrace(frames, DEEPEST), length = 0;
    for (int i = 0; i < depth; i++) {
        size_t offset = (uintptr_t)frames[i] - (uintptr_t)program_start;
        bool wanted = offset < (uintptr_t)etext - (uintptr_t)program_start;
        for (int j = 0; j < length && wanted; j++)
            wanted = chain[j] != offset;
        if (wanted)
            chain[length++] = offset;
    }
    return length;
}

static bool note_if_new(const size_t *chain, int length)
{
    uint64_t hash = 1;
    for (int i = 0; i < length; i++)
        hash = (hash ^ chain[i]) * 0x9E3779B97F4A7C15;
    size_t slot = (hash >> 32) % CHAINS;
    while (refused_chains[slot] && refused_chains[slot] != hash)
        slot = (slot + 1) % CHAINS;
    bool is_new = !refused_chains[slot];
    refused_chains[slot] = hash;
    return is_new;
}

static bool strike_if_new(void)
{
    size_t chain[DEEPEST];
    int length = trace_calls(chain);
    if (!note_if_new(chain, length))
        return false;
    fputs("refused", stderr);
    for (int i = 0; i < length; i++)
        fprintf(stderr, " %zx", chain[i]);
    fputs("\n", stderr);
    return struck = true;
}

bool is_refused(resource what)
{
    pthread_mutex_lock(&mutex);
    bool refused = what == scarce && (struck ? lasting : strike_if_new());
    pthread_mutex_unlock(&mutex);
    return refused;
}
