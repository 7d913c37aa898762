#include "base/memory.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Under AddressSanitizer every allocation is a block of its own, so that overruns show. */
#ifdef __SANITIZE_ADDRESS__
enum { FIRST_BLOCK = 0 };
static const size_t largest_block = 0;
#else
enum { FIRST_BLOCK = 896 };
static const size_t largest_block = 64 << 10;
#endif

typedef struct block {
    alignas(max_align_t) struct block *next;
} block;

typedef struct deferred {
    void (*release)(void *);
    void *resource;
    struct deferred *next;
} deferred;

struct mr_arena {
    alignas(max_align_t) block *blocks;
    deferred *deferred;
    char *free;
    size_t room;
    size_t block_size;
};

void mr_scope_begin(mr_scope *scope, mr_arena **owner)
{
    mr_context *context = mr_context_current();
    *scope = (mr_scope){.outer = context->scope, .owner = owner ? owner : &scope->arena};
    context->scope = scope;
}

void mr_scope_end(mr_scope *scope)
{
    mr_context_current()->scope = scope->outer;
    mr_arena_free(scope->arena);
}

int mr_scoped(mr_job job, void *arg)
{
    MR_SCOPE;
    return mr_protect(job, arg);
}

mr_arena **mr_scope_here(void)
{
    return mr_context_current()->scope->owner;
}

mr_arena *mr_scope_keep(void)
{
    mr_arena **owner = mr_scope_here();
    mr_arena *arena = *owner;
    *owner = NULL;
    return arena;
}

void mr_arena_free(mr_arena *arena)
{
    if (!arena)
        return;
    for (deferred *work = arena->deferred; work; work = work->next)
        work->release(work->resource);
    for (block *next = arena->blocks; next;) {
        block *done = next;
        next = next->next;
        free(done);
    }
    free(arena);
}

static mr_arena *arena_new(void)
{
    mr_arena *arena = malloc(sizeof *arena + FIRST_BLOCK);
    if (arena)
        *arena = (mr_arena){.free = (char *)(arena + 1), .room = FIRST_BLOCK, .block_size = 1024};
    return arena;
}

static char *add_block(mr_arena *arena, size_t size)
{
    block *added = malloc(sizeof *added + size);
    if (!added)
        return NULL;
    added->next = arena->blocks;
    arena->blocks = added;
    return (char *)(added + 1);
}

static void *try_alloc(size_t size)
{
    mr_arena **owner = mr_scope_here();
    if (!*owner)
        *owner = arena_new();
    mr_arena *arena = *owner;
    if (!arena || size > SIZE_MAX / 2)
        return NULL;

    size_t padded = (size + alignof(max_align_t)) & ~(alignof(max_align_t) - 1);
    if (padded > arena->room) {
        size_t grown = arena->block_size < largest_block ? arena->block_size * 4 : largest_block;
        if (padded > grown / 2)
            return add_block(arena, size);
        char *fresh = add_block(arena, grown);
        if (!fresh)
            return NULL;
        arena->free = fresh;
        arena->room = arena->block_size = grown;
    }
    arena->free += padded;
    arena->room -= padded;
    return arena->free - padded;
}

void *mr_alloc_raw(size_t size)
{
    void *memory = try_alloc(size);
    if (!memory)
        mr_out_of_memory();
    return memory;
}

void *mr_alloc(size_t size)
{
    return memset(mr_alloc_raw(size), 0, size);
}

char *mr_memdup(const void *data, size_t size)
{
    char *copy = mr_alloc_raw(size + 1);
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *mr_strdup(const char *text)
{
    return text ? mr_memdup(text, strlen(text)) : NULL;
}

void mr_defer(void (*release)(void *), void *resource)
{
    deferred *work = try_alloc(sizeof *work);
    if (!work) {
        release(resource);
        mr_out_of_memory();
    }
    mr_arena *arena = *mr_scope_here();
    *work = (deferred){release, resource, arena->deferred};
    arena->deferred = work;
}

static void free_adopted(void *arena)
{
    mr_arena_free(arena);
}

void mr_arena_adopt(mr_arena **owner, mr_arena *kept)
{
    MR_WITHIN(owner);
    mr_defer(free_adopted, kept);
}

void mr_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void close_owned(void *fd)
{
    mr_close(fd);
}

int *mr_own_fd(int fd)
{
    int *slot = try_alloc(sizeof *slot);
    if (!slot) {
        mr_close(&fd);
        mr_out_of_memory();
    }
    *slot = fd;
    mr_defer(close_owned, slot);
    return slot;
}
