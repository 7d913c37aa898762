/* Where a client keeps its snapshots: named files, in a folder or in a bucket. */
#ifndef MR_SANDBOX_SNAPSHOT_SHELF_H
#define MR_SANDBOX_SNAPSHOT_SHELF_H

#include "io/bucket.h"
#include "io/draft.h"
#include "sandbox/host.h"

typedef struct {
    const char *folder; /* for a bucket, where files wait on their way */
    mr_bucket *bucket;  /* or NULL */
} mr_shelf;

/* These are for the current scope. */
int mr_shelf_open(const mr_host *host, mr_shelf *out);
int mr_shelf_draft(const mr_shelf *shelf, const char *name, mr_draft **out);
int mr_shelf_get(const mr_shelf *shelf, const char *name, int *fd);
int mr_shelf_list(const mr_shelf *shelf, mr_list *names);

int mr_shelf_keep(const mr_shelf *shelf, mr_draft *draft);

/* A file that is not there is no error. */
int mr_shelf_delete(const mr_shelf *shelf, const char *name);

/* Where its drafts are written. */
const char *mr_shelf_folder(const mr_host *host);

#endif
