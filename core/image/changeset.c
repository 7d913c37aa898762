/* What each entry of a layer means. The folders and whiteouts are made here, and the rest by
 * unpack.c. */
#include "image/changeset.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "archive/tar.h"
#include "image/places.h"
#include "io/fd.h"
#include "io/pool.h"

#define WHITEOUT_PREFIX ".wh."
#define RESERVED_PREFIX ".wh..wh."
#define OPAQUE_MARKER ".wh..wh..opq"

enum { FINISHED_IN_BATCH = 1024, COPIED_PIECE_SIZE = 8 << 20 };

static int count_content(void *self, mr_bytes piece)
{
    return mr_changeset_use_room(self, (int64_t)piece.size);
}

static int take_folder(mr_changeset *self, mr_place place, const mr_tar_entry *entry)
{
    mr_layer_folder *folder = mr_table_get(self->folder_at, mr_place_key(place));
    mr_found_entry found;
    if (folder) {
        MR_TRY(mr_changeset_count(self, folder->path, 0));
    } else {
        mr_place_look_up(self, place, &found);
        MR_TRY(mr_place_make_folder(self, place, &found, &folder));
    }
    folder->mode = entry->mode;
    folder->modified = entry->modified;
    return 0;
}

/* It applies only to the layers below, wherever it stands, so it is carried out at the end. */
static int take_deletion(mr_changeset *self, mr_place place)
{
    MR_TRY(mr_changeset_count(self, mr_place_path(place), 0));
    if (mr_equal(place.name, OPAQUE_MARKER)) {
        place.folder->is_opaque = true;
        return 0;
    }
    place.name += strlen(WHITEOUT_PREFIX);
    if (mr_contains(MOOR_LIST("", ".", ".."), place.name))
        return mr_fail(MOOR_IO, "its whiteout in %.200s leads outside it", place.folder->path);
    const char *key = mr_place_key(place);
    mr_layer_folder *folder = mr_table_get(self->folder_at, key);
    if (folder)
        folder->is_opaque = true;
    MR_WITHIN(self->arena);
    mr_place *kept = MR_NEW(mr_place);
    *kept = (mr_place){place.folder, mr_strdup(place.name)};
    mr_list_add(self->deletions, kept);
    mr_table_set(self->deletion_at, key, kept);
    return 0;
}

static int remove_own_folder(mr_changeset *self, mr_place place)
{
    mr_layer_folder *folder = mr_table_get(self->folder_at, mr_place_key(place));
    if (!folder)
        return 0;
    folder->is_gone = true;
    mr_table_remove(self->folder_at, mr_place_key(place));
    return mr_remove_tree(mr_format("/proc/self/fd/%d/%s", self->root, folder->path));
}

