#include "sandbox/snapshot/save_files.h"

#include <inttypes.h>
#include <sodium.h>

#include "io/pool.h"
#include "sandbox/files/paths.h"

/* What is left, in the sandbox, of one of the parent's pieces. */
typedef struct {
    int64_t files, bytes;
    bool has_removed, is_dropped;
} piece_use;

typedef struct {
    mr_saving *saving;
    mr_arena **arena;
    mr_piece_draft *small; /* which is being filled, or NULL */
    mr_table *large;       /* the mr_saved_file of each, by hash */
    mr_table *first_names; /* the mr_found_file that hard links lead to, by its identity */
    size_t cuts_size;
    bool has_locked; /* files or folders that their owner may not read */
} file_saver;

typedef struct {
    mr_source source;
    crypto_generichash_state state;
} hashed_stream;

/*
 * A piece is given up, and its other files are read again, once half of it is out of date, or as
 * soon as a file of it has been removed. So what is gone from the sandbox goes from the storage
 * with the last snapshot that had it.
 */
static piece_use *weigh_pieces(const mr_saving *saving)
{
    int64_t last = saving->parent ? saving->parent->last_number : 0;
    piece_use *uses = mr_alloc((size_t)(last + 1) * sizeof *uses);
    MR_EACH (const mr_saved_file, saved, mr_items(saving->inherited->files))
        if (saved->piece > 0 && saved->piece <= last)
            uses[saved->piece].has_removed |= saved->is_stale;
    MR_EACH (mr_found_file, file, mr_items(saving->survey.files)) {
        const mr_saved_file *saved = file->saved;
        if (saved && (saved->piece < 0 || saved->piece > last)) {
            file->saved = NULL;
        } else if (saved && file->modified == saved->entry.modified) {
            uses[saved->piece].files++;
            uses[saved->piece].bytes += saved->entry.size;
        }
    }
    MR_EACH (const mr_piece, piece, saving->parent ? saving->parent->pieces : NULL) {
        piece_use *use = &uses[piece->number];
        use->is_dropped = piece->files > 1 && (use->has_removed || use->files * 2 < piece->files ||
                                               use->bytes * 2 < piece->bytes);
    }
    return uses;
}

/* The file that was listed first of those with this one's inode. */
static const mr_found_file *first_name_of(const file_saver *saver, mr_found_file *file)
{
    if (!S_ISREG(file->mode) || file->links < 2)
        return file;
    MR_SCOPE;
    const char *identity = mr_format("%s %" PRId64 " %" PRId64 " %" PRId64, file->part->name,
                                     file->inode, file->changed, file->size);
    if (!mr_table_get(saver->first_names, identity))
        mr_table_set(saver->first_names, identity, file);
    return mr_table_get(saver->first_names, identity);
}

static int choose_files(void *arg)
{
    file_saver *saver = arg;
    const mr_saving *saving = saver->saving;
    mr_survey_match(&saving->survey, saving->inherited);
    const piece_use *uses = weigh_pieces(saving);
    MR_EACH (mr_saved_file, saved, mr_items(saving->inherited->files))
        if (saved->piece && saved->entry.size >= MR_LARGE_FILE)
            mr_table_set(saver->large, saved->hash, saved);
    MR_EACH (mr_found_file, file, mr_items(saving->survey.files)) {
        if (file->saved && uses[file->saved->piece].is_dropped)
            file->saved = NULL;
        if (S_ISLNK(file->mode) || (S_ISREG(file->mode) && first_name_of(saver, file) == file)) {
            file->is_wanted = !mr_stamps_vouch(saving->stamps, file);
            file->hash = file->is_wanted ? NULL : file->saved->hash;
        }
        saver->has_locked |=
            (file->is_wanted || S_ISDIR(file->mode)) && mr_is_unreadable(file->mode);
    }
    return 0;
}

static bool is_git_pack(const char *name)
{
    const char *file = strrchr(name, '/'), *ending = strrchr(name, '.');
    return file && ending && mr_equal(ending, ".pack") &&
           (mr_after(file, "/pack-") || (file - name >= 5 && mr_after(file - 5, "/pack/")));
}

