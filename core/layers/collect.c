/*
 * Finding the layers that nothing needs. Several stores may share a home, so this goes by the
 * stacks in the home's own folders and not by any store's records.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/table.h"
#include "io/fd.h"
#include "io/pool.h"
#include "layers/stack.h"

enum { DAY = 24 * 60 * 60, CACHE_DAYS = 30, DOWNLOAD_DAYS = 1, CACHES_IN_DISK = 10 };
enum { IMAGE_IN_USE_SECONDS = 60 * 60 };

typedef struct {
    const char *path;
    struct timespec used;
} store_file;

typedef struct {
    const char *home;
    const char *const *ids;
    mr_table *unneeded; /* the layers in question that no stack has named so far */
    size_t unneeded_count;
} layer_collection;

int mr_move_to_trash(const char *home, const char *path)
{
    MR_SCOPE;
    const char *trash = mr_format("%s/trash", home);
    mkdir(trash, 0700);
    if (rename(path, mr_format("%s/%s", trash, mr_random_id())) == 0)
        return 0;
    return mr_remove_tree(path); /* a full disk has no room for the new name */
}

static mr_list *names_in(const char *path)
{
    mr_list *names = mr_list_new();
    DIR *folder = mr_open_folder(AT_FDCWD, mr_format("%s/.", path));
    for (const char *name; folder && (name = mr_next_name(folder));)
        mr_list_add(names, mr_strdup(name));
    return names;
}

static void note_needed(layer_collection *collection, const mr_stack *stack)
{
    MR_EACH (const char, id, stack->layers) {
        collection->unneeded_count -= mr_table_get(collection->unneeded, id) != NULL;
        mr_table_remove(collection->unneeded, id);
    }
}

/* One that is damaged needs nothing. What one from a newer release needs, nobody can say. */
static int read_for_collection(const char *path, mr_stack *stack)
{
    int code = mr_stack_read(path, false, stack);
    if (code)
        *stack = (mr_stack){0};
    return code == MOOR_STORE || code == MOOR_INVALID ? 0 : code;
}

/*
 * As the disk fills, the cache gives way. Images that are in use may take more than its share, or a
 * large one would be downloaded again for every sandbox.
 */
static int cache_limit(const char *home, int64_t *bytes, int64_t *for_images)
{
    const char *setting = mr_getenv("MOORAGE_CACHE_MB");
    struct statvfs disk = {0};
    statvfs(home, &disk);
    *bytes = (int64_t)(MR_MIN(disk.f_blocks / CACHES_IN_DISK, disk.f_bavail) * disk.f_frsize);
    if (setting && (setting[strspn(setting, "0123456789")] || strlen(setting) > 12))
        return mr_fail(MOOR_INVALID, "$MOORAGE_CACHE_MB must be a whole number of megabytes");
    *for_images = (int64_t)(disk.f_bavail * disk.f_frsize);
    if (setting)
        *bytes = *for_images = strtoll(setting, NULL, 10) * 1000000;
    return 0;
}

static int64_t size_beyond(const char *home, const mr_stack *stack, const mr_table *counted)
{
    int64_t size = 0;
    mr_bytes text;
    MR_EACH (const char, id, stack->layers)
        if (!mr_table_get(counted, id) &&
            !mr_read_file(mr_format("%s/size", mr_layer_path(home, id)), 32, &text))
            size += strtoll(text.data, NULL, 10);
    return size;
}

static int compare_by_use(const void *first, const void *second)
{
    const struct timespec *a = &(*(store_file *const *)first)->used;
    const struct timespec *b = &(*(store_file *const *)second)->used;
    if (a->tv_sec != b->tv_sec)
        return a->tv_sec > b->tv_sec ? -1 : 1;
    return (a->tv_nsec < b->tv_nsec) - (a->tv_nsec > b->tv_nsec);
}

/* The newest comes first. */
static mr_list *files_by_use(const char *folder)
{
    mr_list *files = mr_list_new();
    MR_EACH (const char, name, mr_items(names_in(folder))) {
        store_file *file = MR_NEW(store_file);
        struct stat status;
        if (lstat(file->path = mr_format("%s/%s", folder, name), &status) < 0)
            continue;
        file->used = status.st_mtim;
        mr_list_add(files, file);
    }
    qsort(mr_items(files), files->count, sizeof(void *), compare_by_use);
    return files;
}

