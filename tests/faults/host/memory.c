/* The memory that the core and SQLite ask for: refused in a shortage, and otherwise counted. */
#include <errno.h>
#include <malloc.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "faults.h"

static atomic_long held;
static sqlite3_mem_methods sqlite_own;

static bool lacks_memory(void)
{
    bool lacks = is_refused(MEMORY);
    if (lacks)
        errno = ENOMEM;
    return lacks;
}

static void *counted(void *block)
{
    held += block != NULL;
    return block;
}

WRAP(void *, malloc, size_t size)
{
    return lacks_memory() ? NULL : counted(real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return lacks_memory() ? NULL : counted(real_calloc(count, size));
}

WRAP(void *, realloc, void *block, size_t size)
{
    if (lacks_memory())
        return NULL;
    return block ? real_realloc(block, size) : counted(real_realloc(NULL, size));
}

WRAP(char *, strdup, const char *text)
{
    return lacks_memory() ? NULL : counted(real_strdup(text));
}

WRAP(void, free, void *block)
{
    held -= block != NULL;
    real_free(block);
}

WRAP(void *, mmap, void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (lacks_memory())
        return MAP_FAILED;
    return counted(real_mmap(at, size, protection, flags, fd, offset));
}

WRAP(int, munmap, void *at, size_t size)
{
    held--;
    return real_munmap(at, size);
}

static void *allocate_for_sqlite(int size)
{
    return lacks_memory() ? NULL : sqlite_own.xMalloc(size);
}

static void *resize_for_sqlite(void *block, int size)
{
    return lacks_memory() ? NULL : sqlite_own.xRealloc(block, size);
}

void watch_memory(void)
{
    mallopt(M_PERTURB, 0xA5); /* so that using what was freed does not go unnoticed */
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_own);
    sqlite3_mem_methods methods = sqlite_own;
    methods.xMalloc = allocate_for_sqlite;
    methods.xRealloc = resize_for_sqlite;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
}

long blocks_held(void)
{
    return held;
}
