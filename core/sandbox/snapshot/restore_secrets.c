/* Putting secrets back where they were cut out of a snapshot. */
#include <stdlib.h>

#include "sandbox/files/paths.h"
#include "sandbox/snapshot/cuts.h"

enum { MOST_NAMED_SECRETS = 20, LARGEST_OFFSET_BITS = 60 };

typedef struct {
    const mr_list *secrets;
    const char *lines;

    int64_t text, offset; /* the next cut; `text` is INT64_MAX after the last */
    mr_bytes value;
} secret_restorer;

typedef struct {
    secret_restorer *restorer;
    int64_t offset;
    mr_source source;
    mr_blocks blocks;
    mr_buf *piece;
} restored_stream;

static void take_next_cut(secret_restorer *restorer)
{
    char *end;
    int64_t text = strtoll(restorer->lines, &end, 10), offset = strtoll(end, &end, 10);
    size_t number = strtoull(end, &end, 10);
    bool is_cut = *end == '\n' && end > restorer->lines && number < restorer->secrets->count &&
                  offset >= 0 && !(offset >> LARGEST_OFFSET_BITS);
    restorer->text = is_cut ? text : INT64_MAX;
    if (!is_cut)
        return;
    restorer->lines = end + 1;
    restorer->offset = offset;
    restorer->value = ((const mr_secret *)restorer->secrets->items[number])->value;
}

/* Restores the bytes that stand at `offset` in the text of this number. */
static void restore_bytes(secret_restorer *restorer, int64_t number, int64_t offset, char *data,
                          size_t size)
{
    for (int64_t end = offset + (int64_t)size; restorer->text <= number; take_next_cut(restorer)) {
        if (restorer->text < number)
            continue;
        int64_t cut_end = restorer->offset + (int64_t)restorer->value.size;
        int64_t from = MR_MAX(offset, restorer->offset), to = MR_MIN(end, cut_end);
        if (from < to)
            memcpy(data + (from - offset), restorer->value.data + (from - restorer->offset),
                   (size_t)(to - from));
        if (cut_end > end)
            return;
    }
}

static int read_restored(void *self, mr_bytes *piece)
{
    restored_stream *stream = self;
    MR_TRY(stream->source.read(stream->source.self, piece));
    mr_buf_set(stream->piece, *piece);
    *piece = mr_buf_bytes(stream->piece);
    for (size_t at = 0, size; at < piece->size; at += size) {
        bool is_data;
        size = mr_blocks_pass(&stream->blocks, (mr_bytes){piece->data + at, piece->size - at},
                              SIZE_MAX, &is_data);
        if (is_data) {
            restore_bytes(stream->restorer, MR_CUT_CONTENT, stream->offset,
                          stream->piece->data + at, size);
            stream->offset += (int64_t)size;
        }
    }
    return 0;
}

static const char *restore_name(secret_restorer *restorer, int64_t number, const char *name)
{
    char *copy = mr_strdup(name);
    if (copy)
        restore_bytes(restorer, number, 0, copy, strlen(copy));
    return copy;
}

int mr_restore_secrets(const mr_list *secrets, const char *lines, mr_tar_entry *entry,
                       mr_source *content)
{
    if (!*lines)
        return 0;
    secret_restorer *restorer = MR_NEW(secret_restorer);
    *restorer = (secret_restorer){secrets, lines};
    take_next_cut(restorer);
    entry->name = restore_name(restorer, MR_CUT_NAME, entry->name);
    entry->target = restore_name(restorer, MR_CUT_TARGET, entry->target);
    if (content) {
        restored_stream *stream = MR_NEW(restored_stream);
        *stream = (restored_stream){restorer, 0, *content, mr_blocks_of(entry), mr_buf_new()};
        *content = (mr_source){read_restored, stream};
    }
    /* The names could only be checked as they were. */
    if (S_ISREG(entry->mode) && entry->target)
        MR_TRY(mr_tar_confine_name(&entry->target));
    return mr_tar_confine_name(&entry->name);
}

/* Any variable may have the value, since its own may have been given a new one. */
static const mr_secret *find_wanted(const mr_mask *mask, const char *salt, const char *name,
                                    const mr_json *wanted)
{
    const mr_secret *found = NULL;
    MR_EACH (const mr_secret, secret, mr_items(mask->secrets)) {
        MR_SCOPE;
        if (secret->part == mr_json_int(mr_json_get(wanted, "part")) &&
            (int64_t)secret->value.size == mr_json_int(mr_json_get(wanted, "size")) &&
            mr_equal(mr_secret_check(salt, secret), mr_json_string(mr_json_get(wanted, "check"))) &&
            (!found || mr_equal(secret->name, name)))
            found = secret;
    }
    return found;
}

int mr_cuts_find_secrets(const mr_sandbox *sandbox, const char *snapshot, const char *described,
                         const char *salt, mr_list **out)
{
    const mr_json *secrets = NULL;
    *out = mr_list_new();
    if (described)
        MR_TRY(mr_json_parse(mr_text(described), &secrets));
    if (!mr_json_first(secrets))
        return 0;
    const char *const *given;
    MR_TRY(mr_secrets_load_all(sandbox, "", &given));
    const mr_mask *mask = mr_mask_new(given);
    MR_TRY(mr_mask_check(mask));

    mr_list *missing = mr_list_new();
    MR_JSON_EACH (wanted, secrets) {
        const char *name = mr_json_string(mr_json_get(wanted, "name"));
        name = name ? name : "?";
        const mr_secret *secret = find_wanted(mask, salt, name, wanted);
        mr_list_add(*out, secret ? secret : MR_NEW(mr_secret));
        if (!secret && !mr_json_is(wanted, MR_JSON_NULL) &&
            !mr_contains(given, mr_format("%s=", name)) && !mr_contains(mr_items(missing), name))
            mr_list_add(missing, name);
    }
    if (!missing->count)
        return 0;
    const char *advice =
        sandbox->record.status == MOOR_SANDBOX_STATUS_CREATING
            ? "Give that to the sandbox as a secret (--secret), or give an empty one to leave `*` "
              "in the files. If it had several, give the others under any names"
            : "A revert has only the sandbox's own secrets, which lack it. Make a new sandbox with "
              "`sandbox create --from-snapshot`, and give the value to that";
    return mr_fail(MOOR_INVALID,
                   "snapshot %s needs a value of %s that its files held: the one that it had then, "
                   "or an earlier one that had been replaced. %s",
                   snapshot, mr_name_some(missing, MOST_NAMED_SECRETS), advice);
}
