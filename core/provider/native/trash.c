/* Deleting a sandbox's folder, and layers, without keeping the caller waiting. */
#include <fcntl.h>
#include <sys/file.h>

#include "guest/script.h"
#include "io/child.h"
#include "io/fd.h"
#include "io/pool.h"
#include "provider/native/disk_reserve.h"
#include "provider/native/layers.h"

enum { SMALL_TREE = 1000, SMALL_DEPTH = 32 }; /* which takes about as long as starting a process */

/* Takes its entries from `*left`, and stops when there are none. */
static bool is_small_below(int parent, const char *name, int depth, int *left)
{
    MR_SCOPE;
    DIR *folder = mr_open_folder(parent, name);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        bool leads_down = (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
                          !mr_contains(MOOR_LIST(".", ".."), entry->d_name);
        if (--*left < 0 || depth > SMALL_DEPTH ||
            (leads_down && !is_small_below(dirfd(folder), entry->d_name, depth + 1, left)))
            return false;
    }
    return true;
}

typedef struct {
    const char *home, *path;
    bool is_gone;
} tree_removal;

/* On a full disk, whoever deletes something needs the room at once. */
static int remove_if_quick(void *arg)
{
    tree_removal *removal = arg;
    removal->is_gone = mr_home_needs_room(removal->home) ||
                       is_small_below(AT_FDCWD, removal->path, 0, &(int){SMALL_TREE});
    return removal->is_gone ? mr_remove_tree(removal->path) : 0;
}

/* Whoever deletes it holds a lock on it, so what a killed one leaves is taken up again. */
static int delete_from_trash(const char *home, const char *path)
{
    MR_SCOPE;
    tree_removal removal = {home, path};
    int lock = *mr_own_fd(open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0)
        return 0;
    MR_TRY(mr_offload(remove_if_quick, &removal));
    if (removal.is_gone)
        return 0;
    mr_script script = {"emptying the trash", mr_sh_reaper_empty_trash, MOOR_LIST(path)};
    mr_child child = {{mr_script_argv(&script), "/", MOOR_LIST("PATH=/usr/bin:/bin")},
                      .empty_env = true,
                      .fds = &lock,
                      .fd_count = lock >= 0};
    mr_process *process = NULL;
    MR_TRY(mr_child_start(&child, &process));
    return mr_process_finish(process, &(moor_exec_options){0}, &(moor_exec_result){0});
}

int mr_trash_empty(const char *home)
{
    MR_SCOPE;
    const char *path = mr_format("%s/trash", home);
    DIR *trash = mr_open_folder(AT_FDCWD, path);
    /* What cannot be deleted now is no fault of this call's, and the next one tries again. */
    for (const char *name; trash && (name = mr_next_name(trash));)
        if (delete_from_trash(home, mr_format("%s/%s", path, name)))
            MR_TRY(mr_task_check());
    return 0;
}

static int discard_tree(const char *home, const char *path)
{
    tree_removal removal = {home, path};
    MR_TRY(remove_if_quick(&removal));
    return removal.is_gone ? 0 : mr_move_to_trash(home, path);
}

/* The state folder has the secrets, so it is gone by the time that the call returns. */
static int discard_folder(void *arg)
{
    const mr_layers *layers = arg;
    MR_TRY(discard_tree(layers->home, mr_format("%s/state/baseline", layers->folder)));
    MR_TRY(mr_remove_tree(mr_format("%s/state", layers->folder)));
    return discard_tree(layers->home, layers->folder);
}

int mr_native_discard(const char *folder)
{
    MR_SCOPE;
    mr_layers layers = mr_native_layers_of(folder, NULL);
    mr_stack own, forked;
    if (mr_layers_under(folder, &own))
        own = (mr_stack){0};
    if (mr_stack_read(mr_format("%s/" MR_FORKED_FILE, folder), false, &forked))
        forked = (mr_stack){0};
    MR_TRY(mr_offload(discard_folder, &layers));
    /* A collection reads the whole cache, and no sandbox can take from that meanwhile. */
    const char *const *used =
        mr_concat(mr_stack_is_cached(layers.home, &own) ? NULL : own.layers, forked.layers);
    if (*used && mr_layers_collect(layers.home, used))
        MR_TRY(mr_task_check()); /* the sandbox is gone all the same */
    return mr_trash_empty(layers.home);
}