static bool is_older(const store_file *file, time_t days)
{
    return time(NULL) - file->used.tv_sec > days * DAY;
}

/* `kept` gets the layers that the cache still has, and `dropped` those of the stacks that go. */
static int trim_cache(const char *home, mr_table *kept, mr_list *dropped)
{
    int64_t limit = 0, image_limit = 0, total = 0;
    MR_TRY(cache_limit(home, &limit, &image_limit));
    MR_EACH (const store_file, cached, mr_items(files_by_use(mr_layer_path(home, "cache")))) {
        mr_stack stack;
        MR_TRY(read_for_collection(cached->path, &stack));
        int64_t size = size_beyond(home, &stack, kept);
        bool is_in_use = !stack.boot && time(NULL) - cached->used.tv_sec < IMAGE_IN_USE_SECONDS;
        int64_t room = MR_MAX((is_in_use ? image_limit : limit) - total, 0);
        if (!mr_length(stack.layers) || size > room || is_older(cached, CACHE_DAYS) ||
            mr_stack_is_orphan(&stack)) {
            unlink(cached->path);
            mr_list_extend(dropped, stack.layers);
            continue;
        }
        total += size;
        MR_EACH (const char, id, stack.layers)
            mr_table_set(kept, id, kept);
    }
    MR_EACH (const store_file, file, mr_items(files_by_use(mr_layer_path(home, "downloads"))))
        if (is_older(file, DOWNLOAD_DAYS))
            unlink(file->path);
    return 0;
}

static int ask_sandboxes(layer_collection *collection)
{
    const char *path = mr_format("%s/sandboxes", collection->home);
    DIR *sandboxes = mr_open_folder(AT_FDCWD, mr_format("%s/.", path));
    if (!sandboxes)
        return mr_fail_errno("cannot list %s", path);
    for (const char *id; collection->unneeded_count && (id = mr_next_name(sandboxes));)
        MR_EACH (const char, name, MOOR_LIST(MR_STACK_FILE, MR_FORKED_FILE)) {
            MR_SCOPE;
            mr_stack stack;
            MR_TRY(read_for_collection(mr_format("%s/%s/%s", path, id, name), &stack));
            note_needed(collection, &stack);
        }
    return 0;
}

static int collect_layers(void *arg)
{
    layer_collection *collection = arg;
    const char *home = collection->home;
    mr_table *cached = mr_table_new();
    mr_list *ids = collection->ids ? mr_list_new() : names_in(mr_layer_path(home, "."));
    mr_list_extend(ids, collection->ids);
    MR_TRY(trim_cache(home, cached, ids));
    MR_EACH (const char, id, mr_items(ids)) {
        bool is_layer = *id && !id[strspn(id, "0123456789abcdef")];
        if (is_layer && !mr_table_get(cached, id) && !mr_table_get(collection->unneeded, id)) {
            mr_table_set(collection->unneeded, id, collection);
            collection->unneeded_count++;
        }
    }
    MR_TRY(ask_sandboxes(collection));
    MR_EACH (const char, id, mr_items(ids))
        if (mr_table_get(collection->unneeded, id))
            MR_TRY(mr_move_to_trash(home, mr_layer_path(home, id)));
    return 0;
}

static int run_collection(layer_collection *collection)
{
    MR_SCOPE;
    collection->unneeded = mr_table_new();
    MR_TRY(mr_layers_lock_store(collection->home, true));
    return mr_offload(collect_layers, collection);
}

int mr_layers_collect(const char *home, const char *const *ids)
{
    return run_collection(&(layer_collection){home, ids});
}

int mr_layers_tidy(const char *home, size_t *count)
{
    layer_collection collection = {home};
    if (access(mr_layer_path(home, "lock"), F_OK) == 0)
        MR_TRY(run_collection(&collection));
    *count = collection.unneeded_count;
    return 0;
}
