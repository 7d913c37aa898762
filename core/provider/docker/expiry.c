#include "provider/docker/expiry.h"

#include <inttypes.h>
#include <stdlib.h>

#include "io/tar.h"
#include "provider/docker/container.h"

#define EXPIRY_FOLDER "expiry"

enum { LONG_AGO = 1 };

/*
 * A shell reaps any child while it waits for one. As process 1 it cannot be signalled from inside,
 * which the child of an engine's own init can: `pkill sleep` would stop the container.
 */
static const char endless_init[] = "while :; do sleep 2147483647; done 2>/dev/null";

static const char expiring_init[] = "cd " MR_DOCKER_STATE "/" EXPIRY_FOLDER
                                    " || exit\n"
                                    "while :; do\n"
                                    "  end=0\n"
                                    "  for time in *; do [ $time -gt $end ] && end=$time; done\n"
                                    "  for time in *; do [ $time -lt $end ] && rm $time; done\n"
                                    "  now=$(date +%s) || continue\n"
                                    "  [ $((now * 1000)) -lt $end ] || exit 0\n"
                                    "  sleep $(((end + 999) / 1000 - now))\n"
                                    "done 2>/dev/null\n";

const char *mr_docker_init_script(bool expires)
{
    return expires ? expiring_init : endless_init;
}

static int prepare_archive_request(const mr_box *box, const char *method, const char *folder,
                                   mr_http_request **out)
{
    const char *path = mr_docker_path(box, mr_format("/archive?path=%s", folder));
    return mr_docker_request(box->site, method, path, NULL, out);
}

int mr_docker_read_expiry(const mr_box *box, int64_t *expires)
{
    MR_SCOPE;
    mr_http_request *request;
    mr_bytes archive = {0};
    *expires = LONG_AGO;
    MR_TRY(prepare_archive_request(box, "GET", MR_DOCKER_STATE "/" EXPIRY_FOLDER, &request));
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

static int append_to_archive(void *archive, mr_bytes piece)
{
    mr_buf_add(archive, piece.data, piece.size);
    return 0;
}

/* The engine makes root their owner, and the first process may be another user's. */
int mr_docker_add_expiry(const mr_box *box, int64_t expires)
{
    MR_SCOPE;
    mr_buf *archive = mr_buf_new();
    mr_tar_entry folder = {.name = EXPIRY_FOLDER, .mode = S_IFDIR | 0777};
    mr_tar_entry file = {.name = mr_format(EXPIRY_FOLDER "/%" PRId64, expires),
                         .mode = S_IFREG | 0666};
    mr_tar_writer *writer;
    MR_TRY(mr_tar_writer_new((mr_sink){append_to_archive, archive}, false, &writer));
    MR_TRY(mr_tar_add(writer, &folder, mr_bytes_source(mr_text(""))));
    MR_TRY(mr_tar_add(writer, &file, mr_bytes_source(mr_text(""))));
    MR_TRY(mr_tar_end(writer));

    mr_http_request *request;
    MR_TRY(prepare_archive_request(box, "PUT", MR_DOCKER_STATE, &request));
    request->headers = MOOR_LIST("Content-Type: application/x-tar");
    request->body = mr_buf_bytes(archive);
    return mr_docker_fetch(box->site, request, NULL);
}
