/*
 * How a file is known to be unchanged without reading it. Its *stamp* is a keyed hash which says
 * that the file of this name, inode, size and ctime has the content of that hash.
 *
 * The stamps are kept in the sandbox's state folder, where any host finds them, after the ids of
 * its last few snapshots. They are only a cache. The sandbox can spoil them, which costs time, but
 * it cannot forge one, since the key is in the snapshots' index. An old one is still true.
 */
#ifndef MR_SANDBOX_SNAPSHOT_STAMPS_H
#define MR_SANDBOX_SNAPSHOT_STAMPS_H

#include "sandbox/mask.h"
#include "sandbox/snapshot/survey.h"

typedef struct {
    const char *const *snapshots; /* the latest first */
    const uint64_t *sorted;
    size_t count;
    unsigned char key[16];
} mr_stamps;

/* Each choice of paths has its own. Those that are missing or spoilt are empty. */
int mr_stamps_load(const mr_sandbox *sandbox, const char *const *paths, mr_stamps *out);
void mr_stamps_set_key(mr_stamps *stamps, const char *key);

/* Whether the file is known to hold what its `saved` does. */
bool mr_stamps_vouch(const mr_stamps *stamps, const mr_found_file *file);

/* One stamp more says that a snapshot and its descendants were searched for just these secrets. */
uint64_t mr_stamp_of_search(const mr_stamps *stamps, const char *first, const mr_mask *mask);
bool mr_stamps_have(const mr_stamps *stamps, uint64_t stamp);

/* What to keep once the sandbox is as that snapshot: stamps for the files that have a `hash`. */
int mr_stamps_make(const mr_stamps *old, const char *id, const mr_survey *survey, uint64_t search,
                   mr_bytes *out);

/* The same, with no stamp added or dropped. */
mr_bytes mr_stamps_keep(const mr_stamps *stamps, const char *id);

/* It fails only if the task should stop. */
int mr_stamps_save(const mr_sandbox *sandbox, const char *const *paths, mr_bytes stamps);

#endif
