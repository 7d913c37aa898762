/* Finding a secret that was staged or committed in a repository that compresses its objects. */
#include <zlib.h>

#include "io/task.h"
#include "sandbox/files/paths.h"
#include "sandbox/snapshot/cuts.h"

enum {
    LARGEST_OBJECT = 64 << 20, /* that is held in memory */
    FIRST_GUESS = 64 << 10,
    INFLATED_PIECE = 256 << 10,
    SHA1_REST = 38,
    SHA256_REST = 62,
};

bool mr_is_git_object(const mr_tar_entry *entry)
{
    const char *file = strrchr(entry->name, '/');
    size_t digits = file ? strspn(file + 1, "0123456789abcdef") : 0;
    return (digits == SHA1_REST || digits == SHA256_REST) && !file[1 + digits] &&
           file - entry->name >= 11 && mr_after(file - 11, "/objects/");
}

/* Data that does not shrink is stored as it is, so any block may be the first that is not. */
static bool is_compressed(const mr_tar_entry *entry, mr_bytes object)
{
    mr_blocks blocks = mr_blocks_of(entry);
    for (bool is_data; object.size && !blocks.is_last;) {
        size_t size = mr_blocks_pass(&blocks, object, SIZE_MAX, &is_data);
        object = (mr_bytes){object.data + size, object.size - size};
    }
    return blocks.header[0] & MR_BLOCK_COMPRESSED;
}

static bool inflate_object(mr_bytes packed, mr_buf *plain)
{
    int outcome = Z_BUF_ERROR;
    for (size_t room = FIRST_GUESS; outcome == Z_BUF_ERROR && room <= LARGEST_OBJECT; room *= 4) {
        uLongf size = room;
        mr_buf_resize(plain, 0);
        Bytef *to = (Bytef *)mr_buf_reserve(plain, room);
        outcome = uncompress(to, &size, (const Bytef *)packed.data, packed.size);
        mr_buf_resize(plain, size);
    }
    return outcome == Z_OK;
}

typedef struct {
    const mr_mask *mask;
    const char *name;
    mr_source source;
    mr_blocks blocks;
    z_stream zlib;
    int outcome;
    mr_buf *window;
} object_watch;

static void end_object_watch(void *watch)
{
    inflateEnd(&((object_watch *)watch)->zlib);
}

static int search_inflated(object_watch *watch, mr_bytes packed, bool is_hidden)
{
    const mr_secret *longest = watch->mask->secrets->items[0];
    mr_buf *window = watch->window;
    watch->zlib.next_in = (Bytef *)packed.data;
    watch->zlib.avail_in = (uInt)packed.size;
    while (watch->outcome == Z_OK && (watch->zlib.avail_in || !watch->zlib.avail_out)) {
        mr_buf_drop(window, window->size - MR_MIN(window->size, longest->value.size - 1));
        watch->zlib.next_out = (Bytef *)mr_buf_reserve(window, INFLATED_PIECE);
        watch->zlib.avail_out = INFLATED_PIECE;
        int outcome = inflate(&watch->zlib, Z_NO_FLUSH);
        if (outcome == Z_MEM_ERROR)
            mr_out_of_memory();
        watch->outcome = outcome == Z_BUF_ERROR ? Z_OK : outcome;
        mr_buf_resize(window, window->size + INFLATED_PIECE - watch->zlib.avail_out);
        const mr_secret *found = is_hidden ? mr_mask_find(watch->mask, mr_buf_bytes(window)) : NULL;
        if (found && found->value.size >= MR_LONG_SECRET)
            return mr_fail(
                MOOR_CONFLICT,
                "the value of %s is in %.300s, a git object that is too large to have it "
                "cut out. Remove that file from the index, the history and the reflog "
                "and run `git prune`, or choose paths without that repository",
                found->name, watch->name);
        MR_TRY(mr_yield());
    }
    return 0;
}

/* What comes before the first compressed block is in plain sight, and is cut as any file is. */
static int read_watched_object(void *self, mr_bytes *piece)
{
    object_watch *watch = self;
    MR_TRY(watch->source.read(watch->source.self, piece));
    for (size_t at = 0, size; at < piece->size; at += size) {
        bool is_data;
        mr_bytes rest = {piece->data + at, piece->size - at};
        size = mr_blocks_pass(&watch->blocks, rest, SIZE_MAX, &is_data);
        MR_TRY(search_inflated(watch, (mr_bytes){rest.data, size},
                               watch->blocks.header[0] & MR_BLOCK_COMPRESSED));
    }
    return 0;
}

static mr_source watch_object(const mr_mask *mask, const mr_tar_entry *entry, mr_source content)
{
    object_watch *watch = MR_NEW(object_watch);
    *watch = (object_watch){mask, mr_name_escape(mr_mask_text(mask, mr_text(entry->name)).data),
                            content, mr_blocks_of(entry), .window = mr_buf_new()};
    mr_defer(end_object_watch, watch);
    if (inflateInit(&watch->zlib) != Z_OK)
        mr_out_of_memory();
    return (mr_source){read_watched_object, watch};
}

int mr_expose_secrets(const mr_mask *mask, mr_tar_entry *entry, mr_source *content)
{
    if (!S_ISREG(entry->mode))
        return 0;
    if (entry->size > LARGEST_OBJECT) {
        *content = watch_object(mask, entry, *content);
        return 0;
    }
    mr_buf *packed = mr_buf_new(), *plain = mr_buf_new();
    MR_TRY(mr_pour(*content, mr_buf_sink(packed)));
    *content = mr_bytes_source(mr_buf_bytes(packed));
    if (!is_compressed(entry, mr_buf_bytes(packed)))
        return 0;
    if (!inflate_object(mr_buf_bytes(packed), plain)) {
        *content = watch_object(mask, entry, *content);
    } else if (mr_mask_find(mask, mr_buf_bytes(plain))) {
        uLongf size = compressBound(plain->size);
        mr_buf_resize(packed, 0);
        Bytef *to = (Bytef *)mr_buf_reserve(packed, size);
        if (compress2(to, &size, (const Bytef *)plain->data, plain->size, Z_NO_COMPRESSION) != Z_OK)
            mr_out_of_memory();
        mr_buf_resize(packed, size);
        entry->size = (int64_t)size;
        *content = mr_bytes_source(mr_buf_bytes(packed));
    }
    return 0;
}