/* A lower layer never changes, not even in how many names a file has. */
static int copy_from_below(mr_changeset *self, const mr_found_entry *found, const char *source,
                           const char *path)
{
    const struct stat *status = &found->status;
    MR_TRY(mr_changeset_count(self, "", status->st_size));
    MR_TRY(mr_changeset_use_room(self, status->st_size));
    unlinkat(self->root, path, 0);
    int from = *mr_own_fd(openat(found->layer, source, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
    int to = *mr_own_fd(openat(self->root, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    ssize_t copied = from < 0 || to < 0 ? -1 : 1;
    while (copied > 0)
        copied = mr_copy_bytes(from, to, COPIED_PIECE_SIZE);
    if (copied < 0 || fchown(to, self->order->owner, self->order->group) < 0 ||
        fchmod(to, status->st_mode & ALLPERMS) < 0 ||
        futimens(to, (struct timespec[]){status->st_mtim, status->st_mtim}) < 0)
        return mr_changeset_failed(path);
    return 0;
}

static int take_hard_link(mr_changeset *self, mr_tar_entry *entry)
{
    const char *path = entry->name;
    mr_place original;
    mr_found_entry found = {.layer = -1};
    MR_TRY(mr_place_find(self, entry->target, &original));
    if (*original.name)
        mr_place_look_up(self, original, &found);
    if (found.layer < 0 || S_ISDIR(found.status.st_mode))
        return mr_fail(MOOR_IO, "%.200s is a hard link to %.200s, which is no file of the image",
                       path, entry->target);
    entry->target = mr_place_path(original);
    if (mr_equal(entry->target, path)) {
        entry->name = NULL;
        return 0;
    }
    if (found.layer == self->root)
        return 0;
    if (S_ISLNK(found.status.st_mode)) {
        entry->mode = found.status.st_mode;
        return mr_changeset_read_link(found.layer, entry->target, &entry->target);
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
    mr_changeset *self = arg;
    const char *name = entry->name;
    mr_place place;
    entry->name = NULL;
    if (!*name || is_no_file(name))
        return mr_changeset_count(self, name, entry->size);
    MR_TRY(mr_place_find(self, name, &place));
    if (mr_after(place.name, WHITEOUT_PREFIX))
        return mr_changeset_count(self, "", entry->size) ?: take_deletion(self, place);
    if (S_ISDIR(entry->mode))
        return take_folder(self, place, entry);
    entry->name = mr_place_path(place);
    entry->mode |= S_IRUSR;
    entry->owner = self->order->owner;
    entry->group = self->order->group;
    MR_TRY(mr_changeset_count(self, entry->name, entry->size));
    MR_TRY(remove_own_folder(self, place));
    return S_ISREG(entry->mode) && entry->target ? take_hard_link(self, entry) : 0;
}

static bool hand_over(const mr_changeset *self, const char *path)
{
    return fchownat(self->root, path, self->order->owner, self->order->group,
                    AT_SYMLINK_NOFOLLOW) == 0;
}

/* One that hid nothing could show in a listing. What this layer has there hides the rest itself. */
static int make_whiteout(mr_changeset *self, void *item)
{
    const mr_place *place = item;
    const char *path = mr_place_path(*place);
    mr_found_entry found;
    mr_place_look_below(self, *place, &found);
    if (place->folder->is_gone || found.layer < 0)
        return 0;
    if (mknodat(self->root, path, mr_whiteout_kind(self->order) | S_IRUSR, 0) < 0)
        return errno == EEXIST ? 0 : mr_changeset_failed(path);
    return hand_over(self, path) ? mr_changeset_use_room(self, MR_ENTRY_BYTES)
                                 : mr_changeset_failed(path);
}

static int hide_if_opaque(mr_changeset *self, void *item)
{
    mr_layer_folder *folder = item;
    if (folder->parent) {
        folder->is_gone |= folder->parent->is_gone;
        folder->is_opaque |= folder->parent->is_opaque;
    }
    for (const int *layer = folder->lowers; folder->is_opaque && *layer >= 0; layer++) {
        MR_SCOPE;
        DIR *below = mr_open_folder(*layer, folder->path);
        if (!below)
            return mr_changeset_failed(folder->path);
        for (const char *name; (name = mr_next_name(below));)
            MR_TRY(make_whiteout(self, &(mr_place){folder, name}));
    }
    return 0;
}

/* The owner is root inside, whom no folder should shut out. */
static int finish_layer_folder(mr_changeset *self, void *item)
{
    const mr_layer_folder *folder = item;
    struct timespec time = {.tv_sec = folder->modified};
    if (!folder->is_gone &&
        (!hand_over(self, folder->path) ||
         fchmodat(self->root, folder->path, (folder->mode & ALLPERMS) | S_IRWXU, 0) < 0 ||
         utimensat(self->root, folder->path, (struct timespec[]){time, time}, 0) < 0))
        return mr_changeset_failed(folder->path);
    return 0;
}

typedef struct {
    mr_changeset *self;
    int (*finish)(mr_changeset *self, void *item);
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
static int make_top_folder(mr_changeset *self, const char *path, const char *const *lowers)
{
    enum { FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };
    int *layers = mr_alloc((mr_length(lowers) + 1) * sizeof(int));
    mr_layer_folder *top = MR_NEW(mr_layer_folder);
    *top = (mr_layer_folder){.path = ".", .mode = 0755, .lowers = layers};
    mr_list_add(self->folders, top);
    MR_EACH (const char, lower, lowers)
        if ((*layers++ = *mr_own_fd(open(lower, FLAGS))) < 0)
            return mr_fail_errno("cannot open %s", lower);
    *layers = -1;
    if (mkdir(path, S_IRWXU) < 0 || (self->root = *mr_own_fd(open(path, FLAGS))) < 0)
        return mr_fail_errno("cannot create the folder %s", path);
    return finish_layer_folder(self, top);
}

int mr_changeset_unpack(mr_source tar, const mr_image_order *order, const char *const *lowers,
                        const char *path)
{
    MR_SCOPE;
    mr_changeset self = {
        .order = order,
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
    MR_TRY(make_top_folder(&self, path, lowers));
    MR_TRY(mr_tar_reader_new(tar, &reader));
    mr_tar_allow_absolute(reader);
    MR_TRY(mr_tar_unpack_by(reader, path, &rules));
    MR_TRY(finish_each((finishing){&self, hide_if_opaque, self.folders}));
    MR_TRY(finish_each((finishing){&self, make_whiteout, self.deletions}));
    return finish_each((finishing){&self, finish_layer_folder, self.folders});
}
