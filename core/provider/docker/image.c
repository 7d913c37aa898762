/* An engine's images: those that it pulls, and snapshots. */
#include "base/base64.h"
#include "base/json_write.h"
#include "image/login.h"
#include "io/lines.h"
#include "provider/docker/docker.h"

/* With a host in it, both engines take the name as it is, and neither looks for it on the Hub. */
#define SNAPSHOT_REPOSITORY "localhost/moorage-snapshot"

enum { LONGEST_IMAGE_NAME = 512, LONGEST_PULL_LINE = 1 << 20, PULL_REPORT_MS = 1000 };

typedef struct {
    const mr_progress *progress;
    int64_t next_report; /* of how far a layer has come */
} image_pull;

/* It goes in a URL's path as it is. */
static int check_image_name(const char *image)
{
    size_t size =
        strspn(image, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:@");
    if (!size || size > LONGEST_IMAGE_NAME || image[size] || strchr("./", *image) ||
        strstr(image, "/.") || strstr(image, "//"))
        return mr_fail(MOOR_INVALID, "image: \"%.200s\" is not an image's name", image);
    return 0;
}

static int take_pull_event(image_pull *pull, mr_bytes line)
{
    MR_SCOPE;
    const mr_json *event = NULL;
    if (mr_json_parse(line, &event))
        return 0;
    MR_EACH (const char, path, MOOR_LIST("errorDetail.message", "error", "message"))
        if (mr_json_string(mr_json_at(event, path)))
            return mr_fail(MOOR_UNAVAILABLE, "%s", mr_json_string(mr_json_at(event, path)));
    const char *status = mr_json_string(mr_json_get(event, "status"));
    const char *layer = mr_json_string(mr_json_get(event, "id"));
    double total = mr_json_float(mr_json_at(event, "progressDetail.total"));
    if (!status || (total > 0 && mr_now() < pull->next_report))
        return 0;
    mr_buf *message = mr_buf_new();
    mr_buf_printf(message, "%s%s%s", layer ? layer : "", layer ? ": " : "", status);
    if (total > 0) {
        double current = mr_json_float(mr_json_at(event, "progressDetail.current"));
        mr_buf_printf(message, " %.0f%% of %.1f MB", 100 * current / total, total / 1e6);
        pull->next_report = mr_now() + PULL_REPORT_MS;
    }
    return mr_report(pull->progress, "pull", message->data);
}

/* The status is 200 from the start, so a failure comes as one more line of JSON. */
static int follow_pull(mr_http *http, const mr_progress *progress)
{
    image_pull pull = {progress};
    mr_lines *lines = mr_lines_new(mr_http_source(http), LONGEST_PULL_LINE);
    for (;;) {
        mr_bytes line = {0};
        MR_TRY(mr_lines_read(lines, &line));
        if (!line.data)
            return 0;
        MR_TRY(take_pull_event(&pull, line));
    }
}

/* `*header` is NULL if the user has no login for the image's registry. */
static int login_header(const char *image, const char **header)
{
    mr_registry_login login;
    *header = NULL;
    MR_TRY(mr_registry_login_find(image, &login));
    if (!login.password && !login.token)
        return 0;
    char *encoded = mr_base64(mr_text(
        mr_json_format("{'serveraddress':%s,'username':%s,'password':%s,'identitytoken':%s}",
                       login.server, login.user, login.password, login.token)));
    for (char *at = encoded; (at = strpbrk(at, "+/"));) /* to the alphabet for URLs */
        *at = *at == '+' ? '-' : '_';
    *header = mr_format("X-Registry-Auth: %s", encoded);
    return 0;
}

static int pull_image(const char *site, const char *image, const mr_progress *progress)
{
    MR_SCOPE;
    MR_TRY(mr_report(progress, "pull", mr_format("Pulling %s", image)));
    const char *login = NULL, *slash = strrchr(image, '/');
    MR_TRY(login_header(image, &login));
    /* Without a tag the engine would pull them all. */
    const char *name = strchr(slash ? slash : image, ':') ? image : mr_format("%s:latest", image);
    mr_http_request *request;
    MR_TRY(mr_docker_request(site, "POST",
                             mr_format("/images/create?fromImage=%s", mr_url_escape(name)), NULL,
                             &request));
    request->headers = MOOR_LIST(login);
    mr_http *http;
    MR_TRY(mr_http_open(request, &http));
    return follow_pull(http, progress);
}

int mr_docker_provide_image(const char *site, const char *image, const char *policy,
                            const mr_progress *progress)
{
    MR_SCOPE;
    MR_TRY(check_image_name(image));
    if (policy && !mr_contains(MOOR_LIST("missing", "always", "never"), policy))
        return mr_fail(MOOR_INVALID, "provider_options: pull must be missing, always or never");
    if (!mr_equal(policy, "always")) {
        int code = mr_docker_call(site, "GET", mr_format("/images/%s/json", image), NULL, NULL);
        if (code != MOOR_NOT_FOUND)
            return code;
        if (mr_equal(policy, "never"))
            return mr_fail(MOOR_NOT_FOUND, "the engine at %s has no image %s", site, image);
    }
    return pull_image(site, image, progress) ? mr_explain("pulling %s", image) : 0;
}

/* The engine pauses the container meanwhile. The state folder is a volume, which it leaves out. */
static int commit_container(const mr_box *box, const char *id, const char **reference)
{
    *reference = mr_format(SNAPSHOT_REPOSITORY ":%s", id);
    const char *path =
        mr_format("/commit?container=%s&repo=" SNAPSHOT_REPOSITORY "&tag=%s&pause=true",
                  mr_docker_name(box), id);
    return mr_docker_call(box->site, "POST", path, "{}", NULL);
}

/* Never by force, with which Podman would remove the containers that were made from it. */
static int remove_image(mr_provider *provider, const char *site, const char *reference)
{
    (void)provider;
    if (!site || !mr_after(reference, SNAPSHOT_REPOSITORY ":") || check_image_name(reference))
        return mr_fail(MOOR_STORE, "%.200s is not the image of a snapshot", reference);
    int code = mr_docker_call(site, "DELETE", mr_format("/images/%s", reference), NULL, NULL);
    if (code == MOOR_CONFLICT)
        return mr_explain("a sandbox that was made from the snapshot must be destroyed first");
    return code == MOOR_NOT_FOUND ? 0 : code;
}

const mr_snapshot_methods mr_docker_snapshots = {commit_container, remove_image,
                                                 .omits_state = true};
