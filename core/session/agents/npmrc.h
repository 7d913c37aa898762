/* The user's settings for npm, so that what is fetched before there is an npm goes the same way. */
#ifndef MR_SESSION_AGENTS_NPMRC_H
#define MR_SESSION_AGENTS_NPMRC_H

#include "net/http.h"

/* A map of those in the environment, over those in the user's file, over those in a global one. */
int mr_npmrc_read(const char *const **settings);

/* The registry that they name, or else that the host's own npm uses, or else NULL. */
int mr_npmrc_registry(const char **url);

/* Gives a request the proxy and the trusted certificates that they name for its URL. */
int mr_npmrc_route(const char *const *settings, mr_http_request *request);

/* And the token, password or client certificate that they have for its URL, if any. */
int mr_npmrc_sign(const char *const *settings, mr_http_request *request);

#endif
