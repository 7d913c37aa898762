/* Merging the workspace's changes into a folder. */
#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "sandbox/changes/branch.h"
#include "sandbox/changes/changes.h"
#include "sandbox/changes/outward.h"
#include "sandbox/files/paths.h"
#include "sandbox/origin.h"

enum { FOLDER_LOCK_POLL_MS = 10 };

/* Two sandboxes may be applied to one folder at once. Not every file system has such locks. */
static int lock_folder(const mr_folder *folder)
{
    while (flock(folder->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        MR_TRY(mr_sleep(FOLDER_LOCK_POLL_MS));
    return 0;
}

int mr_outward_merge(mr_comparison *comparison)
{
    MR_TRY(lock_folder(comparison->folder));
    MR_TRY(mr_disk_look_around(comparison));
    return mr_merge_files(comparison);
}

int mr_outward_guard(mr_comparison *comparison)
{
    mr_list *versions = mr_list_new();
    MR_EACH (mr_file, file, mr_items(comparison->changed))
        if (mr_is_written(comparison, file))
            mr_list_add(versions, &file->merged);
    MR_TRY(mr_comparison_fetch(comparison, versions));
    return comparison->changed->count ? mr_guard_folder(comparison) : 0;
}

static int move_bases(const mr_comparison *comparison, mr_baseline_facts known)
{
    mr_parcel *parcel;
    known.stamp = "";
    MR_TRY(mr_comparison_pack(comparison, &parcel));
    return mr_comparison_save(comparison, parcel, &known, NULL);
}

int mr_outward_write(mr_comparison *comparison, const mr_baseline_facts *known, mr_list *notes)
{
    MR_TRY(mr_disk_note_unsure(comparison->baseline.sandbox));
    MR_TRY(mr_write_merged(comparison, notes));
    return move_bases(comparison, *known);
}

static int open_destination(const mr_sandbox *sandbox, const char *own, const char *to,
                            const mr_baseline_facts *known, mr_folder **out)
{
    if (!own && !to)
        return mr_fail(MOOR_INVALID,
                       "%s knows of no folder that it is a copy of; name one with --to",
                       sandbox->id);
    if (mr_folder_open(sandbox->client, to ? to : own, out))
        return to ? mr_failed()->code : mr_explain("name the project's present folder with --to");
    const mr_folder *folder = *out;
    if (mr_equal(folder->path, own) || (!own && !*known->prefix))
        return 0;
    bool is_checkout = folder->repository && !*folder->prefix;
    if (own && mr_path_within(folder->path, own) && !is_checkout)
        return mr_fail(MOOR_INVALID, "to: %s is only a part of the folder that was copied, %s",
                       folder->path, own);
    if (folder->rules != folder->blank && !mr_equal(folder->prefix, known->prefix))
        return mr_fail(MOOR_INVALID,
                       "to: the copy is of ./%.200s in its repository, but %s is ./%s",
                       known->prefix, folder->path, folder->prefix);
    return 0;
}

/* A merge that was cut short may have put a version beside a file already. */
static int force_merge(mr_comparison *comparison)
{
    mr_list *twins = mr_list_new();
    size_t count = comparison->changed->count;
    mr_merge_force(comparison);
    mr_list_extend(twins, comparison->changed->items + count);
    MR_TRY(mr_disk_look(comparison, twins));
    MR_EACH (mr_file, twin, mr_items(twins))
        if (twin->now[MR_FOLDER].mode)
            twin->merged = twin->now[MR_FOLDER];
    return 0;
}

static int check_objections(mr_comparison *comparison, bool force, mr_list *reasons, mr_list *notes)
{
    const char *hazards = mr_guard_explain(comparison);
    if (force)
        reasons = mr_list_new();
    mr_merge_objections(comparison, force, reasons);
    if (hazards)
        mr_list_add(force ? notes : reasons, hazards);
    if (!reasons->count)
        return 0;
    return mr_fail(
        MOOR_CONFLICT, "nothing was applied. %s%s", mr_join(mr_items(reasons), " "),
        force ? "" : " Use --force to apply it all the same, with markers where lines clash.");
}

/* The bases are those of the sandbox's own folder, so another one moves neither. */
static int apply_to_files(mr_comparison *comparison, mr_baseline_facts known, bool is_own,
                          bool force, mr_list *notes, moor_merge_result *out)
{
    mr_list *reasons = mr_list_new();
    const char *branch, *head;
    MR_TRY(mr_merge_check_repository(comparison->baseline.sandbox, comparison->folder, reasons));
    MR_TRY(mr_folder_head(comparison->folder, &branch, &head));
    if (is_own)
        mr_merge_check_branch(&known, branch, head, reasons);
    MR_TRY(mr_outward_merge(comparison));
    MR_TRY(mr_merge_follow_moves(comparison));
    if (force)
        MR_TRY(force_merge(comparison));
    MR_TRY(mr_outward_guard(comparison));
    MR_TRY(check_objections(comparison, force, reasons, notes));

    known.branch = *known.branch ? branch : "";
    MR_TRY(is_own ? mr_outward_write(comparison, &known, notes)
                  : mr_write_merged(comparison, notes));
    out->files = mr_items(mr_comparison_report(comparison));
    mr_merge_note_unresolved(comparison, notes);
    mr_script note = {"noting what has come out", mr_sh_changes_taken,
                      MOOR_LIST(comparison->tree_now)};
    return is_own ? 0 : mr_baseline_run(&comparison->baseline, &note, NULL);
}

/* Only its repository can tell that the folder which was named is the one that has gone. */
static int follow_moved_folder(const mr_sandbox *sandbox, const mr_folder *folder,
                               mr_origin *origin)
{
    if (!origin->commit || !origin->folder || access(origin->folder, F_OK) == 0 ||
        errno != ENOENT ||
        mr_repository_ask(folder->rules, MOOR_LIST("cat-file", "-e", origin->commit), NULL, NULL))
        return mr_task_check();
    origin->folder = folder->path;
    return mr_origin_set_folder(sandbox, folder->path, origin->commit);
}

int mr_changes_apply(const mr_sandbox *sandbox, const moor_apply_changes_options *options,
                     moor_merge_result *out)
{
    mr_baseline baseline = mr_baseline_of(sandbox);
    mr_origin origin;
    mr_baseline_facts known;
    mr_folder *folder = NULL;
    mr_comparison *comparison;
    if (options->message && !options->branch)
        return mr_fail(MOOR_INVALID, "message: only a branch has a commit, so give --branch too");
    MR_TRY(mr_origin_load(sandbox, &origin));
    MR_TRY(mr_baseline_lock(sandbox));
    MR_TRY(mr_baseline_recall(&baseline, &known));
    MR_TRY(open_destination(sandbox, origin.folder, options->to, &known, &folder));
    MR_TRY(follow_moved_folder(sandbox, folder, &origin));
    bool is_own = !origin.folder || mr_equal(origin.folder, folder->path);
    if (is_own && *known.offer)
        MR_TRY(mr_baseline_recall_for(&baseline, folder, &known));
    MR_TRY(mr_outward_compare(&baseline, folder, &comparison));
    out->folder = mr_name_escape(folder->path);
    if (!comparison->changed->count && !options->branch)
        return mr_outward_note_commits(comparison, &out->notes);
    const char *const *secrets = NULL;
    mr_list *notes = mr_list_new();
    mr_mask *mask = mr_mask_new(NULL);
    MR_TRY(mr_outward_note_secrets(comparison, mask, &secrets));
    MR_TRY(options->branch ? mr_outward_branch(comparison, &known, options, notes, out)
                           : apply_to_files(comparison, known, is_own, options->force, notes, out));
    MR_EACH (moor_merged_file, file, out->files)
        file->path = mr_outward_shown_path(mask, file->path);
    mr_list_extend(notes, secrets);
    out->notes = mr_items(notes);
    return 0;
}

static int agree_with_folder(const mr_sandbox *sandbox, const char *path)
{
    mr_baseline baseline = mr_baseline_of(sandbox);
    mr_baseline_facts known;
    mr_folder *folder;
    mr_comparison *comparison;
    const char *branch, *head;
    mr_list *reasons = mr_list_new();
    MR_TRY(mr_baseline_lock(sandbox));
    MR_TRY(mr_baseline_recall(&baseline, &known));
    MR_TRY(mr_folder_open(sandbox->client, path, &folder));
    MR_TRY(mr_folder_head(folder, &branch, &head));
    mr_merge_check_branch(&known, branch, head, reasons);
    if (reasons->count)
        return 0;
    MR_TRY(mr_outward_compare(&baseline, folder, &comparison));
    MR_TRY(mr_disk_look(comparison, comparison->changed));
    MR_TRY(mr_merge_files(comparison));
    MR_EACH (mr_file, file, mr_items(comparison->changed))
        file->held = file->conflict || mr_is_written(comparison, file);
    return move_bases(comparison, known);
}

bool mr_changes_are_unsure(mr_client *client, const char *sandbox_id)
{
    mr_sandbox sandbox = {client, .box.id = basename(sandbox_id)};
    return access(mr_disk_cache(&sandbox, "unsure"), F_OK) == 0;
}

int mr_changes_catch_up(const mr_sandbox *sandbox)
{
    MR_SCOPE;
    mr_origin origin;
    MR_TRY(mr_origin_load(sandbox, &origin));
    /* It only spares a later conflict, so a folder that has gone must not stop the agent. */
    if (origin.folder && agree_with_folder(sandbox, origin.folder))
        unlink(mr_disk_cache(sandbox, "unsure"));
    return mr_task_check();
}
