/* The sandbox keeps a list of what it was given: a digest, then "STAMP PATH" and a NUL for each. */
#include "sandbox/workspace/includes.h"

#include "archive/pack.h"
#include "base/table.h"
#include "io/pool.h"
#include "sandbox/files/files.h"

enum { DIGEST_SIZE = 64, MOST_NAMED = 4 };

static const char *without_slash(const char *path)
{
    size_t size = strlen(path);
    return mr_memdup(path, size - (size && path[size - 1] == '/'));
}

static int search_ignored(void *arg)
{
    const mr_included *search = arg;
    mr_list *found = mr_list_new();
    mr_folder_walk *walk = mr_folder_walk_new(search->folder);
    mr_table *seen = mr_table_new(), *chosen = mr_table_new();
    MR_EACH (const char, path, mr_items(search->listing->ignored))
        mr_list_add(found, without_slash(path));
    for (size_t i = 0; i < found->count; i++) {
        char *path = found->items[i];
        struct stat status;
        if (mr_table_get(seen, path) || mr_equal(basename(path), ".git") ||
            mr_folder_is_home(search->folder, path) || !mr_folder_walk_stat(walk, path, &status))
            continue;
        mr_table_set(seen, path, path);
        bool is_folder = S_ISDIR(status.st_mode), is_chosen = mr_globs_match(&search->globs, path);
        if (is_folder && mr_folder_read(search->folder, path, found) && is_chosen)
            return mr_failed()->code;
        if (!is_chosen)
            continue;
        mr_table_set(chosen, path, path);
        if (!mr_table_get(chosen, without_slash(mr_memdup(path, (size_t)(basename(path) - path)))))
            mr_list_add(search->tops, path);
        mr_buf_printf(search->list, "%s %s%c", is_folder ? "-" : mr_file_stamp(&status), path, 0);
    }
    return 0;
}

int mr_includes_find(const mr_folder *folder, const mr_listing *listing, const char *const *include,
                     mr_included *out)
{
    *out = (mr_included){folder, listing, .list = mr_buf_new(), .tops = mr_list_new()};
    if (mr_globs_parse(include, &out->globs))
        return mr_explain("include");
    if (out->globs.wanted->count)
        MR_TRY(mr_offload(search_ignored, out));
    out->digest = out->list->size ? mr_sha256(mr_buf_bytes(out->list)) : "";
    return 0;
}

static const char *listed_path(const char *entry)
{
    const char *space = strchr(entry, ' ');
    return space ? space + 1 : "";
}

static mr_table *by_listed_path(const mr_list *entries)
{
    mr_table *table = mr_table_new();
    MR_EACH (char, entry, mr_items(entries))
        mr_table_set(table, listed_path(entry), entry);
    return table;
}

/* A file that git no longer ignores has become part of the work. */
static int remove_dropped(const mr_baseline *baseline, const mr_listing *listing,
                          const mr_list *old, const mr_list *new)
{
    mr_table *kept = by_listed_path(new);
    MR_EACH (char, path, mr_items(listing->files))
        mr_table_set(kept, path, path);
    mr_buf *paths = mr_buf_new();
    for (size_t i = old->count; i--;)
        if (!mr_table_get(kept, listed_path(old->items[i])))
            mr_buf_printf(paths, "%s%c", listed_path(old->items[i]), 0);
    mr_script script = {"removing included files", mr_sh_changes_included, MOOR_LIST("remove"),
                        mr_buf_bytes(paths)};
    return paths->size ? mr_baseline_run(baseline, &script, NULL) : 0;
}

static int send_changed(const mr_sandbox *sandbox, const mr_folder *folder, const mr_list *old,
                        const mr_list *new)
{
    mr_table *known = by_listed_path(old);
    mr_archive *archive;
    MR_TRY(mr_archive_new(&archive));
    MR_EACH (const char, entry, mr_items(new)) {
        const char *path = listed_path(entry);
        if (!mr_equal(mr_table_get(known, path), entry))
            mr_archive_add(archive, &(mr_archive_item){path, folder->path, path});
    }
    return mr_files_unpack(sandbox, NULL, "unpack the included files", mr_archive_source(archive));
}

/* The user's own settings may be all that ignores these, and those stay outside. */
static mr_bytes rules_for(const mr_list *paths)
{
    mr_buf *rules = mr_buf_new();
    MR_EACH (const char, path, mr_items(paths)) {
        mr_buf_puts(rules, "/");
        for (const char *at = path; *at; at++)
            mr_buf_printf(rules, "%s%c", strchr("*?[\\ ", *at) ? "\\" : "",
                          strchr("\r\n", *at) ? '?' : *at);
        mr_buf_puts(rules, "\n");
    }
    return mr_buf_bytes(rules);
}

static int note_rules(const mr_baseline *baseline, const mr_included *included)
{
    mr_parcel *parcel;
    MR_TRY(mr_parcel_new(baseline, &parcel));
    MR_TRY(mr_parcel_add(parcel, "rules", rules_for(included->tops)));
    mr_script script = {"ignoring the included files", mr_sh_changes_included, MOOR_LIST("note")};
    return mr_parcel_send(parcel, &script, NULL);
}

