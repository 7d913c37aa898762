/* The user's credentials for a registry, as `docker login` left them. */
#ifndef MR_PROVIDER_DOCKER_LOGIN_H
#define MR_PROVIDER_DOCKER_LOGIN_H

/* The header that gives the engine those for the registry of `image`, or NULL if there are none. */
int mr_docker_login(const char *image, const char **header);

#endif
