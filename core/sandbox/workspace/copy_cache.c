/*
 * Starting from an earlier copy of the same folder. Its note is a list of fields, each with a NUL:
 * the generation, the histories' shape and digest, their number and the tips of each, and then
 * "KIND STAMP PATH" for each entry, without the first space.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "sandbox/changes/baseline.h"
#include "sandbox/workspace/copy.h"

enum { KIND_FOLDER = 'd', KIND_IN_HISTORY = 'h', KIND_OTHER = 'f' };

/* Each generation is a layer, which a look-up of any file passes through. */
enum { MOST_GENERATIONS = 16 };

/* A smaller difference is cheaper to send again each time than to keep. */
enum { WORTHY_ENTRIES = 128, WORTHY_SIZE = 1 << 20 };

/* A mount leaves its mount point in the home, and may hide git. */
static const char *copy_cache_name(const mr_folder_copy *copy)
{
    mr_buf *name = mr_buf_new();
    const mr_folder *folder = copy->folder;
    mr_buf_printf(name, "%s\n%s\n", folder->path, MOOR_VERSION);
    mr_buf_printf(name, "%s\n", copy->sandbox->box.layout->workspace);
    MR_EACH (const moor_mount, mount, copy->sandbox->record.mounts)
        mr_buf_printf(name, "%s\n%s\n", mount->host, mount->path);
    return name->data;
}

static mr_copy_note *parse_copy_note(mr_bytes text)
{
    mr_copy_note *note = MR_NEW(mr_copy_note);
    note->generation = strtoll(mr_next_field(&text), NULL, 10);
    note->shape = mr_next_field(&text);
    note->digest = mr_next_field(&text);
    note->tips = mr_list_new();
    for (long left = strtol(mr_next_field(&text), NULL, 10); left > 0; left--)
        mr_list_add(note->tips, mr_next_field(&text));
    note->entries = text;
    return note;
}

int mr_copy_take(mr_folder_copy *copy)
{
    const mr_box *box = &copy->sandbox->box;
    const char *name = copy_cache_name(copy);
    mr_bytes note;
    int code = box->provider->layers->take(box, copy->sandbox->record.tenant, name, &note);
    if (code && code != MOOR_NOT_FOUND)
        return code == MOOR_UNSUPPORTED ? 0 : code;
    copy->cache_name = name;
    copy->cached = code ? NULL : parse_copy_note(note);
    return 0;
}

static const char *histories_shape(const mr_folder_copy *copy)
{
    mr_buf *shape = mr_buf_new();
    MR_EACH (const mr_git_history, history, mr_items(copy->histories))
        mr_buf_printf(shape, "%s%c%s%c", history->checkout->prefix, 0, history->shape, 0);
    return mr_sha256(mr_buf_bytes(shape));
}

static const char *histories_digest(const mr_folder_copy *copy)
{
    mr_buf *digests = mr_buf_new();
    MR_EACH (const mr_git_history, history, mr_items(copy->histories))
        mr_buf_puts(digests, history->digest);
    return mr_sha256(mr_buf_bytes(digests));
}

/* Whatever is made or removed in a folder changes its time, which must then be put back. */
static void send_folder_of(const mr_folder_copy *copy, const char *path)
{
    size_t size = (size_t)(basename(path) - path);
    mr_copied *folder = size ? mr_table_get(copy->by_path, mr_memdup(path, size - 1)) : NULL;
    if (folder)
        folder->is_sent = true;
}

static void compare_noted(mr_folder_copy *copy, char kind, mr_bytes stamp, const char *path)
{
    mr_copied *now = mr_table_get(copy->by_path, path);
    bool is_file = now && !mr_copied_is_folder(now);
    if (now && strlen(now->stamp) == stamp.size && !memcmp(now->stamp, stamp.data, stamp.size)) {
        now->is_sent = false;
        now->is_in_history = kind == KIND_IN_HISTORY;
    } else if (kind != KIND_FOLDER || !now || is_file) {
        mr_list_add(copy->stale, path);
        if (kind != KIND_FOLDER && !is_file)
            mr_list_add(copy->gone, path);
        copy->drops_own_bytes |= kind == KIND_OTHER;
        copy->drops_own_file |= kind == KIND_OTHER && !is_file;
    }
}

static void plan_everything(mr_folder_copy *copy)
{
    copy->stale = mr_list_new();
    copy->gone = mr_list_new();
    copy->drops_own_bytes = copy->drops_own_file = false;
    MR_EACH (mr_copied, copied, mr_items(copy->entries)) {
        copied->is_sent = true;
        copied->is_in_history = false;
    }
}

static void plan_difference(mr_folder_copy *copy)
{
    mr_bytes entries = copy->cached->entries;
    for (const char *entry; *(entry = mr_next_field(&entries));) {
        const char *space = strchr(entry, ' ');
        compare_noted(copy, *entry, (mr_bytes){entry + 1, (size_t)(space - entry - 1)}, space + 1);
    }
    MR_EACH (const char, path, mr_items(copy->stale))
        send_folder_of(copy, path);
    MR_EACH (const mr_copied, copied, mr_items(copy->entries))
        if (copied->is_sent)
            send_folder_of(copy, copied->entry.path);
}

