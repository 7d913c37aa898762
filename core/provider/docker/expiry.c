/*
 * Engines have no time to live, so the container's first process keeps it. Each end that a host has
 * set is an empty file named for its time, and the latest counts, so racing hosts never shorten it.
 * The engine reads and writes these, whether the container runs or not.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "guest/script.h"
#include "provider/docker/docker.h"

#define EXPIRY_FOLDER "expiry"

enum { LONG_AGO = 1 };

/*
 * A shell reaps any child while it waits for one. As process 1 it cannot be signalled from inside,
 * which the child of an engine's own init can: `pkill sleep` would stop the container.
 */
static const char endless_init[] = "while :; do sleep 2147483647; done 2>/dev/null";

const char *mr_docker_init_arguments(bool expires)
{
    return mr_json_strings(MOOR_LIST(expires ? mr_sh_docker_expiring : endless_init, "sh",
                                     MR_DOCKER_VOLUME "/" EXPIRY_FOLDER));
}

int mr_docker_read_expiry(const mr_box *box, int64_t *expires)
{
    MR_SCOPE;
    mr_http_request *request;
    mr_bytes archive = {0};
    *expires = LONG_AGO;
    const char *path = mr_docker_path(box, "/archive?path=" MR_DOCKER_VOLUME "/" EXPIRY_FOLDER);
    MR_TRY(mr_docker_request(box->site, "GET", path, NULL, &request));
    int code = mr_docker_fetch(box->site, request, &archive);
    if (code)
        return code == MOOR_NOT_FOUND ? 0 : code;
    mr_tar_reader *reader;
    MR_TRY(mr_tar_reader_new(mr_bytes_source(archive), &reader));
    for (;;) {
        MR_SCOPE;
        mr_tar_entry entry = {0};
        MR_TRY(mr_tar_next(reader, &entry));
        if (!entry.name)
            return 0;
        const char *name = mr_after(entry.name, EXPIRY_FOLDER "/");
        int64_t time = name ? strtoll(name, NULL, 10) : 0;
        *expires = MR_MAX(*expires, time);
    }
}

/* They are root's, but the first process may be another user's. */
int mr_docker_add_expiry(const mr_box *box, int64_t expires)
{
    MR_SCOPE;
    const mr_tar_entry entries[] = {
        {.name = EXPIRY_FOLDER, .mode = S_IFDIR | 0777},
        {.name = mr_format(EXPIRY_FOLDER "/%" PRId64, expires), .mode = S_IFREG | 0666},
    };
    return mr_docker_put(box, MR_DOCKER_VOLUME, entries, MR_COUNT(entries));
}
