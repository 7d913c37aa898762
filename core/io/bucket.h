/* Objects in S3-compatible storage, reached and signed for by the usual AWS_* variables. */
#ifndef MR_IO_BUCKET_H
#define MR_IO_BUCKET_H

#include "io/http.h"
#include "io/stream.h"

typedef struct {
    const char *name;
    mr_buf *region;     /* the storage may correct it */
    const char *prefix; /* of every key: empty, or with a final slash */
    const char *key, *secret;
    const char *token; /* of temporary credentials, or NULL */
} mr_bucket;

/* `location` is BUCKET or BUCKET/PREFIX. It makes no request. */
int mr_bucket_open(const char *location, mr_bucket *out);

/* The whole of a regular file; a large one goes in parts. */
int mr_bucket_put(const mr_bucket *bucket, const char *name, int fd);
int mr_bucket_get(const mr_bucket *bucket, const char *name, mr_sink sink);
int mr_bucket_delete(const mr_bucket *bucket, const char *name);

/* Adds the name of each object right below the prefix. */
int mr_bucket_list(const mr_bucket *bucket, mr_list *names);

#endif
