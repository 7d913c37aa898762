#include "sandbox/changes/comparison.h"

#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "sandbox/files/paths.h"

enum { ID_SIZE = 40, BATCH_HEADER_MAX = 80 };

/* One record of `git diff-tree -r -z`. */
typedef struct {
    const char *path;
    mr_version before, after;
} tree_change;

int mr_comparison_new(const mr_baseline *baseline, const mr_folder *folder, mr_side source,
                      mr_comparison **out)
{
    mr_comparison *comparison = *out = MR_NEW(mr_comparison);
    *comparison = (mr_comparison){
        .baseline = *baseline,
        .folder = folder,
        .source = source,
        .target = source == MR_FOLDER ? MR_WORKSPACE : MR_FOLDER,
        .files = mr_list_new(),
        .by_path = mr_table_new(),
        .changed = mr_list_new(),
        .blobs = mr_table_new(),
        .fresh = mr_table_new(),
    };
    return mr_spool_new(baseline->sandbox->client->home, &comparison->spool);
}

mr_file *mr_comparison_file(mr_comparison *comparison, const char *path)
{
    mr_file *file = mr_table_get(comparison->by_path, path);
    if (file)
        return file;
    file = MR_NEW(mr_file);
    file->path = path;
    mr_list_add(comparison->files, file);
    mr_table_set(comparison->by_path, path, file);
    return file;
}

static int unexpected_output(void)
{
    return mr_fail(MOOR_COMMAND, "git in the sandbox printed something unexpected");
}

/* Git itself lists no other, so this only stops a sandbox that forges its output. */
static bool stays_in_work_tree(const char *path)
{
    for (const char *name = path;; name++) {
        size_t size = strcspn(name, "/");
        if (size <= strspn(name, ".") && size <= 2)
            return false;
        if (size == 4 && strncasecmp(name, ".git", size) == 0)
            return false;
        if (!*(name += size))
            return name - path < PATH_MAX;
    }
}

static bool parse_version(const char *mode, const char *id, mr_version *version)
{
    *version = (mr_version){(mode_t)strtoul(mode, NULL, 8), mr_memdup(id, ID_SIZE)};
    return mr_is_object_id(version->id) &&
           (!version->mode || version->mode == S_IFLNK || version->mode == (S_IFREG | 0644) ||
            version->mode == (S_IFREG | 0755));
}

/* ":MODE MODE ID ID S", then the path. That is NULL at the end of the list. */
static int next_tree_change(mr_bytes *output, tree_change *change)
{
    enum { MODE_WIDTH = 7, IDS = 1 + 2 * MODE_WIDTH, WIDTH = IDS + 2 * (ID_SIZE + 1) + 1 };
    const char *head = mr_next_field(output);
    change->path = *head ? mr_next_field(output) : NULL;
    if (!change->path)
        return 0;
    if (strlen(head) != WIDTH || !stays_in_work_tree(change->path) ||
        !parse_version(head + 1, head + IDS, &change->before) ||
        !parse_version(head + 1 + MODE_WIDTH, head + IDS + ID_SIZE + 1, &change->after))
        return unexpected_output();
    return 0;
}

int mr_comparison_take_tree(mr_comparison *comparison, mr_bytes *output)
{
    for (tree_change change;;) {
        MR_TRY(next_tree_change(output, &change));
        if (!change.path)
            return 0;
        mr_file *file = mr_comparison_file(comparison, change.path);
        file->base[MR_FOLDER] = file->base[MR_WORKSPACE] = change.after;
        file->now[MR_FOLDER] = file->now[MR_WORKSPACE] = change.after;
    }
}

/* Each list starts from the workspace's base, and leads to the folder's or else to the present. */
static int take_changes(mr_comparison *comparison, mr_bytes *output, bool to_folders_base)
{
    for (tree_change change;;) {
        MR_TRY(next_tree_change(output, &change));
        if (!change.path)
            return 0;
        bool is_known = mr_table_get(comparison->by_path, change.path);
        mr_file *file = mr_comparison_file(comparison, change.path);
        file->base[MR_WORKSPACE] = change.before;
        file->now[MR_WORKSPACE] = to_folders_base ? change.before : change.after;
        if (!is_known)
            file->base[MR_FOLDER] = to_folders_base ? change.after : change.before;
    }
}

