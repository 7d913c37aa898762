/* Objects in S3-compatible storage, reached and signed for by the usual AWS_* variables. */
#ifndef MR_NET_S3_H
#define MR_NET_S3_H

#include "io/stream.h"
#include "net/http.h"

typedef struct {
    const char *name;
    mr_buf *region;     /* the storage may correct it */
    const char *prefix; /* of every key: empty, or with a final slash */
    const char *key, *secret;
    const char *token; /* of temporary credentials, or NULL */
} mr_s3;

/* `location` is BUCKET or BUCKET/PREFIX. It makes no request. */
int mr_s3_open(const char *location, mr_s3 *out);

/* The whole of a regular file; a large one goes in parts. */
int mr_s3_put(const mr_s3 *bucket, const char *name, int fd);
int mr_s3_get(const mr_s3 *bucket, const char *name, mr_sink sink);
int mr_s3_delete(const mr_s3 *bucket, const char *name);

/* Adds the name of each object that starts so and has no further slash, without its folder. */
int mr_s3_list(const mr_s3 *bucket, const char *start, mr_list *names);

#endif
