/*
 * Memory comes from the innermost open scope, and goes when that ends. A function that returns
 * what it allocates opens no scope; a loop that may run long opens one for each pass.
 */
#ifndef MR_BASE_MEMORY_H
#define MR_BASE_MEMORY_H

#include "base/context.h"

/* The memory and the deferred work of a scope. NULL is an empty arena. */
typedef struct mr_arena mr_arena;

typedef struct mr_scope {
    mr_arena *arena;
    struct mr_scope *outer;
    mr_arena **owner;
} mr_scope;

#define MR_JOIN_(a, b) a##b
#define MR_JOIN(a, b) MR_JOIN_(a, b)
#define MR_OPEN_SCOPE_(name, owner)                                                                \
    mr_scope name __attribute__((cleanup(mr_scope_end)));                                          \
    mr_scope_begin(&(name), owner)

/* Opens a scope until the end of the block. */
#define MR_SCOPE MR_OPEN_SCOPE_(MR_JOIN(scope_, __LINE__), NULL)

/* Until the end of the block, allocates from the `mr_arena *` at `owner`, which outlives it. */
#define MR_WITHIN(owner) MR_OPEN_SCOPE_(MR_JOIN(scope_, __LINE__), owner)

void mr_scope_begin(mr_scope *scope, mr_arena **owner);
void mr_scope_end(mr_scope *scope);

/* Runs `job` in a new scope, under mr_protect(). */
int mr_scoped(mr_job job, void *arg);

/* Takes all that the innermost scope holds so far, for mr_arena_free(). It cannot fail. */
mr_arena *mr_scope_keep(void);

/* The innermost scope, to allocate in it from a deeper one: MR_WITHIN(mr_scope_here()). */
mr_arena **mr_scope_here(void);

/* Runs the deferred work, last first, and frees the memory. */
void mr_arena_free(mr_arena *arena);

/* Has `kept` freed when the arena at `owner` is. */
void mr_arena_adopt(mr_arena **owner, mr_arena *kept);

void *mr_alloc(size_t size);     /* zeroed */
void *mr_alloc_raw(size_t size); /* not zeroed */
#define MR_NEW(type) ((type *)mr_alloc(sizeof(type)))

/* A copy with a NUL after it. */
char *mr_memdup(const void *data, size_t size);

/* NULL stays NULL. */
char *mr_strdup(const char *text);

/* Calls `release`, which must not allocate outside mr_scoped(), when the scope ends. */
void mr_defer(void (*release)(void *), void *resource);

/* Gives a descriptor (or -1) to the scope. mr_close() closes it sooner, and leaves -1. */
int *mr_own_fd(int fd);
void mr_close(int *fd);

#endif
