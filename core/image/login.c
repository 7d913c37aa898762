#include "image/login.h"

#include <unistd.h>

#include "base/base64.h"
#include "base/json.h"
#include "image/reference.h"
#include "io/child.h"
#include "io/fd.h"

#define HUB_HOST "index.docker.io"
#define HUB_SERVER "https://" HUB_HOST "/v1/"

enum { LARGEST_DOCKER_CONFIG = 16 << 20, CREDENTIAL_HELPER_SECONDS = 120 };

const char *mr_docker_config_path(const char *name)
{
    const char *folder = mr_getenv("DOCKER_CONFIG"), *home = mr_getenv("HOME");
    if (folder)
        return mr_format("%s/%s", folder, name);
    return home ? mr_format("%s/.docker/%s", home, name) : NULL;
}

static const char *registry_of(const char *image)
{
    const char *first = mr_memdup(image, strcspn(image, "/"));
    return mr_names_registry(image) && !mr_equal(first, "docker.io") ? first : HUB_HOST;
}

/* A key is a host, or a URL. */
static const mr_json *entry_for(const mr_json *entries, const char *registry)
{
    MR_JSON_EACH (entry, mr_json_is(entries, MR_JSON_OBJECT) ? entries : NULL) {
        const char *key = mr_memdup(entry->key.data, entry->key.size), *host = strstr(key, "://");
        if (mr_equal(registry_of(mr_format("%s/", host ? host + 3 : key)), registry) &&
            (strpbrk(key, ".:") || mr_equal(key, registry)))
            return entry;
    }
    return NULL;
}

static int ask_credential_helper(const char *name, mr_registry_login *login)
{
    const char *server = login->server;
    const char *program = mr_format("docker-credential-%s", name);
    if (strchr(name, '/') || !mr_which(program))
        return mr_fail(MOOR_UNAVAILABLE, "the Docker configuration names %s, which is not on PATH",
                       program);
    moor_exec_options options = {
        .input = server, .input_size = strlen(server), .timeout = CREDENTIAL_HELPER_SECONDS};
    moor_exec_result result;
    MR_TRY(mr_child_run(MOOR_LIST(program, "get"), &options, &result));
    const char *said = mr_trim((mr_bytes){result.out, result.out_size});
    if (result.exit_code && mr_after(said, "credentials not found"))
        return 0;
    MR_TRY(mr_expect_success(&result, program));
    const mr_json *reply = NULL;
    if (mr_json_parse(mr_text(said), &reply))
        return mr_fail(MOOR_INVALID, "%s did not print JSON", program);
    const char *user = mr_json_string(mr_json_get(reply, "Username"));
    const char *secret = mr_json_string(mr_json_get(reply, "Secret"));
    *login = mr_equal(user, "<token>") ? (mr_registry_login){server, .token = secret}
                                       : (mr_registry_login){server, user, secret};
    return 0;
}

static bool read_stored_login(const mr_json *entry, mr_registry_login *login)
{
    login->token = mr_json_string(mr_json_get(entry, "identitytoken"));
    mr_bytes pair = mr_text(mr_json_string(mr_json_get(entry, "auth")));
    if (!pair.size)
        return true;
    const char *colon = mr_base64_decode(pair, &pair) ? NULL : strchr(pair.data, ':');
    if (colon) {
        login->user = mr_memdup(pair.data, (size_t)(colon - pair.data));
        login->password = colon + 1;
    }
    return colon != NULL;
}

/* The errors quote nothing of the file. */
static int find_login(const char *registry, mr_registry_login *login)
{
    const char *path = mr_docker_config_path("config.json");
    if (!path || access(path, F_OK) < 0)
        return 0;
    mr_bytes content = {0};
    MR_TRY(mr_read_file(path, LARGEST_DOCKER_CONFIG, &content));
    const char *text = mr_trim(mr_without_bom(content));
    const mr_json *config = NULL;
    if (*text && mr_json_parse(mr_text(text), &config))
        return mr_fail(MOOR_INVALID, "%s is not valid JSON", path);

    const mr_json *own = entry_for(mr_json_get(config, "credHelpers"), registry);
    const char *helper = mr_json_string(own ? own : mr_json_get(config, "credsStore"));
    if (helper && *helper)
        return ask_credential_helper(helper, login);
    if (!read_stored_login(entry_for(mr_json_get(config, "auths"), registry), login))
        return mr_fail(MOOR_INVALID, "%s: the login for %s is damaged", path, registry);
    return 0;
}

int mr_registry_login_find(const char *image, mr_registry_login *out)
{
    const char *registry = registry_of(image);
    *out = (mr_registry_login){.server = mr_equal(registry, HUB_HOST) ? HUB_SERVER : registry};
    return find_login(registry, out);
}
