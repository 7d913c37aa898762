#include "store/postgres/libpq.h"

#include <dlfcn.h>
#include <string.h>

#include "base/context.h"

static int find_function(void *library, const char *name, void *slot)
{
    void *function = dlsym(library, name);
    if (!function)
        return mr_fail(MOOR_UNSUPPORTED, "this machine's libpq lacks %s", name);
    memcpy(slot, (void *)&function, sizeof function);
    return 0;
}

int mr_libpq_load(void *functions)
{
    mr_libpq *pq = functions;
    void *library = dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return mr_fail(MOOR_UNSUPPORTED,
                       "a PostgreSQL store needs libpq (on Debian, install libpq5): %s", dlerror());
#define FIND_FUNCTION(result, name, parameters)                                                    \
    MR_TRY(find_function(library, "PQ" #name, (void *)&pq->name));
    MR_LIBPQ_FUNCTIONS(FIND_FUNCTION)
    *(void **)&pq->ssl_pending = dlsym(library, "SSL_pending");
    return 0;
}
