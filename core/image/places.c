#include "image/places.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "image/blob.h"

enum { LAYER_ENTRIES_MAX = 2000000, LAYER_NAMES_MAX = 256 << 20, LAYER_DEPTH_MAX = 256 };
enum { LINKS_FOLLOWED_MAX = 40, PATH_STEPS_MAX = 1024, ROOM_CHECK_BYTES = 4 << 20 };

/* By the folder's identity, so that all which a replaced one held is forgotten with it. */
const char *mr_place_key(mr_place place)
{
    return mr_format("%p/%s", (void *)place.folder, place.name);
}

const char *mr_place_path(mr_place place)
{
    return place.folder->parent ? mr_format("%s/%s", place.folder->path, place.name) : place.name;
}

int mr_changeset_failed(const char *path)
{
    return mr_fail_errno("cannot unpack %.200s", path);
}

int mr_changeset_use_room(mr_changeset *self, int64_t bytes)
{
    if ((self->unchecked += bytes) < ROOM_CHECK_BYTES)
        return 0;
    self->unchecked = 0;
    return mr_check_disk_room(self->root, bytes + ROOM_CHECK_BYTES);
}

int mr_changeset_count(mr_changeset *self, const char *path, int64_t size)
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
    return mr_changeset_use_room(self, MR_ENTRY_BYTES);
}

void mr_place_look_below(const mr_changeset *self, mr_place place, mr_found_entry *found)
{
    const char *path = mr_place_path(place);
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

static bool hides_below(const mr_changeset *self, mr_place place)
{
    for (const mr_layer_folder *folder = place.folder; folder; folder = folder->parent)
        if (folder->is_opaque)
            return true;
    return mr_table_get(self->deletion_at, mr_place_key(place));
}

void mr_place_look_up(const mr_changeset *self, mr_place place, mr_found_entry *found)
{
    mr_place_look_below(self, place, found);
    if (fstatat(self->root, mr_place_path(place), &found->status, AT_SYMLINK_NOFOLLOW) == 0)
        found->layer = self->root;
    else if (found->layer >= 0 && hides_below(self, place))
        found->layer = -1;
}

int mr_changeset_read_link(int layer, const char *path, const char **target)
{
    char *text = mr_alloc(PATH_MAX + 1);
    *target = text;
    return readlinkat(layer, path, text, PATH_MAX) < 0 ? mr_changeset_failed(path) : 0;
}

int mr_place_make_folder(mr_changeset *self, mr_place place, const mr_found_entry *found,
                         mr_layer_folder **out)
{
    const char *path = mr_place_path(place), *key = mr_place_key(place);
    bool merges = found->layer >= 0 && S_ISDIR(found->status.st_mode);
    MR_TRY(mr_changeset_count(self, path, 0));
    if (place.folder->depth == LAYER_DEPTH_MAX)
        return mr_fail(MOOR_LIMIT, "it has folders more than %d deep", LAYER_DEPTH_MAX);
    if ((found->layer == self->root && unlinkat(self->root, path, 0) < 0) ||
        mkdirat(self->root, path, S_IRWXU) < 0)
        return mr_changeset_failed(path);
    MR_WITHIN(self->arena);
    mr_layer_folder *folder = *out = MR_NEW(mr_layer_folder);
    *folder = (mr_layer_folder){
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
static int step_into(mr_changeset *self, mr_layer_folder **folder, const char *name,
                     const char **target)
{
    mr_place place = {*folder, name};
    mr_layer_folder *known = mr_equal(name, "..")
                                 ? (*folder)->parent ?: *folder
                                 : mr_table_get(self->folder_at, mr_place_key(place));
    if (known || !*name || mr_equal(name, ".")) {
        *folder = known ?: *folder;
        return 0;
    }
    mr_found_entry found;
    mr_place_look_up(self, place, &found);
    if (found.layer >= 0 && S_ISLNK(found.status.st_mode))
        return mr_changeset_read_link(found.layer, mr_place_path(place), target);
    if (found.layer == self->root)
        return mr_fail(MOOR_IO, "it has an entry inside the file %.200s", mr_place_path(place));
    return mr_place_make_folder(self, place, &found, folder);
}

int mr_place_find(mr_changeset *self, const char *path, mr_place *out)
{
    mr_layer_folder *top = self->folders->items[0], *folder = top;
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
    *out = (mr_place){folder, rest};
    return 0;
}