static int note_included(const mr_baseline *baseline, const mr_included *included)
{
    mr_buf *list = mr_buf_new(), *tops = mr_buf_new();
    mr_buf_puts(list, included->digest);
    mr_buf_add(list, included->list->data, included->list->size);
    MR_EACH (const char, top, mr_items(included->tops))
        mr_buf_add(tops, top, strlen(top) + 1);
    mr_parcel *parcel;
    MR_TRY(mr_parcel_new(baseline, &parcel));
    MR_TRY(mr_parcel_add(parcel, "list", mr_buf_bytes(list)));
    MR_TRY(mr_parcel_add(parcel, "tops", mr_buf_bytes(tops)));
    mr_script script = {"recording the included files", mr_sh_changes_included, MOOR_LIST("note")};
    return mr_parcel_send(parcel, &script, NULL);
}

/* What the agent has changed inside a folder is its own affair, unless it has removed the whole. */
static int list_given(const mr_baseline *baseline, mr_list *entries)
{
    mr_script script = {"listing the included files", mr_sh_changes_included, MOOR_LIST("list")};
    mr_bytes output;
    MR_TRY(mr_baseline_run(baseline, &script, &output));
    mr_table *lost = mr_next_names(&output);
    size_t start = MR_MIN(output.size, DIGEST_SIZE);
    mr_bytes listed = {output.data + start, output.size - start};
    MR_EACH (const char, entry, mr_items(mr_split(listed, '\0'))) {
        bool is_lost = mr_table_get(lost, listed_path(entry));
        MR_EACH (const char, above, mr_folders_above(listed_path(entry)))
            is_lost |= mr_table_get(lost, above) != NULL;
        if (!is_lost)
            mr_list_add(entries, entry);
    }
    return 0;
}

int mr_includes_send(const mr_baseline *baseline, const mr_included *included, bool has_some)
{
    MR_SCOPE;
    mr_list *old = mr_list_new(), *new = mr_split(mr_buf_bytes(included->list), '\0');
    if (has_some)
        MR_TRY(list_given(baseline, old));
    /* The rules come first and the list last, so that this can be cut short anywhere. */
    MR_TRY(note_rules(baseline, included));
    MR_TRY(remove_dropped(baseline, included->listing, old, new));
    MR_TRY(send_changed(baseline->sandbox, included->folder, old, new));
    return note_included(baseline, included);
}

/* What a project's tests are most likely to miss comes first, and caches last. */
static int rank_of_ignored(const char *path)
{
    const char *name = basename(without_slash(path));
    if (mr_contains(MOOR_LIST("node_modules", ".venv", "venv", "vendor", "deps"), name))
        return 0;
    return strstr(name, "cache") ? 3 : strchr(without_slash(path), '/') ? 2 : 1;
}

static bool is_left_out(const mr_included *included, const char *path, const char *const *provided)
{
    return !mr_folder_is_home(included->folder, without_slash(path)) &&
           !mr_contains(provided, without_slash(path)) &&
           !(included->globs.wanted->count && mr_globs_match(&included->globs, path));
}

static int report_left_out(const mr_included *included, const char *const *provided,
                           const mr_progress *progress)
{
    mr_list *topmost = mr_list_new(), *names = mr_list_new();
    const char *folder = NULL;
    MR_EACH (const char, path, mr_items(included->listing->ignored)) {
        if (folder && mr_after(path, folder))
            continue;
        folder = *basename(path) ? NULL : path;
        if (is_left_out(included, path, provided))
            mr_list_add(topmost, path);
    }
    for (int rank = 0; rank <= 3; rank++)
        MR_EACH (const char, path, mr_items(topmost))
            if (rank_of_ignored(path) == rank)
                mr_list_add(names, path);
    if (!names->count)
        return 0;
    return mr_report(
        progress, "ignored",
        mr_format("Left out, since git ignores them: %s. To bring one, add --include NAME.",
                  mr_name_some(names, MOST_NAMED)));
}

static int report_unmatched(const mr_included *included, const char *glob,
                            const mr_progress *progress)
{
    MR_SCOPE;
    mr_globs one;
    MR_TRY(mr_globs_parse(MOOR_LIST(glob), &one));
    MR_EACH (const char, entry, mr_items(mr_split(mr_buf_bytes(included->list), '\0')))
        if (mr_globs_match(&one, listed_path(entry)))
            return 0;
    return mr_report(progress, "ignored",
                     mr_format("--include %s names nothing that git ignores in %s.", glob,
                               mr_name_escape(included->folder->path)));
}

int mr_includes_report(const mr_included *included, const char *const *include,
                       const char *const *provided, const mr_progress *progress)
{
    MR_SCOPE;
    MR_EACH (const char, glob, include)
        if (*glob != '!')
            MR_TRY(report_unmatched(included, glob, progress));
    return report_left_out(included, provided, progress);
}

int mr_includes_bring(const mr_sandbox *sandbox, const char *folder, const char *const *include,
                      const mr_progress *progress)
{
    MR_SCOPE;
    mr_folder *opened;
    mr_listing listing;
    mr_included included;
    mr_baseline baseline = mr_baseline_of(sandbox);
    mr_baseline_facts known;
    MR_TRY(mr_baseline_lock(sandbox));
    MR_TRY(mr_folder_open(sandbox->client, folder, &opened));
    MR_TRY(mr_folder_list(opened, &listing));
    MR_TRY(mr_includes_find(opened, &listing, include, &included));
    MR_TRY(mr_includes_report(&included, include, NULL, progress));
    MR_TRY(mr_baseline_recall(&baseline, &known));
    if (mr_equal(included.digest, known.included))
        return 0;
    return mr_includes_send(&baseline, &included, *known.included);
}
