/* Leases, drafts and layers that dead hosts left. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/atomic_file.h"
#include "io/fd.h"
#include "io/pool.h"
#include "provider/native/layers.h"
#include "reaper/chore.h"
#include "sandbox/snapshot/collect.h"
#include "store/lease.h"

enum { DRAFT_LIFE_SECONDS = 24 * 3600 };

int mr_reap_lease(void *arg)
{
    mr_chore *chore = arg;
    bool lapsed = false;
    MR_TRY(mr_lease_has_lapsed(chore->client->store, &chore->record, &lapsed));
    if (!lapsed)
        return 0;
    return mr_chore_prune(chore, &mr_lease_kind, "a lease that has lapsed");
}

static bool is_stale_draft(DIR *folder, const char *name)
{
    struct stat file;
    return mr_is_draft_name(name) &&
           fstatat(dirfd(folder), name, &file, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(file.st_mode) &&
           file.st_mtime + DRAFT_LIFE_SECONDS < mr_wall_time() / 1000;
}

static int prune_drafts(void *arg)
{
    mr_chore *chore = arg;
    const char *path = mr_storage_folder(chore->client);
    DIR *folder = mr_open_folder(AT_FDCWD, mr_format("%s/.", path));
    if (!folder)
        return errno == ENOENT ? 0 : mr_fail_errno("cannot list %s", path);
    for (const char *name; (name = mr_next_name(folder));) {
        if (!is_stale_draft(folder, name))
            continue;
        chore->subject = mr_format("%s/%s", path, name);
        if (chore->dry_run || unlinkat(dirfd(folder), name, 0) == 0)
            mr_chore_report(chore, MOOR_REAP_ACTION_PRUNED, "a draft, untouched for a day");
        else if (errno != ENOENT)
            return mr_fail_errno("cannot delete %s", chore->subject);
    }
    return 0;
}

int mr_reap_snapshots(void *arg)
{
    mr_chore *chore = arg;
    mr_storage storage;
    mr_list *families = mr_list_new();
    MR_TRY(mr_storage_open(chore->client, &storage));
    MR_TRY(mr_snapshots_find_untidy(&storage, families));
    MR_EACH (const char, family, mr_items(families)) {
        bool found = false;
        MR_TRY(mr_snapshots_collect(&storage, family, chore->dry_run, &found));
        chore->subject = mr_format("snapshots %s*", family);
        if (found)
            mr_chore_report(chore, MOOR_REAP_ACTION_PRUNED, "files that no snapshot uses");
    }
    return 0;
}

int mr_reap_drafts(void *chore)
{
    return mr_offload(prune_drafts, chore);
}

int mr_reap_layers(void *arg)
{
    mr_chore *chore = arg;
    size_t count;
    if (chore->dry_run)
        return 0;
    MR_TRY(mr_layers_tidy(chore->client->home, &count));
    if (count)
        mr_chore_report(chore, MOOR_REAP_ACTION_PRUNED,
                        mr_format("layers that nothing needs (%zu)", count));
    return mr_trash_empty(chore->client->home);
}
