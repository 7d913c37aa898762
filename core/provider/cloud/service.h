/* A service that speaks JSON over HTTP. Statuses become error codes as in net/http.h. */
#ifndef MR_PROVIDER_CLOUD_SERVICE_H
#define MR_PROVIDER_CLOUD_SERVICE_H

#include "base/json.h"
#include "net/http.h"

typedef struct {
    const char *url;            /* as mr_service_url() gives it */
    const char *secret;         /* or NULL; it is masked if the service's message repeats it */
    const char *secret_header;  /* carries it; by default it is a bearer token */
    const char *const *headers; /* "Name: value", for every request */
    const char *if_denied;      /* explains a refusal; may be NULL */
    bool fails_late;            /* a slow request gets its 200 early, and may yet end in an error */
} mr_service;

typedef struct {
    const char *method; /* default: GET */
    const char *path;   /* starts with a slash, and may have a query */
    const char *json;   /* the body; or NULL, and then it is `body` */
    mr_bytes body;
    const char *const *headers;
    bool repeatable, single_try; /* as in mr_http_request */

    /*
     * How long the service may work before it answers, or between two events. It may then be silent
     * for 30 seconds. $MOORAGE_SERVICE_TIMEOUT replaces those, and scales this to match.
     */
    int64_t work_ms;
} mr_service_request;

/*
 * As mr_http_fetch(), or with no `body` as mr_http_open(). For a call, `http`, which has the status
 * even after a failure, and `reply` may be NULL. An empty body is a NULL reply.
 */
int mr_service_fetch(const mr_service *service, const mr_service_request *request, mr_http **http,
                     mr_bytes *body);
int mr_service_call(const mr_service *service, const mr_service_request *request, mr_http **http,
                    const mr_json **reply);

/* Hides the secret in the failure just recorded, if `code` is one, and explains a refusal. */
int mr_service_mask(const mr_service *service, int code);

/* The last step of mr_service_call(). */
int mr_service_parse(const mr_http *http, mr_bytes body, const mr_json **reply);

/* NAME=value strings as a JSON object. */
const char *mr_service_object(const char *const *map);

/* Checks a base URL, which will be stored, and drops its final slashes. `name` is for errors. */
int mr_service_url(const char *name, const char *given, const char **url);

/* Credentials that were given as options. They last as long as the scope that made the keyring. */
typedef struct mr_keyring mr_keyring;

mr_keyring *mr_keyring_new(void);

/* NULL changes nothing. */
void mr_keyring_keep(mr_keyring *keyring, const char *site, const char *value);

/* What was kept for the site, or else the value of `variable` if one is named, or NULL. */
const char *mr_keyring_find(const mr_keyring *keyring, const char *site, const char *variable);

#endif
