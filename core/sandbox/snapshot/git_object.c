/* Finding a secret that was staged or committed in a repository that compresses its objects. */
#include <zlib.h>

#include "sandbox/snapshot/cuts.h"

/* An object is held in memory, and a larger one is no file of settings. */
enum { LARGEST_OBJECT = 64 << 20, FIRST_GUESS = 64 << 10, SHA1_REST = 38, SHA256_REST = 62 };

bool mr_is_git_object(const mr_tar_entry *entry)
{
    const char *file = strrchr(entry->name, '/');
    size_t digits = file ? strspn(file + 1, "0123456789abcdef") : 0;
    return (digits == SHA1_REST || digits == SHA256_REST) && !file[1 + digits] &&
           file - entry->name >= 11 && mr_after(file - 11, "/objects/");
}

/* By the kind of the first block, which follows zlib's two bytes. */
static bool is_compressed(const mr_buf *object)
{
    return object->size > 2 && object->data[2] & MR_BLOCK_COMPRESSED;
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

int mr_expose_secrets(const mr_mask *mask, mr_tar_entry *entry, mr_source *content)
{
    if (!S_ISREG(entry->mode) || entry->size > LARGEST_OBJECT)
        return 0;
    mr_buf *packed = mr_buf_new(), *plain = mr_buf_new();
    MR_TRY(mr_pour(*content, mr_buf_sink(packed)));
    if (is_compressed(packed) && inflate_object(mr_buf_bytes(packed), plain) &&
        mr_mask_find(mask, mr_buf_bytes(plain))) {
        uLongf size = compressBound(plain->size);
        mr_buf_resize(packed, 0);
        Bytef *to = (Bytef *)mr_buf_reserve(packed, size);
        if (compress2(to, &size, (const Bytef *)plain->data, plain->size, Z_NO_COMPRESSION) != Z_OK)
            mr_out_of_memory();
        mr_buf_resize(packed, size);
        entry->size = (int64_t)size;
    }
    *content = mr_bytes_source(mr_buf_bytes(packed));
    return 0;
}