int mr_comparison_look(mr_comparison *comparison, const char *const *wanted)
{
    mr_buf *paths = mr_buf_new();
    MR_EACH (const char, path, wanted)
        mr_buf_add(paths, path, strlen(path) + 1);
    mr_script script = {"comparing the workspace", mr_sh_changes_look, NULL, mr_buf_bytes(paths)};
    mr_bytes output = {0};
    MR_TRY(mr_baseline_run(&comparison->baseline, &script, &output));
    comparison->trees[MR_FOLDER] = mr_next_field(&output);
    comparison->trees[MR_WORKSPACE] = mr_next_field(&output);
    comparison->tree_now = mr_next_field(&output);
    MR_TRY(take_changes(comparison, &output, true));
    return take_changes(comparison, &output, false);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(mr_file *const *)a)->path, (*(mr_file *const *)b)->path);
}

void mr_comparison_find_changes(mr_comparison *comparison)
{
    mr_list *changed = comparison->changed = mr_list_new();
    MR_EACH (mr_file, file, mr_items(comparison->files)) {
        file->is_changed = !mr_same(file->base[comparison->source], file->now[comparison->source]);
        if (file->is_changed)
            mr_list_add(changed, file);
    }
    qsort(mr_items(changed), changed->count, sizeof(void *), compare_paths);
}

/* `git cat-file --batch` prints "ID blob SIZE", a newline, the content, and another newline. */
static int index_batch(mr_comparison *comparison, const mr_list *ids, mr_blob rest)
{
    MR_EACH (const char, id, mr_items(ids)) {
        mr_bytes header;
        MR_TRY(mr_blob_read(&rest, BATCH_HEADER_MAX, &header));
        if (mr_after(header.data, mr_format("%s missing", id)))
            return mr_fail(MOOR_COMMAND, "the sandbox's baseline has lost a file");
        const char *number = mr_after(header.data, mr_format("%s blob ", id));
        char *end = NULL;
        int64_t size = number ? strtoll(number, &end, 10) : -1;
        if (size < 0 || *end != '\n' || size >= rest.size - (end + 1 - header.data))
            return unexpected_output();
        mr_blob *blob = MR_NEW(mr_blob);
        *blob = (mr_blob){rest.spool, rest.offset + (end + 1 - header.data), size};
        mr_table_set(comparison->blobs, id, blob);
        rest = *mr_spool_since(rest.spool, blob->offset + size + 1);
    }
    return 0;
}

int mr_comparison_fetch(mr_comparison *comparison, const mr_list *versions)
{
    mr_list *ids = mr_list_new();
    mr_table *asked = mr_table_new();
    MR_EACH (mr_version, version, mr_items(versions)) {
        if (!version->mode || mr_comparison_blob(comparison, *version) ||
            mr_table_get(asked, version->id))
            continue;
        mr_table_set(asked, version->id, version);
        mr_list_add(ids, version->id);
    }
    if (!ids->count)
        return 0;
    int64_t start = comparison->spool->size;
    mr_script script = {"reading the changed files", mr_sh_changes_fetch, NULL,
                        mr_text(mr_format("%s\n", mr_join(mr_items(ids), "\n")))};
    MR_TRY(mr_baseline_pour(&comparison->baseline, &script, mr_spool_sink(comparison->spool)));
    return index_batch(comparison, ids, *mr_spool_since(comparison->spool, start));
}

const mr_blob *mr_comparison_blob(const mr_comparison *comparison, mr_version version)
{
    return version.mode ? mr_table_get(comparison->blobs, version.id) : NULL;
}

int mr_comparison_keep(mr_comparison *comparison, mr_bytes content, const char **id)
{
    mr_repository *blank;
    mr_bytes line;
    MR_TRY(mr_repository_blank(comparison->baseline.sandbox->client->home, "/", &blank));
    mr_git_command hash = {MOOR_LIST("hash-object", "--no-filters", "--stdin"), .input = content};
    MR_TRY(mr_repository_run(blank, &hash, &line));
    *id = mr_trim(line);
    int64_t start = comparison->spool->size;
    MR_TRY(mr_spool_write(comparison->spool, content));
    mr_blob *blob = mr_spool_since(comparison->spool, start);
    mr_table_set(comparison->blobs, *id, blob);
    mr_table_set(comparison->fresh, *id, blob);
    return 0;
}

