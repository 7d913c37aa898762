/*
 * Finding an engine, and calling it. A site is unix://PATH, http://HOST or https://HOST. Paths name
 * no version of the API, since old engines refuse new ones and new engines refuse old ones.
 */
#ifndef MR_PROVIDER_DOCKER_ENGINE_H
#define MR_PROVIDER_DOCKER_ENGINE_H

#include "base/json.h"
#include "net/http.h"

/* `given` is an address as in $DOCKER_HOST, or NULL to look for one. */
int mr_docker_find(const char *given, const char **site);

/* Whether it shares this machine's files and loopback. */
static inline bool mr_docker_is_local(const char *site)
{
    return mr_after(site, "unix://") != NULL;
}

/* Tells it from the engines that other machines have at the same address. */
int mr_docker_identify(const char *site, const char **identity);

/* In the current scope. `json` is the body, or NULL. */
int mr_docker_request(const char *site, const char *method, const char *path, const char *json,
                      mr_http_request **out);

/* As mr_http_fetch(), naming the engine if it does not answer. `body` may be NULL. */
int mr_docker_fetch(const char *site, const mr_http_request *request, mr_bytes *body);

/* Both at once. `reply` may be NULL. */
int mr_docker_call(const char *site, const char *method, const char *path, const char *json,
                   const mr_json **reply);

#endif
