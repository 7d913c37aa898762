/* The events of this host's last commit, which spare a listener that keeps up a read of the store.
 */
#ifndef MR_SESSION_RECENT_H
#define MR_SESSION_RECENT_H

#include "base/types_gen.h"

typedef struct mr_recent mr_recent;

/* Replaces `*recent`, which may be NULL, by a copy of entries that have been stored. */
void mr_recent_keep(mr_recent **recent, const char *log, const moor_log_entry *const *entries);

void mr_recent_forget(mr_recent **recent);

/* Those that follow `after`, for the current scope; or NULL unless the very next is among them. */
const moor_log_entry *const *mr_recent_after(mr_recent *recent, const char *log, int64_t after);

#endif
