/* Fetching an archive whose bytes are known beforehand, so that no registry has to be trusted. */
#ifndef MR_SESSION_AGENTS_DOWNLOAD_H
#define MR_SESSION_AGENTS_DOWNLOAD_H

#include "interface/provider.h"

typedef struct {
    enum { MR_FROM_NPM, MR_FROM_CONDA } source;
    const char *path; /* from the registry's address */
    int64_t size;
    const char *sha512;
} mr_pinned_archive;

/* Unpacks it in a folder that exists, and only once all of it has proved to be what was pinned. */
int mr_download_pinned(const mr_pinned_archive *archive, const char *folder,
                       const mr_progress *progress);

#endif
