/* A service that speaks JSON over HTTP. Statuses become error codes as in net/http.h. */
#ifndef MR_PROVIDER_CLOUD_SERVICE_H
#define MR_PROVIDER_CLOUD_SERVICE_H

#include "base/json.h"
#include "net/http.h"

typedef struct {
    const char *url;            /* as mr_service_url() gives it */
    const char *const *headers; /* "Name: value", for every request */
    const char *secret;         /* is masked if the service's message repeats it; may be NULL */
    const char *if_denied;      /* explains a refusal; may be NULL */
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

/* For what the calls below cannot do, such as to stream a body. */
mr_http_request *mr_service_prepare(const mr_service *service, const mr_service_request *request);

/*
 * As mr_http_open() and mr_http_fetch(). `http`, which has the status even after a failure, and
 * `reply` may be NULL. An empty body is a NULL reply.
 */
int mr_service_open(const mr_service *service, const mr_service_request *request, mr_http **http);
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

/* How a listing is cut into pages. */
typedef struct {
    const char *items;     /* the path of the array in a reply; NULL if the reply is the array */
    const char *parameter; /* that takes the cursor */
    const char *member;    /* where a reply has the next cursor: here, or else */
    const char *header;
} mr_paging;

/* Gets each page of `path`, in a scope of its own, and visits its items. */
int mr_service_each(const mr_service *service, const char *path, const mr_paging *paging,
                    int (*visit)(const mr_json *item, void *arg), void *arg);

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
