/* The user's credentials for a registry, as `docker login` left them. */
#ifndef MR_IMAGE_LOGIN_H
#define MR_IMAGE_LOGIN_H

/* It has a user and a password, an identity token, or neither. */
typedef struct {
    const char *server; /* as Docker names the registry */
    const char *user, *password, *token;
} mr_registry_login;

/* For a task, since it may run a credential helper. */
int mr_registry_login_find(const char *image, mr_registry_login *out);

/* A file in the user's Docker folder, or NULL if there is no such folder. */
const char *mr_docker_config_path(const char *name);

#endif
