/* What a client holds, as its operations see it. It is for the loop's thread alone. */
#ifndef MR_SANDBOX_CLIENT_H
#define MR_SANDBOX_CLIENT_H

#include "base/table.h"
#include "interface/provider.h"
#include "sandbox/operations_gen.h"
#include "store/store.h"

struct mr_sandbox;

struct mr_client {
    mr_arena *arena; /* lasts until the client closes */
    const char *home;
    const char *snapshots;  /* where they are kept, or NULL for the default */
    mr_store *store;        /* NULL until the client is open */
    const char *store_file; /* its path, if it is SQLite */
    mr_list *providers;
    mr_table *sessions;                       /* those in use, by id */
    mr_table *tools;                          /* by name */
    mr_table *tool_jobs;                      /* the calls of them that are under way, by id */
    mr_table *differences, *difference_texts; /* see identity.h */
    bool closed;

    /* The last chance for the layers above to read a sandbox. May be NULL. */
    void (*before_removal)(const struct mr_sandbox *sandbox);
};

int mr_client_set_up(mr_client *client, const moor_client_options *options);

/* Once every task has ended. It may block, and may be repeated. */
void mr_client_tear_down(mr_client *client);

/* Fails with the names that there are. */
int mr_find_provider(const mr_client *client, const char *name, mr_provider **out);

#endif
