#include "sandbox/changes/refresh.h"

#include "sandbox/changes/comparison.h"
#include "sandbox/changes/withheld.h"
#include "sandbox/files/paths.h"
#include "sandbox/origin.h"
#include "sandbox/workspace/includes.h"

static int ask_to_write(const mr_refresh *refresh)
{
    return refresh->order.may_write ? refresh->order.may_write(refresh->order.arg) : 0;
}

static int compare_inward(const mr_refresh *refresh, mr_comparison **out)
{
    MR_TRY(mr_disk_compare(refresh->baseline, refresh->folder, &refresh->listing, out));
    mr_comparison *comparison = *out;
    mr_list *added = mr_list_new();
    MR_EACH (const mr_file, file, mr_items(comparison->changed)) {
        mr_version now = file->now[MR_FOLDER];
        MR_TRY(mr_disk_fetch(comparison, file));
        if (!file->base[MR_FOLDER].mode)
            mr_list_add(added, file->path);
        if (refresh->order.force && now.mode)
            mr_list_add(added, mr_merge_twin_path(comparison, file->path, now));
    }
    MR_TRY(mr_comparison_look(comparison, mr_items(added)));
    MR_TRY(mr_merge_bases(comparison));
    return mr_merge_files(comparison);
}

/* What the folder lacks may never have come from it, so it stays, as if set-up had made it. */
static void spare_deleted(const mr_comparison *comparison, mr_list *notes)
{
    mr_list *paths = mr_list_new();
    MR_EACH (mr_file, file, mr_items(comparison->changed)) {
        if (file->now[MR_FOLDER].mode || !file->now[MR_WORKSPACE].mode)
            continue;
        file->carried = file->base[MR_WORKSPACE];
        file->merged = file->now[MR_WORKSPACE];
        file->conflict = false;
        mr_list_add(paths, file->path);
    }
    if (paths->count)
        mr_list_add(notes, mr_format("The sandbox keeps %s, which the folder lacks, since it has "
                                     "no record of where they came from.",
                                     mr_name_some(paths, MR_MOST_NAMED)));
}

/* Whether any was held. */
static bool hold_clashes(mr_comparison *comparison)
{
    bool any = false;
    do
        MR_EACH (mr_file, file, mr_items(comparison->changed))
            any |= file->held = file->conflict || file->blocked;
    while (mr_merge_find_blocked(comparison));
    return any;
}

static int refuse_refresh(const mr_list *reasons, bool force)
{
    return mr_fail(MOOR_CONFLICT, "nothing was brought in from the folder. %s%s",
                   mr_join(mr_items(reasons), " "),
                   force
                       ? ""
                       : " `moorage refresh --force` brings it in all the same, with markers where "
                         "lines clash; `moorage apply --force` puts those in the folder instead.");
}

static int add_workspace_files(const mr_comparison *comparison, mr_parcel *parcel)
{
    mr_buf *before = mr_buf_new(), *after = mr_buf_new(), *removed = mr_buf_new();
    mr_buf *moved = mr_buf_new(), *stand_ins = mr_buf_new();
    MR_EACH (const mr_file, file, mr_items(comparison->changed)) {
        if (!mr_is_written(comparison, file))
            continue;
        if (file->now[MR_WORKSPACE].mode)
            mr_put_version(before, file->path, file->now[MR_WORKSPACE]);
        if (file->merged.mode)
            mr_put_version(after, file->path, file->merged);
        else
            mr_buf_add(file->has_moved ? moved : removed, file->path, strlen(file->path) + 1);
        if (file->stands_for)
            mr_buf_printf(stand_ins, "%s%c%s%c", file->path, 0, file->stands_for->path, 0);
    }
    MR_TRY(mr_parcel_add(parcel, "moved", mr_buf_bytes(moved)));
    MR_TRY(mr_parcel_add(parcel, "stand-ins", mr_buf_bytes(stand_ins)));
    MR_TRY(mr_parcel_add(parcel, "before", mr_buf_bytes(before)));
    MR_TRY(mr_parcel_add(parcel, "after", mr_buf_bytes(after)));
    return mr_parcel_add(parcel, "removed", mr_buf_bytes(removed));
}

