/* Fetching an archive whose bytes are known beforehand, so that no server has to be trusted. */
#ifndef MR_SESSION_AGENTS_DOWNLOAD_H
#define MR_SESSION_AGENTS_DOWNLOAD_H

#include "interface/provider.h"

typedef struct {
    const char *url;
    bool is_registry; /* npm's, and so it gets the user's credentials for npm */
} mr_download_site;

typedef struct {
    const char *path; /* from the site's address */
    const char *sha256;
} mr_pinned_archive;

/* Unpacks it in a folder, which it makes, and only once it has proved to be what was pinned. */
int mr_download_pinned(const mr_download_site *site, const mr_pinned_archive *archive,
                       const char *folder, const mr_progress *progress);

#endif
