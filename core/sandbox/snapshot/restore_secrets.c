/* Putting secrets back where they were cut out of a snapshot. */
#include <stdlib.h>

#include "sandbox/files/paths.h"
#include "sandbox/snapshot/cuts.h"

enum { MOST_NAMED_SECRETS = 20, LARGEST_OFFSET_BITS = 60 };

struct mr_mender {
    mr_list *secrets; /* of mr_secret, by number; an empty one leaves its cuts as they are */
    const char *lines;
    int64_t texts;

    int64_t text, offset; /* the next cut; `text` is INT64_MAX after the last */
    mr_bytes value;
};

typedef struct {
    mr_mender *mender;
    int64_t number, offset;
    mr_source source;
    mr_blocks blocks;
    mr_buf *piece;
} mend_stream;

static void take_next_cut(mr_mender *mender)
{
    char *end;
    int64_t text = strtoll(mender->lines, &end, 10), offset = strtoll(end, &end, 10);
    size_t number = strtoull(end, &end, 10);
    bool is_cut = *end == '\n' && end > mender->lines && number < mender->secrets->count &&
                  offset >= 0 && !(offset >> LARGEST_OFFSET_BITS);
    mender->text = is_cut ? text : INT64_MAX;
    if (!is_cut)
        return;
    mender->lines = end + 1;
    mender->offset = offset;
    mender->value = ((const mr_secret *)mender->secrets->items[number])->value;
}

/* Mends the bytes that stand at `offset` in the text of this number. */
static void mend_bytes(mr_mender *mender, int64_t number, int64_t offset, char *data, size_t size)
{
    for (int64_t end = offset + (int64_t)size; mender->text <= number; take_next_cut(mender)) {
        if (mender->text < number) /* of an entry that was passed over */
            continue;
        int64_t cut_end = mender->offset + (int64_t)mender->value.size;
        int64_t from = MR_MAX(offset, mender->offset), to = MR_MIN(end, cut_end);
        if (from < to)
            memcpy(data + (from - offset), mender->value.data + (from - mender->offset),
                   (size_t)(to - from));
        if (cut_end > end)
            return;
    }
}

static int read_mended(void *self, mr_bytes *piece)
{
    mend_stream *stream = self;
    MR_TRY(stream->source.read(stream->source.self, piece));
    mr_buf_resize(stream->piece, 0);
    mr_buf_add(stream->piece, piece->data, piece->size);
    *piece = mr_buf_bytes(stream->piece);
    for (size_t at = 0, size; at < piece->size; at += size) {
        bool is_data;
        size = mr_blocks_pass(&stream->blocks, (mr_bytes){piece->data + at, piece->size - at},
                              SIZE_MAX, &is_data);
        if (is_data) {
            mend_bytes(stream->mender, stream->number, stream->offset, stream->piece->data + at,
                       size);
            stream->offset += (int64_t)size;
        }
    }
    return 0;
}

static const char *mend_name(mr_mender *mender, const char *name)
{
    char *copy = mr_strdup(name);
    int64_t number = mender->texts++;
    if (copy)
        mend_bytes(mender, number, 0, copy, strlen(copy));
    return copy;
}

int mr_restore_secrets(mr_mender *mender, mr_tar_entry *entry, mr_source *content)
{
    if (mender->text == INT64_MAX)
        return 0;
    entry->name = mend_name(mender, entry->name);
    entry->target = mend_name(mender, entry->target);
    mend_stream *stream = MR_NEW(mend_stream);
    *stream =
        (mend_stream){mender, mender->texts++, 0, *content, mr_blocks_of(entry), mr_buf_new()};
    *content = (mr_source){read_mended, stream};
    /* The reader could only check the names as they were. */
    if (S_ISREG(entry->mode) && entry->target)
        MR_TRY(mr_tar_confine_name(&entry->target));
    return mr_tar_confine_name(&entry->name);
}

/* Any variable may have the value, since its own may have been given a new one. */
static const mr_secret *find_wanted(const mr_mask *mask, const char *snapshot, const char *name,
                                    const mr_json *wanted)
{
    const mr_secret *found = NULL;
    MR_EACH (const mr_secret, secret, mr_items(mask->secrets)) {
        MR_SCOPE;
        if (secret->part == mr_json_int(mr_json_get(wanted, "part")) &&
            (int64_t)secret->value.size == mr_json_int(mr_json_get(wanted, "size")) &&
            mr_equal(mr_secret_check(snapshot, secret),
                     mr_json_string(mr_json_get(wanted, "check"))) &&
            (!found || mr_equal(secret->name, name)))
            found = secret;
    }
    return found;
}

int mr_mender_new(const mr_sandbox *sandbox, const char *snapshot, const mr_json *secrets,
                  const char *lines, mr_mender **out)
{
    mr_mender *mender = *out = MR_NEW(mr_mender);
    *mender = (mr_mender){mr_list_new(), lines, .text = INT64_MAX};
    if (!secrets)
        return 0;
    const char *const *given;
    MR_TRY(mr_secrets_load_all(sandbox, &given));
    const mr_mask *mask = mr_mask_new(given);
    MR_TRY(mr_mask_check(mask));

    mr_list *missing = mr_list_new();
    MR_JSON_EACH (wanted, secrets) {
        const char *name = mr_json_string(mr_json_get(wanted, "name"));
        name = name ? name : "?";
        const mr_secret *secret = find_wanted(mask, snapshot, name, wanted);
        mr_list_add(mender->secrets, secret ? secret : MR_NEW(mr_secret));
        if (!secret && !mr_contains(given, mr_format("%s=", name)) &&
            !mr_contains(mr_items(missing), name))
            mr_list_add(missing, name);
    }
    if (missing->count)
        return mr_fail(
            MOOR_INVALID,
            "snapshot %s needs the value that %s had when it was taken. Give that to the "
            "sandbox as a secret (--secret), or give an empty one to leave `*` in the files. "
            "If it had several, give the others under any names",
            snapshot, mr_name_some(missing, MOST_NAMED_SECRETS));
    take_next_cut(mender);
    return 0;
}