/* Nothing can be cut out of a pack. One that is unchanged was searched for the same secrets. */
static int check_packs(const mr_saving *saving)
{
    MR_SCOPE;
    const mr_mask *mask = saving->remover.mask;
    mr_table *searched = mr_table_new();
    MR_EACH (mr_found_file, file, mask->secrets->count ? mr_items(saving->survey.files) : NULL) {
        if (!file->is_wanted || !S_ISREG(file->mode) || !is_git_pack(file->name))
            continue;
        const char *name, *identity = mr_format("%s %" PRId64, basename(file->name), file->size);
        if (mr_table_get(searched, identity))
            continue;
        mr_table_set(searched, identity, file);
        MR_TRY(mr_secrets_find_packed(file->part->sandbox, mask,
                                      mr_format("%s/%s", file->part->folder, file->below), &name));
        if (name)
            return mr_fail(
                MOOR_CONFLICT,
                "the value of %s is in a commit that git has packed, in %.300s, where it "
                "cannot be cut out. If it is no real secret, give it as a plain variable "
                "(--env). Otherwise remove it from the history and the reflog and run "
                "`git gc --prune=now`, or choose paths without that repository",
                name, mr_name_escape(mr_mask_text(mask, mr_text(file->name)).data));
    }
    return 0;
}

static int read_hashed(void *self, mr_bytes *piece)
{
    hashed_stream *stream = self;
    MR_TRY(stream->source.read(stream->source.self, piece));
    crypto_generichash_update(&stream->state, (const unsigned char *)piece->data, piece->size);
    return 0;
}

/* The hash of a file would confirm a guess at a secret in it, so such a file gets a random one. */
static const char *finish_hash(const file_saver *saver, hashed_stream *stream)
{
    unsigned char hash[MR_HASH_BYTES];
    crypto_generichash_final(&stream->state, hash, sizeof hash);
    if (saver->saving->remover.lines->size)
        randombytes_buf(hash, sizeof hash);
    return sodium_bin2hex(mr_alloc_raw(2 * sizeof hash + 1), 2 * sizeof hash + 1, hash,
                          sizeof hash);
}

static bool is_same_record(const mr_saved_file *a, const mr_saved_file *b)
{
    return a->entry.mode == b->entry.mode && a->entry.modified == b->entry.modified &&
           a->piece == b->piece && a->place == b->place && mr_equal(a->hash, b->hash) &&
           mr_equal(a->entry.target, b->entry.target);
}

/* Makes this the file's record, with the remover's cuts, unless the parent's says the same. */
static int set_record(file_saver *saver, mr_found_file *file, const mr_saved_file *record)
{
    if (file->saved && is_same_record(file->saved, record))
        return 0;
    const mr_buf *cuts = saver->saving->remover.lines;
    if ((saver->cuts_size += cuts->size) > MR_CUTS_MAX)
        return mr_fail(MOOR_LIMIT, "the values of secrets are in the files too many times");
    MR_WITHIN(saver->arena);
    mr_saved_file *kept = file->saved = MR_NEW(mr_saved_file);
    *kept = *record;
    kept->entry.name = file->name;
    kept->entry.target = mr_strdup(record->entry.target);
    kept->cut_name = cuts->size ? mr_strdup(record->cut_name) : file->name;
    kept->cut_target = mr_strdup(record->cut_target);
    kept->cuts = cuts->size ? mr_strdup(cuts->data) : "";
    kept->hash = mr_strdup(record->hash);
    return 0;
}

/* For what has no content. */
static int save_bare(file_saver *saver, mr_found_file *file, const char *target)
{
    MR_SCOPE;
    mr_tar_entry entry = {file->name, target, file->mode, 0, file->modified}, cut = entry;
    MR_TRY(mr_cut_names(&saver->saving->remover, &cut));
    mr_saved_file record = {entry, cut.name, cut.target, .hash = "-"};
    if (S_ISLNK(file->mode)) {
        hashed_stream stream = {mr_bytes_source(mr_text(cut.target))};
        crypto_generichash_init(&stream.state, NULL, 0, MR_HASH_BYTES);
        MR_TRY(read_hashed(&stream, &(mr_bytes){0}));
        record.hash = finish_hash(saver, &stream);
    }
    return set_record(saver, file, &record);
}

static int store_small(file_saver *saver, const mr_saved_file *before, const mr_tar_entry *cut,
                       hashed_stream *stream, mr_saved_file *record)
{
    mr_buf *content = mr_buf_new();
    MR_TRY(mr_pour((mr_source){read_hashed, stream}, mr_buf_sink(content)));
    record->hash = finish_hash(saver, stream);
    if (before && mr_equal(before->hash, record->hash)) {
        record->piece = before->piece;
        record->place = before->place;
        return 0;
    }
    if (!saver->small)
        MR_TRY(mr_piece_begin(saver->saving->writer, &saver->small));
    mr_piece_draft *draft = saver->small;
    record->piece = mr_piece_of(draft)->number;
    record->place = mr_piece_of(draft)->files;
    MR_TRY(mr_piece_add(draft, cut, mr_bytes_source(mr_buf_bytes(content))));
    saver->small = mr_piece_is_full(draft) ? NULL : draft;
    return saver->small ? 0 : mr_piece_end(draft);
}

