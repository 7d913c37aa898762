/*
 * The kernel follows no link here. Each name is resolved against a record of the folders that this
 * layer has made, so every path that it is given leads through real folders, in this layer and in
 * each lower one that is asked. This file makes the folders and whiteouts, and unpack.c the rest.
 */
#include "image/changeset.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "archive/tar.h"
#include "base/table.h"
#include "image/blob.h"
#include "io/fd.h"
#include "io/pool.h"

#define WHITEOUT_PREFIX ".wh."
#define RESERVED_PREFIX ".wh..wh."
#define OPAQUE_MARKER ".wh..wh..opq"

enum { LAYER_ENTRIES_MAX = 2000000, LAYER_NAMES_MAX = 256 << 20, LAYER_DEPTH_MAX = 256 };
enum { LINKS_FOLLOWED_MAX = 40, PATH_STEPS_MAX = 1024 };
enum { ROOM_CHECK_BYTES = 4 << 20, ENTRY_BYTES = 4096, FINISHED_IN_BATCH = 1024 };

typedef struct layer_folder {
    struct layer_folder *parent;
    const char *path;
    int depth;
    mode_t mode;
    int64_t modified;
    const int *lowers; /* the layers whose folders merge with it, highest first; then -1 */
    bool is_opaque;    /* it hides what those have, at every depth */
    bool is_gone;      /* a later entry has replaced it */
} layer_folder;

/* A name in a folder. */
typedef struct {
    layer_folder *folder;
    const char *name;
} layer_place;

/* What the layers below show at a place. */
typedef struct {
    int layer; /* the one that has it, or -1 */
    struct stat status;
    int merged[MR_IMAGE_LAYERS_MAX + 1];
    size_t merged_count;
} lower_entry;

typedef struct {
    const mr_image_order *order;
    const char *path;
    int root;
    mr_arena **arena;
    mr_list *folders, *deletions; /* of layer_folder, each after its parent; and of layer_place */
    mr_table *folder_at, *deletion_at;
    int64_t entries, names, size, unchecked;
} changeset;

/* By the folder's identity, so that all which a replaced one held is forgotten with it. */
static const char *place_key(layer_place place)
{
    return mr_format("%p/%s", (void *)place.folder, place.name);
}

static const char *place_path(layer_place place)
{
    return place.folder->parent ? mr_format("%s/%s", place.folder->path, place.name) : place.name;
}

static int cannot_unpack(const char *path)
{
    return mr_fail_errno("cannot unpack %.200s", path);
}

static int use_room(changeset *self, int64_t bytes)
{
    if ((self->unchecked += bytes) < ROOM_CHECK_BYTES)
        return 0;
    self->unchecked = 0;
    return mr_check_disk_room(self->root, bytes + ROOM_CHECK_BYTES);
}

static int count_content(void *self, mr_bytes piece)
{
    return use_room(self, (int64_t)piece.size);
}

static int count_entry(changeset *self, const char *path, int64_t size)
{
    if (strlen(path) >= PATH_MAX)
        return mr_fail(MOOR_LIMIT, "the name %.200s is over %d bytes long", path, PATH_MAX - 1);
    if (++self->entries > LAYER_ENTRIES_MAX ||
        (self->names += (int64_t)strlen(path)) > LAYER_NAMES_MAX)
        return mr_fail(MOOR_LIMIT, "it has over %d entries, or over %d MiB of names",
                       LAYER_ENTRIES_MAX, LAYER_NAMES_MAX >> 20);
    if (size < 0 || size > MR_IMAGE_LAYER_MAX - self->size)
        return mr_fail(MOOR_LIMIT, "it unpacks to over %d GiB", (int)(MR_IMAGE_LAYER_MAX >> 30));
    self->size += size;
    return use_room(self, ENTRY_BYTES);
}

