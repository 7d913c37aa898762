#include "sandbox/snapshot/stamps.h"

#include <sodium.h>
#include <stdlib.h>

#include "io/pool.h"
#include "io/task.h"

enum { REMEMBERED_SNAPSHOTS = 8, LONGEST_STAMPS_LINE = 1024 };

static const char *stamps_path(const mr_sandbox *sandbox, const char *const *paths)
{
    const char *choice = mr_length(paths) ? mr_sha256(mr_text(mr_join(paths, "\n"))) : "all";
    return mr_sandbox_state(sandbox, mr_format("stamps/%.16s", choice));
}

int mr_stamps_load(const mr_sandbox *sandbox, const char *const *paths, mr_stamps *out)
{
    mr_script script = {"reading the files' stamps", "[ ! -f \"$1\" ] || cat \"$1\"",
                        MOOR_LIST(stamps_path(sandbox, paths)), .is_long = true};
    mr_bytes text = {0};
    *out = (mr_stamps){0};
    int code = mr_sandbox_script(sandbox, &script, &text);
    if (code || !text.size)
        return code == MOOR_COMMAND || code == MOOR_LIMIT ? 0 : code;
    const char *end = memchr(text.data, '\n', MR_MIN(text.size, (size_t)LONGEST_STAMPS_LINE));
    if (!end)
        return 0;
    mr_list *ids = mr_split((mr_bytes){text.data, (size_t)(end - text.data)}, ' ');
    out->snapshots = ids->count <= REMEMBERED_SNAPSHOTS ? mr_items(ids) : NULL;
    out->count = (text.size - (size_t)(end + 1 - text.data)) / sizeof(uint64_t);
    out->sorted = memcpy(mr_alloc_raw(text.size), end + 1, out->count * sizeof(uint64_t));
    return 0;
}

void mr_stamps_set_key(mr_stamps *stamps, const char *key)
{
    crypto_generichash(stamps->key, sizeof stamps->key, (const unsigned char *)key, strlen(key),
                       NULL, 0);
}

static uint64_t keyed_hash(const mr_stamps *stamps, const void *data, size_t size)
{
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, data, size, stamps->key);
    return hash;
}

static uint64_t stamp_of(const mr_stamps *stamps, const mr_found_file *file, const char *hash)
{
    uint64_t facts[] = {keyed_hash(stamps, file->name, strlen(file->name)),
                        keyed_hash(stamps, hash, strlen(hash)),
                        (uint64_t)file->inode,
                        (uint64_t)file->size,
                        (uint64_t)file->modified,
                        (uint64_t)file->changed};
    return keyed_hash(stamps, facts, sizeof facts);
}

uint64_t mr_stamp_of_search(const mr_stamps *stamps, const char *first, const mr_mask *mask)
{
    uint64_t facts[] = {keyed_hash(stamps, first, strlen(first)), 0};
    MR_EACH (const mr_secret, secret, mr_items(mask->secrets))
        facts[1] += keyed_hash(stamps, secret->value.data, secret->value.size);
    return keyed_hash(stamps, facts, sizeof facts);
}

static int compare_stamps(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

bool mr_stamps_have(const mr_stamps *stamps, uint64_t stamp)
{
    return stamps->count &&
           bsearch(&stamp, stamps->sorted, stamps->count, sizeof stamp, compare_stamps);
}

bool mr_stamps_vouch(const mr_stamps *stamps, const mr_found_file *file)
{
    const mr_saved_file *saved = file->saved;
    return saved && stamps->count && file->mode == saved->entry.mode &&
           (S_ISLNK(file->mode) || file->modified == saved->entry.modified) &&
           mr_stamps_have(stamps, stamp_of(stamps, file, saved->hash));
}

typedef struct {
    const mr_stamps *old;
    const mr_survey *survey;
    uint64_t *stamps;
    size_t count;
} stamping;

static int stamp_files(void *arg)
{
    stamping *work = arg;
    MR_EACH (const mr_found_file, file, mr_items(work->survey->files))
        if (file->hash && file->is_settled)
            work->stamps[work->count++] = stamp_of(work->old, file, file->hash);
    qsort(work->stamps, work->count, sizeof *work->stamps, compare_stamps);
    return 0;
}

mr_bytes mr_stamps_keep(const mr_stamps *stamps, const char *id)
{
    mr_buf *text = mr_buf_new();
    const char *const *ids = mr_union(MOOR_LIST(id), stamps->snapshots);
    for (size_t i = 0; ids[i] && i < REMEMBERED_SNAPSHOTS; i++)
        mr_buf_printf(text, "%s%s", i ? " " : "", ids[i]);
    mr_buf_puts(text, "\n");
    if (stamps->count)
        mr_buf_add(text, stamps->sorted, stamps->count * sizeof *stamps->sorted);
    return mr_buf_bytes(text);
}

int mr_stamps_make(const mr_stamps *old, const char *id, const mr_survey *survey, uint64_t search,
                   mr_bytes *out)
{
    stamping work = {old, survey, mr_alloc_raw((survey->files->count + 1) * sizeof search), 1};
    work.stamps[0] = search;
    MR_TRY(mr_offload(stamp_files, &work));
    *out = mr_stamps_keep(&(mr_stamps){old->snapshots, work.stamps, work.count}, id);
    return 0;
}

int mr_stamps_save(const mr_sandbox *sandbox, const char *const *paths, mr_bytes stamps)
{
    MR_SCOPE;
    mr_script script = {"saving the files' stamps", mr_sh_secrets_save,
                        MOOR_LIST(stamps_path(sandbox, paths), mr_format("%zu", stamps.size)),
                        stamps, .is_long = true};
    return stamps.size && mr_sandbox_script(sandbox, &script, NULL) ? mr_task_check() : 0;
}
