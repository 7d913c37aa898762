#include "session/agents/download.h"

#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include "archive/tar.h"
#include "io/fd.h"
#include "io/task.h"
#include "session/agents/npmrc.h"

/* Every pinned archive is far smaller than the most. */
enum { MOST_DOWNLOAD_BYTES = 100 << 20, MOST_DOWNLOAD_REDIRECTS = 10, DOWNLOAD_REPORT_MS = 5000 };

typedef struct {
    const mr_pinned_archive *archive;
    const mr_progress *progress;
    mr_sink file;
    crypto_hash_sha256_state hash;
    int64_t size, next_report;
} pinned_download;

static void free_redirect_url(void *url)
{
    curl_url_cleanup(url);
}

static int follow_location(const char *location, const char **url)
{
    CURLU *parts = curl_url();
    char *whole = NULL;
    if (!parts)
        mr_out_of_memory();
    mr_defer(free_redirect_url, parts);
    if (curl_url_set(parts, CURLUPART_URL, *url, 0) ||
        curl_url_set(parts, CURLUPART_URL, location, 0) ||
        curl_url_get(parts, CURLUPART_URL, &whole, 0))
        return mr_fail(MOOR_IO, "the server redirects to something that is no URL");
    mr_defer(curl_free, whole);
    *url = whole;
    return 0;
}

/* Mirrors often redirect to where they keep their files. Credentials do not go along. */
static int open_pinned(const mr_download_site *site, const char *path, mr_http **out)
{
    const char *const *settings;
    MR_TRY(mr_npmrc_read(&settings));
    const char *base =
        mr_format("%s%s", site->url, site->url[strlen(site->url) - 1] == '/' ? "" : "/");
    const char *url = mr_format("%s%s", base, path);
    for (int redirects = 0; redirects <= MOST_DOWNLOAD_REDIRECTS; redirects++) {
        mr_http_request *request = MR_NEW(mr_http_request);
        request->url = url;
        MR_TRY(mr_npmrc_route(settings, request));
        if (site->is_registry && mr_after(url, base))
            MR_TRY(mr_npmrc_sign(settings, request));
        *out = NULL;
        int code = mr_http_open(request, out);
        if (mr_http_status(*out) / 100 != 3 || !mr_http_header(*out, "Location"))
            return code;
        MR_TRY(follow_location(mr_http_header(*out, "Location"), &url));
    }
    return mr_fail(MOOR_IO, "the server redirects more than %d times", MOST_DOWNLOAD_REDIRECTS);
}

static const char *download_name(const pinned_download *download)
{
    return strrchr(download->archive->path, '/') + 1;
}

static int refuse_download(const pinned_download *download)
{
    return mr_fail(MOOR_IO, "what was sent as %s does not have the pinned SHA-256",
                   download_name(download));
}

static int save_download_piece(void *self, mr_bytes piece)
{
    pinned_download *download = self;
    MR_SCOPE;
    if ((download->size += (int64_t)piece.size) > MOST_DOWNLOAD_BYTES)
        return refuse_download(download);
    crypto_hash_sha256_update(&download->hash, (const unsigned char *)piece.data, piece.size);
    if (mr_now() >= download->next_report) {
        int done = (int)(download->size / 1000000);
        download->next_report = mr_now() + DOWNLOAD_REPORT_MS;
        MR_TRY(mr_report(download->progress, "install",
                         mr_format("Fetching %s%s", download_name(download),
                                   done ? mr_format(" (%d MB so far)", done) : "")));
    }
    return download->file.write(download->file.self, piece);
}

static int save_and_verify(const mr_download_site *site, pinned_download *download)
{
    MR_SCOPE;
    unsigned char digest[crypto_hash_sha256_BYTES];
    char hex[2 * sizeof digest + 1];
    mr_http *http;
    crypto_hash_sha256_init(&download->hash);
    MR_TRY(open_pinned(site, download->archive->path, &http));
    MR_TRY(mr_pour(mr_http_source(http), (mr_sink){save_download_piece, download}));
    crypto_hash_sha256_final(&download->hash, digest);
    sodium_bin2hex(hex, sizeof hex, digest, sizeof digest);
    return mr_equal(hex, download->archive->sha256) ? 0 : refuse_download(download);
}

static int ignore_unpacked(void *self, mr_bytes piece)
{
    (void)self, (void)piece;
    return 0;
}

int mr_download_pinned(const mr_download_site *site, const mr_pinned_archive *archive,
                       const char *folder, const mr_progress *progress)
{
    MR_SCOPE;
    const char *path = mr_format("%s.download", folder);
    int file = *mr_own_fd(open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (file < 0 || unlink(path) < 0)
        return mr_fail_errno("cannot create %s", path);
    pinned_download download = {archive, progress, mr_file_sink(file)};
    MR_TRY(save_and_verify(site, &download));
    lseek(file, 0, SEEK_SET);
    mr_tar_reader *reader;
    MR_TRY(mr_make_folders(folder));
    MR_TRY(mr_tar_reader_new(mr_file_source(file, download.size), &reader));
    return mr_tar_unpack(reader, folder, (mr_sink){ignore_unpacked, NULL});
}