/* It is stored once, however many paths have it. */
static int store_large(file_saver *saver, const mr_tar_entry *cut, hashed_stream *stream,
                       mr_saved_file *record)
{
    mr_piece_draft *draft;
    MR_TRY(mr_piece_begin(saver->saving->writer, &draft));
    MR_TRY(mr_piece_add(draft, cut, (mr_source){read_hashed, stream}));
    record->hash = finish_hash(saver, stream);
    const mr_saved_file *twin = mr_table_get(saver->large, record->hash);
    record->piece = twin ? twin->piece : mr_piece_of(draft)->number;
    if (!twin)
        return mr_piece_end(draft);
    mr_piece_discard(draft);
    return 0;
}

static int save_content(file_saver *saver, mr_found_file *file, const mr_tar_entry *entry,
                        mr_source content)
{
    mr_tar_entry cut = {file->name, NULL, file->mode, entry->size, entry->modified};
    MR_TRY(mr_cut_entry(&saver->saving->remover, &cut, &content));
    mr_saved_file record = {cut, cut.name};
    hashed_stream stream = {content};
    crypto_generichash_init(&stream.state, NULL, 0, MR_HASH_BYTES);
    bool is_large = cut.size >= MR_LARGE_FILE;
    MR_TRY(is_large ? store_large(saver, &cut, &stream, &record)
                    : store_small(saver, file->saved, &cut, &stream, &record));
    MR_TRY(set_record(saver, file, &record));
    if (is_large)
        mr_table_set(saver->large, record.hash, file->saved);
    return 0;
}

/* A file that has changed since it was listed is saved as it is now, and read again next time. */
static int save_entry(file_saver *saver, const mr_part *part, const mr_tar_entry *entry,
                      mr_source content)
{
    const mr_table *listed = saver->saving->survey.by_name;
    mr_found_file *file = mr_table_get(listed, mr_format("%s/%s", part->name, entry->name));
    if (!file || !file->is_wanted || (file->mode ^ entry->mode) & S_IFMT)
        return 0;
    file->is_wanted = false;
    if (mr_is_hard_link(entry))
        return save_bare(saver, file, mr_format("%s/%s", part->name, entry->target));
    MR_TRY(S_ISLNK(entry->mode) ? save_bare(saver, file, entry->target)
                                : save_content(saver, file, entry, content));
    if (entry->modified == file->modified && (entry->target || entry->size == file->size))
        file->hash = file->saved->hash;
    return 0;
}

static int save_wanted(file_saver *saver, const mr_part *part)
{
    MR_SCOPE;
    mr_buf *names = mr_buf_new();
    MR_EACH (const mr_found_file, file, mr_items(saver->saving->survey.files))
        if (file->is_wanted && file->part == part)
            mr_buf_printf(names, "./%s%c", file->below, 0);
    if (!names->size)
        return 0;
    const char *notes = mr_sandbox_state(part->sandbox, mr_format("unlocked-%s", mr_random_id()));
    mr_script script = {mr_format("read %s", part->folder), mr_sh_snapshot_pack,
                        MOOR_LIST(part->folder, saver->has_locked ? notes : "")};
    mr_script_stream *stream;
    mr_tar_reader *reader;
    MR_TRY(mr_sandbox_stream(part->sandbox, script, true, &stream));
    mr_script_feed(stream, mr_buf_bytes(names));
    MR_TRY(mr_tar_series_reader_new(mr_script_output(stream), &reader));
    for (;;) {
        MR_SCOPE;
        mr_tar_entry entry;
        MR_TRY(mr_tar_next(reader, &entry));
        if (!entry.name)
            return 0;
        MR_TRY(save_entry(saver, part, &entry, mr_tar_content(reader)));
    }
}

/* Folders and hard links are known from the survey. What is still wanted has gone meanwhile. */
static int save_the_rest(void *arg)
{
    file_saver *saver = arg;
    MR_EACH (mr_found_file, file, mr_items(saver->saving->survey.files)) {
        const mr_found_file *first = first_name_of(saver, file);
        if (S_ISDIR(file->mode) && *file->below)
            MR_TRY(save_bare(saver, file, NULL));
        else if (first != file && first->saved)
            MR_TRY(save_bare(saver, file, first->name));
        else if (first != file || file->is_wanted)
            file->saved = NULL;
    }
    return 0;
}

int mr_save_files(mr_saving *saving)
{
    file_saver saver = {saving, mr_scope_here(), NULL, mr_table_new(), mr_table_new()};
    MR_TRY(mr_offload(choose_files, &saver));
    MR_TRY(check_packs(saving));
    for (int i = 0; i < MR_PART_COUNT; i++)
        MR_TRY(save_wanted(&saver, &saving->parts[i]));
    if (saver.small)
        MR_TRY(mr_piece_end(saver.small));
    return mr_offload(save_the_rest, &saver);
}
