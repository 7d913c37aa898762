#include <stdlib.h>

#include "io/fd.h"
#include "sandbox/workspace/history.h"

/* Git writes a pack among its own objects first, so the store takes the place of those. */
static int run_in_store(const mr_git_history *history, const char *const *args, mr_bytes input,
                        mr_bytes *output)
{
    mr_git_command command = {args,
                              MOOR_LIST(mr_format("GIT_OBJECT_DIRECTORY=%s", history->store),
                                        mr_format("GIT_INDEX_FILE=%s/index", history->store),
                                        "GIT_NO_REPLACE_OBJECTS=1"),
                              input};
    return mr_repository_run(history->checkout->repository, &command, output);
}

static int make_store(const mr_git_history *history)
{
    const char *store = history->store;
    MR_EACH (const char, name, MOOR_LIST("info", "pack", "refs"))
        MR_TRY(mr_make_folders(mr_format("%s/%s", store, name)));
    if (history->index.bytes->size)
        MR_TRY(
            mr_write_file(mr_format("%s/index", store), mr_buf_bytes(history->index.bytes), 0600));
    return mr_write_file(mr_format("%s/info/alternates", store), mr_text(history->objects), 0600);
}

/* An argument of rev-list, or NULL. Leaving out a commit does not always leave out its files. */
static const char *without_head_tree(const mr_git_history *history)
{
    return *history->head ? mr_format("^%s^{tree}", history->head) : NULL;
}

int mr_git_history_stage(mr_git_history *history, const char *store)
{
    mr_bytes staged;
    history->store = store;
    MR_TRY(mr_repository_ask_path(history->checkout->repository, "--git-path", "objects",
                                  &history->objects));
    MR_TRY(make_store(history));
    MR_TRY(
        run_in_store(history,
                     MOOR_LIST("rev-list", "--objects", "--missing=allow-any", "--single-worktree",
                               "--indexed-objects", without_head_tree(history)),
                     (mr_bytes){0}, &staged));
    MR_EACH (const char, line, mr_items(mr_split(staged, '\n')))
        mr_buf_printf(history->tips, "%.*s\n", (int)strcspn(line, " "), line);
    return 0;
}

/* The input that asks git for what the first tips lead to, and the second do not. */
static mr_bytes tips_without(mr_bytes wanted, mr_bytes unwanted)
{
    mr_buf *input = mr_buf_new();
    mr_buf_add(input, wanted.data, wanted.size);
    MR_EACH (const char, id, mr_items(mr_split(unwanted, '\n')))
        mr_buf_printf(input, "^%s\n", id);
    return mr_buf_bytes(input);
}

int mr_git_history_extends(const mr_git_history *history, mr_bytes tips, bool *yes)
{
    MR_SCOPE;
    mr_bytes lost = {0};
    int code = run_in_store(
        history,
        MOOR_LIST("rev-list", "--objects", "-n", "1", "--stdin", without_head_tree(history)),
        tips_without(tips, mr_buf_bytes(history->tips)), &lost);
    *yes = !code && !lost.size;
    return mr_task_check(); /* git fails if one of them has been pruned */
}

int mr_git_history_pack(mr_git_history *history, mr_bytes known, mr_archive *archive)
{
    mr_bytes names;
    const char *store = history->store;
    MR_TRY(run_in_store(history,
                        MOOR_LIST("pack-objects", "-q", "--revs", "--non-empty",
                                  "--missing=allow-any", "--delta-base-offset", "--window=0",
                                  "--compression=1", mr_format("%s/pack/pack", store)),
                        tips_without(mr_buf_bytes(history->tips), known), &names));
    mr_archive_add(archive,
                   &(mr_archive_item){mr_git_history_path(history, "refs"), store, "refs"});
    mr_archive_add(archive, &(mr_archive_item){mr_git_history_path(history, "objects/pack"), store,
                                               "pack", .whole = true});
    MR_EACH (const mr_archive_item, item, mr_items(history->items))
        mr_archive_add(archive, item);
    history->packs = mr_split(names, '\n');
    MR_EACH (const char, name, mr_items(history->packs)) {
        struct stat pack;
        if (stat(mr_format("%s/pack/pack-%s.pack", store, name), &pack) == 0)
            history->packed_size += pack.st_size;
        /* This tells git that what a pack's objects lead to may be missing. */
        const char *promise = mr_format("objects/pack/pack-%s.promisor", name);
        if (history->is_partial)
            mr_archive_add(archive, &(mr_archive_item){mr_git_history_path(history, promise),
                                                       .content = mr_text("")});
    }
    return 0;
}

static int list_recoded(const mr_git_history *history, mr_table *paths)
{
    mr_list *listed;
    MR_TRY(mr_repository_list(
        history->checkout->repository,
        MOOR_LIST("ls-files", "-z", "--", ":(exclude,attr:!filter !working-tree-encoding)"),
        &listed));
    MR_EACH (char, path, mr_items(listed))
        mr_table_set(paths, path, path);
    return 0;
}

/* Each other conversion, of line endings or of `ident`, makes a file shorter if it changes it. */
int mr_git_history_verbatim(const mr_git_history *history, const mr_folder *folder,
                            const mr_list *files, mr_list *verbatim)
{
    MR_SCOPE;
    mr_table *recoded = mr_table_new();
    mr_buf *ids = mr_buf_new();
    mr_bytes output;
    if (!files->count)
        return 0;
    MR_TRY(list_recoded(history, recoded));
    MR_EACH (const mr_index_file, file, mr_items(files))
        mr_buf_printf(ids, "%s\n", mr_index_id(file->like));
    /* The blank repository does not try to fetch what a partial clone lacks. */
    mr_git_command command = {MOOR_LIST("cat-file", "--buffer", "--batch-check=size %(objectsize)"),
                              MOOR_LIST(mr_format("GIT_OBJECT_DIRECTORY=%s", history->store)),
                              mr_buf_bytes(ids)};
    MR_TRY(mr_repository_run(folder->blank, &command, &output));
    const mr_list *lines = mr_split(output, '\n');
    for (size_t i = 0; i < MR_MIN(lines->count, files->count); i++) {
        const mr_index_file *file = files->items[i];
        const char *size = mr_after(lines->items[i], "size ");
        if (size && strtoll(size, NULL, 10) == file->status->st_size &&
            !mr_table_get(recoded, file->like->path))
            mr_list_add(verbatim, file);
    }
    return 0;
}