static int refresh_files(const mr_refresh *refresh, const mr_baseline_facts *known,
                         mr_baseline_facts now, mr_list *notes, moor_merge_result *out)
{
    mr_list *reasons = mr_list_new();
    bool force = refresh->order.force;
    if (!force && !refresh->is_mirror) {
        mr_merge_check_branch(known, now.branch, now.head, reasons);
        MR_TRY(mr_merge_check_repository(refresh->baseline->sandbox, refresh->folder, reasons));
    }
    if (reasons->count)
        return refuse_refresh(reasons, force);
    mr_comparison *comparison;
    MR_TRY(compare_inward(refresh, &comparison));
    if (comparison->changed->count || !mr_equal(known->head, now.head))
        MR_TRY(ask_to_write(refresh));
    if (!known->is_exact && !refresh->is_mirror)
        spare_deleted(comparison, notes);
    else if (!refresh->is_mirror)
        MR_TRY(mr_merge_follow_moves(comparison));
    if (force)
        mr_merge_force(comparison);
    if (!refresh->is_mirror)
        mr_merge_objections(comparison, force, reasons);
    else if (hold_clashes(comparison))
        now.stamp = "";
    if (reasons->count)
        return refuse_refresh(reasons, force);

    mr_parcel *parcel;
    MR_TRY(mr_comparison_pack(comparison, &parcel));
    MR_TRY(add_workspace_files(comparison, parcel));
    MR_TRY(mr_refresh_add_commits(comparison, &refresh->listing, known, &now, parcel));
    out->files = mr_items(mr_comparison_report(comparison));
    mr_merge_note_unresolved(comparison, notes);
    MR_TRY(mr_disk_note_unsure(refresh->baseline->sandbox));
    mr_bytes outcome;
    MR_TRY(mr_comparison_save(comparison, parcel, &now, &outcome));
    if (outcome.size)
        mr_list_add(notes, strstr(outcome.data, "followed")
                               ? "Your new commits were brought in."
                               : "The agent's branch could not follow your new commits, so its git "
                                 "shows their changes as uncommitted.");
    return 0;
}

int mr_refresh_run(mr_refresh *refresh, moor_merge_result *out)
{
    mr_listing *listing = &refresh->listing;
    mr_baseline_facts known, now = {0};
    mr_included included;
    mr_list *notes = mr_list_new();
    MR_TRY(mr_folder_list(refresh->folder, listing));
    /* Without a repository only an edit takes a rule away, and nothing can be added to git. */
    if (refresh->is_mirror || refresh->folder->rules != refresh->folder->blank)
        MR_TRY(mr_withhold(refresh->baseline->sandbox, refresh->folder, listing, notes));
    MR_TRY(mr_baseline_recall_for(refresh->baseline, refresh->folder, &known));
    MR_TRY(mr_folder_head(refresh->folder, &now.branch, &now.head));
    now.stamp = listing->stamp;
    if (!mr_equal(known.stamp, now.stamp) || !mr_equal(known.head, now.head) ||
        !mr_equal(known.branch, now.branch))
        MR_TRY(refresh_files(refresh, &known, now, notes, out));
    out->notes = mr_items(notes);

    MR_TRY(mr_includes_find(refresh->folder, listing, refresh->include, &included));
    if (mr_equal(included.digest, known.included))
        return 0;
    MR_TRY(ask_to_write(refresh));
    mr_list_add(notes, "The included files were brought up to date.");
    out->notes = mr_items(notes);
    return mr_includes_send(refresh->baseline, &included, *known.included);
}

int mr_changes_refresh(const mr_sandbox *sandbox, const mr_refresh_order *order,
                       moor_merge_result *out)
{
    mr_baseline baseline = mr_baseline_of(sandbox);
    mr_origin origin;
    mr_folder *folder;
    MR_TRY(mr_origin_load(sandbox, &origin));
    if (!origin.folder)
        return mr_fail(MOOR_INVALID, "refresh: %s knows of no folder that it is a copy of",
                       sandbox->id);
    MR_TRY(mr_baseline_lock(sandbox));
    if (mr_folder_open(sandbox->client, origin.folder, &folder))
        return mr_explain("if the project has moved, say where with `moorage apply --to`");
    out->folder = mr_name_escape(folder->path);
    return mr_refresh_run(&(mr_refresh){&baseline, folder, origin.include, *order}, out);
}
