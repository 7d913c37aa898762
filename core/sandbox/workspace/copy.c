/* Bringing a folder of the host into a workspace. Steps that need no other run side by side. */
#include "sandbox/workspace/copy.h"

#include "sandbox/changes/comparison.h"
#include "sandbox/changes/withheld.h"
#include "sandbox/files/files.h"
#include "sandbox/placement.h"
#include "sandbox/workspace/includes.h"
#include "sandbox/workspace/workspace.h"

#define HISTORY_SCRATCH "history"

static int reach_workspace(void *arg)
{
    mr_folder_copy *copy = arg;
    const mr_provider *provider = copy->sandbox->box.provider;
    if (!provider->open || mr_has_mount_at_workspace(copy->sandbox))
        return 0;
    if (provider->layers)
        MR_TRY(mr_copy_take(copy));
    return mr_copy_open_workspace(copy);
}

/* Part of a repository comes without the history, which would show the other parts. */
static int read_histories(void *arg)
{
    mr_folder_copy *copy = arg;
    copy->histories = mr_list_new();
    MR_EACH (const mr_checkout, checkout, mr_items(copy->listing.checkouts)) {
        mr_git_history *history;
        MR_TRY(mr_git_history_read(checkout, &history));
        mr_list_add(copy->histories, history);
    }
    return mr_folder_head(copy->folder, &copy->branch, &copy->head);
}

static int survey_copy(mr_folder_copy *copy)
{
    mr_task *reaching = mr_task_fork_keeping(reach_workspace, copy);
    MR_TRY(mr_folder_list(copy->folder, &copy->listing));
    mr_task *reading = mr_task_fork_keeping(read_histories, copy);
    MR_TRY(mr_withheld_update(copy->sandbox, copy->folder, &copy->listing, &(mr_table *){NULL}));
    MR_TRY(mr_copy_find_entries(copy));
    MR_TRY(mr_task_join(reading));
    return mr_task_join(reaching);
}

static int unpack_in_workspace(const mr_folder_copy *copy, mr_archive *archive)
{
    return mr_files_unpack(copy->sandbox, NULL, "unpack the copy", mr_archive_source(archive));
}

/* Packs the top one, or else the others, whose folders must be there before they are sent. */
static int pack_histories(const mr_folder_copy *copy, bool is_top, mr_archive *archive)
{
    for (size_t i = 0; i < copy->histories->count; i++) {
        mr_git_history *history = copy->histories->items[i];
        const char *known = copy->cached ? copy->cached->tips->items[i] : "";
        if (!*history->checkout->prefix == is_top)
            MR_TRY(mr_git_history_pack(history, mr_text(known), archive));
    }
    return 0;
}

static int send_top_history(void *arg)
{
    const mr_folder_copy *copy = arg;
    const mr_git_history *first = copy->histories->items[0];
    mr_archive *archive;
    if (!first || *first->checkout->prefix)
        return 0;
    MR_TRY(mr_archive_new(&archive));
    MR_TRY(pack_histories(copy, true, archive));
    return unpack_in_workspace(copy, archive);
}

static int find_verbatim(void *copy)
{
    return mr_copy_find_verbatim(copy);
}

static int send_files(const mr_folder_copy *copy)
{
    if (copy->workspace)
        return mr_copy_write_files(copy);
    MR_SCOPE;
    mr_archive *archive;
    MR_TRY(mr_archive_new(&archive));
    MR_EACH (const mr_copied, copied, mr_items(copy->entries))
        mr_archive_add(archive, &(mr_archive_item){copied->entry.path, copy->folder->path,
                                                   copied->entry.path});
    return unpack_in_workspace(copy, archive);
}

static int replace_images_repository(const mr_folder_copy *copy)
{
    const mr_git_history *first = copy->histories->items[0];
    mr_script script = {"removing the image's repository", mr_sh_workspace_give_way,
                        MOOR_LIST(copy->sandbox->box.layout->workspace), .on_files = true,
                        .is_long = true};
    bool may_have_one = !copy->workspace && copy->sandbox->record.image;
    return may_have_one && !*first->checkout->prefix
               ? mr_sandbox_script(copy->sandbox, &script, NULL)
               : 0;
}

static int send_with_histories(mr_folder_copy *copy, mr_bytes *baseline_index)
{
    mr_archive *rest;
    MR_TRY(replace_images_repository(copy));
    copy->verbatim = mr_alloc(copy->histories->count * sizeof(mr_list *));
    mr_task *top = mr_task_fork_keeping(send_top_history, copy);
    mr_task *finding = mr_task_fork_keeping(find_verbatim, copy);
    MR_TRY(send_files(copy));
    MR_TRY(mr_archive_new(&rest));
    MR_TRY(pack_histories(copy, false, rest));
    MR_TRY(mr_task_join(finding));
    MR_TRY(mr_copy_add_indexes(copy, rest, baseline_index));
    MR_TRY(mr_task_join(top));
    MR_TRY(unpack_in_workspace(copy, rest));
    return mr_disk_remove_cache(copy->sandbox, HISTORY_SCRATCH);
}

static int make_copy(mr_folder_copy *copy, const mr_mask *mask)
{
    mr_bytes baseline_index = {0};
    MR_TRY(survey_copy(copy));
    MR_TRY(mr_copy_plan(copy, mr_disk_cache(copy->sandbox, HISTORY_SCRATCH)));
    MR_TRY(mr_copy_remove_stale(copy));
    if (copy->sends_histories && copy->histories->count)
        MR_TRY(send_with_histories(copy, &baseline_index));
    else
        MR_TRY(send_files(copy));
    MR_TRY(mr_copy_record(copy, baseline_index));
    return mr_copy_is_worth_keeping(copy) ? mr_copy_keep(copy, mask) : 0;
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

static int add_included(const mr_workspace *workspace, const mr_folder_copy *copy)
{
    mr_included included;
    mr_baseline baseline = mr_baseline_of(copy->sandbox);
    MR_TRY(mr_includes_find(copy->folder, &copy->listing, workspace->include, &included));
    MR_TRY(mr_includes_report(&included, workspace->include, shared_environments(workspace),
                              &workspace->progress));
    return *included.digest ? mr_includes_send(&baseline, &included, false) : 0;
}

/* The included files come last, so that they are never in the cache. */
int mr_copy_in(const mr_workspace *workspace, const void *path)
{
    MR_SCOPE;
    mr_folder_copy *copy = MR_NEW(mr_folder_copy);
    copy->sandbox = workspace->sandbox;
    MR_TRY(mr_folder_open(copy->sandbox->client, path, &copy->folder));
    MR_TRY(make_copy(copy, workspace->mask));
    return add_included(workspace, copy);
}