/*
 * Nothing can be taken out of a pack, so the histories must have lost nothing. Nor should the home
 * go on holding a file that the user has deleted, and that no history has.
 */
static int can_build_on_cached(const mr_folder_copy *copy, bool *yes)
{
    const mr_copy_note *note = copy->cached;
    *yes = !copy->drops_own_file && mr_equal(note->shape, histories_shape(copy)) &&
           (note->generation < MOST_GENERATIONS || !mr_copy_is_worth_keeping(copy));
    for (size_t i = 0; *yes && copy->sends_histories && i < copy->histories->count; i++)
        MR_TRY(
            mr_git_history_extends(copy->histories->items[i], mr_text(note->tips->items[i]), yes));
    return 0;
}

static int stage_histories(mr_folder_copy *copy, const char *scratch)
{
    if (copy->sends_histories)
        return 0;
    copy->sends_histories = true;
    MR_EACH (mr_git_history, history, mr_items(copy->histories))
        MR_TRY(mr_git_history_stage(history, mr_format("%s/%s", scratch, mr_random_id())));
    return 0;
}

static int drop_cached(mr_folder_copy *copy)
{
    const mr_box *box = &copy->sandbox->box;
    copy->cached = NULL;
    plan_everything(copy);
    mr_close(copy->workspace);
    MR_TRY(box->provider->layers->drop(box));
    return mr_copy_open_workspace(copy);
}

int mr_copy_plan(mr_folder_copy *copy, const char *scratch)
{
    plan_everything(copy);
    if (!copy->cached)
        return stage_histories(copy, scratch);
    bool is_usable;
    plan_difference(copy);
    if (!mr_equal(copy->cached->digest, histories_digest(copy)))
        MR_TRY(stage_histories(copy, scratch));
    MR_TRY(can_build_on_cached(copy, &is_usable));
    if (is_usable)
        return 0;
    MR_TRY(drop_cached(copy));
    return stage_histories(copy, scratch);
}

bool mr_copy_is_worth_keeping(const mr_folder_copy *copy)
{
    int64_t count = (int64_t)copy->stale->count, size = 0;
    MR_EACH (const mr_copied, copied, mr_items(copy->entries))
        if (copied->is_sent && !mr_copied_is_folder(copied)) {
            count++;
            size += copied->entry.status.st_size;
        }
    return copy->cache_name && copy->workspace &&
           (copy->sends_histories || count > WORTHY_ENTRIES || size > WORTHY_SIZE);
}

static char copied_kind(const mr_copied *copied)
{
    if (mr_copied_is_folder(copied))
        return KIND_FOLDER;
    return copied->is_in_history ? KIND_IN_HISTORY : KIND_OTHER;
}

/* What the user has committed is not searched, since their repository keeps it anyway. */
static int find_copied_secret(const mr_folder_copy *copy, const mr_mask *mask, const char **name)
{
    MR_SCOPE;
    mr_tree_cursor cursor = mr_tree_cursor_new(*copy->workspace);
    MR_EACH (const mr_copied, copied, mask->secrets->count ? mr_items(copy->entries) : NULL) {
        const mr_tree_entry *entry = &copied->entry;
        if (*name || !copied->is_sent || copied->is_in_history || !S_ISREG(entry->status.st_mode))
            continue;
        MR_SCOPE;
        int fd = *mr_own_fd(openat(mr_tree_parent(&cursor, entry->path), basename(entry->path),
                                   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
        if (fd >= 0)
            MR_TRY(mr_mask_search(mask, mr_file_source(fd, INT64_MAX), name));
    }
    return 0;
}

/* A file that changed while it was copied has no stamp, so the next sandbox is sent it again. */
int mr_copy_keep(const mr_folder_copy *copy, const mr_mask *mask)
{
    MR_SCOPE;
    const char *secret = NULL;
    MR_TRY(find_copied_secret(copy, mask, &secret));
    if (secret)
        return 0;
    const mr_box *box = &copy->sandbox->box;
    mr_buf *note = mr_buf_new();
    mr_buf_printf(note, "%" PRId64 "%c%s%c%s%c%zu%c",
                  copy->cached ? copy->cached->generation + 1 : 1, 0, histories_shape(copy), 0,
                  histories_digest(copy), 0, copy->histories->count, 0);
    for (size_t i = 0; i < copy->histories->count; i++) {
        const mr_git_history *history = copy->histories->items[i];
        bool is_new = copy->sends_histories || !copy->cached;
        mr_buf_printf(note, "%s%c",
                      is_new ? history->tips->data : (char *)copy->cached->tips->items[i], 0);
    }
    MR_EACH (const mr_copied, copied, mr_items(copy->entries))
        mr_buf_printf(note, "%c%s %s%c", copied_kind(copied),
                      copied->entry.is_unsure ? "" : copied->stamp, copied->entry.path, 0);
    mr_close(copy->workspace);
    return box->provider->layers->keep(box, copy->sandbox->record.tenant, copy->cache_name,
                                       mr_buf_bytes(note));
}
