/* A doubly linked list whose links live in its members, so that joining one cannot fail. */
#ifndef MR_BASE_CHAIN_H
#define MR_BASE_CHAIN_H

#include <stdbool.h>
#include <stddef.h>

/* Zeroed, a chain is empty and a link is in none. */
typedef struct mr_link {
    struct mr_link *previous, *next;
    struct mr_chain *chain;
} mr_link;

typedef struct mr_chain {
    mr_link *first, *last;
} mr_chain;

/* The struct of `type` whose `member` is at `pointer`. */
#define MR_OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Puts `link` after `previous`, or first if that is NULL. */
static inline void mr_chain_insert(mr_chain *chain, mr_link *previous, mr_link *link)
{
    mr_link **slot = previous ? &previous->next : &chain->first;
    *link = (mr_link){previous, *slot, chain};
    *(link->next ? &link->next->previous : &chain->last) = link;
    *slot = link;
}

static inline void mr_chain_append(mr_chain *chain, mr_link *link)
{
    mr_chain_insert(chain, chain->last, link);
}

/* Takes `link` out of its chain, if it is in one. */
static inline void mr_unlink(mr_link *link)
{
    if (!link->chain)
        return;
    *(link->previous ? &link->previous->next : &link->chain->first) = link->next;
    *(link->next ? &link->next->previous : &link->chain->last) = link->previous;
    *link = (mr_link){0};
}

static inline mr_link *mr_chain_take(mr_chain *chain)
{
    mr_link *link = chain->first;
    if (link)
        mr_unlink(link);
    return link;
}

#endif
