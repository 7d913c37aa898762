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

/* These are for the current scope. A name may start with one folder. */
int mr_storage_open(const mr_client *client, mr_storage *out);
int mr_storage_new_file(const mr_storage *storage, const char *name, mr_atomic_file **out);
int mr_storage_get(const mr_storage *storage, const char *name, int *fd);
int mr_storage_read(const mr_storage *storage, const char *name, size_t limit, mr_bytes *out);

/* Adds the files whose names start so, without their folder. */
int mr_storage_list(const mr_storage *storage, const char *start, mr_list *names);

int mr_storage_keep(const mr_storage *storage, mr_atomic_file *file);
int mr_storage_write(const mr_storage *storage, const char *name, mr_bytes content);
int mr_storage_pour(const mr_storage *storage, const char *name, mr_sink sink);
int mr_storage_has(const mr_storage *storage, const char *name, bool *out);

/* A file that is not there is no error. */
int mr_storage_delete(const mr_storage *storage, const char *name);

/*
 * Writes a file which says that this host is at work, until the current scope ends. A folder shows
 * at once when that is over, by a lock. In a bucket it is taken to be over after a day.
 */
int mr_storage_hold(const mr_storage *storage, const char *name);
int mr_storage_is_held(const mr_storage *storage, const char *name, bool *out);

/* Where its new files are written. */
const char *mr_storage_folder(const mr_client *client);

#endif
