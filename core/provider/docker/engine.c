#include "provider/docker/engine.h"

#include <errno.h>
#include <unistd.h>

#include "base/json_write.h"
#include "image/login.h"
#include "io/fd.h"
#include "provider/cloud/service.h"

/* An engine says nothing while it copies or deletes a large file system. */
enum { LONGEST_ENGINE_SILENCE_MS = 600000, LARGEST_PEM = 1 << 20 };

static const struct {
    const char *variable; /* names the folder that it is in, or is NULL */
    const char *path;
} usual_sockets[] = {
    {NULL, "/var/run/docker.sock"},           {"XDG_RUNTIME_DIR", "/docker.sock"},
    {"HOME", "/.docker/desktop/docker.sock"}, {"XDG_RUNTIME_DIR", "/podman/podman.sock"},
    {NULL, "/run/podman/podman.sock"},
};

static int find_usual_socket(const char **site)
{
    mr_list *tried = mr_list_new();
    for (size_t i = 0; i < MR_COUNT(usual_sockets); i++) {
        const char *folder = usual_sockets[i].variable ? mr_getenv(usual_sockets[i].variable) : "";
        if (!folder)
            continue;
        const char *path = mr_format("%s%s", folder, usual_sockets[i].path);
        *site = mr_format("unix://%s", path);
        if (access(path, W_OK) == 0)
            return 0;
        mr_list_add(tried, access(path, F_OK) ? path : mr_format("%s (permission denied)", path));
    }
    return mr_fail(MOOR_UNAVAILABLE,
                   "there is no Docker or Podman engine at %s; start one, or set DOCKER_HOST",
                   mr_join(mr_items(tried), ", "));
}

int mr_docker_find(const char *given, const char **site)
{
    const char *name = given ? "provider_options: host" : "DOCKER_HOST";
    const char *address = given ? given : mr_getenv("DOCKER_HOST");
    if (!address)
        return find_usual_socket(site);
    *site = address;
    if (mr_after(address, "unix:///"))
        return 0;
    const char *host = mr_after(address, "tcp://");
    if (!host || !*host)
        return mr_fail(MOOR_INVALID, "%s: must be unix:///PATH or tcp://HOST:PORT", name);
    bool secure =
        mr_getenv("DOCKER_TLS_VERIFY") || mr_getenv("DOCKER_TLS") || mr_getenv("DOCKER_CERT_PATH");
    return mr_service_url(name, mr_format("%s://%s", secure ? "https" : "http", host), site);
}

/* Each is optional: an engine may have a public certificate, or ask for none of ours. */
static int read_pem(const char *name, mr_bytes *pem)
{
    const char *folder = mr_getenv("DOCKER_CERT_PATH");
    if (folder && access(folder, X_OK) < 0)
        return mr_fail(MOOR_INVALID, "DOCKER_CERT_PATH: cannot enter %s", folder);
    const char *path = folder ? mr_format("%s/%s", folder, name) : mr_docker_config_path(name);
    return path && access(path, F_OK) == 0 ? mr_read_file(path, LARGEST_PEM, pem) : 0;
}

int mr_docker_request(const char *site, const char *method, const char *path, const char *json,
                      mr_http_request **out)
{
    static const char *const json_headers[] = {"Content-Type: application/json", NULL};
    mr_http_request *request = *out = MR_NEW(mr_http_request);
    const char *origin = mr_docker_is_local(site) ? "http://docker" : site;
    *request = (mr_http_request){
        .method = method,
        .url = mr_format("%s%s", origin, path),
        .headers = json_headers,
        .body = mr_text(json),
        .idle_ms = mr_equal(method, "GET") ? 0 : LONGEST_ENGINE_SILENCE_MS,
        .ping = mr_format("%s/_ping", origin),
        .route.unix_socket = mr_after(site, "unix://"),
    };
    if (!mr_after(site, "https://"))
        return 0;
    MR_TRY(read_pem("ca.pem", &request->route.ca));
    MR_TRY(read_pem("cert.pem", &request->route.certificate));
    return read_pem("key.pem", &request->route.key);
}

int mr_docker_fetch(const char *site, const mr_http_request *request, mr_bytes *body)
{
    mr_http *http = NULL;
    int code = mr_http_fetch(request, &http, body);
    if (code != MOOR_UNAVAILABLE || mr_http_status(http))
        return code;
    /* libcurl would blame the URL's made-up host, on port 80. */
    const char *path = request->route.unix_socket;
    if (path && mr_http_was_unsent(http))
        mr_fail(code, "%s", access(path, W_OK) ? strerror(errno) : "it takes no connections");
    return mr_explain("the engine at %s does not answer", site);
}

int mr_docker_call(const char *site, const char *method, const char *path, const char *json,
                   const mr_json **reply)
{
    mr_http_request *request;
    mr_bytes body = {0};
    MR_TRY(mr_docker_request(site, method, path, json, &request));
    MR_TRY(mr_docker_fetch(site, request, &body));
    if (reply && mr_json_parse(body, reply))
        return mr_fail(MOOR_UNAVAILABLE, "%s is not a Docker engine: its reply is not JSON", site);
    return 0;
}

/* Not by its id, which Podman makes up afresh for each call. */
int mr_docker_identify(const char *site, const char **identity)
{
    const mr_json *info = NULL;
    MR_TRY(mr_docker_call(site, "GET", "/info", NULL, &info));
    *identity = mr_json_format("[%s,%s]", mr_json_string(mr_json_get(info, "Name")),
                               mr_json_string(mr_json_get(info, "DockerRootDir")));
    return 0;
}
