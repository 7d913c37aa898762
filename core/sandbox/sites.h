/* The sites where sandboxes have been made, which is where the reaper looks for orphans. */
#ifndef MR_SANDBOX_SITES_H
#define MR_SANDBOX_SITES_H

#include "interface/provider.h"
#include "store/record.h"

typedef struct {
    const char *provider;
    const char *site; /* or NULL */
    int64_t used;     /* when a sandbox was last made there, to within a day */
} mr_site_record;

extern const mr_record_kind mr_site_kind;

/*
 * Left under a sandbox's id when its record is deleted though it may still exist. Only this shows
 * that it is the store's to destroy, since a copy of the store marks its sandboxes in the same way.
 */
typedef struct {
    int64_t created; /* the sandbox */
    int64_t time;    /* this record */
} mr_orphan_record;

extern const mr_record_kind mr_orphan_kind;

const char *mr_site_id(const char *provider, const char *site);

/* Before the box is made. */
int mr_site_remember(mr_store *store, const mr_box *box);

#endif