void mr_put_version(mr_buf *list, const char *path, mr_version version)
{
    if (version.mode)
        mr_buf_printf(list, "%o %s\t%s%c", (unsigned)version.mode, version.id, path, 0);
    else
        mr_buf_printf(list, "0 %0*d\t%s%c", ID_SIZE, 0, path, 0);
}

static int pack_content(const mr_comparison *comparison, mr_parcel *parcel, mr_table *packed,
                        mr_version version)
{
    MR_SCOPE;
    mr_blob *blob = version.mode ? mr_table_get(comparison->fresh, version.id) : NULL;
    if (!blob || mr_table_get(packed, version.id))
        return 0;
    mr_table_set(packed, version.id, blob);
    return mr_parcel_add_blob(parcel, mr_format("blobs/%s", version.id), blob);
}

/*
 * The source's base becomes the source's files, never the merged ones, which would hide work that
 * has not crossed. Only a refresh shows the sandbox anything of the folder's.
 */
int mr_comparison_pack(const mr_comparison *comparison, mr_parcel **out)
{
    mr_buf *lists[2] = {mr_buf_new(), mr_buf_new()}, *authored = mr_buf_new();
    mr_table *packed = mr_table_new();
    mr_side source = comparison->source, target = comparison->target;
    MR_TRY(mr_parcel_new(&comparison->baseline, out));
    MR_EACH (const mr_file, file, mr_items(comparison->changed)) {
        if (file->held)
            continue;
        if (file->is_changed) {
            mr_put_version(lists[source], file->path, file->now[source]);
            mr_put_version(lists[target], file->path, file->carried);
        }
        if (!mr_same(file->base[MR_WORKSPACE], file->now[MR_WORKSPACE]) ||
            (file->stands_for && file->stands_for->has_moved))
            mr_buf_add(authored, file->path, strlen(file->path) + 1);
        MR_TRY(pack_content(comparison, *out, packed, file->carried));
        if (source == MR_FOLDER) {
            MR_TRY(pack_content(comparison, *out, packed, file->now[source]));
            MR_TRY(pack_content(comparison, *out, packed, file->merged));
        }
    }
    MR_TRY(mr_parcel_add(*out, "authored", mr_buf_bytes(authored)));
    MR_TRY(mr_parcel_add(*out, "folder", mr_buf_bytes(lists[MR_FOLDER])));
    return mr_parcel_add(*out, "sandbox", mr_buf_bytes(lists[MR_WORKSPACE]));
}

int mr_comparison_save(const mr_comparison *comparison, mr_parcel *parcel,
                       const mr_baseline_facts *known, mr_bytes *output)
{
    mr_script script = {"saving the merge", mr_sh_changes_save,
                        MOOR_LIST(comparison->trees[MR_FOLDER], comparison->trees[MR_WORKSPACE],
                                  known->branch, known->head, known->stamp)};
    MR_TRY(mr_parcel_send(parcel, &script, output));
    unlink(mr_disk_cache(comparison->baseline.sandbox, "unsure"));
    return 0;
}

moor_merged_file *mr_merged_file(const char *path, bool was_there, bool is_there)
{
    moor_merged_file *change = MR_NEW(moor_merged_file);
    change->path = mr_name_escape(path);
    change->kind = !is_there ? MOOR_FILE_DELETED : was_there ? MOOR_FILE_MODIFIED : MOOR_FILE_ADDED;
    return change;
}

mr_list *mr_comparison_report(const mr_comparison *comparison)
{
    mr_list *changes = mr_list_new();
    MR_EACH (const mr_file, file, mr_items(comparison->changed)) {
        if (!mr_is_written(comparison, file) && (file->held || !file->conflict))
            continue;
        moor_merged_file *change =
            mr_merged_file(file->path, file->now[comparison->target].mode, file->merged.mode);
        change->conflict = file->conflict;
        mr_list_add(changes, change);
    }
    return changes;
}
