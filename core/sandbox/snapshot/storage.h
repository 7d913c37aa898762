/* Where a client keeps its snapshots: named files, in a folder or in a bucket. */
#ifndef MR_SANDBOX_SNAPSHOT_STORAGE_H
#define MR_SANDBOX_SNAPSHOT_STORAGE_H

#include "io/atomic_file.h"
#include "net/s3.h"
#include "sandbox/client.h"

typedef struct {
    const char *folder; /* for a bucket, where files wait on their way */
    mr_s3 *bucket;      /* or NULL */
} mr_storage;

/* These are for the current scope. */
int mr_storage_open(const mr_client *client, mr_storage *out);
int mr_storage_new_file(const mr_storage *storage, const char *name, mr_atomic_file **out);
int mr_storage_get(const mr_storage *storage, const char *name, int *fd);
int mr_storage_list(const mr_storage *storage, mr_list *names);

int mr_storage_keep(const mr_storage *storage, mr_atomic_file *file);

/* A file that is not there is no error. */
int mr_storage_delete(const mr_storage *storage, const char *name);

/* Where its new files are written. */
const char *mr_storage_folder(const mr_client *client);

#endif
