/* The names of images in registries, by Docker's rules. */
#ifndef MR_IMAGE_REFERENCE_H
#define MR_IMAGE_REFERENCE_H

#include "base/text.h"

/* Each part is safe in a URL as it is. */
typedef struct {
    const char *host; /* with its port, if it has one */
    const char *repository;
    const char *version; /* a digest, or else a tag */
    const char *name;    /* all of it, the same however it was written */
    bool lacks_tag;      /* as it was written, so its version is `latest` */
} mr_reference;

/* An error does not repeat `text`. */
int mr_reference_parse(const char *text, mr_reference *out);

/* The first part of a name is a registry only if it cannot be that of a repository. */
bool mr_names_registry(const char *text);

/* Whether it is "sha256:" and 64 digits. It may be NULL. */
bool mr_is_digest(const char *text);

#endif
