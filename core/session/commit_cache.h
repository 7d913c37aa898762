/* The events of this host's last commit, which spare a listener that keeps up a read of the store.
 */
#ifndef MR_SESSION_COMMIT_CACHE_H
#define MR_SESSION_COMMIT_CACHE_H

#include "base/types_gen.h"

typedef struct mr_commit_cache mr_commit_cache;

/* Replaces `*recent`, which may be NULL, by a copy of entries that have been stored. */
void mr_commit_cache_keep(mr_commit_cache **commit_cache, const char *log,
                          const moor_log_entry *const *entries);

void mr_commit_cache_forget(mr_commit_cache **commit_cache);

/* Those that follow `after`, for the current scope; or NULL unless the very next is among them. */
const moor_log_entry *const *mr_commit_cache_after(mr_commit_cache *commit_cache, const char *log,
                                                   int64_t after);

#endif
