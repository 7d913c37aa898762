/* What a bubblewrap sandbox sees of the host's /etc and /var. These functions block. */
#ifndef MR_PROVIDER_NATIVE_SYSTEM_FILES_H
#define MR_PROVIDER_NATIVE_SYSTEM_FILES_H

#include "base/text.h"

#define MR_HOME_INSIDE "/home/agent"

/* What the programs in /usr need, without anything that is secret. */
typedef struct {
    mr_list *mounted; /* paths that are shown as they are */
    mr_list *masked;  /* files in /usr that must be covered */
    mr_list *copied;  /* for mr_system_files_write() */
    mr_buf *stamp;    /* differs whenever what that writes would */
} mr_system_files;

/* It reads no file in /etc, so it is quick. */
mr_system_files mr_system_files_find(void);

/* Makes `root`/etc, which must not exist, with a place for each mount. */
int mr_system_files_write(const mr_system_files *files, const char *root);

/* Writes passwd, group and hosts, which are the same in every sandbox. */
int mr_system_files_write_names(const char *folder);

/* Whether a path is one of the system's inside, or lies above or below one. */
bool mr_is_system_path(const char *path);

/* system_cache.c: `*root`/etc stays while `*lock`, of the current scope, is open anywhere. */
int mr_system_cache_hold(const char *home, const mr_system_files *files, const char **root,
                         int *lock);

#endif
