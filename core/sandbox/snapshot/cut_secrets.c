/* Cutting a sandbox's secrets out of the files of a snapshot. */
#include <inttypes.h>
#include <stdlib.h>

#include "sandbox/snapshot/cuts.h"

typedef struct {
    mr_secret_remover *remover;
    mr_source source;
    bool ended;
    mr_buf *raw, *data; /* what has been read and not given, with and without blocks' headers */
    mr_blocks reading, giving;
    int64_t offset; /* of `data` */
    size_t given;   /* how much of `raw` the last read returned */
} cut_stream;

mr_blocks mr_blocks_of(const mr_tar_entry *entry)
{
    return mr_is_git_object(entry) ? (mr_blocks){.header_size = -2}
                                   : (mr_blocks){.left = INT64_MAX};
}

size_t mr_blocks_pass(mr_blocks *blocks, mr_bytes bytes, size_t most, bool *is_data)
{
    const unsigned char *header = blocks->header;
    if (!blocks->left && blocks->is_last)
        blocks->left = INT64_MAX;
    *is_data = blocks->left > 0;
    if (*is_data) {
        size_t size = (size_t)MR_MIN((int64_t)MR_MIN(bytes.size, most), blocks->left);
        blocks->left -= (int64_t)size;
        return size;
    }
    if (blocks->header_size >= 0)
        blocks->header[blocks->header_size] = (unsigned char)*bytes.data;
    if (++blocks->header_size == sizeof blocks->header) {
        blocks->left = header[1] | header[2] << 8;
        blocks->is_last = header[0] & (MR_BLOCK_LAST | MR_BLOCK_COMPRESSED);
        blocks->header_size = 0;
    }
    return 1;
}

/* Cuts the secrets that start before `*size`, which grows to take in the last of them. */
static int cut_secrets(mr_secret_remover *remover, int64_t number, int64_t offset, mr_bytes text,
                       size_t *size)
{
    MR_SCOPE;
    mr_search *search = mr_search_new(remover->mask, text);
    for (mr_match match; (match = mr_search_next(search)).start < *size;) {
        if (remover->lines->size > MR_CUTS_MAX - 64)
            return mr_fail(MOOR_LIMIT, "the value of the secret %s is in the files too many times",
                           match.secret->name);
        mr_buf_printf(remover->lines, "%" PRId64 " %" PRId64 " %zu\n", number,
                      offset + (int64_t)match.start, mr_secret_number(remover->used, match.secret));
        memset((char *)text.data + match.start, '*', match.end - match.start);
        *size = MR_MAX(*size, match.end);
    }
    return 0;
}

static int read_more(cut_stream *stream)
{
    mr_bytes piece;
    MR_TRY(stream->source.read(stream->source.self, &piece));
    stream->ended = !piece.size;
    mr_buf_add(stream->raw, piece.data, piece.size);
    while (piece.size) {
        bool is_data;
        size_t size = mr_blocks_pass(&stream->reading, piece, SIZE_MAX, &is_data);
        mr_buf_add(stream->data, piece.data, is_data ? size : 0);
        piece = (mr_bytes){piece.data + size, piece.size - size};
    }
    return 0;
}

/* Puts this much of the data back between its headers. Returns how much of `raw` that settles. */
static size_t put_data_back(cut_stream *stream, size_t size)
{
    size_t at = 0, used = 0;
    for (bool is_data; at < stream->raw->size;) {
        mr_bytes rest = {stream->raw->data + at, stream->raw->size - at};
        size_t passed = mr_blocks_pass(&stream->giving, rest, size - used, &is_data);
        if (!passed)
            break;
        if (is_data)
            memcpy(stream->raw->data + at, stream->data->data + used, passed);
        used += is_data ? passed : 0;
        at += passed;
    }
    mr_buf_drop(stream->data, size);
    stream->offset += (int64_t)size;
    return at;
}

/* What could be the start of the longest secret waits for the next piece. */
static int read_cut(void *self, mr_bytes *piece)
{
    enum { LONGEST_WAIT = 64 << 20 }; /* or blocks with no data could fill the memory */
    cut_stream *stream = self;
    const mr_secret *longest = stream->remover->mask->secrets->items[0];
    size_t held = longest->value.size - 1;
    mr_buf_drop(stream->raw, stream->given);
    while (!stream->ended && stream->data->size <= held && stream->raw->size < LONGEST_WAIT)
        MR_TRY(read_more(stream));
    size_t size = stream->data->size;
    size -= !stream->ended && size > held ? held : 0;
    MR_TRY(cut_secrets(stream->remover, MR_CUT_CONTENT, stream->offset, mr_buf_bytes(stream->data),
                       &size));
    stream->given = put_data_back(stream, size);
    *piece = (mr_bytes){stream->raw->data, stream->given};
    return 0;
}

static int cut_name(mr_secret_remover *remover, int64_t number, const char **name)
{
    if (!*name || !mr_mask_find(remover->mask, mr_text(*name)))
        return 0;
    *name = mr_strdup(*name);
    size_t size = strlen(*name);
    return cut_secrets(remover, number, 0, mr_text(*name), &size);
}

int mr_cut_names(mr_secret_remover *remover, mr_tar_entry *entry)
{
    mr_buf_resize(remover->lines, 0);
    MR_TRY(cut_name(remover, MR_CUT_NAME, &entry->name));
    return cut_name(remover, MR_CUT_TARGET, &entry->target);
}

int mr_cut_entry(mr_secret_remover *remover, mr_tar_entry *entry, mr_source *content)
{
    if (!remover->mask->secrets->count)
        return 0;
    if (mr_is_git_object(entry))
        MR_TRY(mr_expose_secrets(remover->mask, entry, content));
    mr_blocks blocks = mr_blocks_of(entry);
    cut_stream *stream = MR_NEW(cut_stream);
    *stream = (cut_stream){remover, *content, false, mr_buf_new(), mr_buf_new(), blocks, blocks};
    *content = (mr_source){read_cut, stream};
    return mr_cut_names(remover, entry);
}

const char *mr_secret_check(const char *salt, const mr_secret *secret)
{
    const char *whole = mr_trim(mr_text(strchr(secret->entry, '=') + 1));
    return mr_format("%.4s", mr_sha256(mr_text(mr_format("%s %s", salt, whole))));
}

void mr_cuts_mark_needed(const char *lines, bool *is_needed, size_t count)
{
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        const char *last = memrchr(lines, ' ', (size_t)(end - lines));
        size_t number = last ? strtoull(last, NULL, 10) : count;
        if (number < count)
            is_needed[number] = true;
    }
}

const char *mr_cuts_describe(const mr_list *used, const bool *is_needed, const char *salt)
{
    mr_list *secrets = mr_list_new();
    MR_EACH (const mr_secret, secret, mr_items(used))
        mr_list_add(secrets,
                    !is_needed[secrets->count]
                        ? "null"
                        : mr_json_format("{'name':%s,'part':%d,'size':%d,'check':%s}", secret->name,
                                         secret->part, (int64_t)secret->value.size,
                                         mr_secret_check(salt, secret)));
    return mr_json_array(secrets);
}
