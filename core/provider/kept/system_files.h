/* What a bubblewrap sandbox sees of the host's /etc and /var. These functions block. */
#ifndef MR_PROVIDER_KEPT_SYSTEM_FILES_H
#define MR_PROVIDER_KEPT_SYSTEM_FILES_H

#include "base/table.h"
#include "base/text.h"

typedef struct {
    mr_list *args;   /* for bwrap */
    mr_list *opened; /* the files that those refer to by descriptor: see keeper.h */
    mr_table *made;  /* the folders that they make */
} mr_system_files;

/* What the programs in /usr need, without anything that is secret. */
mr_system_files mr_system_files_find(void);

/* Adds a copy of a file of the host's, at `path`. */
void mr_system_files_copy(mr_system_files *files, const char *source, const char *path);

/* Whether a path is one of the system's inside, or lies above or below one. */
bool mr_is_system_path(const char *path);

#endif