/* As overlayfs would look, were this layer not there. */
static void look_below(const changeset *self, layer_place place, lower_entry *found)
{
    const char *path = place_path(place);
    found->layer = -1;
    found->merged_count = 0;
    for (const int *layer = place.folder->lowers; *layer >= 0; layer++) {
        struct stat status;
        if (fstatat(*layer, path, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (found->layer < 0 && (status.st_mode & S_IFMT) != mr_whiteout_kind(self->order)) {
            found->layer = *layer;
            found->status = status;
        }
        if (!S_ISDIR(status.st_mode))
            break;
        found->merged[found->merged_count++] = *layer;
    }
    found->merged[found->merged_count] = -1;
}

static bool hides_below(const changeset *self, layer_place place)
{
    for (const layer_folder *folder = place.folder; folder; folder = folder->parent)
        if (folder->is_opaque)
            return true;
    return mr_table_get(self->deletion_at, place_key(place));
}

/* What the image has at a place so far: this layer's, or else what that leaves visible. */
static void look_up(const changeset *self, layer_place place, lower_entry *found)
{
    look_below(self, place, found);
    if (fstatat(self->root, place_path(place), &found->status, AT_SYMLINK_NOFOLLOW) == 0)
        found->layer = self->root;
    else if (found->layer >= 0 && hides_below(self, place))
        found->layer = -1;
}

static int read_link(int layer, const char *path, const char **target)
{
    char *text = mr_alloc(PATH_MAX + 1);
    *target = text;
    return readlinkat(layer, path, text, PATH_MAX) < 0 ? cannot_unpack(path) : 0;
}

/* It looks as the one below does, until an entry says otherwise. */
static int make_folder(changeset *self, layer_place place, const lower_entry *found,
                       layer_folder **out)
{
    const char *path = place_path(place), *key = place_key(place);
    bool merges = found->layer >= 0 && S_ISDIR(found->status.st_mode);
    MR_TRY(count_entry(self, path, 0));
    if (place.folder->depth == LAYER_DEPTH_MAX)
        return mr_fail(MOOR_LIMIT, "it has folders more than %d deep", LAYER_DEPTH_MAX);
    if ((found->layer == self->root && unlinkat(self->root, path, 0) < 0) ||
        mkdirat(self->root, path, S_IRWXU) < 0)
        return cannot_unpack(path);
    MR_WITHIN(self->arena);
    layer_folder *folder = *out = MR_NEW(layer_folder);
    *folder = (layer_folder){
        .parent = place.folder,
        .path = mr_strdup(path),
        .depth = place.folder->depth + 1,
        .mode = merges ? found->status.st_mode : 0755,
        .modified = merges ? found->status.st_mtime : 0,
        .lowers = (void *)mr_memdup(found->merged, (found->merged_count + 1) * sizeof(int)),
        .is_opaque = !merges,
    };
    mr_list_add(self->folders, folder);
    mr_table_set(self->folder_at, key, folder);
    return 0;
}

/* Moves to the folder of that name, which it makes if need be; or gives a link's `*target`. */
static int step_into(changeset *self, layer_folder **folder, const char *name, const char **target)
{
    layer_place place = {*folder, name};
    layer_folder *known = mr_equal(name, "..") ? (*folder)->parent ?: *folder
                                               : mr_table_get(self->folder_at, place_key(place));
    if (known || !*name || mr_equal(name, ".")) {
        *folder = known ?: *folder;
        return 0;
    }
    lower_entry found;
    look_up(self, place, &found);
    if (found.layer >= 0 && S_ISLNK(found.status.st_mode))
        return read_link(found.layer, place_path(place), target);
    if (found.layer == self->root)
        return mr_fail(MOOR_IO, "it has an entry inside the file %.200s", place_path(place));
    return make_folder(self, place, &found, folder);
}

/* Links on the way are followed as they would be inside, where nothing is above the top. */
static int find_place(changeset *self, const char *path, layer_place *out)
{
    layer_folder *top = self->folders->items[0], *folder = top;
    const char *rest = path;
    int steps = 0, links = 0;
    for (const char *slash; (slash = strchr(rest, '/'));) {
        const char *target = NULL;
        MR_TRY(step_into(self, &folder, mr_memdup(rest, (size_t)(slash - rest)), &target));
        if (++steps > PATH_STEPS_MAX || (target && ++links > LINKS_FOLLOWED_MAX))
            return mr_fail(MOOR_LIMIT, "the way to %.200s has too many links", path);
        rest = target ? mr_format("%s%s", target, slash) : slash + 1;
        if (target && *target == '/')
            folder = top;
    }
    *out = (layer_place){folder, rest};
    return 0;
}

static int take_folder(changeset *self, layer_place place, const mr_tar_entry *entry)
{
    layer_folder *folder = mr_table_get(self->folder_at, place_key(place));
    lower_entry found;
    if (folder) {
        MR_TRY(count_entry(self, folder->path, 0));
    } else {
        look_up(self, place, &found);
        MR_TRY(make_folder(self, place, &found, &folder));
    }
    folder->mode = entry->mode;
    folder->modified = entry->modified;
    return 0;
}

/* It applies only to the layers below, wherever it stands, so it is carried out at the end. */
static int take_deletion(changeset *self, layer_place place)
{
    MR_TRY(count_entry(self, place_path(place), 0));
    if (mr_equal(place.name, OPAQUE_MARKER)) {
        place.folder->is_opaque = true;
        return 0;
    }
    place.name += strlen(WHITEOUT_PREFIX);
    if (mr_contains(MOOR_LIST("", ".", ".."), place.name))
        return mr_fail(MOOR_IO, "its whiteout in %.200s leads outside it", place.folder->path);
    const char *key = place_key(place);
    layer_folder *folder = mr_table_get(self->folder_at, key);
    if (folder)
        folder->is_opaque = true;
    MR_WITHIN(self->arena);
    layer_place *kept = MR_NEW(layer_place);
    *kept = (layer_place){place.folder, mr_strdup(place.name)};
    mr_list_add(self->deletions, kept);
    mr_table_set(self->deletion_at, key, kept);
    return 0;
}

static int remove_own_folder(changeset *self, layer_place place)
{
    layer_folder *folder = mr_table_get(self->folder_at, place_key(place));
    if (!folder)
        return 0;
    folder->is_gone = true;
    mr_table_remove(self->folder_at, place_key(place));
    return mr_remove_tree(mr_format("/proc/self/fd/%d/%s", self->root, folder->path));
}

/* A lower layer never changes, not even in how many names a file has. */
static int copy_from_below(changeset *self, const lower_entry *found, const char *source,
                           const char *path)
{
    const struct stat *status = &found->status;
    MR_TRY(count_entry(self, "", status->st_size));
    MR_TRY(use_room(self, status->st_size));
    unlinkat(self->root, path, 0);
    int from = *mr_own_fd(openat(found->layer, source, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
    int to = *mr_own_fd(openat(self->root, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    ssize_t copied = from < 0 || to < 0 ? -1 : 1;
    while (copied > 0)
        copied = mr_copy_bytes(from, to, ROOM_CHECK_BYTES);
    if (copied < 0 || fchown(to, self->order->owner, self->order->group) < 0 ||
        fchmod(to, status->st_mode & ALLPERMS) < 0 ||
        futimens(to, (struct timespec[]){status->st_mtim, status->st_mtim}) < 0)
        return cannot_unpack(path);
    return 0;
}

static int take_hard_link(changeset *self, mr_tar_entry *entry)
{
    const char *path = entry->name;
    layer_place original;
    lower_entry found = {.layer = -1};
    MR_TRY(find_place(self, entry->target, &original));
    if (*original.name)
        look_up(self, original, &found);
    if (found.layer < 0 || S_ISDIR(found.status.st_mode))
        return mr_fail(MOOR_IO, "%.200s is a hard link to %.200s, which is no file of the image",
                       path, entry->target);
    entry->target = place_path(original);
    if (mr_equal(entry->target, path)) {
        entry->name = NULL;
        return 0;
    }
    if (found.layer == self->root)
        return 0;
    if (S_ISLNK(found.status.st_mode)) {
        entry->mode = found.status.st_mode;
        return read_link(found.layer, entry->target, &entry->target);
    }
    entry->name = NULL;
    return copy_from_below(self, &found, entry->target, path);
}

/* What aufs kept for itself, and what lies inside a whiteout. */
static bool is_no_file(const char *path)
{
    const char *leaf = basename(path), *mark = strstr(mr_format("/%s", path), "/" WHITEOUT_PREFIX);
    return (mark && strchr(mark + 1, '/')) ||
           (mr_after(leaf, RESERVED_PREFIX) && !mr_equal(leaf, OPAQUE_MARKER));
}

static int prepare_layer_entry(void *arg, mr_tar_entry *entry)
{
    changeset *self = arg;
    const char *name = entry->name;
    layer_place place;
    entry->name = NULL;
    if (!*name || is_no_file(name))
        return count_entry(self, name, entry->size);
    MR_TRY(find_place(self, name, &place));
    if (mr_after(place.name, WHITEOUT_PREFIX))
        return count_entry(self, "", entry->size) ?: take_deletion(self, place);
    if (S_ISDIR(entry->mode))
        return take_folder(self, place, entry);
    entry->name = place_path(place);
    entry->mode |= S_IRUSR;
    entry->owner = self->order->owner;
    entry->group = self->order->group;
    MR_TRY(count_entry(self, entry->name, entry->size));
    MR_TRY(remove_own_folder(self, place));
    return S_ISREG(entry->mode) && entry->target ? take_hard_link(self, entry) : 0;
}

static bool hand_over(const changeset *self, const char *path)
{
    return fchownat(self->root, path, self->order->owner, self->order->group,
                    AT_SYMLINK_NOFOLLOW) == 0;
}

/* One that hid nothing could show in a listing. What this layer has there hides the rest itself. */
static int make_whiteout(changeset *self, void *item)
{
    const layer_place *place = item;
    const char *path = place_path(*place);
    lower_entry found;
    look_below(self, *place, &found);
    if (place->folder->is_gone || found.layer < 0)
        return 0;
    if (mknodat(self->root, path, mr_whiteout_kind(self->order) | S_IRUSR, 0) < 0)
        return errno == EEXIST ? 0 : cannot_unpack(path);
    return hand_over(self, path) ? use_room(self, ENTRY_BYTES) : cannot_unpack(path);
}

static int hide_if_opaque(changeset *self, void *item)
{
    layer_folder *folder = item;
    if (folder->parent) {
        folder->is_gone |= folder->parent->is_gone;
        folder->is_opaque |= folder->parent->is_opaque;
    }
    for (const int *layer = folder->lowers; folder->is_opaque && *layer >= 0; layer++) {
        MR_SCOPE;
        DIR *below = mr_open_folder(*layer, folder->path);
        if (!below)
            return cannot_unpack(folder->path);
        for (const char *name; (name = mr_next_name(below));)
            MR_TRY(make_whiteout(self, &(layer_place){folder, name}));
    }
    return 0;
}

/* The owner is root inside, whom no folder should shut out. */
static int finish_layer_folder(changeset *self, void *item)
{
    const layer_folder *folder = item;
    struct timespec time = {.tv_sec = folder->modified};
    if (!folder->is_gone &&
        (!hand_over(self, folder->path) ||
         fchmodat(self->root, folder->path, (folder->mode & ALLPERMS) | S_IRWXU, 0) < 0 ||
         utimensat(self->root, folder->path, (struct timespec[]){time, time}, 0) < 0))
        return cannot_unpack(folder->path);
    return 0;
}

typedef struct {
    changeset *self;
    int (*finish)(changeset *self, void *item);
    const mr_list *items;
    size_t next;
} finishing;

static int finish_batch(void *arg)
{
    finishing *work = arg;
    for (int done = 0; done < FINISHED_IN_BATCH && work->next < work->items->count; done++) {
        MR_SCOPE;
        MR_TRY(work->finish(work->self, work->items->items[work->next++]));
    }
    return 0;
}

static int finish_each(finishing work)
{
    while (work.next < work.items->count)
        MR_TRY(mr_offload(finish_batch, &work));
    return 0;
}

/* Its group and mode come first, lest what it holds inherit a group from Moorage's home. */
static int make_top_folder(changeset *self, const char *const *lowers)
{
    enum { FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };
    int *layers = mr_alloc((mr_length(lowers) + 1) * sizeof(int));
    layer_folder *top = MR_NEW(layer_folder);
    *top = (layer_folder){.path = ".", .mode = 0755, .lowers = layers};
    mr_list_add(self->folders, top);
    MR_EACH (const char, lower, lowers)
        if ((*layers++ = *mr_own_fd(open(lower, FLAGS))) < 0)
            return mr_fail_errno("cannot open %s", lower);
    *layers = -1;
    if (mkdir(self->path, S_IRWXU) < 0 || (self->root = *mr_own_fd(open(self->path, FLAGS))) < 0)
        return mr_fail_errno("cannot create the folder %s", self->path);
    return finish_layer_folder(self, top);
}

int mr_changeset_unpack(mr_source tar, const mr_image_order *order, const char *const *lowers,
                        const char *path)
{
    MR_SCOPE;
    changeset self = {
        .order = order,
        .path = path,
        .arena = mr_scope_here(),
        .folders = mr_list_new(),
        .deletions = mr_list_new(),
        .folder_at = mr_table_new(),
        .deletion_at = mr_table_new(),
    };
    mr_unpack_rules rules = {{count_content, &self},
                             prepare_layer_entry,
                             &self,
                             .sets_owners = order->owner != geteuid() || order->group != getegid(),
                             .makes_holes = true};
    mr_tar_reader *reader;
    MR_TRY(make_top_folder(&self, lowers));
    MR_TRY(mr_tar_reader_new(tar, &reader));
    mr_tar_allow_absolute(reader);
    MR_TRY(mr_tar_unpack_by(reader, path, &rules));
    MR_TRY(finish_each((finishing){&self, hide_if_opaque, self.folders}));
    MR_TRY(finish_each((finishing){&self, make_whiteout, self.deletions}));
    return finish_each((finishing){&self, finish_layer_folder, self.folders});
}
