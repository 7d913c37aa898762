/* Bringing a folder of the host into a workspace. */
#include "io/fd.h"
#include "io/pool.h"
#include "sandbox/changes/comparison.h"
#include "sandbox/changes/withheld.h"
#include "sandbox/files/files.h"
#include "sandbox/workspace/includes.h"
#include "sandbox/workspace/workspace.h"

enum { IGNORE_FILE_MAX = 1 << 20 };

typedef struct {
    const mr_folder *folder;
    mr_listing listing;
    mr_archive *archive;
} folder_copy;

static void add_to_copy(const folder_copy *copy, const char *path)
{
    mr_archive_add(copy->archive, &(mr_archive_item){path, copy->folder->path, path});
}

/* Git lists only files, which would lose empty folders. */
static int add_folders(void *arg)
{
    const folder_copy *copy = arg;
    mr_table *passed_over = mr_table_new();
    MR_EACH (char, path, mr_items(copy->listing.ignored))
        mr_table_set(passed_over, mr_memdup(path, strlen(path) - (path[strlen(path) - 1] == '/')),
                     path);
    MR_EACH (char, path, mr_items(copy->listing.files))
        mr_table_set(passed_over, path, path);

    mr_list *found = mr_list_new();
    MR_TRY(mr_folder_read(copy->folder, "", found));
    for (size_t i = 0; i < found->count; i++) {
        const char *path = found->items[i];
        struct stat status;
        if (mr_table_get(passed_over, path) || mr_equal(basename(path), ".git") ||
            mr_folder_is_home(copy->folder, path) || !mr_folder_stat(copy->folder, path, &status) ||
            !S_ISDIR(status.st_mode))
            continue;
        /* Git too passes over a folder that it cannot read. */
        if (mr_folder_read(copy->folder, path, found) == 0)
            add_to_copy(copy, path);
    }
    return 0;
}

/*
 * Restates for the copy the rules of a .gitignore that is `way` ("src/lib/") above it. A rule that
 * has a wildcard on the way down is dropped.
 */
static void inherit_rules(mr_buf *inherited, mr_bytes rules, const char *way)
{
    MR_EACH (const char, line, mr_items(mr_split(mr_without_bom(rules), '\n'))) {
        const char *rule = line + (*line == '!'), *slash = strchr(rule, '/');
        const char *rest = mr_after(rule + (*rule == '/'), way);
        if (!slash || !slash[1 + strspn(slash + 1, " \r")] || mr_after(rule, "**/"))
            mr_buf_printf(inherited, "%s\n", line);
        else if (rest)
            mr_buf_printf(inherited, "%s/%s\n", *line == '!' ? "!" : "", rest);
    }
}

static mr_bytes inherited_rules(const mr_folder *folder)
{
    mr_buf *inherited = mr_buf_new();
    const char *prefix = folder->rules == folder->repository ? folder->prefix : "";
    for (const char *way = prefix; *way; way = strchr(way, '/') + 1) {
        const char *path =
            mr_format("%s/%.*s.gitignore", folder->repository->top, (int)(way - prefix), prefix);
        mr_bytes rules;
        if (mr_read_file(path, IGNORE_FILE_MAX, &rules) == 0)
            inherit_rules(inherited, rules, way);
    }
    return mr_buf_bytes(inherited);
}

static const char *const *shared_environments(const mr_workspace *workspace)
{
    mr_list *paths = mr_list_new();
    MR_EACH (const mr_venv, venv,
             workspace->toolchains ? mr_items(workspace->toolchains->venvs) : NULL)
        if (venv->in_folder)
            mr_list_add(paths, venv->in_folder + (*venv->in_folder == '/'));
    return mr_items(paths);
}

/* Part of a repository comes without the history, which would show the other parts. */
static int send_copy(const mr_sandbox *sandbox, folder_copy *copy)
{
    const char *scratch = mr_disk_cache(sandbox, "history");
    MR_TRY(mr_archive_new(&copy->archive));
    MR_TRY(mr_offload(add_folders, copy));
    MR_EACH (const mr_checkout, checkout, mr_items(copy->listing.checkouts))
        MR_TRY(mr_repository_pack(checkout->repository, mr_format("%s.git", checkout->prefix),
                                  mr_format("%s/%s", scratch, mr_random_id()), copy->archive));
    MR_EACH (const char, file, mr_items(copy->listing.files))
        add_to_copy(copy, file);
    MR_TRY(mr_files_unpack(sandbox, NULL, "unpack the copy", mr_archive_source(copy->archive)));
    return mr_disk_remove_cache(sandbox, "history");
}

int mr_copy_in(const mr_workspace *workspace, const void *path)
{
    MR_SCOPE;
    const mr_sandbox *sandbox = workspace->sandbox;
    const char *const *include = workspace->include;
    mr_folder *folder;
    MR_TRY(mr_folder_open(sandbox->client, path, &folder));
    folder_copy copy = {folder};
    MR_TRY(mr_folder_list(folder, &copy.listing));
    MR_TRY(mr_withheld_update(sandbox, folder, &copy.listing, &(mr_table *){NULL}));
    MR_TRY(send_copy(sandbox, &copy));

    MR_TRY(mr_baseline_record(sandbox, folder, &copy.listing, inherited_rules(folder)));
    mr_included included;
    mr_baseline baseline = mr_baseline_of(sandbox);
    MR_TRY(mr_includes_find(folder, &copy.listing, include, &included));
    MR_TRY(mr_includes_report(&included, include, shared_environments(workspace),
                              &workspace->progress));
    return *included.digest ? mr_includes_send(&baseline, &included, false) : 0;
}
